# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Whatever goes to the background works however its caller left the standard descriptors."""
import pytest

from harness import wait_until
from harness.manager import all_active

pytestmark = pytest.mark.parametrize("closing", ["<&-", "<&- >&- 2>&-"])


def run_closed(net, closing, *words):
    net.spawn("sh", "-c", f'exec "$@" {closing}', "sh", *words).wait()


def test_the_fabric(fabric, closing):
    net = fabric(up=False)
    run_closed(net, closing, net.executable, "up", "pair")
    assert all_active(net)


def test_the_manager(fabric, closing):
    net = fabric("pair", "--no-sm")
    run_closed(net, closing, *net.launcher("h0"), net.executable, "sm", "-F", "/dev/null",
               "-P", "/dev/null", "-B", "-f", "log")
    wait_until(lambda: "SUBNET UP" in (net.folder / "log").read_text(), "SUBNET UP")
    assert all_active(net)


def test_the_proxy(fabric, closing):
    net = fabric("pair")
    run_closed(net, closing, *net.launcher("h0"), net.executable, "proxy", "-D",
               "--config", "/dev/null", "--socket", "socket")
    assert net.weft("proxy", "status", "--socket", "socket", "--json").json()["clients"] == []
