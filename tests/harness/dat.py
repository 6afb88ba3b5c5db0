# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Running DAT programs on Weft's libraries, on Debian's uDAPL, or on a mixture."""
import os
from pathlib import Path

from .paths import ROOT, Unavailable

INCLUDE = ROOT / "include"


def original(name: str) -> Path:
    """A file of Debian's uDAPL. Skips the caller if it is missing; in CI, fails it."""
    if not Path(name).exists():
        problem = f"{name} is not installed; see scripts/packages.txt"
        raise AssertionError(problem) if os.environ.get("CI") else Unavailable(problem)
    return Path(name)
