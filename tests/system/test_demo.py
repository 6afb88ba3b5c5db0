# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""weft demo"""
import signal
from contextlib import suppress
from pathlib import Path

import pytest

from harness import wait_until
from harness.process import process_ids


def start_demo(net, *arguments):
    """Its state folder goes below `net.folder`, by which its processes can be found."""
    return net.spawn(net.executable, "demo", *arguments, env={"XDG_RUNTIME_DIR": net.folder})


def leftovers(net):
    found, mark = list(net.folder.glob("weft-*")), f"XDG_RUNTIME_DIR={net.folder}\0".encode()
    for pid in process_ids():
        with suppress(OSError):
            if mark in Path(f"/proc/{pid}/environ").read_bytes():
                found.append(pid)
    return found


def test_the_demo_repairs_a_route_beside_the_users_fabric(fabric):
    net = fabric("pair")
    report = start_demo(net, "--json").wait(60).json()
    before, after = report["path_before"], report["path_after"]
    assert (before[0], before[-1]) == (after[0], after[-1]) == ("h0", f"h{report['hosts'] - 1}")
    assert before != after and report["cable"].split(":")[0] in before
    assert all(report[key] > 0 for key in [
        "up_s", "repair_ms", "gbytes_per_s_before", "gbytes_per_s_after", "bytes_checked"])
    assert not leftovers(net)
    assert net.hosts() == ["h0", "h1"]


@pytest.mark.parametrize("number", [
    signal.SIGTERM, pytest.param(signal.SIGKILL, marks=pytest.mark.slow)])
def test_an_interrupted_demo_leaves_nothing(fabric, number):
    net = fabric(up=False)
    demo = start_demo(net)
    demo.wait_for_output("leaf0 >")
    demo.signal(number)
    assert demo.wait(check=False).returncode
    wait_until(lambda: not leftovers(net), "the demo's fabric to go")
