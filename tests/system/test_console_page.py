# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The page, in headless Chromium."""
from harness import WEFT, run
from harness.console import Console, browse

HOSTILE = "<script>alert(1)</script><img src=x onerror=alert(2)>"


def test_find_trace_pull_and_restore(fabric, tmp_path):
    (tmp_path / "topology").write_text(
        run(WEFT, "topo", "fat-tree:4,2").stdout.replace('"leaf2"', f'"{HOSTILE}"'))
    net = fabric(tmp_path / "topology")
    net.weft("io-unit", "h5")
    console = Console.of(net)
    assert browse("console.js", console.url, console.token, HOSTILE).stdout == "the page works\n"
    assert "h1:1 may use h5:1" in net.weft("storage").stdout
