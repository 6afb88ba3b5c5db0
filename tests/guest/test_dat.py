# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Debian's uDAPL tools on Weft's libraries, and the proxy, on Soft-RoCE."""
import re

import pytest

from harness import WEFT, program
from harness.dat import ANNOUNCEMENT, OURS, registry

each_manager = pytest.mark.parametrize("manager", ["cma", "scm"])


@pytest.fixture
def env(guest):
    conf = guest.folder / "dat.conf"
    conf.write_text(registry(guest.netdev, guest.device))
    return {**OURS, "DAT_OVERRIDE": conf}


@each_manager
def test_dtest(guest, env, manager):
    command = f"dtest -P {manager} -b 4096 -B 10"
    for end in guest.pair(command, command + " -h {addr}", env=env):
        assert "DAPL Test Complete. PASSED" in end.stdout and ANNOUNCEMENT in end.output, end
        assert "RCV RDMA read buffer contains" in end.stdout


@each_manager
def test_dapltest(guest, env, manager):
    guest.serve("stdbuf", "-oL", "dapltest", "-T", "S", "-D", manager, env=env,
                ready="Service Point Ready")
    output = guest.run(*f"dapltest -T T -s {guest.addr} -D {manager} -i 20 -t 2 -V client SR 256 "
                       "server RW 4096 server RR 4096 server SR 256".split(), env=env).output
    assert re.search(r"Total WQE +: +[1-9]",
                     output) and not re.search("rror|failed", output), output


@pytest.mark.parametrize("kinds", [("hst", "mfo"), ("mss", "mxs")], ids="-".join)
def test_the_proxy(guest, env, kinds):
    guest.serve(WEFT, "proxy", "--socket", "/tmp/proxy", ready="the proxy is ready")
    command = [program("dat/mixed"), "mcm", 1, 10, 300000, "/tmp/address"]
    near, far = ({**env, "WEFT_PROXY": "/tmp/proxy", "DAPL_MCM_MODE": kind} for kind in kinds)
    server = guest.serve(*command, "serve", env=near, ready="ready")
    for end in guest.run(*command, "ask", env=far), server.wait():
        assert end.stdout.endswith("passed\n"), end
