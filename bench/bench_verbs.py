# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Stock perftest on the software fabric, beside UCX and libfabric on the same two cores."""
import os
import re
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from harness import Fabric, Process, Result, Unavailable, free_port, require, run
from measure import Figure, alone, benchmark, compare

MIB = 1 << 20
SHARED_MEMORY, TCP = "posix,cma,self", "tcp"


def pinned(side: int) -> list[str]:
    cores = sorted(os.sched_getaffinity(0))
    if len(cores) < 2:
        raise Unavailable("it takes two cores")
    return ["taskset", "-c", str(cores[side])]


@contextmanager
def two_hosts() -> Iterator[Fabric]:
    with Fabric() as net:
        yield net.up("pair")


def perftest_row(client: Result) -> list[float]:
    row = re.search(r"^ \d+ +\d+ .*", client.stdout, re.M)
    assert row, str(client)
    return [float(word) for word in row[0].split()]


def perftest(net: Fabric, command: str, mapped: bool = False, transport: str = "") -> list[float]:
    """The client's row of results. With `mapped`, each side's buffer is a file of its own."""
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        sides = [[*pinned(side), *command.split(), "-F", "-p", "{port}"] for side in (0, 1)]
        for side, words in enumerate(sides if mapped else []):
            with open(f"{folder}/{side}", "wb") as file:
                file.truncate(4 * MIB)
            words.append(f"--mmap={folder}/{side}")
        _, client = net.pair(sides[0], [*sides[1], "{addr}"], timeout=120,
                             env={"WEFT_TRANSPORT": transport or None})
    return perftest_row(client)


def latency_us(net: Fabric, command: str, mapped: bool = False) -> float:
    """The mean, as the peers report it."""
    return perftest(net, command, mapped)[5]


def gigabytes(net: Fabric, command: str, mapped: bool = False, transport: str = "") -> float:
    return perftest(net, f"{command} -N -s {MIB}", mapped, transport)[3] * MIB / 1e9


def million_messages(net: Fabric, command: str) -> float:
    return perftest(net, f"{command} -N -s 8")[4]


def ucx(test: str, size: int, count: int, transports: str = SHARED_MEMORY) -> list[float]:
    """Its last row: count, three latencies, two bandwidths and two message rates."""
    environment = {"UCX_NET_DEVICES": "lo", "UCX_TLS": transports}
    port = str(free_port())
    require("ucx_perftest")
    with Process(*pinned(0), "ucx_perftest", "-p", port, env=environment) as server:
        server.wait_listening()
        client = run(*pinned(1), "ucx_perftest", "127.0.0.1", "-p", port, "-f", "-t", test,
                     "-s", str(size), "-n", str(count), "-w", str(count // 10), env=environment)
    rows = re.findall(r"^(?:Final:)? +(\d+(?: +[\d.]+){7})", client.stdout, re.M)
    assert rows, str(client)
    return [float(word) for word in rows[-1].split()]


def ucx_gigabytes(test: str, count: int) -> float:
    return ucx(test, MIB, count)[5] * MIB / 1e9


def libfabric_latency_us() -> float:
    command = ["fi_pingpong", "-p", "shm", "-e", "rdm", "-S", "8", "-I", "200000"]
    port = str(free_port())
    require(command[0])
    with Process(*pinned(0), *command, "-B", port) as server:
        server.wait_listening()
        client = run(*pinned(1), *command, "-P", port, "127.0.0.1")
        server.wait()
    return float(client.stdout.split()[-2])


@benchmark
def send_latency() -> Iterator[Figure]:
    with two_hosts() as net:
        yield compare("ib_send_lat, 8 bytes", "us",
                      lambda: latency_us(net, "ib_send_lat -s 8 -n 200000"),
                      "fi_pingpong over shm", libfabric_latency_us, at_most=1)


@benchmark
def send_rate() -> Iterator[Figure]:
    with two_hosts() as net:
        yield compare("ib_send_bw, 8 bytes", "million/s",
                      lambda: million_messages(net, "ib_send_bw -n 2000000"),
                      "UCX tag_bw", lambda: ucx("tag_bw", 8, 2000000)[7] / 1e6, at_least=0.2)


@benchmark
def bandwidth() -> Iterator[Figure]:
    with two_hosts() as net:
        for tool, transport, target in (("ib_send_bw", "", 0.9), ("ib_write_bw", "", 0.9),
                                        ("ib_read_bw", "", None), ("ib_write_bw", "rings", None)):
            yield compare(f"{tool}, 1 MiB{', rings only' if transport else ''}", "GB/s",
                          partial(gigabytes, net, f"{tool} -n 3000", transport=transport),
                          "UCX tag_bw", partial(ucx_gigabytes, "tag_bw", 3000), at_least=target)


@benchmark
def write_latency() -> Iterator[Figure]:
    with two_hosts() as net:
        yield compare("ib_write_lat, 8 bytes, private memory", "us",
                      lambda: latency_us(net, "ib_write_lat -s 8 -n 50000"),
                      "UCX ucp_put_lat over TCP", lambda: ucx("ucp_put_lat", 8, 10000, TCP)[3],
                      at_most=0.15)


@benchmark
def mapped_writes() -> Iterator[Figure]:
    with two_hosts() as net:
        yield compare("ib_write_lat --mmap, 8 bytes", "us",
                      lambda: latency_us(net, "ib_write_lat -s 8 -n 200000", mapped=True),
                      "UCX ucp_put_lat", lambda: ucx("ucp_put_lat", 8, 200000)[3], at_most=3)
        yield compare("ib_write_bw --mmap, 1 MiB", "GB/s",
                      lambda: gigabytes(net, "ib_write_bw -n 10000", mapped=True),
                      "UCX ucp_put_bw", lambda: ucx_gigabytes("ucp_put_bw", 10000), at_least=0.8)


@benchmark
def queue_pairs() -> Iterator[Figure]:
    def cost_ns(net: Fabric, tool: str, count: int) -> float:
        """perftest can wait for ever unless the depth divides each queue pair's share."""
        return 1000 / million_messages(net, f"{tool} -q {count} -t 16 -n {2080000 // count}")

    with two_hosts() as net:
        for tool in ("ib_send_bw -r 32", "ib_write_bw"):
            yield compare(f"{tool.split()[0]}, 8 bytes, 10,000 queue pairs", "ns a message",
                          partial(cost_ns, net, tool, 10000),
                          "1,000 queue pairs", partial(cost_ns, net, tool, 1000), runs=3)


def cpu_ms(pids: list[int]) -> float:
    return sum(int(path.read_text().split()[0])
               for pid in pids for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e6


@benchmark
def idle() -> Iterator[Figure]:
    def busy_ms_per_s(net: Fabric) -> float:
        pids, period_s = net.process_ids(), 5
        before = cpu_ms(pids)
        time.sleep(period_s)
        return (cpu_ms(pids) - before) / period_s

    with two_hosts() as net:
        net.serve("h0", "ibv_rc_pingpong", "-p", str(free_port()))
        yield alone("an idle fabric, its manager and a waiting program", "ms of CPU a second",
                    lambda: busy_ms_per_s(net), runs=3)
