# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Running DAT programs on Weft's libraries, on Debian's uDAPL, or on a mixture."""
import os
from collections.abc import Sequence
from pathlib import Path

from .fabric import Fabric
from .paths import BUILD, ROOT, missing, program
from .process import Environment, Word

INCLUDE = ROOT / "include"
LIBRARIES = BUILD / "src/dat"
MANAGERS = ["cma", "scm", "ucm"]
PROVIDERS = {"cma": "libdaplofa.so.2", "scm": "libdaploscm.so.2", "ucm": "libdaploucm.so.2",
             "mcm": "libdaplomcm.so.2"}

# Weft's providers then announce themselves, which shows whose library a program has loaded.
ANNOUNCEMENT = "package: Weft"
OURS: dict[str, str | Path | None] = {"LD_LIBRARY_PATH": LIBRARIES, "DAPL_DBG_TYPE": "0x1000003"}
THEIRS: dict[str, str | Path | None] = {"LD_LIBRARY_PATH": None, "DAPL_DBG_TYPE": None}


def registry(netdev: str = "ib0", device: str = "weft0", folder: Path | None = None) -> str:
    """A dat.conf that names each provider after its connection manager."""
    lines = ""
    for name, library in PROVIDERS.items():
        port = f"{netdev} 0" if name == "cma" else f"{device} 1"
        path = folder / library if folder else library
        lines += f'{name} u2.0 nonthreadsafe default {path} dapl.2.0 "{port}" ""\n'
    return lines


def equip(net: Fabric, libraries: dict[str, str | Path | None] = OURS) -> Fabric:
    """Gives every program on the fabric that dat.conf, and those libraries."""
    (net.folder / "dat.conf").write_text(registry())
    net.env.update(libraries, DAT_OVERRIDE=net.folder / "dat.conf")
    return net


def run_sanitized(net: Fabric, sanitizer: str, manager: str, cases: list[str],
                  env: dict[str, Word | None] | None = None) -> None:
    """Runs cases of tests/programs/dat on h0, with the registry and the providers sanitized."""
    text, runner = registry(), program(f"dat/cases_{sanitizer}")
    for library in PROVIDERS.values():
        text = text.replace(library, f"{runner.parent}/{library.split('.')[0]}_{sanitizer}.so")
    conf = net.folder / f"{sanitizer}.conf"
    conf.write_text(text)
    result = net.run("h0", runner, manager, *cases, timeout=110,
                     env={**(env or {}), "DAT_OVERRIDE": conf, "DAPL_DBG_TYPE": None})
    assert result.stdout.endswith("passed\n") and "Sanitizer" not in result.stderr, result


def time_transfers(net: Fabric, job: Sequence[Word], server: Environment, client: Environment,
                   pinned: bool = False, wrapper: Sequence[Word] = ()) -> float:
    """The figure of tests/programs/dat/timing.c. The client is on h1, under the wrapper."""
    def command(core: int) -> list[Word]:
        pin: list[Word] = ["taskset", "-c", sorted(os.sched_getaffinity(0))[core]] if pinned else []
        return [*pin, *(wrapper if core else []), program("dat/timing"), *job,
                net.folder / "address", "ask" if core else "serve"]

    with net.serve("h0", *command(0), env=server, ready="ready") as serving:
        output = net.run("h1", *command(-1), env=client, timeout=120).stdout
        serving.wait()
    return float(output.split()[-1])


def original(name: str) -> Path:
    """A file of Debian's uDAPL. Skips the caller if it is missing; in CI, fails it."""
    if not Path(name).exists():
        missing(name)
    return Path(name)
