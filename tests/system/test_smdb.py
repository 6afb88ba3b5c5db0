# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The manager's database: what survives a kill, and what happens when its file or disk fails."""
import random
import signal
import sqlite3
import time
from contextlib import ExitStack, closing

import pytest

from harness import cabling, program, wait_until
from harness.manager import Manager, lids, tables
from harness.sa import (BROADCAST, CREATE, DELETE, FOREVER, MEMBER, SA_KEY, SERVICE, SET,
                        SaClient, gid)

NO_AGENT = 0xc  # what the manager's host answers by itself while no manager runs


def database(manager):
    [path] = manager.state.glob("smdb-*.sqlite")
    return path


def rows(manager, query):
    with closing(sqlite3.connect(f"file:{database(manager)}?mode=ro", uri=True)) as connection:
        has_tables = connection.execute("PRAGMA user_version").fetchone()[0]
        return connection.execute(query).fetchall() if has_tables else []


def stop(manager):
    manager.process.signal(signal.SIGTERM)
    manager.process.wait()


class Host:
    """Joins, leaves, registers and withdraws at random, and remembers what it was promised."""

    GROUPS = [gid("ff12:1234::") + number for number in range(12)]

    def __init__(self, client, chance):
        self.client, self.chance = client, chance
        self.held = set()  # of group GIDs and service IDs
        self.asked = {}  # by transaction ID
        self.acknowledged = 0

    def ask(self):
        idle = [item for item in [*self.GROUPS, *range(1, 7)] if item not in self.asked.values()]
        if not idle:
            return
        item = self.chance.choice(idle)
        method = DELETE if item in self.held else SET
        if item in self.GROUPS:
            request = MEMBER, dict(mgid=item, port=self.client.gid, state=1, **CREATE)
        else:
            request = SERVICE, dict(id=item, gid=self.client.gid, pkey=0xffff, lease=FOREVER)
        self.asked[self.client.send(method, *request)] = item

    def take_answers(self):
        while answer := self.client.receive(0):
            self.note(answer)

    def note(self, answer):
        if answer.tid in self.asked and answer.status != NO_AGENT:
            assert answer.status == 0
            self.held ^= {self.asked.pop(answer.tid)}
            self.acknowledged += 1

    def check(self):
        """A request that got no answer may have gone either way."""
        found = set()
        for record, fields, name in ((MEMBER, dict(port=self.client.gid), "mgid"),
                                     (SERVICE, dict(gid=self.client.gid), "id")):
            found |= {each[name] for each in self.client.table(record, SA_KEY, **fields)}
        while self.client.unclaimed:
            self.note(self.client.unclaimed.pop(0))
        open_questions = set(self.asked.values())
        assert found - open_questions == self.held - open_questions
        self.held, self.asked = found, {}
        return len(open_questions)


def keep_asking(hosts, answers):
    """Until that many more have come. Further requests are then still under way."""
    goal = sum(host.acknowledged for host in hosts) + answers
    while sum(host.acknowledged for host in hosts) < goal:
        for host in hosts:
            host.take_answers()
            host.ask()


def kill_repeatedly(fabric, kills, seed):
    """Most kills fall among joins and sweeps; every fifth falls in the start-up as well."""
    chance = random.Random(seed)
    net = fabric("fat-tree:4,2", "--no-sm")
    manager = Manager(net).up()
    original_lids, interrupted = lids(net), 0
    with ExitStack() as stack:
        hosts = [Host(stack.enter_context(SaClient(net, f"h{n}")), random.Random(seed + n))
                 for n in (1, 3, 4, 6)]
        for kill in range(kills):
            if chance.random() < 0.5:
                net.weft("link", chance.choice(["down", "up"]), "leaf2:3", check=False)
            sweep_at, kill_at = sorted(chance.sample(range(1, 120), 2))
            keep_asking(hosts, sweep_at)
            manager.reload()
            keep_asking(hosts, kill_at - sweep_at)
            manager.process.signal(signal.SIGKILL)
            manager.process.wait(check=False)
            if kill % 5 == 4:
                starting = Manager(net)
                time.sleep(chance.uniform(0, 0.04))
                starting.process.stop()
            manager = Manager(net).up()
            interrupted += any([host.check() for host in hosts])
    assert lids(net) == original_lids
    assert rows(manager, "PRAGMA integrity_check") == [("ok",)]
    assert interrupted >= kills // 10, "too few kills fell in the middle of a request"


def test_ten_kills_lose_nothing_that_was_acknowledged(fabric):
    kill_repeatedly(fabric, 10, seed=1)


@pytest.mark.slow
def test_a_hundred_kills_lose_nothing_that_was_acknowledged(fabric):
    kill_repeatedly(fabric, 100, seed=2)


