# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The subnet administrator, judged by OpenSM: by its test program, and by its own answers."""
import re
from collections import Counter

import pytest

from harness import WEFT, wait_until
from harness.sa import BROADCAST, CREATE, FOREVER, SERVICE, SET, SaClient, gid, star

FLOWS = {"c": "Create Inventory", "v": "Validate Inventory", "m": "Multicast",
         "s": "Services Registration", "f": "Stress SA", "a": "All Validations"}


def start_flow(net, flow):
    return net.start("h1", "osmtest", "-f", flow, "-l", f"osmtest-{flow}.log")


def assert_passes(net, flow, process):
    output = process.wait(280, check=False).output
    log = (net.folder / f"osmtest-{flow}.log").read_text()
    assert f'OSMTEST: TEST "{FLOWS[flow]}" PASS' in output, output[-1000:] + log[-3000:]


def test_osmtest_inventory_and_multicast(fabric):
    net = fabric("fat-tree:4,2")
    for flow in "cvm":
        assert_passes(net, flow, start_flow(net, flow))


@pytest.mark.slow
def test_osmtest_services_stress_and_all(fabric):
    """Each has a fabric of its own, since they spend most of their time asleep."""
    nets = {flow: fabric("fat-tree:4,2") for flow in "sfa"}
    assert_passes(nets["a"], "c", start_flow(nets["a"], "c"))
    for flow, process in {flow: start_flow(net, flow) for flow, net in nets.items()}.items():
        assert_passes(nets[flow], flow, process)


PARTITIONS = """
Default=0x7fff, ipoib : ALL=limited, SELF=full, {h1}=full, {h2}=full, ALL_SWITCHES=full;
Storage=0x0012, ipoib, mtu=5, rate=7, sl=2 : {h1}=full, {h2}=limited, {h3}=limited;
Compute=0x0100 : {h1}=full, {h2}=full, {h4}=full;
"""

QOS_POLICY = """
qos-levels
  qos-level
    name: default
    sl: 0
  end-qos-level
  qos-level
    name: slow
    sl: 3
    mtu-limit: 3
    rate-limit: 6
    packet-life: 12
  end-qos-level
end-qos-levels
qos-match-rules
  qos-match-rule
    pkey: 0x0012
    qos-level-name: slow
  end-qos-match-rule
end-qos-match-rules
"""

QUERIES = """
NR | NR 3 | NR 999 | -D | -L | -s | PIR | PIR 4 | PIR 2/3 | PIR 4/1/0x80 | PIR --smkey 1 -K
LR | LR 2 | LR 2/3 | LR / 4 | SWIR | SWIR 2 | SMIR | SMIR 1 | GIR | GIR 4/0 | LFTR | LFTR 2/0
MFTR {leaf} | PKTR | PKTR --smkey 1 | PKTR 4 --smkey 1 | PKTR 2/1/0 --smkey 1 | PKTR 2/1/1 --smkey 1
SL2VL | SL2VL 2/1/3 | VLAR | VLAR 2/1/3 | SR | SR --smkey 1 -K | IIR | IIR --smkey 1
MCMR | MCMR --smkey 1 | -g | -m --smkey 1 | MCMR --mgid ff12:401b:ffff::ffff:ffff --smkey 1
MCMR --mtu 0x84 | MCMR --pkey 0x8012 | MCMR --join_state 8 --smkey 1
PR | PR --slid 4 | PR --dlid 4 | PR --slid 4 --dlid 999 | PR --slid 4 -n 2 | PR --slid 4 -r 1
PR --slid 4 --pkey 0x8012 | PR --slid 4 --pkey 0xffff | PR --slid 4 --sl 0
PR --slid 4 -M 0x83 | PR --slid 4 -M 0x44 | PR --slid 4 -M 0x04 | PR --slid 4 -M 0x87
PR --slid 4 -R 0x47 | PR --slid 4 -R 0x90 | PR --slid 4 -R 0x83 | PR --slid 4 -R 0x10
PR --slid 4 --pkt_lifetime 0x8a | PR --slid 4 --pkt_lifetime 0x4a | PR --slid 4 --pkt_lifetime 0x12
"""

# What may differ: the ports and switches that routing chooses,
# and a count of each manager's own packets.
DECIDED_BY_THE_MANAGER = [
    (r"(?m)^(\t\t\d+\t)(?!255$|0$)\d+$", r"\1port"),
    (r"(?m)^(\t\t0x[c-f]\w{3}\t)0x\w{4}$", r"\1ports"),
    (r"(MulticastFDBTop\.+)0x(BFFF|C01F)", r"\1"),
    (r"(ActCount\.+)\d+", r"\1"),
]


