# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Stock perftest between network namespaces, beside fi_pingpong over the same provider."""
from collections.abc import Iterator
from functools import partial

from bench_verbs import MIB, perftest_row
from harness import Cluster, require
from measure import Figure, benchmark, compare

WAYS = {"the head and a member": (0, 1), "two members": (1, 2)}


def perftest(cluster: Cluster, command: str, between: tuple[int, int]) -> list[float]:
    _, client = cluster.pair(f"{command} -F -p {{port}}", between=between, timeout=120)
    return perftest_row(client)


def fi_pingpong(cluster: Cluster, size: int, count: int) -> list[float]:
    """Megabytes a second, microseconds a transfer, and millions of transfers a second."""
    require("fi_pingpong")
    head, member, _ = cluster.machines
    command = ["fi_pingpong", "-p", "tcp", "-e", "msg", "-d", "eth0", "-S", str(size),
               "-I", str(count)]
    with head.spawn(*command) as server:
        server.wait_listening()
        client = member.spawn(*command, head.address).wait(120)
        server.wait()
    return [float(word) for word in client.stdout.split()[-3:]]


@benchmark
def bandwidth() -> Iterator[Figure]:
    def ours(between: tuple[int, int]) -> float:
        return perftest(cluster, f"ib_send_bw -N -s {MIB} -n 2000", between)[3] * MIB / 1e9

    with Cluster() as cluster:
        cluster.up()
        for (name, between), target in zip(WAYS.items(), (0.6, None)):
            yield compare(f"ib_send_bw, 1 MiB, {name}", "GB/s", partial(ours, between),
                          "fi_pingpong", lambda: fi_pingpong(cluster, MIB, 1000)[0] / 1000,
                          at_least=target)


@benchmark
def latency() -> Iterator[Figure]:
    def ours(between: tuple[int, int]) -> float:
        return perftest(cluster, "ib_send_lat -s 8 -n 5000", between)[5]

    with Cluster() as cluster:
        cluster.up()
        for name, between in WAYS.items():
            yield compare(f"ib_send_lat, 8 bytes, {name}", "us", partial(ours, between),
                          "fi_pingpong", lambda: fi_pingpong(cluster, 8, 20000)[1])