def test_a_restart_keeps_groups_trees_leases_and_subscriptions(fabric):
    net = fabric("fat-tree:4,2", "--no-sm")
    manager = Manager(net).up()
    with SaClient(net, "h1", reports=True) as host, SaClient(net, "h6") as peer:
        group = host.join(gid("ff12:1234::1"), 9, **CREATE)
        peer.join(group["mgid"], 2)
        host.one(SET, SERVICE, id=1, gid=host.gid, pkey=0xffff, lease=1000, key=5)
        host.subscribe(66)

        def state():
            return (sorted(host.table(MEMBER, SA_KEY), key=str), tables(net),
                    net.run("h0", "dump_fts", "-M").stdout, net.run("h1", "saquery", "IIR").stdout)

        wait_until(lambda: net.run("h0", "dump_fts", "-M").stdout.count("0xc001") == 3, "a tree")
        before = state()
        manager.process.stop()
        Manager(net).up()
        assert state() == before
        [service] = host.table(SERVICE, SA_KEY)
        assert service["key"] == 5 and 900 < service["lease"] <= 1000
        peer.join(gid("ff12:1234::2"), **CREATE)
        assert host.report()["gid"] == gid("ff12:1234::2")


def test_the_tables_describe_the_subnet(fabric):
    net = fabric("fat-tree:4,2", "--no-sm")
    manager = Manager(net).up()
    original_lids = lids(net)
    wait_until(lambda: len(rows(manager, "SELECT * FROM lids")) == len(original_lids), "the LIDs")
    net.weft("node", "down", "h5")
    manager.up()
    cables = {(*end, *peer, link) for end, (peer, link)
              in cabling(net.run("h0", "ibnetdiscover").stdout).items() if end < peer}
    wait_until(lambda: cables == set(rows(
        manager, "SELECT node_guid, number, peer_guid, peer_number, lanes || 'x' || speed "
        "FROM links")), "the links")
    assert rows(manager, "SELECT description FROM nodes WHERE NOT present") == [("h5 HCA-1",)]
    assert dict(rows(manager, "SELECT port_guid, lid FROM lids")) == original_lids
    wait_until(lambda: rows(manager, "SELECT 1 FROM events WHERE kind = 'node-down'"), "an event")
    assert database(manager).stat().st_mode & 0o077 == 0


def test_guid2lid_counts_before_the_database_which_serves_without_it(fabric):
    """Each fabric is the same one after a power cut: no port has a LID."""
    first = fabric("fat-tree:4,2", "--no-sm")
    first.opensm(once=True)
    folder = first.folder / "opensm-first"

    def lids_after_a_cold_start():
        net = fabric("fat-tree:4,2", "--no-sm")
        stop(Manager(net, env={"OSM_CACHE_DIR": folder}).up())
        return lids(net)

    assert lids_after_a_cold_start() == lids(first)
    edited = {guid: 200 - lid for guid, lid in lids(first).items()}
    (folder / "guid2lid").write_text("".join(f"{guid:#018x} {lid:#06x} {lid:#06x}\n\n"
                                             for guid, lid in edited.items()))
    assert lids_after_a_cold_start() == edited
    (folder / "guid2lid").unlink()
    assert lids_after_a_cold_start() == edited


def make_newer(path):
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA user_version = 999")


@pytest.mark.parametrize("spoil, message", [
    (lambda path: path.write_bytes(path.read_bytes()[:9000]), "the database is damaged"),
    (make_newer, "the database is from a newer Weft (schema 999"),
], ids=["damaged", "newer"])
def test_an_unusable_database_is_refused_and_left_untouched(fabric, spoil, message):
    net = fabric("pair", "--no-sm")
    manager = Manager(net).up()
    stop(manager)
    spoil(database(manager))
    before = {path: path.read_bytes() for path in manager.state.iterdir()}
    result = Manager(net).process.wait(check=False)
    assert result.returncode == 1 and f"{database(manager)}: {message}" in result.stderr
    assert {path: path.read_bytes() for path in manager.state.iterdir()} == before


@pytest.mark.parametrize("when", ["at the first start", "at a restart", "later"])
def test_a_full_disk_does_not_stop_the_subnet(fabric, when):
    net = fabric("fat-tree:4,2", "--no-sm")
    full = net.folder / "full"
    options = dict(env={"LD_PRELOAD": program("sa/full_disk.so"), "FULL_DISK_WHILE": full,
                        "FULL_DISK_FOLDER": net.folder / "sm-first"})
    if when == "at a restart":
        stop(Manager(net).up())
    if when != "later":
        full.touch()
    manager = Manager(net, **options).up()
    full.touch()
    with SaClient(net, "h1") as host:
        host.join(BROADCAST)
        manager.expect("cannot write .*sqlite .*the subnet carries on")
        net.weft("link", "down", "leaf2:3")
        manager.expect("routes repaired")
        host.one(SET, SERVICE, id=1, gid=host.gid, pkey=0xffff, lease=FOREVER)
        full.unlink()
        manager.expect("can be written again")
        wait_until(lambda: rows(manager, "SELECT id FROM services"), "the database to catch up")
        host.one(SET, SERVICE, id=2, gid=host.gid, pkey=0xffff, lease=FOREVER)
        manager.process.stop()
        Manager(net).up()
        assert len(host.table(MEMBER, SA_KEY)) == 1 and len(host.table(SERVICE)) == 2
