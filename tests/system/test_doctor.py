# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""`weft doctor` on machines that are broken in one way each, in namespaces of their own."""
import os
import shutil
import signal

import pytest

from harness import WEFT, program, wait_until
from harness.dat import registry
from harness.paths import installed_weft


@pytest.fixture
def net(fabric):
    return fabric(up=False)


def examine(net, *wrapper, weft=WEFT, **options):
    result = net.spawn(*wrapper, weft, "doctor", "--json", **options).wait(check=False)
    report = result.json()
    assert result.returncode == (not report["healthy"])
    assert all((check["fix"] is None) == (check["verdict"] == "ok") for check in report["checks"])
    return {check["name"]: f"{check['verdict']}: {check['found']}: {check['fix']}"
            for check in report["checks"]}


def test_a_good_machine_passes_and_is_left_as_it_was(fabric, user):
    net = fabric(up=False, user=user)
    output = net.weft("doctor", env={"TMPDIR": net.folder}).stdout
    assert "ok       providers  a trial fabric came up" in output and "problem" not in output
    assert not list(net.folder.iterdir()) and not net.process_ids()


def test_a_missing_provider(net):
    hide = ["unshare", "--map-root-user", "--mount", "sh", "-c",
            'mount -t tmpfs none /etc/libibverbs.d && exec "$@"', "sh"]
    finding = examine(net, *hide)["providers"]
    assert finding.startswith("problem") and "ibverbs-providers" in finding


def test_a_missing_library(net):
    found = examine(net, weft=shutil.copy(WEFT, net.folder))
    assert found["install"].startswith("problem") and "is missing" in found["install"]


def test_loopback_that_is_down(net):
    assert "ip link set lo up" in examine(net, "unshare", "--map-root-user", "--net")["loopback"]


def test_refused_cross_memory_calls(net):
    finding = examine(net, program("fabric/without_cross_memory"))["ptrace"]
    assert finding.startswith("warning") and "SYS_PTRACE" in finding


def test_low_limits(net):
    found = examine(net, "prlimit", "--memlock=65536", "--nofile=256")
    assert "64 KiB" in found["memlock"] and "memlock unlimited" in found["memlock"]
    assert found["files"].startswith("warning") and "256" in found["files"]


def test_the_states_of_a_folder(net):
    assert "no fabric is running" in examine(net)["state"]
    daemon = net.up("pair").weft("status", "--json").json()["pid"]
    assert examine(net, *net.launcher("h1"))["state"].startswith("ok: a fabric is running")
    os.kill(daemon, signal.SIGKILL)
    wait_until(lambda: not net.process_ids())
    assert "stale" in examine(net)["state"] and (net.dir / "fabric.log").exists()
    net.dir.chmod(0o777)
    assert "chmod go-w" in examine(net)["state"]
    net.dir.chmod(0o700)


def test_a_bad_line_of_dat_conf(net):
    (net.folder / "dat.conf").write_text("# a comment\nhalf a line\n")
    finding = examine(net, env={"DAT_OVERRIDE": net.folder / "dat.conf"})["dat"]
    assert finding.startswith("warning") and "dat.conf:2" in finding


def test_a_provider_of_dat_conf_that_does_not_load(net):
    conf = net.folder / "dat.conf"
    conf.write_text(registry())
    assert examine(net, env={"DAT_OVERRIDE": conf})["dat"].startswith("ok")
    conf.write_text(registry().replace("libdaploscm", "libmissing"))
    assert "dat.conf:2: libmissing.so.2" in examine(net, env={"DAT_OVERRIDE": conf})["dat"]


def test_damaged_parts(net):
    prefix = shutil.copytree(installed_weft().parents[1], net.folder / "prefix", symlinks=True)
    for name in ("weft/weft-relay", "libdaplomcm.so.2"):
        (prefix / "lib" / name).write_text("")
    found = examine(net, weft=prefix / "bin/weft")
    assert found["install"].startswith("problem") and "weft-relay is damaged" in found["install"]
    assert found["dat"].startswith("problem") and "libdaplomcm" in found["dat"]


def test_a_state_folder_that_cannot_be_made(net):
    assert examine(net, env={"WEFT_DIR": "/proc/nowhere/state"})["state"].startswith("problem")
