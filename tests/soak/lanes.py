# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The programs of a soak: each lane is a server and a client that check what they exchange."""
import json
import re
import time
from random import Random

from harness import Fabric, Process
from harness.paths import BUILD
from harness.process import Word

HANG_S = 90


class Role:
    """A program that must run until it is killed, after which it is started again."""

    def __init__(self, net: Fabric, name: str, host: str, *argv: Word, mortal: bool) -> None:
        self.net, self.name, self.host, self.argv, self.mortal = net, name, host, argv, mortal
        self.process: Process | None = None
        self.due = 0.0
        self.read = 0

    def start(self) -> Process:
        return self.net.start(self.host, *self.argv)

    def tend(self) -> None:
        if self.process:
            assert self.process.running, f"{self.name} has ended: {self.process.stop()}"
        elif time.monotonic() >= self.due:
            self.process, self.read = self.start(), 0

    def news(self) -> str:
        """The whole lines of standard output since the last call."""
        text = self.process.stdout_from(self.read) if self.process else b""
        text = text[:text.rfind(b"\n") + 1]
        self.read += len(text)
        return text.decode(errors="replace")

    def kill(self, pause_s: float) -> None:
        self.tend()
        self.forget(pause_s)

    def forget(self, pause_s: float) -> None:
        if self.process:
            self.process.stop()
        self.process, self.due = None, time.monotonic() + pause_s


class Lane:
    def __init__(self, name: str, server: Role, client: Role) -> None:
        self.name, self.server, self.client = name, server, client
        self.rounds = self.bytes = self.breaks = 0
        self.progressed = time.monotonic()
        self.longest_stall = 0.0

    @property
    def stall(self) -> float:
        return time.monotonic() - self.progressed

    def count(self, rounds: int, size: int, breaks: int) -> None:
        self.rounds += rounds
        self.bytes += size
        self.breaks += breaks
        self.longest_stall = max(self.longest_stall, self.stall)
        if rounds:
            self.progressed = time.monotonic()
        assert self.stall < HANG_S, (
            f"{self.name} has hung for {HANG_S} s\n" + "".join(
                f"--- {role.name}\n{role.process.output[-1500:]}\n"
                for role in (self.server, self.client) if role.process))

    def tend(self) -> None:
        self.server.tend()
        self.client.tend()
        news = self.client.news()
        sizes = re.findall(r"^checked (\d+)$", news, re.M)
        self.count(len(sizes), sum(map(int, sizes)), news.count("broken"))

    def __str__(self) -> str:
        return (f"{self.name:<22}{self.rounds:>9} rounds{self.bytes / 1e6:>9.0f} MB"
                f"{self.breaks:>6} breaks, longest stall {self.longest_stall:.0f} s")


class Selftest(Role):
    """LNet's selftest has no pace of its own, so it is run in short bursts."""

    def __init__(self, net: Fabric, name: str, host: str, nid: str, seed: int) -> None:
        super().__init__(net, name, host, net.executable, "lnet", "selftest", nid, mortal=True)
        self.random = Random(seed)

    def start(self) -> Process:
        size = self.random.randint(1, 2 << self.random.randrange(20))
        return self.net.start(
            self.host, *self.argv, "brw", self.random.choice(["read", "write"]), f"size={size}",
            "check=full", "--count", 40, "--timeout", "3s", "--json")

    def tend(self) -> None:
        if not self.process:
            super().tend()


class LnetLane(Lane):
    def tend(self) -> None:
        self.server.tend()
        self.client.tend()
        process = self.client.process
        if not process or process.running:
            return self.count(0, 0, 0)
        result = process.stop()
        assert result.returncode in (0, 1), f"{self.client.name} has crashed: {result}"
        report = json.loads(result.stdout or "{}")
        assert not report.get("corrupt"), f"{self.name} has carried a wrong byte: {result}"
        if report.get("ok"):
            self.count(report["rpcs"], report["bytes"], 0)
        else:
            self.count(0, 0, 1)
        self.client.forget(pause_s=1)


def proxy(net: Fabric, host: str, mortal: bool) -> Role:
    return Role(net, f"proxy on {host}", host, net.executable, "proxy", "--config", "/dev/null",
                "--socket", net.folder / f"{host}.socket", mortal=mortal)


def peers(net: Fabric, kind: str, hosts: list[str], random: Random) -> list[Lane]:
    """Two lanes on four hosts. In one the server is never killed, and in the other the client."""
    def program(host: str) -> list[Word]:
        mode = ["mfo", "mss", "hst", "mxs"][hosts.index(host)]
        return ["env", f"WEFT_PROXY={net.folder}/{host}.socket", f"DAPL_MCM_MODE={mode}",
                BUILD / "tests/soak" / ("soak_verbs" if kind == "verbs" else "soak_dat")]

    lanes = []
    for number, (server, client) in enumerate([hosts[:2], hosts[2:]]):
        name = f"{kind} {number + 1}"
        lanes.append(Lane(
            name,
            Role(net, f"{name} server", server, *program(server), kind, random.getrandbits(32),
                 mortal=number == 1),
            Role(net, f"{name} client", client, *program(client), kind, random.getrandbits(32),
                 net.addr(server), mortal=number == 0)))
    return lanes


def selftests(net: Fabric, kind: str, hosts: list[str], random: Random) -> list[Lane]:
    """Likewise, but that no client lives long."""
    lanes: list[Lane] = []
    for number, (server, client) in enumerate([hosts[:2], hosts[2:]]):
        name, nid = f"lnet {kind} {number + 1}", f"{net.addr(server)}@{kind}"
        lanes.append(LnetLane(
            name,
            Role(net, f"{name} server", server, net.executable, "lnet", "serve", "--nid", nid,
                 mortal=number == 1),
            Selftest(net, f"{name} client", client, nid, random.getrandbits(32))))
    return lanes
