# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The manager's interface for services, through programs/sm/steered.c, and the counter poller."""
import json
import re

import pytest

from harness import program, wait_until
from harness.manager import (H1, LEAF0, TREE, all_active, guids, lids, managed, misrouted, pkeys,
                             query, tables)

NORMAL, DRAINED, DISABLED = range(3)


class Steered:
    def __init__(self, net):
        self.net = net
        self.process = net.start("h0", program("sm/steered"), "partition_config_file", "/dev/null",
                                 "transaction_timeout", 50, input=None)
        self.process.wait_for_output("^event subnet-up")

    def lines(self, word):
        return re.findall(f"^{word} (.*)\n", self.process.output, re.M)

    def ask(self, *words):
        count = len(self.lines("answer"))
        self.process.send(" ".join(map(str, words)))
        return json.loads(self.process.wait_until(lambda: self.lines("answer")[count:])[0])

    def sweep_after(self, action):
        """The events from the action to the end of the sweep that it causes."""
        count = len(self.lines("event"))
        action()
        self.process.wait_until(lambda: any("subnet-up" in e for e in self.lines("event")[count:]))
        return self.lines("event")[count:]

    def set_mode(self, node, port, mode):
        return self.sweep_after(lambda: self.ask("mode", guids(TREE)[node], port, mode))

    def counters(self, node, port):
        return self.ask("counters", guids(TREE)[node], port)


@pytest.fixture
def steered(fabric):
    manager = Steered(fabric(TREE, "--no-sm"))
    yield manager
    manager.process.popen.stdin.close()
    manager.process.wait()


def ports_in_use(net, switch):
    return {port for (node, _), port in tables(net).items() if node == guids(TREE)[switch]}


def test_a_snapshot_comes_before_the_events_that_it_explains(steered):
    host = f"{guids(TREE)['h5']:#018x}"
    for state, trap in (("down", 65), ("up", 64)):
        events = steered.sweep_after(lambda: steered.net.weft("node", state, "h5"))
        kinds = [event.split()[0] for event in events]
        assert events[0].startswith("notice 128") and f"link-{state}" in kinds
        assert kinds.index("snapshot") < events.index(f"notice {trap} {host}")
        assert kinds.index("snapshot") < events.index(f"node-{state} 0 {host}")


def test_a_drained_link_stays_up_and_carries_routes_only_if_it_must(steered):
    net, before = steered.net, tables(steered.net)
    steered.set_mode("leaf2", 3, DRAINED)
    assert ports_in_use(net, "leaf2") == {0, 1, 2, 4} and all_active(net) and not misrouted(net)
    steered.sweep_after(lambda: net.weft("link", "down", "leaf2:4"))
    assert ports_in_use(net, "leaf2") == {0, 1, 2, 3} and not misrouted(net)
    steered.sweep_after(lambda: net.weft("link", "up", "leaf2:4"))
    steered.set_mode("leaf2", 3, NORMAL)
    wait_until(lambda: tables(net) == before, "the first routes")


@pytest.mark.parametrize("switch, port", [("leaf0", 3), ("spine0", 1)])
def test_a_port_is_switched_off_and_on(steered, switch, port):
    net, route = steered.net, {"leaf0": LEAF0, "spine0": "0,1,4,2,3"}[switch]
    steered.set_mode(switch, port, DISABLED)
    assert query(net, "-D", "portinfo", route, port)["PhysLinkState"] == "Disabled"
    wait_until(lambda: not misrouted(net), "a repair")
    steered.set_mode(switch, port, NORMAL)
    wait_until(lambda: query(net, "-D", "portinfo", LEAF0, 3)["LinkState"] == "Active", "the link")


def test_a_port_that_is_switched_off_and_on_before_one_sweep_is_on(steered):
    """Commands wait while the manager has no link, and are then taken together."""
    net = steered.net
    net.weft("link", "down", "h0:1")
    steered.ask("partitions", "a=0x11 : ALL;")
    wait_until(lambda: len(steered.lines("event state")) == 3, "an election")
    for mode in DISABLED, NORMAL:
        steered.ask("mode", guids(TREE)["leaf2"], 3, mode)
    steered.sweep_after(lambda: net.weft("link", "up", "h0:1"))
    wait_until(lambda: net.weft("status", "--json").json()["links"]["active"] == 16, "every link")


def test_ports_that_could_not_be_switched_on_again_stay_on(steered):
    for number, (node, port) in enumerate([("leaf0", 1), ("h3", 1), ("leaf0", 9)], 1):
        steered.ask("mode", guids(TREE)[node], port, DISABLED)
        wait_until(lambda: len(steered.lines("event problem")) == number, "a refusal")
    assert steered.net.weft("status", "--json").json()["links"]["active"] == 16


def test_extra_partitions_apply_and_a_faulty_set_changes_nothing(steered):
    steered.sweep_after(lambda: steered.ask("partitions", "a=0x11 : ALL_CAS=full;"))
    assert "'EVERYBODY' is not a port GUID" in steered.ask("partitions", "b=0x12 : EVERYBODY;")
    assert pkeys(steered.net, H1) == [0xffff, 0x8011]


def test_a_multicast_tree_follows_members_and_cables(steered):
    def tree():
        rows = {name: net.run("h0", "ibroute", "-M", lid[known[name]]).stdout
                for name in known if name[0] != "h" and name != dead}
        return {known[name]: row.count("x") for name, text in rows.items()
                for row in re.findall("^0xc021(.*)", text, re.M)}

    dead, lid = None, lids(steered.net)
    net, known = steered.net, guids(TREE)
    ticket = steered.ask("group", 0xc021, *(known[host] + 1 for host in ("h0", "h1", "h7")))
    steered.process.wait_for_output(f"^event multicast {ticket} ")
    spine = next(name for name in ("spine0", "spine1") if known[name] in tree())
    assert tree() == {known["leaf0"]: 3, known[spine]: 2, known["leaf3"]: 2}
    dead = spine
    steered.sweep_after(lambda: net.weft("node", "down", spine))
    wait_until(lambda: sorted(tree().values()) == [2, 2, 3], "another tree")
    steered.process.wait_for_output(f"^event multicast {steered.ask('group', 0xc021)} ")
    assert not tree()


def test_totals_survive_saturation_and_somebody_elses_reset(steered):
    def add(count, total):
        net.weft("fault", "symbol-errors", "leaf0:3", count)
        wait_until(lambda: steered.counters("leaf0", 3).get("symbol_errors") == total, f"{total}")
        return steered.counters("leaf0", 3)

    def on_device():
        return int(re.search(r"SymbolErrorCounter:\.+(\d+)",
                             net.run("h1", "perfquery", 2, 3).stdout)[1])

    net = steered.net
    assert add(40000, 40000)["saturated"] == 0
    wait_until(lambda: on_device() == 0, "the poller to clear the counter")
    add(1000, 41000)
    net.run("h1", "perfquery", "-R", 2, 3)
    assert add(5, 41005)["resets"] == 1
    assert add(70000, 41000 + 65535)["saturated"] == 1


def test_rising_errors_are_logged(fabric):
    net, manager = managed(fabric, "--perfmgr", "--perfmgr_sweep_time_s", 1, "-v")
    manager.expect("counters: round 1 .* 0 queries unanswered")
    net.weft("fault", "symbol-errors", "leaf1:4", 12)
    manager.expect(r'errors at "leaf1" .* port 4: symbol_errors \+12')
