# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The manager beside OpenSM on ibsim, and alone on the largest fabrics."""
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from operator import attrgetter

from harness import Fabric, Ibsim, Subnet, data_file, require
from harness.manager import OPENSM, WEFT_SM, Manager, guids
from harness.process import Word
from harness.trace import GET, RESPONSE, SET, TRAP, UNICAST
from measure import Figure, benchmark, interleave

TREE = "fat-tree:36,3"
FTREE = "OpenSM -R ftree"
PATIENCE_S = 600
RUNS = 3


@dataclass
class Cost:
    seconds: float
    megabytes: float


def run_once(net: Subnet, command: list[Word], *flags: Word) -> Cost:
    """From the manager's start to its exit, and its peak resident memory."""
    require("time")
    start = time.perf_counter()
    output = Manager(net, "-o", *flags, command=command, wrapper=["time", "-f", "%M KiB"]) \
        .process.wait(PATIENCE_S).output
    seconds = time.perf_counter() - start
    peak = re.search(r"^(\d+) KiB$", output, re.M)
    assert peak and "SUBNET UP" in output, output
    return Cost(seconds, int(peak[1]) / 1024)


def start_on_ibsim(topology: str, command: list[Word], *flags: Word) -> Cost:
    with Ibsim() as net:
        return run_once(net.up(topology), command, *flags)


def compare_starts(name: str, topology: str, peer: str, *flags: Word) -> Iterator[Figure]:
    ours, theirs = interleave({
        "ours": partial(start_on_ibsim, topology, WEFT_SM),
        "theirs": partial(start_on_ibsim, topology, OPENSM, *flags),
    }, RUNS).values()
    yield Figure(f"cold start, {name}", "s", [each.seconds for each in ours], peer,
                 [each.seconds for each in theirs], at_most=1 / 3)
    yield Figure(f"peak memory, {name}", "MiB", [each.megabytes for each in ours], peer,
                 [each.megabytes for each in theirs], at_most=1 / 4)


@benchmark
def start_tree() -> Iterator[Figure]:
    yield from compare_starts(TREE, TREE, FTREE, "-R", "ftree")


@benchmark
def start_selene() -> Iterator[Figure]:
    topology = data_file("topologies/selene-compute-2021-hdr.topo")
    yield from compare_starts("selene-compute", str(topology), "OpenSM")


def start_on_fabric(topology: str) -> Cost:
    with Fabric() as net:
        cost = run_once(net.up(topology, "--no-sm"), WEFT_SM)
        links = net.weft("status", "--json").json()["links"]
        assert links["active"] == links["total"], links
        return cost


def table_entries(radix: int) -> int:
    hosts, switches = radix ** 3 // 4, 5 * radix ** 2 // 4
    return switches * (hosts + switches)


@benchmark
def growth() -> Iterator[Figure]:
    """From one tree to the next, the cost of a forwarding entry must not rise."""
    costs = interleave({str(radix): partial(start_on_fabric, f"fat-tree:{radix},3")
                        for radix in (36, 54)}, RUNS)
    for what, unit, small_unit, scale, read in (
            ("cold start", "s", "ns", 1e9, attrgetter("seconds")),
            ("peak memory", "MiB", "bytes", 1 << 20, attrgetter("megabytes"))):
        each = {radix: [read(cost) * scale / table_entries(int(radix)) for cost in costs[radix]]
                for radix in costs}
        for radix in costs:
            yield Figure(f"{what}, fat-tree:{radix},3", unit, [read(cost) for cost in costs[radix]])
        yield Figure(f"{what} for each entry, fat-tree:54,3", small_unit, each["54"], TREE,
                     each["36"], at_most=1)


@dataclass
class Repair:
    milliseconds: float
    smps: int
    entries: int


def watch_repair(manager: Manager) -> Repair:
    """From the first trap to the last acknowledged block, as the manager's libibumad saw them."""
    smps = list(manager.up(PATIENCE_S).trace.read())
    start = next(smp.time_ns for smp in smps if smp.method == TRAP)
    end = max(smp.time_ns for smp in smps if (smp.method, smp.attribute) == (RESPONSE, UNICAST))
    sent = [smp for smp in smps if not smp.received and start <= smp.time_ns <= end]
    assert any(smp.method == SET for smp in sent) and any(smp.method == GET for smp in sent)
    return Repair((end - start) / 1e6, len(sent), manager.trace.entries_changed(sent))


def repair(node: str, port: str, command: list[Word], *flags: Word) -> Repair:
    guid = guids(TREE)[node]
    with Ibsim() as net:
        manager = Manager(net.up(TREE), "-s", 0, *flags, command=command, meddle={})
        manager.trace.entries_changed(manager.up(PATIENCE_S).trace.read())
        net.command(f'Unlink "S-{guid:016x}"{port}')
        return watch_repair(manager)


def compare_repairs(name: str, node: str, port: str, factor: int,
                    most: int | None) -> Iterator[Figure]:
    ours, theirs = interleave({
        "ours": partial(repair, node, port, WEFT_SM),
        "theirs": partial(repair, node, port, OPENSM, "-R", "ftree"),
    }, RUNS).values()
    yield Figure(f"{name}, repair", "ms", [each.milliseconds for each in ours], FTREE,
                 [each.milliseconds for each in theirs], at_most=1 / factor)
    for who, repairs, limit in (("", ours, most), (f", {FTREE}", theirs, None)):
        yield Figure(f"{name}{who}", "SMPs", [each.smps for each in repairs], at_most=limit)
        yield Figure(f"{name}{who}", "entries", [each.entries for each in repairs], at_most=limit)


@benchmark
def uplink() -> Iterator[Figure]:
    yield from compare_repairs("an uplink fails", "leaf19", "[21]", 100, 5000)


@benchmark
def spine() -> Iterator[Figure]:
    yield from compare_repairs("a spine fails", "spine100", "", 20, None)
