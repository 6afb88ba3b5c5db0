# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Routing beside OpenSM on ibsim: the time to compute tables, and how good they are."""
import re
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

from harness import WEFT, Fabric, Ibsim, data_file, run
from measure import Figure, alone, benchmark, compare

PATIENCE_S = 1800
DIRECTOR = "ufm-director-2021-hdr.topo"
SELENE = "selene-compute-2021-hdr.topo"
ENGINES = ("minhop", "updn", "ftree", "nue")


def source(name: str) -> str:
    return str(data_file(f"topologies/{name}")) if name.endswith((".topo", ".ports")) else name


def weft_route(*arguments: str | Path) -> Any:
    return run(WEFT, "route", "--json", *arguments, timeout=PATIENCE_S).json()


def logged_at(line: str) -> datetime:
    return datetime.strptime("2000 " + " ".join(line.split()[:4]), "%Y %b %d %H:%M:%S %f")


def opensm_route_seconds(name: str, engine: str) -> float:
    """From the line that announces the engine to the first SMP after it, in OpenSM's own log.
    Only those two modules are made verbose, and neither logs while tables are computed."""
    with Ibsim() as sim:
        sim.up(source(name))
        log, levels, config = (sim.folder / each for each in ("log", "levels", "config"))
        levels.write_text("osm_ucast_mgr.c 0x07\nosm_req.c 0x0b\n")
        config.write_text(f"per_module_logging_file {levels}\n")
        log.touch()
        manager = sim.start(None, "opensm", "-o", "-F", config, "-f", log, "-R", engine)
        starts: list[str] = []
        ends: list[str] = []
        with log.open(errors="replace") as growing:
            unfinished = ""

            def has_routed() -> bool:
                nonlocal unfinished
                *lines, unfinished = (unfinished + growing.read()).split("\n")
                for line in lines:
                    if "building routing with" in line:
                        starts.append(line)
                    elif starts and "-> osm_prepare_req_set" in line:
                        ends.append(line)
                return bool(ends)
            manager.wait_until(has_routed, "the first table", PATIENCE_S)
    assert len(starts) == 1 and f"'{engine}'" in starts[0], f"{engine} gave up: {starts}"
    return (logged_at(ends[0]) - logged_at(starts[0])).total_seconds()


@benchmark
def compute() -> Iterator[Figure]:
    for name, engine in (("fat-tree:36,3", "ftree"), (DIRECTOR, "nue")):
        topology = source(name)
        yield compare(f"computing the tables for {name}", "s",
                      lambda: float(weft_route(topology)["route_seconds"]), f"OpenSM's {engine}",
                      lambda: opensm_route_seconds(name, engine), runs=3, at_most=1 / 40)


@benchmark
def verify() -> Iterator[Figure]:
    yield alone("verifying the tables of fat-tree:36,3", "ms",
                lambda: 1e3 * float(weft_route("fat-tree:36,3")["verify_seconds"]))


@benchmark
def scale() -> Iterator[Figure]:
    for name in (SELENE, "fat-tree:54,3", "torus:4x4x4,4", "torus:10x10x10,4", "dragonfly:12,6,6"):
        topology = source(name)
        yield alone(f"computing the tables for {name}", "s",
                    lambda: float(weft_route(topology)["route_seconds"]), runs=3)


@benchmark
def repair() -> Iterator[Figure]:
    """The library's share of a repair: the new entries, their check and the order of writes."""
    for case, option, place in (("a leaf's uplink", "--fail", "leaf19:21"),
                                ("an uplink of the first leaf", "--fail", "leaf0:19"),
                                ("a spine's uplink", "--fail", "spine40:19"),
                                ("a spine switch", "--fail-node", "spine40"),
                                ("a core switch", "--fail-node", "core5"),
                                ("a host", "--fail-node", "h77")):
        failures = [weft_route("fat-tree:36,3", option, place)["failure"] for _ in range(5)]
        assert all(failure["in_place"] for failure in failures)
        name = f"fat-tree:36,3 loses {case}"
        yield Figure(name, "ms", [1e3 * failure["repair_seconds"] for failure in failures])
        yield Figure(f"{name}, in {failures[0]['blocks_written']:,} blocks", "entries",
                     [failures[0]["entries_changed"]], at_most=5000 if option == "--fail" else None)


def opensm_verdicts(name: str) -> Iterator[tuple[str, Any]]:
    """Each engine starts on a new simulator, since some keep the routes that they find."""
    for engine in ENGINES:
        with Ibsim() as sim:
            sim.up(source(name))
            sim.opensm("-R", engine, once=True, timeout=PATIENCE_S)
            log = (sim.folder / "opensm-first" / "opensm.log").read_text(errors="replace")
            if re.search(f"{engine} tables configured", log):
                yield engine, sim.judge_routes(timeout=PATIENCE_S)


def is_sound(verdict: Any) -> bool:
    return not verdict["credit_loop"] and not verdict["unreachable"]


def weft_verdict(name: str) -> Any:
    with Fabric() as net:
        verdict = net.up(source(name)).judge_routes(timeout=PATIENCE_S)
    assert is_sound(verdict), f"{name}: {verdict}"
    return verdict


def judge_beside_opensm(name: str) -> Iterator[Figure]:
    ours, theirs = weft_verdict(name), dict(opensm_verdicts(name))
    sound = [engine for engine, verdict in theirs.items() if is_sound(verdict)]
    best = max(sound, key=lambda engine: float(theirs[engine]["bandwidth"]))
    yield Figure(f"{name}, bandwidth", "of a link", [ours["bandwidth"]], f"OpenSM's {best}",
                 [theirs[best]["bandwidth"]], at_least=0.99)
    yield Figure(f"{name}, busiest link", "routes", [ours["busiest_link"]], f"OpenSM's {best}",
                 [theirs[best]["busiest_link"]], at_most=1.05)
    if name == SELENE:
        yield Figure(f"{name}, bandwidth", "of a link", [ours["bandwidth"]],
                     "OpenSM's minhop, with its credit loop", [theirs["minhop"]["bandwidth"]],
                     at_least=1)


@benchmark
def quality() -> Iterator[Figure]:
    for name in ("ufm-lab-2021-mixed.topo", "psmn-x5-2020-qdr.topo", "plafrim-0000.ports",
                 "avakas-0000.ports", "topograph-2025-ndr.topo", "torus:4x4x4,4",
                 "dragonfly:6,3,3", "random:64,6,4,1"):
        yield from judge_beside_opensm(name)


@benchmark
def quality_large() -> Iterator[Figure]:
    """Takes about half an hour, nearly all of it in OpenSM's nue and in dump_fts."""
    for name in (DIRECTOR, "fat-tree:24,3", SELENE):
        yield from judge_beside_opensm(name)
