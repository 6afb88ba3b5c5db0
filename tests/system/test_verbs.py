# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The cases of tests/programs/verbs, each between two hosts, over both local transports."""
import os
import re
import signal

import pytest

from harness import WEFT, program, run, wait_until

both_transports = pytest.mark.parametrize("transport", ["direct", "rings"])


def cases(*names):
    return [(name, case) for name in names for case in run(program(f"verbs/{name}")).stdout.split()]


def play(net, name, case, transport="direct", hosts=("h0", "h1"), **env):
    log = net.dir / "fabric.log"
    known = len(log.read_text())
    env.update(WEFT=WEFT, WEFT_TRANSPORT=transport, SOCKET=net.folder / f"{case}-{transport}")
    sides = [net.start(host, program(f"verbs/{name}"), case, env={**env, "SIDE": side})
             for host, side in zip(hosts, ("active", "passive"))]
    try:
        results = [side.wait(50, check=False) for side in sides]
    finally:
        for side in sides:
            side.stop()
    report = "\n".join([*map(str, results), log.read_text()[known:] if log.exists() else ""])
    for result in results:
        assert "passed\n" in result.stdout, report
        assert result.returncode in (0, -signal.SIGKILL if "killed" in case else 0), report
        for text in re.findall(r"^log: (.*)", result.stdout, re.M):
            wait_until(lambda: text in log.read_text()[known:], f"{text!r} in the log", 10)


@pytest.fixture(scope="module")
def net(module_fabric):
    return module_fabric("pair")


@both_transports
@pytest.mark.parametrize("name, case", cases("transfer_cases", "error_cases", "process_cases"))
def test_case(net, name, case, transport):
    play(net, name, case, transport)


@both_transports
def test_mixed_traffic(net, transport):
    play(net, "fault_cases", "mixed_traffic", transport)


def test_two_processes_of_one_host(net):
    play(net, "fault_cases", "mixed_traffic", hosts=("h0", "h0"))


@pytest.mark.parametrize("faults", [["loss all 0.5%"], ["delay all 100us"],
                                    ["loss all 0.2%", "delay h0:1 200us"]], ids=" and ".join)
def test_mixed_traffic_under_faults(fabric, faults):
    net = fabric("pair")
    for fault in ["seed 1", *faults]:
        net.weft("fault", *fault.split())
    play(net, "fault_cases", "mixed_traffic")
    lost = re.search(r"PortRcvErrors:\.*(\d+)", net.run("h1", "perfquery").stdout)[1]
    assert (int(lost) > 0) == faults[0].startswith("loss")


def test_delayed_packets_outlive_their_sender(fabric):
    net = fabric("pair")
    net.weft("fault", "delay", "all", "5ms")
    for end in net.pair("ibv_rc_pingpong -n 10 -p {port}"):
        assert "10 iters in" in end.stdout


def test_a_killed_daemon_is_a_fatal_event(fabric):
    net = fabric("pair")
    watcher = net.serve("h0", "ibv_asyncwatch", ready="async event FD")
    os.kill(net.weft("status", "--json").json()["pid"], signal.SIGKILL)
    watcher.wait_for_output("IBV_EVENT_DEVICE_FATAL")


def test_a_stopped_peer_is_not_taken_for_a_lost_packet(fabric):
    net = fabric("pair")
    net.weft("fault", "delay", "h1:1", "20ms")
    play(net, "fault_cases", "receiver_stopped_with_an_answer")


def test_an_acknowledgement_may_overtake_a_retry(fabric):
    net = fabric("pair")
    net.weft("fault", "delay", "h1:1", "50ms")
    play(net, "fault_cases", "acknowledged_during_a_pause")


@both_transports
def test_only_cable_pulled(fabric, transport):
    play(fabric("pair"), "fault_cases", "only_cable_pulled", transport)


@both_transports
def test_nothing_passes_without_a_manager(fabric, transport):
    play(fabric("pair", "--no-sm"), "fault_cases", "nothing_passes", transport)


@both_transports
def test_traffic_carries_on_when_a_spine_cable_is_pulled(fabric, transport):
    net = fabric("fat-tree:4,2")
    hosts = ("h0", net.hosts()[-1])
    lids = [re.search(r"Base lid: (\d+)", net.run(host, "ibstat").stdout)[1] for host in hosts]

    def uplink():
        hops = re.findall(r"^\[(\d+)\] -> \w+ port \{(0x\w+)\}",
                          net.run(None, "ibtracert", *lids).stdout, re.M)
        return f"{hops[0][1]}:{hops[1][0]}"

    before = uplink()
    play(net, "fault_cases", "traffic_through_a_change", transport, hosts,
         CHANGE=f"link down {before}")
    assert uplink() != before


def test_limited_members_of_a_partition_cannot_talk(fabric, tmp_path):
    (tmp_path / "partitions").write_text("Default=0x7fff : ALL=full;\nquiet=0x2 : ALL=limited;\n")
    (tmp_path / "conf").write_text(f"partition_config_file {tmp_path / 'partitions'}\n")
    play(fabric("pair", "--sm-config", tmp_path / "conf"), "fault_cases",
         "limited_members_cannot_talk")


@pytest.mark.parametrize("opcode, narrow", [("write", "h0"), ("read", "h1")])
def test_a_link_with_a_smaller_mtu_is_named_as_the_cause(fabric, opcode, narrow):
    net = fabric("pair", "--no-sm")
    net.opensm(once=True)
    net.run(narrow, "ibportstate", "-D", 0, 1, "mtu", 3)
    play(net, "fault_cases", "path_mtu_above_a_links", OPCODE=opcode)


def test_programs_learn_that_the_fabric_has_stopped(fabric):
    play(fabric("pair"), "fault_cases", "fabric_stops")
