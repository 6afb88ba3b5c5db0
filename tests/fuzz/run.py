# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Runs the libFuzzer targets: briefly and from a fixed seed, or each for a given time."""
import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

SEEDS = Path(__file__).parent / "seeds"
# Inputs in a brief run, which take each target a second or two.
RUNS = {"manager": 100, "sa": 500, "sm_options": 1000, "agents": 1500, "cm": 1000, "rmpp": 1000,
        "proxy_session": 1000, "dat_mcm": 3000,
        "scenario": 2000, "generator": 2000, "dat_scm": 3000, "tables": 5000, "answers": 3000,
        "lnet_node": 300,
        "relay_frames": 300}
RUNS_OTHERWISE = 10000


def fuzz(program: Path, build: Path, seconds: int | None) -> bool:
    name = program.name.removeprefix("fuzz_")
    with tempfile.TemporaryDirectory() as scratch:
        # Long runs build on each other.
        corpus = build / "corpus" / name if seconds else Path(scratch)
        corpus.mkdir(parents=True, exist_ok=True)
        if (SEEDS / name).exists():
            shutil.copytree(SEEDS / name, corpus, dirs_exist_ok=True)
        limits = ([f"-max_total_time={seconds}"] if seconds
                  else ["-seed=1", f"-runs={RUNS.get(name, RUNS_OTHERWISE)}", "-reload=0"])
        result = subprocess.run(
            [program, *limits, "-max_len=4096", "-timeout=300", "-close_fd_mask=2",
             "-print_final_stats=1", f"-artifact_prefix={build}/{name}-", corpus],
            env={**os.environ, "WEFT_FUZZ_SEEDS": str(corpus),
                 "UBSAN_OPTIONS": "print_stacktrace=1"},
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
            errors="replace")
    inputs = re.search(r"number_of_executed_units: (\d+)", result.stdout)
    edges = re.findall(r" cov: (\d+)", result.stdout)
    if result.returncode == 0 and inputs and edges:
        print(f"{name:<12} {inputs[1]:>10} inputs {edges[-1]:>6} edges", flush=True)
        return True
    report = [line for line in result.stdout.splitlines() if not re.match(r"#\d+\t", line)]
    print(f"{name} FAILED", *report[-120:], sep="\n", flush=True)
    return False


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--seconds", type=int)
    parser.add_argument("targets", nargs="*", help="the default is all")
    arguments = parser.parse_args()
    programs = {path.stem.removeprefix("fuzz_"): path.with_suffix("")
                for path in sorted(arguments.build.glob("tests/fuzz/fuzz_*.p"))}
    if not programs or set(arguments.targets) - set(programs):
        parser.error(f"the targets are: {', '.join(programs)}")
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(
            lambda name: fuzz(programs[name], arguments.build, arguments.seconds),
            arguments.targets or programs))
    print(f"{results.count(True)} passed, {results.count(False)} failed")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
