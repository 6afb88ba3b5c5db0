# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""One guest for each kernel, shared by all tests and booted again only if a test wrecks it."""
import os
import re

import pytest

from harness import Guest, Kernel

KERNEL_FAULT = re.compile(r"WARNING:|BUG|Oops|Kernel panic|blocked for more than")


@pytest.fixture(scope="session")
def guests():
    booted = {}
    yield booted
    for each in booted.values():
        each.close()


@pytest.fixture
def series():
    """Which kernel `guest` runs. A module may override this."""
    return os.environ.get("WEFT_GUEST_KERNEL", "6.1")


@pytest.fixture
def guest(guests, series):
    if series not in guests or not guests[series].running:
        guests[series] = Guest(Kernel(series))
    machine = guests[series]
    start = len(machine.console)
    yield machine
    try:
        machine.stop_programs()
        assert machine.running, "the guest has crashed"
        assert not KERNEL_FAULT.search(machine.console[start:]), "the kernel reported a fault"
    except AssertionError:
        machine.close()
        raise
    finally:
        print(machine.console[start:], end="")
