# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The routes that `weft route` computes, before the outside judge."""
import sys

import pytest

from harness import data_file, run

# Bandwidth and busiest link of OpenSM 3.3.23's best engine without a credit loop, by the same
# judge. `make bench ARGS=route.quality` measures them afresh.
FABRICS = {
    "avakas-0000.ports": None,
    "plafrim-0000.ports": None,
    "psmn-x5-2020-qdr.topo": None,
    "topograph-2025-ndr.topo": None,
    "ufm-lab-2021-mixed.topo": None,
    "ufm-director-2021-hdr.topo": None,
    "selene-compute-2021-hdr.topo": None,
    "pair": None,
    "fat-tree:8,3": None,
    "fat-tree:24,3": None,
    "torus:4x4x4,4": None,
    "dragonfly:6,3,3": None,
    "random:64,6,4,1": None,
}
LARGE = ("ufm-director", "selene", "fat-tree:24")


def source(name):
    return data_file(f"topologies/{name}") if name.endswith((".topo", ".ports")) else name


@pytest.fixture
def judged(weft, tmp_path):
    """Runs `weft route`, and returns its report and the judge's verdict on its tables."""
    def route(*arguments):
        judge = data_file("tools/judge-routes")
        net, tables = tmp_path / "net", tmp_path / "tables"
        report = weft("route", "--json", "--write-topology", net, "--write-tables", tables,
                      *arguments).json()
        return report, run(sys.executable, judge, net, tables, timeout=200, check=False).json()
    return route


@pytest.mark.parametrize("name", [
    pytest.param(name, marks=[pytest.mark.slow] if name.startswith(LARGE) else [])
    for name in FABRICS])
def test_default_routes_pass_the_judge(judged, name):
    report, verdict = judged(source(name))
    assert verdict["ports"] == report["adapter_ports"]
    assert verdict["unreachable"] == 0
    assert not verdict["credit_loop"]
    assert verdict["busiest_link"] == report["busiest_link"]
    assert verdict["stretch"] == pytest.approx(report["stretch"], abs=1e-4)
    assert verdict["bandwidth"] == pytest.approx(report["bandwidth"], rel=0.04)
