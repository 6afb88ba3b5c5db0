# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The subnet administrator as hosts use it, on the software fabric."""
import re
import signal
from contextlib import ExitStack

import pytest

from harness import cabling, program, wait_until
from harness.manager import TREE, Manager, guids, managed
from harness.sa import (BROADCAST, CLASS_PORT_INFO, CREATE, DELETE, DENIED, EXACTLY, FOREVER, GET,
                        GET_MULTI, INVALID, INVALID_GID, MEMBER, MULTIPATH, NO_RECORDS, PATH,
                        SA_KEY, SERVICE, SET, TIMED_OUT, SaClient, adapter_guids, gid, star)


@pytest.fixture
def clients():
    """clients(net, "h1", "h2", reports=False)"""
    with ExitStack() as stack:
        yield lambda net, *hosts, **options: [stack.enter_context(SaClient(net, host, **options))
                                              for host in hosts]


@pytest.mark.parametrize("manager", ["weft", "opensm"])
def test_what_linux_asks_at_start_up(fabric, clients, manager):
    """The components are those of ib_sa, ib_ipoib and rdma_cm. OpenSM checks the replay itself."""
    if manager == "weft":
        net = fabric("fat-tree:4,2")
    else:
        net = fabric("fat-tree:4,2", "--no-sm")
        net.opensm()
    host, peer = clients(net, "h1", "h5")
    assert host.one(GET, CLASS_PORT_INFO)["capabilities2"] & 1 << 12  # send-only full members

    link = host.join(BROADCAST, pkey=0xffff)
    assert (link["mlid"], link["qkey"], link["mtu"], link["rate"]) == (0xc000, 0xb1b, 4, 3)
    alike = {name: link[name] for name in "qkey mtu tclass pkey rate sl flow hops".split()}
    alike.update(mtu_is=EXACTLY, rate_is=EXACTLY)
    groups = {"ff12:401b:ffff::1": 1, "ff12:601b:ffff::1": 1, "ff12:601b:ffff::1:ff00:3": 1,
              "ff12:601b:ffff::2": 8, "ff12:401b:ffff::16": 8}
    joined = [host.join(gid(name), state, **alike) for name, state in groups.items()]
    assert len({group["mlid"] for group in [link, *joined]}) == 6
    assert all(alike.items() <= group.items() for group in joined)

    ends = dict(sgid=host.gid, dgid=peer.gid, count=1, pkey=0xffff)
    expected = dict(slid=host.lid, dlid=peer.lid, pkey=0xffff, sl=0, mtu=5, rate=16, reversible=1)
    assert expected.items() <= host.one(GET, PATH, **ends, tclass=0).items()
    for service, family in (0x1061c06, "qos_class"), (0x1061c06, "tclass"), (0x10050, "qos_class"):
        path = host.one(GET, PATH, **ends, reversible=1, service_high=0, service=service,
                        **{family: 0})  # rdma_cm over IPv4, over IPv6, and for SDP
        assert expected.items() <= path.items()
        assert path["service"] == service or manager == "opensm"
    assert host.status(GET, PATH, **{**ends, "dgid": peer.gid + 1000}) != 0

    udp = host.join(gid("ff12:4001:ffff::102:304"), **{**CREATE, "qkey": 0x1234567})
    assert udp["qkey"] == 0x1234567
    for name, state in groups.items():
        host.leave(gid(name), state)
    assert {group["mgid"] for group in peer.table(MEMBER)} == {BROADCAST, udp["mgid"]}


def receivers(net, sender, mlid):
    """The node GUIDs that a packet reaches, by the switches' own tables, once for each copy."""
    text = net.run("h0", "ibnetdiscover").stdout
    cables = cabling(text)
    switches = {int(guid, 16): lid
                for guid, lid in re.findall(r'^Switch.*"S-(\w+)".* lid (\d+)', text, re.M)}
    block, index = divmod(mlid - 0xc000, 32)
    reached, arrivals = [], [cables[sender, 1][0]]
    for node, entry in arrivals:
        assert len(arrivals) < 100, "the tree has a loop"
        if node not in switches:
            reached.append(node)
            continue
        masks = net.run("h0", "smpdump", switches[node], "0x1b", block).stdout.split()
        mask = int(masks[index], 16)
        arrivals += [cables[node, port][0] for port in range(1, 16)
                     if mask >> port & 1 and port != entry and (node, port) in cables]
    return sorted(reached)


def test_a_tree_follows_joins_leaves_and_cables(fabric, clients):
    net = fabric("fat-tree:4,2")
    sender, *others = clients(net, "h1", "h2", "h4", "h7")
    group = gid("ff12:1234::1")

    def wait_for_tree(members):
        wait_until(lambda: receivers(net, sender.guid - 1, mlid)
                   == [member.guid - 1 for member in members], "the tree")

    mlid = sender.join(group, 8, **CREATE)["mlid"]
    for member, state in zip(others, (1, 2, 1)):
        assert member.join(group, state)["mlid"] == mlid
    wait_for_tree(others)
    others.pop(1).leave(group, 2)
    wait_for_tree(others)
    for spine in "spine0", "spine1":
        net.weft("node", "down", spine)
        wait_for_tree(others)
        net.weft("node", "up", spine)
        wait_until(lambda: "Initialize" not in net.run("h0", "iblinkinfo").stdout, "active links")
    net.weft("link", "down", "h7:1")
    wait_until(lambda: len(sender.table(MEMBER, SA_KEY, mgid=group)) == 2, "h7 to be dropped")