def records(net, host, query):
    result = net.run(host, "saquery", *query.split(), check=False)
    text = result.stdout
    for pattern, replacement in DECIDED_BY_THE_MANAGER:
        text = re.sub(pattern, replacement, text)
    found = [" ".join(re.sub(r"\.{2,}", "=", record).split())
             for record in re.split(r"(?m)^(?=\S)", text)]
    # Of a switch's port that is down OpenSM keeps only the state, where Weft has all it said.
    found = [re.sub(r"PortInfo dump.*(LinkState:=Down).*", r"\1", record) for record in found]
    return Counter([f"status {result.returncode}", *found])


def populate(net):
    """The same joins, services and subscriptions under either manager."""
    for number in (1, 2):
        with SaClient(net, f"h{number}") as client:
            client.join(BROADCAST)
            client.join(gid("ff12:abcd::1"), (1, 8)[number - 1], **CREATE, scope=2, life_is=2,
                        life=18)
            client.one(SET, SERVICE, id=number, gid=client.gid, pkey=0xffff, lease=FOREVER,
                       key=7, name=int.from_bytes(b"store".ljust(64, b"\0"), "big"), data=number)
            client.subscribe(144)
    wait_until(lambda: "0xc000" in net.run("h1", "saquery", "MFTR").stdout, "multicast tables")


def start_managers(theirs, ours, *flags):
    """Ours imports OpenSM's guid2lid, so any LID that differs is a fault."""
    theirs.opensm(*flags)
    cache = theirs.folder / "opensm-first"
    wait_until(lambda: (cache / "guid2lid").exists(), "OpenSM's guid2lid")
    ours.start(None, WEFT, "sm", "-F", "/dev/null", *flags, env={"OSM_CACHE_DIR": cache}
               ).wait_for_output("SUBNET UP")


def assert_same_answers(theirs, ours, host, queries):
    differences = []
    for query in re.split(r" \| |\n", queries.strip()):
        expected, found = records(theirs, host, query), records(ours, host, query)
        for who, extra in (("OpenSM", expected - found), ("Weft", found - expected)):
            differences += [f"{query}: only {who}: {record}" for record in sorted(extra)[:3]]
    assert not differences, "\n".join(differences)


@pytest.mark.parametrize("policy", ["defaults", "partitions",
                                    pytest.param("qos and lmc", marks=pytest.mark.slow)])
def test_saquery_gives_what_opensm_gives(fabric, policy):
    """Routing decides which spines are in a multicast tree, so only a leaf's table is compared."""
    theirs, ours = fabric("fat-tree:4,2", "--no-sm"), fabric("fat-tree:4,2", "--no-sm")
    flags = []
    if policy != "defaults":
        guids = {f"h{n}": ours.run(f"h{n}", "ibstat", "-p").stdout.strip() for n in range(1, 5)}
        (ours.folder / "partitions").write_text(PARTITIONS.format(**guids))
        flags += ["-P", ours.folder / "partitions"]
        for net in theirs, ours:
            net.weft("link", "down", "h7:1")
    if policy == "qos and lmc":
        (ours.folder / "qos").write_text(QOS_POLICY)
        flags += ["-Q", "-Y", ours.folder / "qos", "-l", "1"]
    start_managers(theirs, ours, *flags)
    populate(theirs)
    populate(ours)
    lid = re.findall(r"Base lid: (\d+)", ours.run("h1", "ibstat").stdout)[0]
    leaf = re.findall(r"ToLID\.+(\d+)", ours.run("h1", "saquery", "LR", lid).stdout)[0]
    assert len(records(ours, "h1", "PR")) > 100
    assert_same_answers(theirs, ours, "h1", QUERIES.format(leaf=leaf))


def test_paths_over_links_of_every_kind_are_as_opensm_gives(fabric):
    """A star has one route between any two ports, so routing decides nothing."""
    links = [f"{lanes}x{speed}" for speed in ("SDR", "DDR", "QDR", "FDR", "EDR", "HDR")
             for lanes in (4, 1, 12)][::-1]
    theirs, ours = fabric(up=False), fabric(up=False)
    (ours.folder / "star").write_text(star(links))
    for net in theirs, ours:
        net.up(ours.folder / "star", "--no-sm")
    start_managers(theirs, ours)
    assert len(records(ours, None, "PR")) > len(links) ** 2
    assert_same_answers(theirs, ours, None, "PR | PIR | PR -R 0x0c | PR -R 0x4a")
