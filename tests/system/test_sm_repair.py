# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""How `weft sm` chooses, checks and repairs routes as cables and nodes come and go."""
import random
import re

import pytest

from harness import cabling, wait_until
from harness.manager import (TREE, Manager, all_active, guids, lids, managed, misrouted, pingpong,
                             tables)
from harness.trace import SET, UNICAST

WIDE = "fat-tree:8,3"  # 128 hosts and 80 switches
RING = "torus:5x5,1"  # where shortest paths make credit loops
REPAIRED = r"routes repaired in .*: (\d+) entries changed, (\d+) SMPs"


def differences(before, after):
    return {key for key in after if before.get(key) != after[key]}


def loops(entries, cables, lid):
    """Whether a packet for `lid` could circle for ever."""
    for node in {switch for switch, _ in entries}:
        seen = set()
        while node not in seen and (node, entries.get((node, lid))) in cables:
            seen.add(node)
            node = cables[node, entries[node, lid]][0][0]
        if node in seen:
            return True
    return False


def test_an_uplink_costs_only_what_must_move_and_its_return_restores_all(fabric):
    net, manager = managed(fabric, "-s", 0, topology=WIDE, meddle={})
    before = tables(net)
    manager.trace.entries_changed(manager.trace.read())
    net.weft("link", "down", "leaf9:6")
    entries, count = map(int, manager.expect(REPAIRED).groups())
    smps = [smp for smp in manager.up().trace.read() if not smp.received]
    moved = differences(before, tables(net))
    assert not misrouted(net) and len(moved) == entries < len(before) / 50
    written = {(smp.node, smp.modifier) for smp in smps if smp.attribute == UNICAST}
    assert written == {(switch, lid // 64) for switch, lid in moved}
    assert count <= len(smps) < 150
    manager.expect('link down: .*"leaf9"')

    net.weft("link", "up", "leaf9:6")
    manager.expect("link up: ")
    assert tables(net) == before and all_active(net)


def test_a_host_that_comes_or_goes_changes_only_its_own_entries(fabric):
    net = fabric(WIDE, "--no-sm")
    net.weft("node", "down", "h77")
    manager = Manager(net).up()
    before = tables(net)
    net.weft("node", "up", "h77")
    manager.expect('node up: "h77')
    lid, after = lids(net)[guids(WIDE)["h77"] + 1], tables(net)
    assert {key[1] for key in differences(before, after)} == {lid}
    assert pingpong(net, "h77", "h3")
    net.weft("node", "down", "h77")
    manager.expect('node down: "h77')
    assert tables(net) == before


@pytest.mark.parametrize("switch", ["spine0", "core0", "leaf5"])
def test_a_switch_dies_and_comes_back_empty(fabric, switch):
    net, manager = managed(fabric, topology=WIDE)
    before = lids(net), tables(net)
    net.weft("node", "down", switch)
    manager.expect(f'node down: "{switch}"')
    assert not misrouted(net) and "warning" not in manager.log
    net.weft("node", "up", switch)
    manager.expect(f'node up: "{switch}"')
    wait_until(lambda: all_active(net), "every link")
    assert (lids(net), tables(net)) == before


def test_a_full_reroute_says_why(fabric):
    net = fabric(TREE, "--no-sm")
    net.weft("link", "down", "leaf2:3")
    manager = Manager(net).up()
    net.weft("link", "up", "leaf2:3")
    manager.expect("routed anew, since there are new switches, cables or speeds")


def test_a_repair_on_ibsim(ibsim):
    net = ibsim("fat-tree:8,2")
    manager, leaf = Manager(net, "-s", 0).up(), guids("fat-tree:8,2")["leaf3"]
    before = tables(net)
    net.command(f'Unlink "S-{leaf:016x}"[6]')
    manager.expect(REPAIRED)
    assert not misrouted(net)
    net.command(f'ReLink "S-{leaf:016x}"[6]')
    manager.expect("link up: ")
    assert tables(net) == before


@pytest.mark.parametrize("topology", [RING, "random:16,4,1,3"])
def test_no_order_of_a_repairs_writes_makes_a_loop(fabric, topology):
    net, manager = managed(fabric, "-s", 0, "--set", "flap_threshold=0", topology=topology,
                           meddle={})
    entries = tables(net)
    manager.trace.sets()
    for number in range(4):
        net.weft("link", "down", f"{[n for n in guids(topology) if n[0] == 's'][3 * number]}:2")
        manager.expect("link down: ")
        cables = cabling(net.run(None, "ibnetdiscover").stdout)
        for smp in (each for each in manager.trace.sets() if each.attribute == UNICAST):
            block = {(smp.node, smp.modifier * 64 + at): port for at, port in enumerate(smp.data)}
            moved = differences(entries, block)
            entries.update(block)
            assert not any(loops(entries, cables, lid) for _, lid in moved)
        assert not misrouted(net)


def storm(net, topology, seed, steps):
    """Faults in quick succession, so that most of them fall inside a sweep."""
    rng = random.Random(seed)
    names = {guid: name for name, guid in guids(topology).items()}
    ends = [f"{names[node]}:{port}" for node, port in cabling(net.weft("topo", topology).stdout)]
    for _ in range(steps):
        if rng.random() < 0.3:
            net.weft("node", rng.choice(["down", "up"]), rng.choice(sorted(names.values())[1:]),
                     check=False)
        else:
            net.weft("fault", "flap", rng.choice(ends), *(f"{rng.randint(1, 30)}ms" for _ in "du"),
                     rng.randint(1, 4), check=False)
    net.weft("fault", "clear")


@pytest.mark.parametrize("topology, seed", [
    ("fat-tree:4,3", 1), (RING, 2),
    *(pytest.param(topology, seed, marks=pytest.mark.slow)
      for topology in ("fat-tree:6,3", "dragonfly:3,2,1", "random:24,4,2,1") for seed in (3, 4))])
def test_the_subnet_settles_after_a_storm(fabric, topology, seed):
    net, manager = managed(fabric, "-t", 20, "-s", 1, topology=topology)
    before = lids(net)
    storm(net, topology, seed, 60)
    manager.process.wait_until(lambda: all_active(net) and not misrouted(net), "a sound subnet")
    assert lids(net) == before and "duplicate" not in manager.log


def test_a_light_sweep_finds_what_no_trap_told(fabric):
    net, manager = managed(fabric, "-s", 1, "--set", "sweep_on_trap=FALSE", meddle={})
    net.weft("link", "down", "leaf2:4")
    manager.expect(REPAIRED)
    assert not misrouted(net)
    manager.up().trace.sets()
    idle = []
    wait_until(lambda: idle.extend(manager.trace.read()) or len(idle) >= 14, "a light sweep")
    assert len(idle) == 14 and all(smp.method != SET for smp in idle)


def test_a_full_sweep_undoes_what_somebody_else_set(fabric):
    net, manager = managed(fabric)
    before = lids(net)
    net.run("h0", "ibportstate", "-D", "0,1,2", 1, "lid", 99)
    assert lids(net) != before
    manager.reload()
    manager.up()
    assert lids(net) == before


def test_a_flapping_link_is_avoided_until_it_is_quiet(fabric):
    net, manager = managed(fabric, "--set", "flap_threshold=2", "--set", "flap_window=2")
    before, leaf = tables(net), guids(TREE)["leaf2"]
    while "is flapping" not in manager.log:
        for state in ("down", "up"):
            net.weft("link", state, "leaf2:3")
            manager.expect(f"link {state}: ")
    avoiding = tables(net)
    assert "stopped flapping" in manager.log or all(
        port != 3 for (switch, _), port in avoiding.items() if switch == leaf)
    assert all_active(net) and not misrouted(net)
    manager.expect("stopped flapping")
    wait_until(lambda: tables(net) == before, "the routes to return")


def test_a_flapping_link_that_is_the_only_way_is_still_used(fabric):
    net, manager = managed(fabric, "--set", "flap_threshold=1")
    for command in ("down leaf2:4", "down leaf2:3", "up leaf2:3"):
        net.weft("link", *command.split())
        manager.up()
    assert "is flapping" in manager.log and pingpong(net, "h0", "h4")


@pytest.mark.parametrize("engine", ["minhop", "updn", "ftree"])
def test_engines_by_name(fabric, tmp_path, engine):
    (tmp_path / "roots").write_text(f"{guids(TREE)['spine0']:#x}\n{guids(TREE)['spine1']:#x}\n")
    net, manager = managed(fabric, "-R", engine, "-a", tmp_path / "roots")
    assert f"routes by {engine}:" in manager.log and not misrouted(net)
    net.weft("link", "down", "leaf1:4")
    manager.up()
    assert not misrouted(net)


@pytest.mark.parametrize("engine", ["nue", "ar_updn", "dfsssp,ar_ftree"])
def test_other_managers_engines_become_auto(fabric, engine):
    _, manager = managed(fabric, "-R", engine)
    assert re.search(f"warning: .*{engine.split(',')[0]}.*auto", manager.log)
    assert "routes by auto:" in manager.log


def test_an_engine_with_a_credit_loop_gives_way_unless_that_is_allowed(fabric):
    net, manager = managed(fabric, "-R", "minhop", topology=RING)
    assert re.search("error: .*minhop gives way to auto: a credit loop", manager.log)
    assert "routes by auto:" in manager.log
    allowed, manager = managed(fabric, "-R", "minhop", "--set", "allow_credit_loops=TRUE",
                               topology=RING)
    assert "routes by minhop:" in manager.log
    assert allowed.judge_routes()["credit_loop"] and not net.judge_routes()["credit_loop"]


def test_a_new_engine_on_reload_reroutes(fabric, tmp_path):
    config = tmp_path / "conf"
    config.write_text("")
    net, manager = managed(fabric, "-F", config, topology=RING)
    before = tables(net)
    config.write_text("routing_engine updn\n")
    manager.reload()
    manager.expect("routes replaced")
    assert tables(net) != before and not misrouted(net)
