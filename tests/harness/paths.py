# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Where the build, the outside tools and the test data are."""
import atexit
import functools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import NoReturn

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("WEFT_BUILD", ROOT / "build")).resolve()
WEFT = BUILD / "src/cli/weft"

# Debian keeps opensm and the diagnostics off an ordinary user's path.
os.environ["PATH"] += os.pathsep + "/usr/sbin" + os.pathsep + "/sbin"


class Unavailable(Exception):
    """Something optional is not here. A test or benchmark that raises this is skipped."""


def missing(what: str, advice: str = "see scripts/packages.txt") -> NoReturn:
    """Skips the caller; in CI, fails it."""
    problem = f"{what} is not installed; {advice}"
    raise AssertionError(problem) if os.environ.get("CI") else Unavailable(problem)


def require(*tools: str) -> None:
    for tool in tools:
        if not shutil.which(tool):
            missing(tool)


def data_file(name: str) -> Path:
    """A file under WEFT_TEST_DATA. Skips the caller if that is not set."""
    folder = os.environ.get("WEFT_TEST_DATA")
    if not folder:
        raise Unavailable("WEFT_TEST_DATA is not set")
    path = Path(folder).resolve() / name
    assert path.exists(), f"WEFT_TEST_DATA has no {name}"
    return path


def program(name: str) -> Path:
    """A built program of tests/programs, such as "verbs/rules"."""
    path = BUILD / "tests/programs" / name
    assert path.exists(), f"{path} is not built"
    return path


def short_folder() -> Path:
    """A folder, removed at exit, that any user may read and whose path suits a socket."""
    folder = Path(tempfile.mkdtemp(prefix="weft-test-"))
    folder.chmod(0o755)
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


@functools.cache
def installed_weft() -> Path:
    """The build, installed where any user may run it."""
    stage = short_folder()
    subprocess.run(["meson", "install", "-C", BUILD, "--no-rebuild", "--quiet", "--destdir", stage],
                   check=True, umask=0o022)
    return next(stage.glob("**/bin/weft"))
