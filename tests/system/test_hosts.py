# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Each host's name, interfaces and ports, and what rdma_cm makes of them."""
import sys

import pytest

from harness import RDMA_CM, data_file, free_port

# Host "many" has weft0 with both ports cabled, and weft1 with only its second.
TOPOLOGY = """\
Switch 8 "S-0000000000000100" # "edge"
[1] "H-0000000000000200"[1](201)
[2] "H-0000000000000300"[1](301)
[3] "H-0000000000000300"[2](302)
[4] "H-0000000000000400"[2](402)
[5] "H-0000000000000500"[1](501)

Ca 1 "H-0000000000000200" # "one HCA-1"
[1](201) "S-0000000000000100"[1]

Ca 2 "H-0000000000000300" # "many HCA-1"
[1](301) "S-0000000000000100"[2]
[2](302) "S-0000000000000100"[3]

Ca 2 "H-0000000000000400" # "many HCA-2"
[2](402) "S-0000000000000100"[4]

Ca 1 "H-0000000000000500" # "last HCA-1"
[1](501) "S-0000000000000100"[5]
"""


def start(net, partitions="Default=0x7fff: ALL=full;\n", opensm=False):
    topology, rules, config = (net.folder / name for name in ["net.topo", "partitions", "sm.conf"])
    topology.write_text(TOPOLOGY)
    rules.write_text(partitions)
    config.write_text(f"partition_config_file {rules}\n")
    net.up(topology, *(["--no-sm"] if opensm else ["--sm-config", config]))
    if opensm:
        net.opensm("-P", rules)
    return net


@pytest.fixture(scope="module")
def net(module_fabric):
    return start(module_fabric(up=False))


def python(script):
    return sys.executable, "-u", "-c", f"from socket import *\nif True:{script}"


def interfaces(net, host):
    return net.weft("addr", "--json", host).json()["interfaces"]


def rping(net, host, address, *options):
    return net.run(host, "rping", "-c", "-C", 1, "-v", "-a", address, *options, check=False).output


def test_a_host_knows_its_name_and_the_others(net):
    assert net.run("many", "uname", "-n").stdout == "many\n"
    address = net.addr("last")
    result = net.run("one", *python(f"""
        print(gethostname(), gethostbyname("last"), gethostbyaddr("{address}")[0],
              getaddrinfo("LAST", 80)[0][4][0], getnameinfo(("{address}", 80), 0)[0])
        """))
    assert result.stdout.split() == ["one", address, "last", address, "last"]


def test_each_cabled_port_has_an_interface(net):
    found = interfaces(net, "many")
    assert [(each["name"], each["device"], each["port"]) for each in found] == [
        ("ib0", "weft0", 1), ("ib1", "weft0", 2), ("ib2", "weft1", 2)]
    assert len({net.addr("one"), net.addr("last"), *(each["address"] for each in found)}) == 5
    result = net.run("many", *python("""
        import fcntl, glob
        for index, name in if_nameindex()[1:]:
            assert if_indextoname(index) == name and if_nametoindex(name) == index
            answer = fcntl.ioctl(socket(), 0x8915, name.encode().ljust(40, b"\\0"))  # SIOCGIFADDR
            print(name, inet_ntoa(answer[20:24]),
                  *glob.glob(f"/sys/class/infiniband/*/device/net/{name}"))
        """))
    assert result.stdout.splitlines() == [
        "{name} {address} /sys/class/infiniband/{device}/device/net/{name}".format(**each)
        for each in found]
    listed = net.run("many", "hostname", "-I").stdout.split()
    assert listed[-3:] == [each["address"] for each in found]


def test_ip_shows_the_interfaces(net):
    def addresses(*words):
        links = net.run("many", "ip", "-j", *words).json()
        return [(link["ifname"], each["local"]) for link in links
                for each in link.get("addr_info", []) if each]

    expected = [(each["name"], each["address"]) for each in interfaces(net, "many")]
    assert addresses("addr") == addresses("-4", "addr") == [("lo", "127.0.0.1"), *expected]
    assert addresses("addr", "show", "ib1") == [expected[1]]
    assert addresses("addr", "show", "lo") == [("lo", "127.0.0.1")]
    assert addresses("-6", "addr") == []
    link, = net.run("many", "ip", "-j", "link", "show", "ib2").json()
    assert (link["link_type"], link["operstate"], link["mtu"]) == ("infiniband", "UP", 2044)
    assert link["address"].endswith("fe:80:00:00:00:00:00:00:00:00:00:00:00:00:04:02")
    assert "does not exist" in net.run("many", "ip", "link", "show", "ib3", check=False).stderr


def test_netlink_answers_can_be_polled_peeked_at_and_read(net):
    result = net.run("one", *python("""
        import os, select, struct
        link = socket(AF_NETLINK, SOCK_RAW, NETLINK_ROUTE)
        for kind in 18, 22:  # RTM_GETLINK and RTM_GETADDR, both as dumps
            link.send(struct.pack("IHHII4x", 20, kind, 0x301, kind, 0))
        assert select.select([link], [], [], 20)[0]
        size = link.recv_into(bytearray(1), 1, MSG_PEEK | MSG_TRUNC)
        links, addresses = link.recv(8192), os.read(link.fileno(), 8192)
        print(len(links) == size, b"ib0" in links, inet_aton(gethostbyname("one")) in addresses,
              struct.unpack_from("8xI", addresses)[0], select.select([link], [], [], 0)[0])
        """))
    assert result.stdout == "True True True 22 []\n"


