# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""`weft sm` on fabrics that lose, drop and garble, and with files and ports that it cannot use."""
import collections
import re

import pytest

from harness import WEFT, wait_until
from harness.manager import (H1, OPENSM, TREE, Manager, all_active, guids, lids, managed, misrouted,
                             pingpong, pkeys, query)
from harness.trace import GET, NODE_INFO, RESPONSE, SET


@pytest.mark.parametrize("topology, seed, timeout_ms", [
    ("fat-tree:4,3", 1, 10), ("torus:3x3,2", 2, 10),
    pytest.param("fat-tree:12,3", 3, 10, marks=pytest.mark.slow),
    pytest.param("fat-tree:8,2", 4, 200, marks=pytest.mark.slow)])
def test_the_subnet_comes_up_with_5_percent_of_smps_lost(fabric, topology, seed, timeout_ms):
    net = fabric(topology, "--no-sm")
    net.weft("fault", "seed", seed)
    net.weft("fault", "smp-loss", "all", "5%")
    Manager(net, "-o", "-Q", "-t", timeout_ms).process.wait(100)
    net.weft("fault", "clear")
    assert all_active(net) and not misrouted(net)


def test_a_mute_switch_is_left_out_until_it_answers(fabric):
    net = fabric(TREE, "--no-sm")
    net.weft("fault", "mute", "spine0")
    manager = Manager(net, "-t", 10, "-s", 1).up()
    assert "5 switches and 8 adapter ports" in manager.log
    assert re.search('link at "leaf0".* port 3 is up, but the other end does not', manager.log)
    assert pingpong(net, "h0", "h7")
    net.weft("fault", "unmute", "spine0")
    manager.expect('node up: "spine0"')
    assert all_active(net) and not misrouted(net)


def test_routes_leave_a_switch_that_falls_mute(fabric):
    net, manager = managed(fabric, "-t", 10, "-s", 1)
    before = lids(net)
    net.weft("fault", "mute", "spine0")
    manager.expect('node down: "spine0"')
    assert "spine0" not in net.run("h0", "ibtracert", 1, before[guids(TREE)["h6"] + 1]).stdout
    net.weft("fault", "unmute", "spine0")
    manager.expect('node up: "spine0"')
    assert lids(net) == before and not misrouted(net)


@pytest.mark.parametrize("flags, in_all, each", [
    ([], 16, 2), (["-n", 3, "--set", "max_smps_per_node=1"], 3, 1)])
def test_smps_in_flight_are_bounded(fabric, flags, in_all, each):
    net, manager = managed(fabric, "-Q", "-t", 10000, *flags, topology="fat-tree:8,3", meddle={})
    flying, most, most_to_one = {}, 0, 0
    for smp in manager.trace.read():
        if smp.method == RESPONSE:
            flying.pop(smp.tid)
        elif smp.method in (GET, SET):
            # Until NodeInfo comes back, nobody knows which node is beyond a cable.
            flying[smp.tid] = smp.tid if smp.attribute == NODE_INFO else smp.node
            most = max(most, len(flying))
            most_to_one = max(most_to_one, *collections.Counter(flying.values()).values())
    assert (most, most_to_one) == (in_all, each)
    assert "dropped an SMP" not in net.weft("log").stdout


def test_switches_that_queue_one_smp(fabric):
    net = fabric("fat-tree:4,3", "--no-sm")
    net.weft("fault", "smp-queue", "all", 1)
    Manager(net, "-o", "-t", 10).process.wait()
    net.weft("fault", "clear")
    assert all_active(net) and not misrouted(net)


@pytest.mark.parametrize("twin, original", [("h6", "h2"), ("h1", "h0"), ("leaf3", "leaf1"),
                                            ("spine1", "spine0")])
def test_a_duplicate_guid_is_reported_and_the_rest_come_up(fabric, twin, original):
    known = guids(TREE)
    net, manager = managed(fabric, meddle={"TWIN": f"{known[twin]} {known[original]}"})
    manager.expect(f"duplicate GUID {known[original]:#018x}")
    assert pingpong(net, "h0", "h4")


