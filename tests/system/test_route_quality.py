# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The routes that `weft up` installs, read back by stock tools and judged beside OpenSM's."""
import pytest

from harness import data_file

# OpenSM's best engine without a credit loop. `make bench ARGS=route.quality` tries them all.
BEST_ENGINES = {
    "avakas-0000.ports": "ftree",
    "plafrim-0000.ports": "minhop",
    "psmn-x5-2020-qdr.topo": "nue",
    "topograph-2025-ndr.topo": "nue",
    "ufm-lab-2021-mixed.topo": "minhop",
    "pair": "minhop",
    "fat-tree:8,3": "ftree",
    "torus:4x4x4,4": "nue",
    "dragonfly:6,3,3": "nue",
    "random:64,6,4,1": "nue",
}


def source(name):
    return str(data_file(f"topologies/{name}")) if name.endswith((".topo", ".ports")) else name


def assert_sound(verdict):
    assert verdict["unreachable"] == 0
    assert not verdict["credit_loop"]


def assert_as_good(ours, theirs):
    assert ours["bandwidth"] >= 0.99 * theirs["bandwidth"]
    assert ours["busiest_link"] <= 1.05 * theirs["busiest_link"]


@pytest.mark.parametrize("name", BEST_ENGINES)
def test_default_routes_are_as_good_as_opensms_best(fabric, ibsim, name):
    ours = fabric(source(name)).judge_routes()
    assert_sound(ours)
    sim = ibsim(source(name))
    sim.opensm("-R", BEST_ENGINES[name], once=True)
    theirs = sim.judge_routes()
    assert_sound(theirs)
    assert ours["ports"] == pytest.approx(theirs["ports"], abs=1)  # dump_fts may omit the top LID
    assert_as_good(ours, theirs)


# OpenSM 3.3.23 takes minutes on these, so its figures are those of `make bench
# ARGS=route.quality_large`. Selene's bandwidth is that of minhop, which has a credit loop.
@pytest.mark.slow
@pytest.mark.parametrize("name, bandwidth, busiest_link", [
    ("ufm-director-2021-hdr.topo", 0.5452, 3407),
    ("selene-compute-2021-hdr.topo", 0.4095 / 0.99, 888560),
    ("fat-tree:24,3", 0.512, 3444),
], ids=["ufm-director", "selene-compute", "fat-tree"])
def test_default_routes_of_large_clusters(fabric, name, bandwidth, busiest_link):
    ours = fabric(source(name)).judge_routes(timeout=250)
    assert_sound(ours)
    assert_as_good(ours, {"bandwidth": bandwidth, "busiest_link": busiest_link})
