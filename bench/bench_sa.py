# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""PathRecord queries on the software fabric, to our subnet administrator and to OpenSM's."""
import re
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from harness import WEFT, Fabric, Process, program, wait_until
from harness.sa import adapter_guids
from measure import Figure, benchmark, compare

WINDOW = 256
REROUTE_RATE = 2000  # queries a second, which both managers sustain with ease when idle
REROUTE_TAIL_S = 0.05


@dataclass
class Managed:
    net: Fabric
    manager: Process
    opensm: bool
    guids: str

    def load(self, *arguments: float) -> Process:
        return self.net.start("h1", program("sa/path_load"), *map(str, arguments), input=self.guids)

    def verdict(self, load: Process) -> Any:
        """OpenSM has no path for some pairs while it reroutes, and says so."""
        figures = load.wait(120).json()
        assert not figures["wrong"], figures
        assert self.opensm or not figures["lost"] + figures["refused"], figures
        return figures

    def reroutes(self) -> int:
        if self.opensm:
            return (self.net.folder / "opensm-first/opensm.log").read_text().count("SUBNET UP")
        return len(re.findall("routes (repaired|replaced)", self.manager.output))

    def processor_ns(self) -> int:
        return sum(int((thread / "schedstat").read_text().split()[0])
                   for thread in Path(f"/proc/{self.manager.pid}/task").iterdir())


@contextmanager
def managed(topology: str, opensm: bool) -> Iterator[Managed]:
    with Fabric() as net:
        net.up(topology, "--no-sm")
        if opensm:
            manager = net.opensm("-R", "ftree", timeout=300)
        else:
            manager = net.start(None, WEFT, "sm", "-F", "/dev/null", "-P", "/dev/null")
            manager.wait_for_output("SUBNET UP", 300)
        yield Managed(net, manager, opensm, "\n".join(map(hex, adapter_guids(net))))


def queries_a_second(subnet: Managed) -> float:
    figures = subnet.verdict(subnet.load(1, WINDOW))
    return float(figures["answered"] / figures["seconds"])


def processor_us_per_query(subnet: Managed) -> float:
    before_ns = subnet.processor_ns()
    answered = subnet.verdict(subnet.load(0.5, WINDOW))["answered"]
    return float((subnet.processor_ns() - before_ns) / 1000 / answered)


def p99_during_reroute(subnet: Managed, cables: Iterator[str]) -> float:
    """Of the queries from when a cable is pulled until just after the new routes are in."""
    before = subnet.reroutes()
    load = subnet.load(300, 65536, REROUTE_RATE)
    load.wait_for_output("asking")
    subnet.net.weft("link", "down", next(cables))
    wait_until(lambda: subnet.reroutes() > before, "new routes", 300)
    time.sleep(REROUTE_TAIL_S)
    load.signal(signal.SIGINT)
    return float(subnet.verdict(load)["p99_ms"])


@benchmark
def paths() -> Iterator[Figure]:
    with managed("fat-tree:36,2", False) as ours, managed("fat-tree:36,2", True) as theirs:
        yield compare("PathRecord queries, 648 hosts", "1/s", partial(queries_a_second, ours),
                      "OpenSM", partial(queries_a_second, theirs), runs=9, at_least=3)
        yield compare("The manager's processor time for one", "us",
                      partial(processor_us_per_query, ours),
                      "OpenSM", partial(processor_us_per_query, theirs))


@benchmark
def reroute() -> Iterator[Figure]:
    def uplinks() -> Iterator[str]:
        return (f"leaf{number}:13" for number in range(24, 288, 12))

    with managed("fat-tree:24,3", False) as ours, managed("fat-tree:24,3", True) as theirs:
        yield compare("PathRecord, 99th percentile during a reroute, 3,456 hosts", "ms",
                      partial(p99_during_reroute, ours, uplinks()),
                      "OpenSM", partial(p99_during_reroute, theirs, uplinks()))
