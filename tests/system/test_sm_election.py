# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Restarts, takeovers and handovers, among managers of ours and with stock OpenSM."""
import re
import signal

import pytest

from harness import free_port, wait_until
from harness.manager import (H1, OPENSM, TREE, WEFT_SM, Manager, all_active, guids, lids, managed,
                             misrouted, pingpong, query, tables)
from harness.trace import PORT_INFO, SM_INFO, SWITCH_INFO, UNICAST

REREGISTER = 51, 0x80  # PortInfo's byte and bit


def lid_of(net, host):
    return int(query(net, "-D", "portinfo", "0", host=host)["Lid"])


def state_of(net, host):
    text = net.run("h3", "sminfo", "-t", 100, lid_of(net, host), check=False).stdout
    return (re.findall(r"SMINFO_(\w+)", text) or [None])[0]


def wait_for_master(net, host):
    def is_known():
        return {int(query(net, "-D", "portinfo", "0", host=each)["SMLid"])
                for each in ("h1", "h6")} == {lid_of(net, host)}

    wait_until(lambda: is_known() and state_of(net, host) == "MASTER", f"a master on {host}")


def reregistered(sets):
    return {smp.node for smp in sets
            if smp.attribute == PORT_INFO and smp.data[REREGISTER[0]] & REREGISTER[1]}


def all_hosts():
    return {guid for name, guid in guids(TREE).items() if name.startswith("h")}


@pytest.mark.parametrize("first", [WEFT_SM, OPENSM], ids=["weft", "opensm"])
def test_a_restart_adopts_the_subnet_under_a_running_transfer(fabric, first):
    net, manager = managed(fabric, command=first)
    before, port = (lids(net), tables(net)), free_port()
    transfer = ["ibv_rc_pingpong", "-c", "-e", "-n", 10 ** 9, "-p", port]
    sides = [net.serve("h2", *transfer),
             net.start("h7", *transfer, net.addr("h2"), terminal=True)]
    sides[1].wait_for_output("remote address")
    manager.process.stop()

    manager = Manager(net, meddle={}).up()
    sets = manager.trace.sets()
    assert "are adopted" in manager.log and (lids(net), tables(net)) == before
    assert {smp.attribute for smp in sets} <= {PORT_INFO, SWITCH_INFO}
    assert reregistered(sets) >= all_hosts()
    assert all(side.running for side in sides), [side.output for side in sides]


def test_adopted_routes_are_mended_where_the_subnet_changed_meanwhile(fabric):
    net, manager = managed(fabric, topology="fat-tree:8,2")
    before = tables(net)
    manager.process.stop()
    net.weft("link", "down", "leaf3:5")
    assert "need mending" in Manager(net).up().log and not misrouted(net)
    moved = [key for key, port in tables(net).items() if before[key] != port]
    assert 0 < len(moved) < len(before) / 10


def test_routes_with_a_credit_loop_are_not_adopted(fabric):
    net, manager = managed(fabric, topology="torus:5x5,1", command=OPENSM)
    manager.process.stop()
    assert net.judge_routes()["credit_loop"]
    Manager(net).up().expect("need mending: .*credit loop")
    verdict = net.judge_routes()
    assert not verdict["credit_loop"] and not verdict["unreachable"]


def test_adopt_routes_false_computes_them_anew(fabric):
    net, manager = managed(fabric, command=OPENSM, topology="fat-tree:4,3")
    manager.process.stop()
    before = tables(net)
    Manager(net, "--set", "adopt_routes=FALSE").up()
    assert tables(net) != before and not misrouted(net)


def test_lids_come_back_after_a_power_cut_and_from_opensms_file(fabric):
    net, opensm = managed(fabric, command=OPENSM)
    before = lids(net)
    opensm.process.signal(signal.SIGTERM)
    opensm.process.wait()
    for _ in range(2):
        fresh = fabric(TREE, "--no-sm")
        Manager(fresh, "-o", host="h5", env={"OSM_CACHE_DIR": opensm.state}).process.wait()
        assert lids(fresh) == before
        (opensm.state / "guid2lid").unlink(missing_ok=True)  # the database has them too


def test_honor_guid2lid_and_reassign_lids(fabric):
    net, manager = managed(fabric)
    first, h1 = lids(net), guids(TREE)["h1"] + 1
    manager.process.stop()
    (manager.state / "guid2lid").write_text(f"{h1:#018x} 0x0100 0x0100\n")
    Manager(net, "-o", "-x").process.wait()
    assert lids(net) == {**first, h1: 0x100} and pingpong(net, "h1", "h4")
    Manager(net, "-o", "-r").process.wait()
    assert lids(net) == first and not misrouted(net)


@pytest.mark.parametrize("master", [WEFT_SM, OPENSM], ids=["weft", "opensm"])
def test_a_standby_replaces_a_killed_master_within_five_seconds(fabric, master):
    net, first = managed(fabric, "-p", 5, command=master)
    standby = Manager(net, host="h7", meddle={})
    standby.expect("STANDBY")
    before = lids(net), tables(net)
    assert state_of(net, "h7") == "STANDBY" and not standby.trace.sets()
    first.process.stop()
    standby.up(timeout=5)
    sets = standby.trace.sets()
    assert (lids(net), tables(net)) == before and UNICAST not in {smp.attribute for smp in sets}
    assert reregistered(sets) >= all_hosts()
    wait_for_master(net, "h7")


