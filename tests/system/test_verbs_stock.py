# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""libibverbs' examples and perftest between two hosts."""
import re

import pytest

from harness import data_file

both_transports = pytest.mark.parametrize("transport", ["direct", "rings"])


@pytest.fixture(scope="module")
def net(module_fabric):
    return module_fabric("pair")


def pingpong(net, command, transport="direct", **options):
    for result in net.pair(f"{command} -c -n 200 -p {{port}}", env={"WEFT_TRANSPORT": transport},
                           **options):
        assert "200 iters in" in result.stdout and "invalid data" not in result.output, str(result)


def perftest(net, command, transport="direct", **options):
    _, client = net.pair(f"{command} -F -n 200 -p {{port}}", env={"WEFT_TRANSPORT": transport},
                         **options)
    row = re.search(r"^ \d+ +\d+ +[\d.]+\s+([\d.]+)", client.stdout, re.M)
    assert row and float(row[1]) > 0, str(client)


def test_the_first_tools_that_anyone_tries(fabric, user):
    net = fabric("pair", user=user)
    info = net.run("h0", "ibv_devinfo", "-v").stdout
    assert "weft0" in info and "PORT_ACTIVE" in info and "InfiniBand" in info
    pingpong(net, "ibv_rc_pingpong")
    for tool in ("ib_send_lat", "ib_write_bw", "ib_read_bw"):
        perftest(net, tool)


def test_between_hosts_of_a_real_cluster(fabric):
    perftest(fabric(data_file("topologies/topograph-2025-ndr.topo")), "ib_write_bw",
             hosts=("a08-p1-dgx-04-c01", "a08-p1-dgx-04-c05"))


def test_over_the_routes_of_opensm(fabric):
    net = fabric("fat-tree:4,2", "--no-sm")
    net.opensm(once=True)
    pingpong(net, "ibv_rc_pingpong", hosts=("h0", net.hosts()[-1]))


@both_transports
@pytest.mark.parametrize("waiting", ["", "-e"], ids=["polling", "events"])
@pytest.mark.parametrize("kind", ["rc", "uc", "ud", "srq"])
def test_pingpong(net, kind, waiting, transport):
    pingpong(net, f"ibv_{kind}_pingpong {waiting}", transport)


@pytest.mark.parametrize("options", ["-N", "-o", "-o -O", "-g 0"])
def test_pingpong_options(net, options):
    pingpong(net, f"ibv_rc_pingpong {options}")


@pytest.mark.slow
@both_transports
@pytest.mark.parametrize("measure", ["lat", "bw"])
@pytest.mark.parametrize("operation", ["send", "write", "read", "atomic"])
def test_perftest(net, operation, measure, transport):
    perftest(net, f"ib_{operation}_{measure}", transport)


@pytest.mark.slow
@pytest.mark.parametrize("command", [
    "ib_send_bw -c UD -s 2048", "ib_send_bw -c UC -b", "ib_send_lat -e", "ib_write_bw -q 8 -l 4",
    "ib_send_bw --use-srq -q 4", "ib_write_bw --odp", "ib_atomic_bw -A CMP_AND_SWAP",
])
def test_perftest_options(net, command):
    perftest(net, command)
