# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Weft's DAT libraries beside Debian's uDAPL, under one program on one fabric."""
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from harness import Fabric, require
from harness.dat import LIBRARIES, MANAGERS, equip, time_transfers
from harness.process import Environment
from measure import Figure, alone, benchmark, compare

PEER = "uDAPL"
OURS: Environment = {"LD_LIBRARY_PATH": LIBRARIES}
THEIRS: Environment = {"LD_LIBRARY_PATH": "/usr/lib/x86_64-linux-gnu"}
DAT_LIBRARY = re.compile(r"/libda(t2|plo)")


def figure(net: Fabric, env: Environment, *job: str | int) -> float:
    return time_transfers(net, job, env, env, pinned=True)


def beside(net: Fabric, name: str, unit: str, *job: str | int, **target: float) -> Figure:
    return compare(name, unit, partial(figure, net, OURS, *job), PEER,
                   partial(figure, net, THEIRS, *job), runs=7, **target)


@benchmark
def transfers() -> Iterator[Figure]:
    with equip(Fabric().up("pair"), {}) as net:
        yield beside(net, "latency, polling", "us", "cma", "poll", 200000, 8, at_most=1)
        yield beside(net, "latency, waiting", "us", "cma", "wait", 20000, 8, at_most=1)
        yield beside(net, "writes of 64 KiB", "GB/s", "cma", "stream", 50000, 65536, at_least=1)


@benchmark
def connections() -> Iterator[Figure]:
    with equip(Fabric().up("pair"), {}) as net:
        for manager in MANAGERS:
            yield beside(net, f"connections, {manager}", "1/s", manager, "connect", 200, 8,
                         at_least=1)
        yield alone("4,096 at once, ucm", "1/s",
                    partial(figure, net, OURS, "ucm", "connect", 4096, 8), runs=3)


def own_instructions(profile: Path) -> int:
    """Those executed in the registry and the provider themselves."""
    total, counts, is_call = 0, False, False
    for line in profile.read_text().splitlines():
        if line.startswith("ob="):
            counts = bool(DAT_LIBRARY.search(line))
        elif line[:1].isdigit() and counts and not is_call:
            total += int(line.split()[1])
        is_call = line.startswith("calls=")
    return total


def instructions_for_one(net: Fabric, env: Environment) -> float:
    """The difference between two runs leaves out the start and the end."""
    def total(count: int) -> int:
        profile = net.folder / "profile"
        time_transfers(net, ("cma", "single", count, 8), env, env, wrapper=[
            "valgrind", "--tool=callgrind", "--compress-strings=no", "--compress-pos=no",
            f"--callgrind-out-file={profile}"])
        return own_instructions(profile)

    return (total(11000) - total(1000)) / 10000


@benchmark
def instructions() -> Iterator[Figure]:
    require("valgrind")
    with equip(Fabric().up("pair"), {}) as net:
        yield compare("a write and its completion", "instructions",
                      partial(instructions_for_one, net, OURS), PEER,
                      partial(instructions_for_one, net, THEIRS), runs=3, at_most=0.5)
