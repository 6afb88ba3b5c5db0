# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Building kDAPL, and driving its test consumer in a guest."""
import functools
import os
import re
import shutil
from dataclasses import dataclass

from harness import ROOT, Kernel, require, run
from harness.paths import short_folder

SOURCE = ROOT / "kernel/kdapl"
SERIES = ["6.1", "6.12"]
MODULES = ["kdat", "kdapl_ib", "kdapl_test"]
CONTROL = "/sys/kernel/debug/kdapl_test"
# The kernel says the first of any module that Debian did not build, and the second whenever anybody
# queries a port on a dummy interface. The spare device has a speed.
HARMLESS = re.compile(r".*((taints|tainting) kernel|dummy0 speed is unknown).*\n")

LOAD = "".join(f"insmod {name}.ko\n" for name in MODULES)
UNLOAD = "".join(f"rmmod {name}\n" for name in reversed(MODULES))


@functools.cache
def build(series):
    """The folder with the modules, and all that the compiler and sparse said."""
    require("sparse")
    folder = short_folder() / "kdapl"
    shutil.copytree(SOURCE, folder)
    # Without BTF, which would need pahole and a vmlinux.
    result = run("make", "-s", f"-j{len(os.sched_getaffinity(0))}", "W=1", "C=1",
                 f"KDIR={Kernel(series).headers}", "CONFIG_KDAPL_TEST=m",
                 "CONFIG_DEBUG_INFO=", "CONFIG_DEBUG_INFO_BTF_MODULES=",
                 cwd=folder, env={"MAKEFLAGS": None, "MAKELEVEL": None}, timeout=600)
    return folder, result.output


def until_logged(text):
    return f"until dmesg | grep -q '{text}'; do usleep 20000; done\n"


@dataclass
class Outcome:
    ending: str
    rounds: int
    posted: int
    done: int
    flushed: int
    failed: int


def outcomes(log, role):
    """The example's closing lines. Each transfer must have completed exactly once."""
    found = [Outcome(ending, *map(int, numbers)) for ending, *numbers in re.findall(
        rf"{role}: (.*) after (\d+) rounds: (\d+) posted, (\d+) done, (\d+) flushed, (\d+) failed",
        log)]
    assert all(each.posted == each.done + each.flushed + each.failed for each in found), log
    return found


class Consumer:
    """kdapl_test.ko, loaded on an empty kernel log."""

    def __init__(self, guest):
        self.guest = guest
        self.adapter = f"{guest.device}-1"
        self._console_start = len(guest.console)
        for name in MODULES:
            shutil.copy(build(guest.kernel.series)[0] / f"{name}.ko", guest.folder)
        guest.shell("grep -q debugfs /proc/mounts || mount -t debugfs none /sys/kernel/debug\n"
                    f"dmesg -c >/dev/null\n{LOAD}")

    @staticmethod
    def script(*words):
        return f"echo {' '.join(map(str, words))} >{CONTROL}"

    def run(self, *words, **options):
        return self.guest.shell(self.script(*words), **options)

    def start(self, *words, until=None):
        job = self.guest.start("/busybox", "sh", "-c", self.script(*words))
        if until:
            job.wait_until(lambda: until in self.log(), repr(until))
        return job

    def log(self):
        return self.guest.shell("dmesg").stdout

    def outcome(self, role):
        return outcomes(self.log(), role)[-1]

    def adapters(self):
        log = self.guest.shell(f"dmesg -c >/dev/null; {self.script('list')}; dmesg").stdout
        return re.findall(r"kdapl_test: adapter (\S+)", log)

    @property
    def warnings(self):
        return HARMLESS.sub("", self.guest.console[self._console_start:])

    def warnings_but(self, *expected):
        return "".join(line for line in self.warnings.splitlines(keepends=True)
                       if not any(text in line for text in expected))