def test_a_partial_leave_leaks_no_multicast_lid(fabric, clients):
    [host] = clients(fabric("pair"), "h1")
    for number in range(3):
        group = gid("ff12:1234::") + number
        assert host.join(group, 9, **CREATE)["mlid"] == 0xc001
        assert host.leave(group, 1)["state"] == 8
        assert host.table(MEMBER, SA_KEY, mgid=group)[0]["state"] == 8
        host.leave(group, 8)
        assert not host.table(MEMBER, mgid=group)


def test_reports(fabric, clients):
    net = fabric("fat-tree:4,2")
    [watcher], [other] = clients(net, "h1", reports=True), clients(net, "h6")
    for trap in 64, 65, 66, 67, 144:
        watcher.subscribe(trap)

    def next_notice():
        notice = watcher.report()
        return notice["trap"], notice["gid"]

    group = gid("ff12:1234::1")
    other.join(group, **CREATE)
    assert next_notice() == (66, group)
    net.weft("link", "down", "h6:1")
    assert [next_notice(), next_notice()] == [(65, other.gid), (67, group)]
    net.weft("link", "up", "h6:1")
    assert next_notice() == (64, other.gid)
    Manager(net, host="h6")  # its port gains the IsSM capability
    notice = watcher.report()
    assert (notice["trap"], notice["lid"], notice["issuer"]) == (144, other.lid, other.gid)


def test_a_trap_in_the_managers_name_ends_no_membership(fabric, clients):
    net, manager = managed(fabric, "-s", 1, meddle={"GONE": f"1 {guids(TREE)['h1'] + 1}"})
    own, host = clients(net, "h0", "h1")
    assert own.lid == 1
    host.join(BROADCAST)
    net.weft("link", "down", "leaf2:3")
    manager.expect("routes repaired")
    assert [member["port"] for member in host.table(MEMBER, SA_KEY)] == [host.gid]


def test_multipath_with_more_gids_than_one_mad_holds(fabric, clients):
    net, _ = managed(fabric, "-l", 1)
    [host] = clients(net, "h1")
    ports = [gid("fe80::") | guid for guid in adapter_guids(net)]

    def ask(sources, destinations, count):
        return host.ask(GET_MULTI, MULTIPATH,
                        dict(count=count, sources=len(sources), destinations=len(destinations)),
                        tail=b"".join(port.to_bytes(16, "big") for port in sources + destinations))

    paths = ask(ports, ports, 127).records(PATH)
    assert len({(path["slid"], path["dlid"]) for path in paths}) == 127
    assert len({(path["sgid"], path["dgid"]) for path in paths}) == 64
    first, second = ask(ports[:2], ports[2:4], 2).records(PATH)
    assert first["sgid"] != second["sgid"] and first["dgid"] != second["dgid"]
    assert ask(ports[:1], [ports[0] + 1000], 1).status == INVALID_GID


def test_a_path_has_the_rate_of_its_slowest_link(fabric, clients):
    rates = {"4xXDR": 23, "4xNDR": 21, "12xFDR": 14, "4xEDR": 16, "12xQDR": 10, "1xSDR": 2}
    net = fabric(up=False)
    (net.folder / "star").write_text(star(list(rates)))
    hosts = clients(net.up(net.folder / "star"), *(f"h{n}" for n in range(len(rates))))
    for number, slower in enumerate(rates.values()):
        for faster in hosts[:number + 1]:
            assert faster.one(GET, PATH, slid=faster.lid, dlid=hosts[number].lid)["rate"] == slower


def test_a_path_follows_the_tables_after_a_reroute(fabric, clients):
    net = fabric("fat-tree:4,2")
    host, peer = clients(net, "h1", "h6")
    net.weft("node", "down", "spine0")
    for port in range(1, 5):
        net.weft("fault", "width", f"spine1:{port}", "1x")
    wait_until(lambda: [path["rate"] for path in host.table(PATH, slid=host.lid, dlid=peer.lid)]
               == [15], "a path of 1xEDR")
    assert host.one(GET, PATH, slid=host.lid, dlid=1)["rate"] == 16  # h0 is on the same leaf