@pytest.mark.parametrize("family, wildcard", [("AF_INET", "0.0.0.0"), ("AF_INET6", "::")])
def test_hosts_have_tcp_ports_of_their_own(net, family, wildcard):
    port = free_port()
    servers = [net.serve(host, *python(f"""
        server = socket({family})
        server.bind(("{wildcard}", {port}))
        server.listen()
        while True:
            client, peer = server.accept()
            client.send(f"{{gethostname()}}<{{peer[0].split(':')[-1]}}".encode())
        """)) for host in ("many", "last")]
    names = ["many", "last", "localhost", interfaces(net, "many")[2]["address"]]
    result = net.run("last", *python(f"""
        for name in {names}:
            print(create_connection((name, {port}), timeout=20).recv(99).decode())
        """))
    own = net.addr("last")
    assert result.stdout.split() == [f"many<{own}", f"last<{own}", "last<127.0.0.1", f"many<{own}"]
    for server in servers:
        server.stop()


def test_hosts_have_udp_ports_of_their_own(net):
    port = free_port()
    servers = [net.serve(host, *python(f"""
        server = socket(type=SOCK_DGRAM)
        server.bind(("", {port}))
        print("ready")
        while True:
            server.sendto(gethostname().encode(), server.recvfrom(9)[1])
        """), ready="ready") for host in ("many", "last")]
    names = ["many", "last", "127.0.0.1", interfaces(net, "many")[1]["address"]]
    result = net.run("last", *python(f"""
        client = socket(type=SOCK_DGRAM)
        for name in {names}:
            client.sendto(b"who?", (name, {port}))
            print(client.recv(99).decode())
        """))
    assert result.stdout.split() == ["many", "last", "last", "many"]
    for server in servers:
        server.stop()


def test_each_address_of_a_host_leads_to_its_own_port(fabric):
    net = start(fabric(up=False))
    addresses = [each["address"] for each in interfaces(net, "many")]
    for address in addresses:
        server = net.start("many", "rping", "-s", "-P", "-a", address)
        server.wait_until(lambda: "rdma-ping-0" in rping(net, "last", address), "an answer")
    net.weft("link", "down", "edge:3")
    assert ["rdma-ping-0" in rping(net, "last", each) for each in addresses] == [True, False, True]
    net.serve("last", "rping", "-s", "-P", ready=RDMA_CM)
    net.weft("link", "down", "edge:2")
    assert "rdma-ping-0" not in rping(net, "many", net.addr("last"))
    assert "rdma-ping-0" in rping(net, "many", net.addr("last"), "-I", addresses[2])


@pytest.mark.parametrize("opensm", [False, True], ids=["weft-sm", "opensm"])
def test_partitions_decide_who_connects(fabric, opensm):
    net = start(fabric(up=False), "Default=0x7fff: ALL, SELF=full;\n"
                                  "Team=0x12: 0x301=full, 0x501=full;\n", opensm)
    net.serve("last", "rping", "-s", "-P", ready=RDMA_CM)
    assert "rdma-ping-0" in rping(net, "many", net.addr("last"))
    outsider = interfaces(net, "many")[2]["address"]
    assert "ROUTE_ERROR" in rping(net, "many", net.addr("last"), "-I", outsider)
    assert "no path to the peer in any of this port's partitions" in net.logs()


def test_each_adapter_of_a_real_host_can_be_reached(fabric):
    net = fabric(data_file("topologies/topograph-2025-ndr.topo"))
    server, client = "a08-p1-dgx-04-c01", "a08-p1-dgx-04-c05"
    found = interfaces(net, server)
    assert len({each["device"] for each in found}) > 1
    net.serve(server, "rping", "-s", "-P", ready=RDMA_CM)
    for each in found:
        assert "rdma-ping-0" in rping(net, client, each["address"]), each


def test_routes_need_a_running_manager(fabric):
    net = fabric("pair", "--no-sm")
    assert "ADDR_ERROR" in rping(net, "h1", net.addr("h0"))
    net.opensm(once=True)
    assert "ROUTE_ERROR" in rping(net, "h1", net.addr("h0"))
    assert "no subnet manager answered the path query" in net.logs(), net.logs()


def test_wait_tells_hosts_ports_and_kinds_apart(net):
    def listens(*arguments):
        return not net.weft("wait", *arguments, "--timeout", 0, check=False).returncode

    port = free_port()
    with net.start("one", "qperf", "-lp", port), net.start("last", "rping", "-s", "-p", 7):
        net.weft("wait", "one", port)
        net.weft("wait", "last", 7)
        assert listens("one") and listens("one", "--tcp") and listens("last", "--cm")
        assert not any(listens(*each) for each in [
            ["one", "--cm"], ["last", "--tcp"], ["last", 8], ["many"], ["many", port]])
    assert not listens("last")


@pytest.mark.parametrize("arguments, status, message", [
    (["one", 7, "--timeout", "0.05"], 1, "nothing on one listens on TCP or rdma_cm port 7"),
    (["lsat"], 1, "last"),
    (["one", "http"], 2, "'http' is not a port"),
    (["one", 65536], 2, "is not a port"),
    (["one", "--timeout", "soon"], 2, "--timeout takes seconds"),
    ([], 2, "name a host"),
])
def test_wait_explains_a_failure(net, arguments, status, message):
    result = net.weft("wait", *arguments, check=False)
    assert result.returncode == status and message in result.stderr
