# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""What a new user does: clone, install, run the demo."""
import os
import shutil

import pytest

from harness import ROOT, Fabric, Unavailable, User, require, run, short_folder


@pytest.mark.slow
def test_the_demo_runs_from_an_install_whose_checkout_is_gone():
    require("git", "make")
    if not (ROOT / ".git").exists():
        raise Unavailable("this is not a git checkout")
    home, user = short_folder(), User.ordinary()
    checkout, prefix = home / "checkout", home / "my prefix"
    run("git", "clone", "--quiet", f"file://{ROOT}", checkout)
    if user:
        for path in [home, *home.rglob("*")]:
            os.lchown(path, user.uid, user.gid)
    plain = {"HOME": home, "TMPDIR": home, "PATH": "/usr/bin:/bin",
             "MAKEFLAGS": None, "BUILD": None}
    # The optimizer would take most of the time.
    run("make", "install", f"PREFIX={prefix}", "MESON_FLAGS=-Dbuildtype=plain", cwd=checkout,
        user=user, env=plain, timeout=280)
    shutil.rmtree(checkout)
    with Fabric(user) as place:
        result = place.spawn(prefix / "bin/weft", "demo", env=plain).wait(60)
    assert "every byte arrived" in result.stdout
