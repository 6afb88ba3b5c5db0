# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The four paths of mcm, each beside the direct one."""
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from harness import Fabric
from harness.dat import LIBRARIES, equip, time_transfers
from harness.proxy import Proxy
from measure import Figure, benchmark, busy_ticks, interleave

DIRECT = "direct-direct"
# The sender's kind, the receiver's, and the least share of the direct path's bandwidth.
PATHS = {DIRECT: ("hst", "hst", None), "proxy-direct": ("mss", "hst", 0.6),
         "direct-proxy": ("hst", "mfo", None), "proxy-proxy": ("mfo", "mfo", 0.35)}
MIB = 1 << 20
WRITES = 8000


@dataclass
class Outcome:
    figure: float
    busy_s: float  # of all cores
    cores: float
    bells: int


def trial(sender: str, receiver: str, *job: str | int) -> Outcome:
    with equip(Fabric().up("pair"), {"LD_LIBRARY_PATH": LIBRARIES}) as net:
        far, near = Proxy(net, "h0"), Proxy(net, "h1")
        ticks, start = busy_ticks(), time.monotonic()
        figure = time_transfers(net, ("mcm", *job), far.client(receiver), near.client(sender))
        busy_s = (busy_ticks() - ticks) / os.sysconf("SC_CLK_TCK")
        cores = busy_s / (time.monotonic() - start)
        return Outcome(figure, busy_s, cores, sum(proxy.status()[name] for proxy in (near, far)
                                                  for name in ("bells_heard", "bells_rung")))


def each_path(*job: str | int) -> dict[str, list[Outcome]]:
    return interleave({path: partial(trial, sender, receiver, *job)
                       for path, (sender, receiver, _) in PATHS.items()})


@benchmark
def bandwidth() -> Iterator[Figure]:
    results = each_path("stream", WRITES, MIB)
    direct = [each.figure for each in results[DIRECT]]
    for path, outcomes in results.items():
        yield Figure(f"writes of 1 MiB, {path}", "GB/s", [each.figure for each in outcomes],
                     DIRECT, direct, at_least=PATHS[path][2])
        yield Figure("  processor time", "s/GB",
                     [each.busy_s * 1e9 / (WRITES * MIB) for each in outcomes])
        yield Figure("  busy", "cores", [each.cores for each in outcomes])
        yield Figure("  wake-ups on the link", "for each MiB",
                     [each.bells / WRITES for each in outcomes])


@benchmark
def latency() -> Iterator[Figure]:
    """A round trip goes there by one path and back by its mirror image."""
    for path, outcomes in each_path("poll", 20000, 8).items():
        yield Figure(f"sends of 8 bytes, {path} and back", "us",
                     [each.figure for each in outcomes])