def test_a_newcomer_with_a_duplicate_guid_displaces_nobody(fabric):
    net = fabric(TREE, "--no-sm")
    net.weft("node", "down", "h1")
    manager = Manager(net, meddle={"TWIN": f"{guids(TREE)['h1']} {guids(TREE)['h6']}"}).up()
    net.weft("node", "up", "h1")
    manager.expect('duplicate GUID .* behind "leaf0".* port 2 .* behind "leaf3".* port 1')
    assert pingpong(net, "h6", "h0") and query(net, "-D", "portinfo", H1)["Lid"] == "0"


@pytest.mark.parametrize("seed", [
    *range(3), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(3, 20))])
def test_garbled_responses_are_survived_and_a_full_sweep_mends_all(fabric, seed):
    net = fabric("fat-tree:4,3", "--no-sm")
    manager = Manager(net, "-t", 10, meddle={"GARBLE": f"{seed} 1000"})

    def mended():
        manager.reload()
        return all_active(net) and not misrouted(net)

    manager.expect("DISCOVERING")
    manager.process.wait_until(mended, "a sound subnet")


def test_malformed_packets_are_dropped_and_counted(fabric):
    net, manager = managed(fabric, "-t", 10, topology="fat-tree:4,3", meddle={"GARBLE": "1 1000"})
    manager.expect(r"dropped a malformed management packet \(2 so far\)")


def test_it_stops_cleanly_at_any_point_of_a_sweep(fabric):
    net = fabric(TREE, "--no-sm")
    for responses in range(1, 140, 3):
        Manager(net, meddle={"STOP": responses}).process.wait()


def test_a_port_that_does_not_take_the_prefix_is_reported(fabric):
    _, manager = managed(fabric, "--subnet_prefix", "0xfec0000000000007", meddle={"PREFIX": 3})
    assert re.search('"h1 .* did not take its settings; read back, subnet_prefix is '
                     "0xfe80000000000000, not 0xfec0000000000007", manager.log)


def test_a_syntax_error_in_partitions_refuses_the_start_and_spares_a_running_policy(
        fabric, tmp_path):
    rules = tmp_path / "partitions.conf"
    good, bad = "Default=0x7fff : ALL=limited;\n", "Default=0x7fff : ALL=limited;\nx=1 ALL=full;\n"
    rules.write_text(bad)
    net = fabric(TREE, "--no-sm")
    refused = Manager(net, "-P", rules, meddle={})
    result = refused.process.wait(check=False)
    assert result.returncode == 1 and f"{rules}:2: " in result.stderr
    assert not list(refused.trace.read())

    rules.write_text(good)
    manager = Manager(net, "-P", rules).up()
    rules.write_text(bad)
    manager.reload()
    manager.expect(f"the old policy stays: {rules}:2: ")
    rules.unlink()
    manager.reload()
    manager.expect("the old policy stays: .*No such file")
    net.weft("node", "down", "h1")
    net.weft("node", "up", "h1")
    wait_until(lambda: all_active(net), "the host to return")
    assert pkeys(net, H1) == [0x7fff]


@pytest.mark.parametrize("text", ["", "\n# nothing yet\n"])
def test_an_empty_partition_file_gives_the_default_partition(fabric, tmp_path, text):
    (tmp_path / "partitions.conf").write_text(text)
    net, _ = managed(fabric, "-P", tmp_path / "partitions.conf")
    assert pkeys(net, H1) == [0xffff]
    assert "ff12:401b:ffff::ffff:ffff" in net.run("h1", "saquery", "-g").stdout


