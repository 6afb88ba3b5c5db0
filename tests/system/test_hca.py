# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The cases of tests/programs/hca, each in a process of its own on a live fabric."""
import pytest

from harness import program, run


def cases(*names):
    return [(name, case) for name in names for case in run(program(f"hca/{name}")).stdout.split()]


@pytest.fixture(scope="module")
def net(module_fabric):
    net = module_fabric("pair", "--no-sm")
    net.opensm()
    return net


@pytest.mark.parametrize("name, case", cases("cm_cases", "path_cases", "process_cases"))
def test_case(net, name, case):
    assert net.run("h1", program(f"hca/{name}"), case, timeout=10).stdout.endswith("passed\n")
