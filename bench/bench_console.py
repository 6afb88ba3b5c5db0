# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The console on selene-compute: the map, a scrape, and what scrapers cost a repair."""
import http.client
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from threading import Event

from harness import Fabric, data_file, wait_until
from harness.console import Console, browse
from measure import Figure, alone, benchmark, compare, seconds, settings

SCRAPERS = 10


@contextmanager
def selene() -> Iterator[tuple[Fabric, Console]]:
    with Fabric() as net:
        console = Console.of(net.up(data_file("topologies/selene-compute-2021-hdr.topo")))
        wait_until(lambda: bool(console.get("/status")["counter_round"]), "the first counters")
        yield net, console


def connect(console: Console) -> closing[http.client.HTTPConnection]:
    return closing(http.client.HTTPConnection("127.0.0.1", console.port, timeout=30))


def scrape(connection: http.client.HTTPConnection) -> int:
    """Returns the answer's size."""
    connection.request("GET", "/metrics")
    response, room, size = connection.getresponse(), bytearray(1 << 20), 0
    while count := response.readinto(room):
        size += count
    assert response.status == 200 and size > 1 << 20, (response.status, size)
    return size


@benchmark
def page() -> Iterator[Figure]:
    with selene() as (_, console):
        visits = [browse("time-map.js", console.url).json() for _ in range(settings.runs or 5)]
    yield Figure("from navigation to a drawn map", "ms", [each["drawn"] for each in visits])
    yield Figure("a step of zoom", "ms", [each["zoom"] for each in visits])


@benchmark
def metrics() -> Iterator[Figure]:
    with selene() as (_, console):
        def timed(fresh: bool) -> float:
            seen = console.get("/status")["counter_round"]
            if fresh:
                wait_until(lambda: bool(console.get("/status")["counter_round"] > seen), "a round")
            else:
                time.sleep(0.5)  # within the rate limit
            with connect(console) as connection:
                return 1000 * seconds(lambda: scrape(connection))

        yield alone("a scrape, the first after a round of counters", "ms", lambda: timed(True),
                    runs=3)
        yield alone("a later scrape", "ms", lambda: timed(False))
        with connect(console) as connection:
            yield Figure("its size", "MB", [scrape(connection) / 1e6])


@contextmanager
def scraping(console: Console, clients: int) -> Iterator[None]:
    stop, started = Event(), [Event() for _ in range(clients)]

    def client(has_scraped: Event) -> None:
        with connect(console) as connection:
            while not stop.is_set():
                scrape(connection)
                has_scraped.set()

    with ThreadPoolExecutor(SCRAPERS) as pool:
        results = pool.map(client, started)
        try:
            assert all(each.wait(30) for each in started)
            yield
        finally:
            stop.set()
            list(results)


@benchmark
def repair() -> Iterator[Figure]:
    """Both sides pull the same cables. The time is the manager's, from trap to last block."""
    with selene() as (net, console):
        whole = console.get("/map")
        nodes = whole["nodes"]
        uplinks = [f"{nodes[leaf]['guid']}:{port}" for _, _, leaf, port, _, _ in whole["links"]
                   if nodes[leaf]["tier"] == 1][::97]
        cables = {0: iter(uplinks), SCRAPERS: iter(uplinks)}

        def change(direction: str, cable: str) -> float:
            before = console.get("/status")["manager"]["repairs"]
            net.weft("link", direction, cable)
            time.sleep(0.3)  # so that asking is no load of its own
            wait_until(lambda: bool(console.get("/status")["manager"]["repairs"] > before),
                       "a repair")
            return float(1000 * console.get("/status")["manager"]["last_repair_s"])

        def trial(clients: int) -> float:
            cable = next(cables[clients])
            with scraping(console, clients):
                time.sleep(0.3)
                milliseconds = change("down", cable)
            change("up", cable)
            return milliseconds

        yield compare(f"an uplink fails, with {SCRAPERS} scrapers", "ms", lambda: trial(SCRAPERS),
                      "none", lambda: trial(0), runs=11, at_most=1.5)
