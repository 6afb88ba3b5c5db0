# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""weft fault, scenario, capture and log, as stock tools see them."""
import re
import signal
from collections import Counter

import pytest

from harness import RDMA_CM, require, run, wait_until


def counter(net, host, name):
    return int(re.search(rf"{name}:\.*(\d+)", net.run(host, "perfquery").stdout)[1])


def faults(net):
    return net.weft("status", "--json").json()["faults"]


def rate(net, host):
    found = re.search(r"State: Active\n.*\n.*Rate: (\d+)", net.run(host, "ibstat").stdout)
    return found and int(found[1])


def test_a_narrow_link_and_symbol_errors_show_in_the_diagnostics(fabric):
    net = fabric("pair")
    net.weft("fault", "width", "h1:1", "1x")
    wait_until(lambda: rate(net, "h1") == 25, "the link to train at 1x")
    net.weft("fault", "symbol-errors", "h1:1", 17)
    assert "SymbolErrorCounter == 17" in net.run("h0", "ibqueryerrors", check=False).stdout
    assert len(faults(net)) == 1
    net.weft("fault", "clear")
    wait_until(lambda: rate(net, "h1") == 100, "the link to train at 4x")
    assert not faults(net)


def test_a_flap_is_counted(fabric):
    net = fabric("pair")
    net.weft("fault", "flap", "h1:1", "5ms", "5ms", 2)
    wait_until(lambda: not faults(net) and rate(net, "h1"), "the flap to end")
    assert counter(net, "h1", "LinkDownedCounter") == 2


SCENARIO = "# a comment\n0  symbol-errors h0:1 3\n20ms link down h1:1\n+10ms link up h1:1 # back\n"


@pytest.mark.parametrize("saved", [
    SCENARIO.encode(), SCENARIO.replace("\n", "\r\n").encode("utf-8-sig"),
    SCENARIO.replace(" ", "\t").rstrip().encode("utf-16")], ids=["clean", "crlf", "utf-16"])
def test_a_scenario_runs_each_step(fabric, saved):
    net = fabric("pair")
    (net.folder / "steps").write_bytes(saved)
    net.weft("scenario", "--check", "steps")
    assert counter(net, "h0", "SymbolErrorCounter") == 0
    net.weft("scenario", "steps")
    wait_until(lambda: rate(net, "h1"), "the port to return")
    assert counter(net, "h0", "SymbolErrorCounter") == 3
    assert counter(net, "h1", "LinkDownedCounter") == 1


@pytest.mark.parametrize("line, cause", [("1s loss h7:1 1%", "h7"), ("soon clear", "soon"),
                                         ("1s loss all 120%", "120%"), ("1s explode", "explode")])
def test_a_wrong_scenario_is_refused_before_its_first_step(fabric, line, cause):
    net = fabric("pair")
    (net.folder / "steps").write_text(f"0 link down h1:1\n{line}\n")
    result = net.weft("scenario", "steps", check=False)
    assert result.returncode == 1 and "steps:2" in result.stderr and cause in result.stderr
    assert rate(net, "h1") == 100


def test_a_scenario_ends_with_its_command(fabric):
    net = fabric("pair")
    (net.folder / "steps").write_text("0 link down h1:1\n1000s link up h1:1\n")
    result = net.weft("scenario", "steps", "--", net.executable, "run", "h1", "--", "sh", "-c",
                      "ibstat; exit 3", check=False)
    assert result.returncode == 3 and "State: Down" in result.stdout


def test_tshark_decodes_a_capture(fabric):
    require("tshark")
    net = fabric("pair")
    capture = net.spawn(net.executable, "capture", "wire.pcap")
    wait_until(lambda: net.weft("status", "--json").json()["capturing"], "the capture to start")
    net.run("h1", "smpquery", "nodedesc", "-D", "0,1")
    net.pair("ibv_rc_pingpong -n 4 -s 3000 -m 1024 -p {port}")
    net.pair("ibv_ud_pingpong -n 3 -s 100 -p {port}")
    net.pair("ib_write_bw -R -F -n 5 -s 64 -p {port}", ready=RDMA_CM)
    net.pair("ib_read_bw -F -n 6 -s 64 -p {port}")
    net.pair("ib_atomic_bw -F -n 7 -p {port}")
    capture.signal(signal.SIGINT)
    capture.wait()
    assert not net.weft("status", "--json").json()["capturing"]
    # Left on, tshark's guess that any short payload is RPC fails on perftest's.
    rows = run("tshark", "-r", net.folder / "wire.pcap", "--disable-protocol", "rpcordma",
               "-T", "fields", "-e", "_ws.col.Info", "-e", "infiniband.reth.dmalen",
               "-e", "_ws.malformed", timeout=90).stdout
    seen = Counter(re.sub(r" ?QP=0x\w+|\s+$", "", row) for row in rows.splitlines())
    assert "alformed" not in rows
    for row, count in {"RC Send First": 8, "RC Send Middle": 8, "RC Send Last": 8,
                       "UD Send Only": 6, "RC RDMA Write Only \t64": 5,
                       "RC RDMA Read Request \t64": 6, "RC RDMA Read Response Only": 6,
                       "RC Fetch Add": 7, "RC Atomic Acknowledge": 7}.items():
        assert seen[row] == count, seen
    for text in ("SubnGetResp(NodeDescription)", "SubnAdmGet(PathRecord)", "ConnectRequest",
                 "ReadyToUse", "RC Acknowledge"):
        assert text in rows, seen


def test_a_capture_that_cannot_be_written_says_so(fabric):
    net = fabric("pair")
    for target in ("no/such/folder.pcap", "/dev/full"):
        result = net.weft("capture", target, "--", net.executable, "run", "h0", "--", "sminfo",
                          check=False)
        assert result.returncode == 1 and target in result.stderr, str(result)
    assert rate(net, "h1") == 100


def test_the_log_follows_and_ends_with_the_fabric(fabric):
    net = fabric("pair")
    follower = net.spawn(net.executable, "log", "--follow")
    net.weft("link", "down", "h1:1")
    follower.wait_for_output("link down")
    assert "SUBNET UP" in net.weft("log", "--sm").stdout
    assert "h1:1" in str(net.weft("log", "--json").json())
    net.weft("down")
    assert "h1:1" in follower.wait().stdout


def test_an_overlong_scenario_is_refused_before_its_steps_are_checked(fabric):
    result = fabric("pair").weft("scenario", "-", input="0 nonsense\n" * 100001, check=False)
    assert "at most 100000 steps" in result.stderr