@pytest.mark.parametrize("line, advice", [
    ("sm_priorty 3", "conf:2: unknown option 'sm_priorty'; did you mean sm_priority"),
    ("routing_engine ftre", "conf:2: .*'ftre'.*ftree"),
    ("lmc 8", "conf:2: lmc takes a number from 0 to 7"),
    ("partition_config_file /no/partitions.conf", "/no/partitions.conf"),
    ("routing_engine file\nlfts_file /no/lfts.dump", "/no/lfts.dump"),
    ("routing_engine updn\nroot_guid_file /no/roots", "/no/roots"),
])
def test_a_mistake_in_the_options_is_refused_with_advice(weft, tmp_path, line, advice):
    (tmp_path / "opensm.conf").write_text(f"# site\n{line}\n")
    result = weft("check", tmp_path / "opensm.conf", check=False)
    assert result.returncode == 1 and re.search(advice, result.stderr)


def test_a_misspelt_flag_or_engine_starts_nothing(fabric):
    net = fabric(TREE, "--no-sm")
    for flags, status, advice in ((["-R", "minhp"], 1, "minhop"), (["--prioritty=3"], 2, "prior")):
        result = Manager(net, *flags).process.wait(check=False)
        assert result.returncode == status and advice in result.stderr
    assert not all_active(net)


@pytest.mark.parametrize("first", [None, OPENSM], ids=["weft", "opensm"])
def test_a_busy_port_says_why_and_what_to_do(fabric, first):
    net, manager = managed(fabric, **({"command": first} if first else {}))
    result = net.run("h0", WEFT, "sm", "-F", "/dev/null", check=False,
                     env={"OSM_CACHE_DIR": net.folder / "second"})
    assert result.returncode == 1
    assert re.search("weft0 port 1 .*another subnet manager .*stop it, or choose", result.stderr)
    assert manager.process.running and "MASTER" in net.run("h1", "sminfo").stdout


def test_an_unusable_port_says_why_and_what_to_do(fabric):
    net = fabric(TREE, "--no-sm")
    result = Manager(net, "-g", "0x1234").process.wait(check=False)
    assert f"give -g one of: weft0/1 ({guids(TREE)['h0'] + 1:#018x})" in result.stderr
    net.weft("link", "down", "h0:1")
    result = Manager(net, "-o").process.wait(check=False)
    assert result.returncode == 1 and "no link; check its cable" in result.stderr

    manager = Manager(net)
    manager.expect("waiting for weft0 port 1")
    net.weft("link", "up", "h0:1")
    manager.up()


def test_a_master_whose_own_cable_is_pulled_returns_with_it(fabric):
    net, manager = managed(fabric, "-s", 0)
    before = lids(net)
    net.weft("link", "down", "h0:1")
    net.weft("link", "down", "leaf2:3")
    net.weft("link", "up", "h0:1")
    wait_until(lambda: all_active(net) and not misrouted(net), "the manager to notice", timeout=8)
    assert lids(net) == before


def test_files_that_cannot_grow_do_not_stop_the_subnet(fabric, tmp_path):
    net, manager = managed(fabric, "--dump_files_dir", tmp_path, "-f", "/dev/full")
    net.spawn("prlimit", "--fsize=0", "--pid", manager.process.pid).wait()
    whole = wait_until(lambda: list(tmp_path.glob("*.lst")), "a dump")[0].read_text()
    for command in ("node down leaf1", "link down leaf2:3", "node up leaf1"):
        net.weft(*command.split())
        wait_until(lambda: all_active(net) and not misrouted(net), "a repair")
    assert manager.process.running and (tmp_path / "opensm-subnet.lst").read_text() == whole


def test_a_damaged_guid2lid_is_reported_and_left_alone(fabric):
    net = fabric(TREE, "--no-sm")
    file = net.folder / "sm-first/guid2lid"
    file.parent.mkdir()
    file.write_text(text := f"{guids(TREE)['h1'] + 1:#x} 0x20 0x20\n\n0x12 nonsense\n")
    assert "guid2lid:3: " in Manager(net, "-o").process.wait().stderr
    assert query(net, "-D", "portinfo", H1)["Lid"] == "32" and file.read_text() == text
