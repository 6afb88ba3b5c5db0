# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Programs built on rdma_cm, UCX and libfabric, between two hosts, as Debian ships them."""
import re

import pytest

from harness import RDMA_CM, free_port


@pytest.fixture(scope="module")
def net(module_fabric):
    return module_fabric("pair")


def test_rping_validates_its_data(net):
    _, client = net.pair("rping -s -C 100 -S 4000 -V", "rping -c -C 100 -S 4000 -V -v -a {addr}",
                         ready=RDMA_CM)
    assert client.stdout.count("ping data: rdma-ping-") == 100
    assert "mismatch" not in client.output


@pytest.mark.parametrize("command", [
    "ucmatose", "ucmatose -c 50", "ucmatose -m", "ucmatose -P ib", "udaddy", "udaddy -c 5",
    "udaddy -P ipoib",
])
def test_connections_and_datagrams(net, command):
    for end in net.pair(command, command + " -s {addr}", ready=RDMA_CM):
        assert "data transfers complete" in end.stdout and "return status 0" in end.stdout


@pytest.mark.parametrize("options, opensm", [
    pytest.param("-m 239.1.2.3", False, id="udp"),
    pytest.param("-m 239.1.2.4 -p 0x0002", False, id="ipoib", marks=pytest.mark.slow),
    pytest.param("-m 239.1.2.3", True, id="opensm", marks=pytest.mark.slow),
])
def test_mckey(net, fabric, options, opensm):
    if opensm:
        net = fabric("pair", "--no-sm")
        net.opensm()
    command = ["mckey", *options.split(), "-b"]
    receiver = net.serve("h0", *command, net.addr("h0"), ready="joined dgid")
    sender = net.run("h1", *command, net.addr("h1"), "-s")
    for end in sender, receiver.wait():
        assert "data transfers complete" in end.stdout and "return status 0" in end.stdout


# With "-T async" rstream fails when its peer hangs up before it has read the last message.
@pytest.mark.parametrize("mode", ["blocking", "nonblocking"])
def test_rstream_verifies_its_data(net, mode):
    command = f"rstream -T verify -T {mode} -S 100000 -C 20 -I 5"
    for end in net.pair(command, command + " -s {addr}", ready=RDMA_CM):
        assert re.search(r"^custom +97k +20 +5 ", end.stdout, re.M) and not end.stderr


def test_riostream_maps_remote_memory(net):
    command = "riostream -T verify -S 4096 -C 10 -I 5"
    for end in net.pair(command, command + " -s {addr}", ready=RDMA_CM):
        assert re.search(r"^custom +4k +10 +5 ", end.stdout, re.M) and not end.stderr


@pytest.mark.parametrize("test", [
    "ib_send_bw", "ib_write_lat", "ib_read_lat", "ib_atomic_lat",
    *(pytest.param(test, marks=pytest.mark.slow) for test in [
        "ib_send_lat", "ib_write_bw", "ib_read_bw", "ib_atomic_bw", "ib_send_lat -c UD"]),
])
@pytest.mark.parametrize("transport", [None, pytest.param("rings", marks=pytest.mark.slow)])
def test_perftest_over_rdma_cm(net, test, transport):
    _, client = net.pair(test + " -R -F -n 200", ready=RDMA_CM, env={"WEFT_TRANSPORT": transport})
    assert re.search(r"rdma_cm QPs\s*: ON", client.stdout)
    assert re.search(r"^ *\d+\s+200\s+\d", client.stdout, re.M)


QPERF_TESTS = """rc_bw rc_bi_bw rc_lat uc_bw uc_lat ud_bw ud_lat rc_rdma_read_bw rc_rdma_read_lat
    rc_rdma_write_bw rc_rdma_write_lat rc_rdma_write_poll_lat uc_rdma_write_lat rc_compare_swap_mr
    rc_fetch_add_mr ver_rc_compare_swap ver_rc_fetch_add tcp_lat udp_lat""".split()


@pytest.mark.parametrize("options, tests", [
    pytest.param([], ["rc_lat"], id="one"),
    pytest.param(["-cm1"], ["rc_rdma_write_bw"], id="rdma_cm"),
    pytest.param([], QPERF_TESTS, marks=pytest.mark.slow, id="all"),
])
def test_qperf(net, options, tests):
    """Each test runs for a second, so several run at once."""
    def start(some):
        port = free_port()
        return (net.serve("h0", "qperf", "-lp", port),
                net.start("h1", "qperf", "h0", "-lp", port, "-t", 1, *options, *some, "quit"))

    output = ""
    for server, client in [start(tests[first::4]) for first in range(min(4, len(tests)))]:
        output += client.wait(60).output
        server.wait()
    assert sorted(re.findall(r"^(\w+):\n +\w+ += +[\d.]*[1-9]", output, re.M)) == sorted(tests)


@pytest.mark.parametrize("test, transports", [
    ("am_lat -x rc_verbs -d weft0:1", None),
    ("put_bw -x rc_verbs -d weft0:1 -D zcopy -s 65536", None),
    ("get -x rc_verbs -d weft0:1 -D zcopy -s 65536", None),
    ("am_lat -x ud_verbs -d weft0:1", None),
    ("tag_bw -s 200000", "rc_verbs,ud_verbs"),
    ("tag_bw -s 20000", "ud_verbs"),
    ("ucp_fadd", "rc_verbs,ud_verbs"),
])
def test_ucx_perftest(net, test, transports):
    server, client = net.pair("ucx_perftest -p {port}",
                              f"ucx_perftest {{addr}} -p {{port}} -n 200 -w 10 -t {test}",
                              env={"UCX_TLS": transports})
    assert re.search(r"^Final: +200 ", client.stdout, re.M)
    assert "UCX  ERROR" not in server.output + client.output


@pytest.mark.parametrize("endpoint, largest", [("msg", "1m"), ("rdm", "1m"), ("dgram", "4k")])
def test_fi_pingpong_checks_its_data(net, endpoint, largest):
    command = f"fi_pingpong -p verbs -e {endpoint} -c -I 5"
    for end in net.pair(command + " -B {port}", command + " -P {port} {addr}"):
        assert re.search(rf"^{largest} +5 +=5 ", end.stdout, re.M)
