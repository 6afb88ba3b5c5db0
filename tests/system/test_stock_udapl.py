# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Debian's own uDAPL, with its three connection managers, between two hosts.

Its tools exit with status 0 whatever happens.
"""
import re

import pytest

from harness import RDMA_CM
from harness.dat import MANAGERS, THEIRS, equip


@pytest.fixture(scope="module")
def net(module_fabric):
    return equip(module_fabric("pair"), THEIRS)


def both_ends(net, command, **options):
    return [end.stdout for end in net.pair(command, command + " -h {addr}", **options)]


@pytest.mark.parametrize("manager", MANAGERS)
@pytest.mark.parametrize("options", [
    "-b 4096", pytest.param("-D -a -B 10", marks=pytest.mark.slow)])
def test_dtest(net, manager, options):
    for output in both_ends(net, f"dtest -P {manager} {options}"):
        assert "DAPL Test Complete. PASSED" in output


# Its server fails if one connection ends before another is established, and scm, with a TCP
# socket for each, keeps no order between them.
@pytest.mark.parametrize("manager, count", [("cma", 50), ("scm", 1), ("ucm", 50)])
def test_dtestcm(net, manager, count):
    for output in both_ends(net, f"dtestcm -P {manager} -c {count}"):
        assert "DAPL Connection Test Complete." in output, output


@pytest.mark.parametrize("manager", MANAGERS)
def test_dtestsrq(net, manager):
    command = ["dtestsrq", "-P", manager, "-c", 4]
    server = net.serve("h0", *command, ready="server ready on port")
    where = ["-h", net.addr("h0")]
    if manager == "ucm":
        qpn, lid = server.wait_for_output(r"QPN\)=(\w+), port\(LID\)=(\w+)").groups()
        where += ["-q", qpn, "-l", lid]
    for end in net.run("h1", *command, *where), server.wait():
        assert "DAPL RC SRQ Test Complete." in end.stdout


@pytest.mark.slow
def test_dtestx(net):
    for output in both_ends(net, "dtestx -P ucm"):
        assert "immed/atomic test PASSED" in output


@pytest.mark.parametrize("manager, ready", [("cma", RDMA_CM), ("scm", None)])
def test_dapltest_transactions(net, manager, ready):
    with net.serve("h0", "dapltest", "-T", "S", "-D", manager, ready=ready):
        client = net.run("h1", *f"""dapltest -T T -s {net.addr("h0")} -D {manager} -i 100 -t 2 -w 2
            -V client SR 256 server RW 4096 server RR 4096 server SR 256""".split())
    assert re.search(r"Total WQE +: +[1-9]", client.stdout) and "rror" not in client.output
