# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Bringing a fabric up, beside ibsim and OpenSM."""
from collections.abc import Iterator

from harness import Fabric, Ibsim, data_file
from measure import Figure, benchmark, compare, seconds


@benchmark
def up() -> Iterator[Figure]:
    path = data_file("topologies/selene-compute-2021-hdr.topo")

    def ours() -> float:
        with Fabric() as net:
            return seconds(lambda: net.up(path))

    def theirs() -> float:
        with Ibsim() as net:
            return seconds(lambda: net.up(path).opensm(once=True, timeout=300))

    yield compare("weft up, selene-compute", "s", ours, "ibsim's start and opensm -o", theirs,
                  runs=3, at_most=0.25)