def test_opensm_replaces_our_killed_master(fabric, tmp_path):
    (tmp_path / "conf").write_text("sminfo_polling_timeout 200\npolling_retry_number 1\n")
    net, first = managed(fabric, "-p", 5)
    before = lids(net)
    standby = Manager(net, "-F", tmp_path / "conf", "-t", 50, host="h7", command=OPENSM)
    wait_until(lambda: state_of(net, "h7") == "STANDBY", "a standby")
    first.process.stop()
    standby.up()
    wait_for_master(net, "h7")
    assert lids(net) == before


@pytest.mark.parametrize("giver, taker", [(WEFT_SM, WEFT_SM), (OPENSM, WEFT_SM), (WEFT_SM, OPENSM)],
                         ids=["weft-weft", "opensm-weft", "weft-opensm"])
def test_a_higher_priority_gets_a_handover(fabric, giver, taker):
    net, first = managed(fabric, command=giver, meddle={})
    before = lids(net)
    second = Manager(net, "-p", 9, host="h7", command=taker, meddle={}).up()
    wait_for_master(net, "h7")
    wait_until(lambda: state_of(net, "h0") == "STANDBY", "the first to stand by")
    sets, acknowledgement = second.trace.sets(), [] if taker is OPENSM else [2]
    assert [smp.modifier for smp in first.trace.sets() if smp.attribute == SM_INFO][-1:] == [1]
    assert [smp.modifier for smp in sets if smp.attribute == SM_INFO] == acknowledgement
    assert lids(net) == before and reregistered(sets) >= all_hosts()
    net.weft("link", "down", "leaf1:3")
    wait_until(lambda: not misrouted(net), "the new master to repair")


def test_at_equal_priority_the_lower_guid_wins_a_simultaneous_start(fabric):
    net = fabric(TREE, "--no-sm")
    managers = {host: Manager(net, host=host) for host in ("h7", "h4", "h2")}
    managers["h2"].up()
    wait_for_master(net, "h2")
    wait_until(lambda: state_of(net, "h4") == state_of(net, "h7") == "STANDBY", "two standbys")
    managers["h2"].process.stop()
    wait_for_master(net, "h4")
    wait_until(lambda: state_of(net, "h7") == "STANDBY", "the last to stand by")


def test_a_new_priority_on_reload_moves_the_mastership(fabric, tmp_path):
    config = tmp_path / "conf"
    config.write_text("sm_priority 1\n")
    net, first = managed(fabric, "-p", 5)
    second = Manager(net, "-F", config, host="h7")
    second.expect("STANDBY")
    config.write_text("sm_priority 6\n")
    second.reload()
    second.expect("MASTER: by handover")
    first.expect("STANDBY")
    config.write_text("sm_priority 4\n")
    second.up().reload()
    first.expect("MASTER: by handover")
    wait_for_master(net, "h0")


@pytest.mark.parametrize("other, priority", [(WEFT_SM, 1), (OPENSM, 1), (OPENSM, 9)],
                         ids=["weft", "worse-opensm", "better-opensm"])
def test_two_subnets_become_one(fabric, other, priority):
    net = fabric(TREE, "--no-sm")
    for port in (3, 4):
        net.weft("link", "down", f"leaf3:{port}")
    Manager(net, "-p", 5).up()
    Manager(net, "-p", priority, host="h7", command=other).up()
    for port in (3, 4):
        net.weft("link", "up", f"leaf3:{port}")
    winner, loser = ("h0", "h7") if priority < 5 else ("h7", "h0")
    wait_until(lambda: all_active(net) and len(set(lids(net).values())) == 14, "one set of LIDs")
    wait_for_master(net, winner)
    wait_until(lambda: state_of(net, loser) == "STANDBY" and not misrouted(net), "one master")


def test_a_master_that_was_frozen_finds_its_successor(fabric):
    net, first = managed(fabric, "-p", 5)
    second = Manager(net, "-t", 20, "--set", "sminfo_polling_timeout=50", host="h7")
    second.expect("STANDBY")
    first.process.signal(signal.SIGSTOP)
    second.up()
    first.process.signal(signal.SIGCONT)
    wait_for_master(net, "h0")
    wait_until(lambda: state_of(net, "h7") == "STANDBY", "the successor to give way")


def test_a_master_trusts_no_table_after_another_has_come_and_gone(fabric):
    net, first = managed(fabric, "-s", 0)
    first.process.signal(signal.SIGSTOP)
    Manager(net, "-o", "-t", 10, "-r", "--set", "ignore_other_sm=TRUE", "--set",
            "adopt_routes=FALSE", host="h7").process.wait()
    first.process.signal(signal.SIGCONT)
    net.weft("link", "down", "leaf2:3")
    first.reload()
    first.expect("DISCOVERING: another manager has configured the subnet")
    wait_for_master(net, "h0")
    wait_until(lambda: not misrouted(net), "sound routes")


def test_another_sm_key_prevents_a_handover(fabric):
    net, first = managed(fabric)
    second = Manager(net, "-p", 9, "-k", 2, host="h7")
    second.expect("STANDBY")
    first.expect("has another sm_key")
    assert state_of(net, "h0") == "MASTER"


def test_an_inactive_manager_does_nothing(fabric):
    net, _ = managed(fabric)
    idle = Manager(net, "-I", "-p", 15, host="h7", meddle={})
    wait_until(lambda: state_of(net, "h7") == "NOTACT", "an answer")
    assert state_of(net, "h0") == "MASTER" and not idle.trace.sets()


def test_once_does_not_displace_a_better_master(fabric):
    net, _ = managed(fabric, "-p", 5)
    result = Manager(net, "-o", host="h7").process.wait(check=False)
    assert result.returncode == 1 and "another manager is in charge" in result.stderr
    assert query(net, "-D", "portinfo", H1)["SMLid"] == str(lid_of(net, "h0"))
