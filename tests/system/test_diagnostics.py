# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Stock infiniband-diags on the software fabric."""
import re

import pytest

from harness import cabling, data_file, wait_until

REAL = ["psmn-x5-2020-qdr.topo", "topograph-2025-ndr.topo", "ufm-lab-2021-mixed.topo",
        "ufm-director-2021-hdr.topo", "selene-compute-2021-hdr.topo", "avakas-0000.ports",
        "plafrim-0000.ports"]


@pytest.fixture(scope="module")
def net(module_fabric):
    return module_fabric("fat-tree:4,2")


def links(net):
    return net.weft("status", "--json").json()["links"]


def assert_same_cabling(net, topology):
    loaded = cabling(net.weft("topo", topology).stdout)
    found = cabling(net.run(None, "ibnetdiscover").stdout)
    reached = {guid for guid, _ in found}
    assert len(found) > 0.9 * len(loaded)
    assert found == {end: cable for end, cable in loaded.items() if end[0] in reached}


@pytest.mark.parametrize("topology", ["pair", "fat-tree:6,3", "torus:3x3,2", "dragonfly:4,2,2",
                                      "random:12,4,2,1"])
def test_ibnetdiscover_gives_back_a_generated_fabric(fabric, topology):
    net = fabric(topology)
    assert cabling(net.run(None, "ibnetdiscover").stdout) == cabling(
        net.weft("topo", topology).stdout)


@pytest.mark.parametrize("name", REAL)
def test_ibnetdiscover_gives_back_a_real_cluster(fabric, name):
    path = data_file(f"topologies/{name}")
    assert_same_cabling(fabric(path), path)


@pytest.mark.parametrize("command, pattern, count", [
    ("ibstat", r"State: Active\n.*LinkUp\n.*Rate: 100", 1),
    ("ibstatus", r"100 Gb/sec \(4X EDR\)", 1),
    ("iblinkinfo", r"4X +25.78125 Gbps Active/ +LinkUp", 32),
    ("dump_fts", r"14 valid lids dumped", 6),
    ("ibswitches", r"ports 4", 6),
    ("ibhosts", r'"h\d HCA-1"', 8),
    ("smpquery nodedesc -D 0,1", r"\.leaf1$", 1),
    ("smpquery switchinfo -D 0,1", r"LinearFdbTop:\.+14$", 1),
    ("smpquery pkeys -D 0", r"0: 0xffff", 1),
    ("smpquery sl2vl -D 0,1 2", r"^ports: in +\d, out +2:", 5),
    ("smpquery vlarb -D 0", r"^WEIGHT", 2),
    ("sminfo", r"sm lid 1 .*SMINFO_MASTER", 1),
    ("ibqueryerrors", r"14 nodes checked, 0 bad nodes", 1),
])
def test_tool(net, command, pattern, count):
    result = net.run("h2", *command.split())
    assert len(re.findall(pattern, result.stdout, re.M)) == count and not result.stderr, str(result)


def test_ibtracert_follows_the_tables(net):
    names = re.findall(r'"(\w+)', net.run("h3", "ibtracert", net.lid("h1"), net.lid("h6")).stdout)
    assert re.fullmatch("h1 leaf0 spine[01] leaf3 h6 h6", " ".join(names))


def test_ibping(net):
    server = net.start("h6", "ibping", "-S")
    server.wait_until(lambda: not net.run("h1", "ibping", "-c", 1, "-t", 50, net.lid("h6"),
                                          check=False).stdout.count("0 received"), "an answer")
    result = net.run("h1", "ibping", "-f", "-c", 50, net.lid("h6"))
    assert "50 packets transmitted, 50 received" in result.stdout and "--- h6" in result.stdout
    server.stop()


@pytest.mark.parametrize("transport", ["direct", "rings"])
def test_each_hop_counts_the_traffic_and_no_other_does(net, transport):
    payload = 200 << 16
    trace = net.run(None, "ibtracert", net.lid("h1"), net.lid("h6")).stdout
    path = set(zip(re.findall(r"lid (\d+)-", trace), re.findall(r"^\[(\d+)\]", trace, re.M)))
    ports = re.findall(r"^\w\w +(\d+) +(\d+) ", net.run(None, "ibnetdiscover", "-p").stdout, re.M)

    def sent():
        script = "; ".join(f"perfquery -x {lid} {number}" for lid, number in ports)
        words = re.findall(r"PortXmitData:\.*(\d+)", net.run(None, "sh", "-ec", script).stdout)
        return [4 * int(each) for each in words]

    before = sent()
    net.pair("ib_write_bw -F -n 200 -s 65536 -p {port}", hosts=("h6", "h1"),
             env={"WEFT_TRANSPORT": transport})
    assert len(path) == 4
    for port, old, new in zip(ports, before, sent(), strict=True):
        assert payload < new - old < 1.1 * payload if port in path else new - old < payload / 20


def test_hundreds_of_clients_at_once(net):
    script = ("for i in $(seq 300); do ibping -S -o $((0x100 + i)) & all=\"$all $!\"; done; "
              "read line; kill $all; wait")
    crowd = net.start("h4", "sh", "-c", script, input=None)
    wait_until(lambda: net.weft("status", "--json").json()["programs"] > 300, "300 clients", 90)
    assert "1 received" in net.run("h0", "ibping", "-c", 1, "-f", "-o", 0x101, net.lid("h4")).stdout
    crowd.send("")
    crowd.wait(check=False)
    wait_until(lambda: net.weft("status", "--json").json()["programs"] == 1, "them to go")


def test_cables_and_nodes_go_and_come_back(fabric):
    net = fabric("fat-tree:4,2")
    whole = cabling(net.run(None, "ibnetdiscover").stdout)
    for kind, target, cables in (("link", "leaf2:3", 1), ("node", "spine0", 4), ("node", "h5", 1)):
        net.weft(kind, "down", target)
        assert links(net)["down"] == cables
        assert len(cabling(net.run(None, "ibnetdiscover").stdout)) == len(whole) - 2 * cables
        net.weft(kind, "up", target)
        wait_until(lambda: links(net)["active"] == 16, "the manager to activate the links")
        assert cabling(net.run(None, "ibnetdiscover").stdout) == whole


def test_ibportstate_disables_and_enables_a_port(fabric):
    net = fabric("pair")
    net.run("h0", "ibportstate", "-D", "0,1", 2, "disable")
    assert "State: Down" in net.run("h1", "ibstat").stdout
    net.run("h0", "ibportstate", "-D", "0,1", 2, "enable")
    wait_until(lambda: "State: Active" in net.run("h1", "ibstat").stdout, "the port to return")
