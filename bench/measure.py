# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""How a benchmark is declared, measured and judged."""
import os
import statistics
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")
Trial = Callable[[], float]

GLANCE_S = 0.2
IDLE_CORES = 0.2
IDLE_PATIENCE_S = 120


@dataclass
class Figure:
    """Weft's samples beside a peer's. The targets bound Weft's median over the peer's, or Weft's
    median itself where there is no peer."""
    name: str
    unit: str
    samples: list[float]
    peer: str = ""
    peer_samples: list[float] = field(default_factory=list)
    at_most: float | None = None
    at_least: float | None = None

    @property
    def median(self) -> float:
        return statistics.median(self.samples)

    @property
    def peer_median(self) -> float | None:
        return statistics.median(self.peer_samples) if self.peer_samples else None

    @property
    def ratio(self) -> float | None:
        return self.median / self.peer_median if self.peer_median else None

    @property
    def met(self) -> bool | None:
        """None if there is no target."""
        if self.at_most is None and self.at_least is None:
            return None
        judged = self.median if self.ratio is None else self.ratio
        return ((self.at_most is None or judged <= self.at_most)
                and (self.at_least is None or judged >= self.at_least))


@dataclass
class Settings:
    runs: int | None = None  # overrides each benchmark's own number


Benchmark = Callable[[], Iterable[Figure]]

settings = Settings()
benchmarks: dict[str, Benchmark] = {}


def benchmark(function: Benchmark) -> Benchmark:
    """Registers a function of bench_AREA.py that yields Figures, as AREA.FUNCTION."""
    benchmarks[f"{function.__module__.removeprefix('bench_')}.{function.__name__}"] = function
    return function


def busy_ticks() -> int:
    user, nice, system, _, _, *interrupts_and_stolen = map(
        int, Path("/proc/stat").read_text().split()[1:9])
    return user + nice + system + sum(interrupts_and_stolen)


def is_idle() -> bool:
    before = busy_ticks()
    time.sleep(GLANCE_S)
    return (busy_ticks() - before) / os.sysconf("SC_CLK_TCK") < GLANCE_S * IDLE_CORES


def undisturbed(trial: Callable[[], T]) -> T:
    """Waits for an idle machine, and tries again if it is not idle afterwards. Whether a result is
    kept never depends on its value."""
    deadline = time.monotonic() + IDLE_PATIENCE_S
    while time.monotonic() < deadline:
        if is_idle():
            result = trial()
            if is_idle() or is_idle():
                return result
    print("  warning: other programs keep this machine busy, so the next figure says little")
    return trial()


def interleave(trials: Mapping[str, Callable[[], T]], runs: int = 5) -> dict[str, list[T]]:
    """Runs the trials in turn, so that the machine's drift falls on all alike."""
    samples: dict[str, list[T]] = {name: [] for name in trials}
    for number in range(settings.runs or runs):
        for name in list(trials)[::-1 if number % 2 else 1]:
            samples[name].append(undisturbed(trials[name]))
    return samples


def compare(name: str, unit: str, ours: Trial, peer: str, theirs: Trial, *, runs: int = 5,
            at_most: float | None = None, at_least: float | None = None) -> Figure:
    samples = interleave({"ours": ours, "theirs": theirs}, runs)
    return Figure(name, unit, samples["ours"], peer, samples["theirs"], at_most, at_least)


def alone(name: str, unit: str, ours: Trial, *, runs: int = 5, at_most: float | None = None,
          at_least: float | None = None) -> Figure:
    """A figure that has no peer."""
    return Figure(name, unit, interleave({"ours": ours}, runs)["ours"], at_most=at_most,
                  at_least=at_least)


def seconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start