def test_partitions_and_keys(fabric, clients):
    net = fabric("fat-tree:4,2", "--no-sm")
    guids = [net.run(f"h{n}", "ibstat", "-p").stdout.strip() for n in (1, 2, 3)]
    rules = net.folder / "partitions"
    default = "Default=0x7fff, ipoib : ALL=limited, SELF=full;\n"
    rules.write_text(default + "Store=0x12, ipoib, sl=2 : {}=full, {}=limited;".format(*guids))
    manager = Manager(net, "-Q", "-P", rules).up()
    server, member, outsider = clients(net, "h1", "h2", "h3")
    store = gid("ff12:401b:8012::ffff:ffff")

    path = member.one(GET, PATH, sgid=member.gid, dgid=server.gid)
    assert (path["pkey"], path["sl"]) == (0x12, 2)
    assert outsider.status(GET, PATH, sgid=outsider.gid, dgid=server.gid) == NO_RECORDS
    assert outsider.status(GET, PATH, sgid=member.gid, dgid=server.gid) == NO_RECORDS
    assert re.findall(r'"(h\d)', net.run("h3", "saquery", "-D").stdout) == ["h0", "h3"]

    assert member.join(store)["pkey"] == 0x8012
    assert outsider.status(SET, MEMBER, mgid=store, port=outsider.gid, state=1) == INVALID
    assert [group["mgid"] for group in outsider.table(MEMBER, SA_KEY)] == []
    assert server.status(DELETE, MEMBER, mgid=store, port=member.gid, state=1) == INVALID
    assert [group["port"] for group in server.table(MEMBER, mgid=store)] == [0]
    assert [group["port"] for group in server.table(MEMBER, SA_KEY, mgid=store)] == [member.gid]
    assert server.ask(GET, MEMBER, {}, sa_key=2, timeout=0.1).status == TIMED_OUT
    manager.expect("its key is not sa_key")

    name = dict(id=1, gid=server.gid, pkey=0x8012)
    server.one(SET, SERVICE, **name, lease=FOREVER, key=77)
    assert [service["key"] for service in member.table(SERVICE)] == [0]
    assert [service["key"] for service in member.table(SERVICE, SA_KEY)] == [77]
    assert not outsider.table(SERVICE)
    assert member.status(DELETE, SERVICE, **name) == DENIED
    assert member.status(DELETE, SERVICE, **name, key=77) == 0

    rules.write_text(default + f"Store=0x12, ipoib : {guids[0]}=full;")
    manager.reload()
    wait_until(lambda: not server.table(MEMBER, SA_KEY, mgid=store), "the member to be expelled")


def test_ipoib_joins_with_an_empty_partition_file(fabric, clients):
    net = fabric("pair", "--no-sm")
    (net.folder / "partitions").write_text("")
    Manager(net, "-P", net.folder / "partitions").up()
    assert clients(net, "h1")[0].join(BROADCAST, pkey=0xffff)["mlid"] == 0xc000


def test_malformed_requests_are_dropped_or_refused(fabric, clients):
    net, manager = managed(fabric, topology="pair")
    [host] = clients(net, "h1")
    host.send_mad(host.mad(GET_MULTI, MULTIPATH.attribute, 0, bytes(100000)), 5)
    manager.expect("the SA dropped a request from LID .*: it is too long")
    host.send_mad(host.mad(GET, 0x7777, 0, b""), 5)
    while (answer := host.receive()).status == TIMED_OUT:
        pass
    assert answer.status == 0xc
    assert host.status(GET, PATH, dlid=1, mtu_is=EXACTLY, mtu=63) == INVALID
    manager.expect(r"refused PathRecord from port 0x\w+ \(LID \d+\): no such MTU or rate")
    assert host.one(GET, PATH, slid=host.lid, dlid=1)["dlid"] == 1
    manager.process.signal(signal.SIGTERM)
    manager.expect("the SA took 3 requests, and refused 2; it dropped 1 as malformed, 0 for")


def start_load(net, host, window, rate=0):
    load = net.start(host, program("sa/path_load"), 100, window, rate,
                     input="\n".join(map(hex, adapter_guids(net))))
    load.wait_for_output("asking")
    return load


def test_every_query_of_a_burst_is_answered_during_sweeps(fabric):
    net, manager = managed(fabric, topology="fat-tree:8,3")
    load = start_load(net, "h1", 2048, 20000)
    for number in range(4, 8):
        net.weft("link", "down", f"leaf{number}:5")
        manager.expect("routes (repaired|replaced)")
        manager.reload()
        manager.expect("the policy has been read again")
    load.signal(signal.SIGINT)
    figures = load.wait().json()
    assert figures["answered"] and not any(figures[bad] for bad in ("lost", "refused", "wrong"))


def test_wide_searches_do_not_keep_another_port_waiting(fabric, clients):
    """Each of these looks at all 43,264 pairs, and finds none."""
    net, _ = managed(fabric, topology="fat-tree:8,3")
    greedy, modest = clients(net, "h1", "h2")
    for _ in range(4000):
        greedy.send(GET, PATH, dict(rate_is=EXACTLY, rate=2), timeout=100)
    for _ in range(20):
        assert modest.one(GET, PATH, slid=modest.lid, dlid=greedy.lid)["dlid"] == greedy.lid
    answered = 0
    while answered < 2000 and greedy.receive(0):
        answered += 1
    assert answered < 2000
