# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Runs the benchmarks of bench/bench_*.py. Exits 1 if one fails or misses its target."""
import argparse
import dataclasses
import importlib
import json
import os
import platform
import re
import signal
import sys
import traceback
from pathlib import Path

from harness import Unavailable
from measure import Figure, benchmarks, settings


def machine() -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.M)
    return (f"{model[1] if model else platform.machine()}, {len(os.sched_getaffinity(0))} cores, "
            f"Linux {platform.release()}, load {os.getloadavg()[0]:.1f}")


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"


def describe(figure: Figure) -> str:
    text = (f"{figure.name}: {number(figure.median)} {figure.unit} ({number(min(figure.samples))} "
            f"to {number(max(figure.samples))}, {len(figure.samples)} runs)")
    if figure.peer_median is not None:
        text += f"; {figure.peer}: {number(figure.peer_median)} {figure.unit}"
    if figure.ratio is not None:
        text += f"; ratio {number(figure.ratio)}"
    for bound, target in (("at most", figure.at_most), ("at least", figure.at_least)):
        if target is not None:
            text += f"; target {bound} {number(target)}"
    return text + {None: "", True: ": met", False: ": MISSED"}[figure.met]


def select(parser: argparse.ArgumentParser, wanted: list[str]) -> list[str]:
    for module in sorted(Path(__file__).parent.glob("bench_*.py")):
        importlib.import_module(module.stem)
    chosen = {} if wanted else dict.fromkeys(benchmarks)
    for word in wanted:
        matches = [name for name in benchmarks if word in (name, *name.split("."))]
        if not matches:
            parser.error(f"no benchmark {word}; there are {', '.join(benchmarks)}")
        chosen.update(dict.fromkeys(matches))
    return list(chosen)


def measure(name: str, records: list[dict[str, object]]) -> bool:
    """Prints each figure as it comes. Returns whether all went well."""
    good = True
    print(name, flush=True)
    try:
        for figure in benchmarks[name]():
            print(f"  {describe(figure)}", flush=True)
            records.append({"benchmark": name, **dataclasses.asdict(figure),
                            "median": figure.median, "ratio": figure.ratio, "met": figure.met})
            good &= figure.met is not False
    except Unavailable as reason:
        print(f"  skipped: {reason}")
    except Exception:
        traceback.print_exc()
        return False
    return good


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="AREA, NAME or AREA.NAME; the default is all")
    parser.add_argument("--list", action="store_true", help="only print the names")
    parser.add_argument("--runs", type=int, help="how often to run each trial")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also save every sample")
    arguments = parser.parse_args()
    if arguments.runs is not None and arguments.runs < 1:
        parser.error("--runs must be at least 1")
    settings.runs = arguments.runs
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that simulators are stopped too
    names = select(parser, arguments.names)
    if arguments.list:
        print(*names, sep="\n")
        return 0
    records: list[dict[str, object]] = []
    hardware = machine()
    print(hardware)
    results = [measure(name, records) for name in names]
    if arguments.json:
        arguments.json.write_text(json.dumps({"machine": hardware, "figures": records}, indent=2))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
