# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Programs as they really behave: mostly the cases of tests/programs/hca, on a live fabric."""
import os
import re
import signal
import sys
from pathlib import Path

import pytest

from harness import RDMA_CM, User, program, run, wait_until


def cases(*names):
    return [(name, case) for name in names for case in run(program(f"hca/{name}")).stdout.split()]


@pytest.fixture(scope="module")
def net(module_fabric):
    """Root may reach into any process, so this belongs to an ordinary user."""
    return module_fabric("pair", user=User.ordinary())


@pytest.mark.parametrize("name, case",
                         cases("cm_cases", "path_cases", "process_cases", "traffic_cases"))
def test_case(net, name, case):
    assert net.run("h1", program(f"hca/{name}"), case).stdout == "passed\n"


@pytest.mark.parametrize("sanitizer", ["address", "thread"])
@pytest.mark.parametrize("case", ["data_arrives", "threads_each_drive_a_connection"])
def test_a_sanitizer_has_nothing_to_report(net, sanitizer, case):
    result = net.run("h1", program(f"hca/traffic_cases_{sanitizer}"), case,
                     env={"TSAN_OPTIONS": "atexit_sleep_ms=0"})
    assert result.output == "passed\n", result.output


def test_libibverbs_can_come_and_go_through_dlopen(net):
    script = """if True:
        import _ctypes, ctypes
        for _ in range(2):
            verbs = ctypes.CDLL("libibverbs.so.1")
            for name in "get_device_list", "open_device", "create_cq":
                getattr(verbs, "ibv_" + name).restype = ctypes.c_void_p
            device = ctypes.c_void_p.from_address(verbs.ibv_get_device_list(None))
            context = ctypes.c_void_p(verbs.ibv_open_device(device))
            cq = ctypes.c_void_p(verbs.ibv_create_cq(context, 8, None, None, 0))
            print(bool(cq), verbs.ibv_destroy_cq(cq), verbs.ibv_close_device(context))
            _ctypes.dlclose(verbs._handle)
        """
    assert net.run("h1", sys.executable, "-c", script).output == "True 0 0\n" * 2


def test_a_static_program_gets_a_warning(net):
    assert "ldconfig is statically linked" in net.run("h1", "ldconfig", "--version").stderr


def test_killed_programs_leave_nothing_in_the_daemon(net):
    def holdings():
        status = net.weft("status", "--json").json()
        daemon = Path(f"/proc/{status['pid']}")
        return (status["programs"], len(os.listdir(daemon / "fd")),
                (daemon / "maps").read_text().count("/memfd:"))

    before = holdings()
    for victim in 0, 1:
        ends = [net.serve("h0", "rping", "-s", ready=RDMA_CM),
                net.serve("h1", "rping", "-c", "-v", "-a", net.addr("h0"), ready="rdma-ping-9")]
        ends[victim].signal(signal.SIGKILL)
        assert re.search("DISCONNECT EVENT|completion failed",
                         ends[1 - victim].wait(check=False).stderr)
    wait_until(lambda: all(now <= then for now, then in zip(holdings(), before)),
               "the daemon to let go")
