# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Checked traffic on a fabric, while links flap and managers, proxies and programs die."""
import argparse
import re
import sys
import time
from collections import Counter
from random import Random

from growth import HEADING, Holdings
from harness import Fabric, dat, wait_until
from lanes import Lane, Role, peers, proxy, selftests

TOPOLOGY = "fat-tree:8,2"
TICK_S = 0.25
SAMPLE_EVERY_S = 2
BLOW_EVERY_S = 3
CALM_S = 5


class Soak:
    def __init__(self, net: Fabric, seed: int) -> None:
        self.net, self.random = net, Random(seed)
        self.blows: Counter[str] = Counter()
        self.history: list[str] = []
        self.started = time.monotonic()
        dat.equip(net.up(TOPOLOGY, "--no-sm"), {"LD_LIBRARY_PATH": dat.LIBRARIES})
        self.hosts = net.hosts()
        # The one that is killed takes over again each time that it returns.
        self.managers = [self.manager("h0", 1, mortal=False), self.manager("h31", 9, mortal=True)]
        for manager in self.managers:
            manager.tend()
        wait_until(lambda: any(each.process and "SUBNET UP" in each.process.output
                               for each in self.managers), "the subnet")
        self.cables = self.switch_ports()
        self.lanes: list[Lane] = []
        # For the first four hosts, which run mcm.
        self.proxies = [proxy(net, host, mortal=number % 2 == 1)
                        for number, host in enumerate(self.spread()[:4])]
        for make, kind in [*((peers, name) for name in ["mcm", "verbs", *dat.MANAGERS]),
                           (selftests, "o2ib"), (selftests, "mx"), (selftests, "tcp")]:
            first = 4 * len(self.lanes) // 2
            self.lanes += make(net, kind, self.spread()[first:first + 4], self.random)

    def manager(self, host: str, priority: int, mortal: bool) -> Role:
        return Role(self.net, f"manager on {host}", host, self.net.executable, "sm", "-F",
                    "/dev/null", "-P", "/dev/null", "-p", priority, "--perfmgr", "--set",
                    "sminfo_polling_timeout=500", mortal=mortal)

    def spread(self) -> list[str]:
        """The hosts, so that neighbours in the list are on different switches."""
        return [host for offset in range(4) for host in self.hosts[offset::4]]

    def switch_ports(self) -> list[str]:
        ports = []
        for node in self.net.weft("topo", TOPOLOGY).stdout.split("\n\n"):
            if switch := re.search(r'^Switch\s+\d+ "S-(\w+)"', node, re.M):
                ports += [f"0x{switch[1]}:{port}" for port in re.findall(r"^\[(\d+)\]", node, re.M)]
        return ports

    def roles(self) -> list[Role]:
        return [*self.managers, *self.proxies,
                *(role for lane in self.lanes for role in (lane.server, lane.client))]

    def tend(self) -> None:
        for each in [*self.managers, *self.proxies, *self.lanes]:
            each.tend()

    def note(self, kind: str, what: str) -> None:
        self.blows[kind] += 1
        self.history.append(f"{time.monotonic() - self.started:7.1f} s  {kind}: {what}")

    def strike(self) -> None:
        """Draws the same numbers whatever the state, so that a seed gives one series of blows."""
        kind = self.random.choices(["flap", "program", "manager", "proxy"], [10, 8, 1, 2])[0]
        cable, lane = self.random.choice(self.cables), self.random.choice(self.lanes)
        pause_ms, count = self.random.randint(1, 2000), self.random.randint(1, 3)
        if kind == "flap":
            self.net.weft("fault", "flap", cable, f"{pause_ms}ms", "300ms", count)
            self.note("flaps", f"{cable}, {count} x {pause_ms} ms")
        elif kind == "manager":
            self.managers[1].kill(pause_s=pause_ms / 200)
            self.note("managers killed", f"for {5 * pause_ms} ms")
        elif kind == "proxy":
            self.proxies[count % 2 * 2 + 1].kill(pause_s=pause_ms / 1000)
            self.note("proxies killed", f"for {pause_ms} ms")
        elif lane.stall < CALM_S:  # To kill a program that hangs would hide that.
            victim = lane.server if lane.server.mortal else lane.client
            if victim.process:
                victim.kill(pause_s=pause_ms / 1000)
                self.note("programs killed", victim.name)

    def calm(self) -> None:
        """Without faults, every lane must move."""
        self.net.weft("fault", "clear")
        since = time.monotonic()
        while any(lane.progressed <= since for lane in self.lanes):
            self.tend()
            time.sleep(TICK_S)

    def run(self, seconds: float) -> list[Holdings]:
        self.calm()
        holdings = [Holdings("fabric", self.net.weft("status", "--json").json()["pid"])]
        holdings += [Holdings(role.name, role.process.pid) for role in self.roles()
                     if role.process and not role.mortal]
        start = next_blow = next_sample = time.monotonic()
        while (now := time.monotonic()) < start + seconds:
            self.tend()
            if now >= next_sample:
                next_sample = now + SAMPLE_EVERY_S
                for each in holdings:
                    each.sample()
            if now >= next_blow:
                next_blow = now + self.random.expovariate(1 / BLOW_EVERY_S)
                self.strike()
            time.sleep(TICK_S)
        self.calm()
        return holdings


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    if arguments.minutes < 0.5:
        parser.error("growth cannot be judged in under half a minute")
    print(f"soaking for {arguments.minutes:g} minutes, with seed {arguments.seed}", flush=True)
    with Fabric() as net:
        soak = Soak(net, arguments.seed)
        try:
            holdings = soak.run(arguments.minutes * 60)
        except AssertionError as error:
            print(net.logs(), *soak.history[-40:], *soak.lanes, f"FAILED: {error}", sep="\n")
            print("0 passed, 1 failed")
            return 1
    complaints = [line for each in holdings for line in each.complaints()]
    print(*soak.lanes, "", HEADING, *holdings, "", sep="\n")
    print(", ".join(f"{count} {kind}" for kind, count in sorted(soak.blows.items())))
    print(*(f"FAILED: {line}\n" for line in complaints), sep="", end="")
    print("0 passed, 1 failed" if complaints else "1 passed, 0 failed")
    return bool(complaints)


if __name__ == "__main__":
    sys.exit(main())
