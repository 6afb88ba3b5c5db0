# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The cases of tests/programs/dat on the fabric, plainly and under the sanitizers."""
import pytest

from harness import program, run
from harness.dat import MANAGERS, equip, run_sanitized

CASES = run(program("dat/cases")).stdout.split()
EVERYWHERE = ["connection", "fault"]
ANYWHERE = ["transfer", "dispatcher", "memory", "extension", "handle"]


def cases(groups, managers):
    return [(manager, case) for manager in managers for case in CASES
            if case.split(".")[0] in groups]


@pytest.fixture(scope="module")
def net(module_fabric):
    net = equip(module_fabric("pair"))
    net.env.update(OWN_ADDRESS=net.addr("h0"))
    return net


@pytest.mark.parametrize("manager, case", cases(EVERYWHERE, MANAGERS) + cases(ANYWHERE, ["cma"])
                         + cases(["datagram"], ["scm", "ucm"]))
def test_case(net, manager, case):
    assert net.run("h0", program("dat/cases"), manager, case).stdout.endswith("passed\n")


@pytest.mark.slow
@pytest.mark.parametrize("manager", MANAGERS)
@pytest.mark.parametrize("sanitizer", ["thread", "address"])
def test_sanitized(net, manager, sanitizer):
    groups = ["connection", *ANYWHERE] + (["datagram"] if manager != "cma" else [])
    # ThreadSanitizer cannot follow a fork once there have been threads.
    for wanted in [groups, *([case] for _, case in cases(["fault"], [manager]))]:
        run_sanitized(net, sanitizer, manager, wanted)
