# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""LNet's selftest beside ib_write_bw on the same fabric, and beside iperf3 on loopback."""
import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from bench_verbs import MIB, cpu_ms, perftest_row, pinned, two_hosts
from harness import WEFT, Fabric, Process, free_port, require
from measure import Figure, alone, benchmark, interleave

SECONDS = 2
IDLE_CORES = 0.05


@dataclass
class Load:
    """A transfer whose rate and cost are measured in the same runs."""
    run: Callable[[], tuple[float, float]]  # GB/s, and cores in use

    def __post_init__(self) -> None:
        self.costs: list[float] = []

    def __call__(self) -> float:
        rate, cores = self.run()
        self.costs.append(cores / rate)
        return rate


def cores_in_use(server: Process, client: Process) -> float:
    """By both sides while data moves: the median of the tenths of a second that were not idle."""
    pids = [server.pid, client.pid]
    samples: list[float] = []
    then, before = time.perf_counter(), cpu_ms(pids)
    while len(samples) < SECONDS * 8:
        time.sleep(0.1)
        assert client.running, client.output
        now, used = time.perf_counter(), cpu_ms(pids)
        cores = (used - before) / 1000 / (now - then)
        if cores > IDLE_CORES:
            samples.append(cores)
        then, before = now, used
    return statistics.median(samples)


def start_selftest(net: Fabric, driver: str, *words: str) -> tuple[Process, Process]:
    """`driver` is a network, and perhaps its options, as in "mx polling=0"."""
    kind, *options = driver.split()
    nid = f"{net.addr('h0')}@{kind}"
    lnet = [str(WEFT), "lnet", f"--port={free_port()}",
            *(f"--set={kind}.{option}" for option in options)]
    server = net.serve("h0", *pinned(0), *lnet, "serve", "--nid", nid, "-q", ready="^Serving")
    return server, net.start("h1", *pinned(1), *lnet, "selftest", nid, *words,
                             "--duration", SECONDS, "--json")


def brw(net: Fabric, driver: str, direction: str) -> tuple[float, float]:
    server, client = start_selftest(net, driver, "brw", direction, "size=1M")
    with server:
        cores = cores_in_use(server, client)
        return client.wait().json()["mib_per_s"] * MIB / 1e9, cores


def write_bw(net: Fabric) -> tuple[float, float]:
    command = f"ib_write_bw -F -N -s {MIB} -D {SECONDS} -f 0 -p {free_port()}".split()
    with net.serve("h0", *pinned(0), *command) as server:
        client = net.start("h1", *pinned(1), *command, net.addr("h0"))
        cores = cores_in_use(server, client)
        return perftest_row(client.wait())[3] * MIB / 1e9, cores


def iperf(net: Fabric) -> tuple[float, float]:
    require("iperf3")
    address, port = net.addr("h0"), free_port()
    with net.serve("h0", *pinned(0), "iperf3", "-s", "-1", "-B", address, "-p", port) as server:
        client = net.start("h1", *pinned(1), "iperf3", "-c", address, "-p", port, "-l", "1M",
                           "-t", SECONDS, "-J")
        cores = cores_in_use(server, client)
        return client.wait().json()["end"]["sum_received"]["bits_per_second"] / 8e9, cores


def beside(net: Fabric, drivers: list[str], peer: str, theirs: Load,
           at_least: float | None = None) -> Iterator[Figure]:
    ours = {f"brw {direction} over {driver}, 1 MiB": Load(partial(brw, net, driver, direction))
            for driver in drivers for direction in ("read", "write")}
    rates = interleave({**ours, peer: theirs})
    for name in ours:
        yield Figure(name, "GB/s", rates[name], peer, rates[peer], at_least=at_least)
    for name, load in ours.items():
        yield Figure(name, "CPU s/GB", load.costs, peer, theirs.costs)


@benchmark
def rdma() -> Iterator[Figure]:
    with two_hosts() as net:
        yield from beside(net, ["mx", "o2ib"], "ib_write_bw", Load(partial(write_bw, net)), 0.85)


@benchmark
def blocking() -> Iterator[Figure]:
    with two_hosts() as net:
        yield from beside(net, ["mx polling=0", "o2ib polling=0"], "ib_write_bw",
                          Load(partial(write_bw, net)))


@benchmark
def tcp() -> Iterator[Figure]:
    with two_hosts() as net:
        yield from beside(net, ["tcp"], "iperf3", Load(partial(iperf, net)))


@benchmark
def ping() -> Iterator[Figure]:
    def median_us(net: Fabric, driver: str) -> float:
        server, client = start_selftest(net, driver, "ping", "--concurrency", "1")
        with server:
            return float(client.wait().json()["latency_us"]["p50"])

    with two_hosts() as net:
        for driver in ("mx", "o2ib", "mx polling=0", "o2ib polling=0", "tcp"):
            yield alone(f"a ping RPC over {driver}", "us", partial(median_us, net, driver), runs=3)
