# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""A Weft fabric with a state folder of its own."""
import os
import signal
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from .paths import WEFT, installed_weft
from .process import TIMEOUT_S, Process, Result, User, Word, free_port, process_ids, words
from .subnet import Subnet

# How to tell that a server is ready: it listens on any TCP port (None) or on this one, prints a
# line that matches, or makes the function true; or, for RDMA_CM, its host has an rdma_cm listener.
RDMA_CM = -1
Ready = None | int | str | Callable[[Process], object]


class Fabric(Subnet):
    """Down until up() is called."""

    def __init__(self, user: User | None = None, env: dict[str, Word | None] | None = None) -> None:
        super().__init__(user)
        self.executable = installed_weft() if user else WEFT
        self.dir = self.folder / "state"
        self.env.update(WEFT_DIR=self.dir, OSM_CACHE_DIR=None)
        self.env.update(env or {})
        self._first_host: str | None = None

    def weft(self, *arguments: Word, timeout: float = TIMEOUT_S, check: bool = True,
             **options: Any) -> Result:
        return self.spawn(self.executable, *map(self.reachable, arguments), **options).wait(
            timeout, check)

    def up(self, *arguments: Word, timeout: float = 60) -> "Fabric":
        self._first_host = None
        self.weft("up", *arguments, timeout=timeout)
        return self

    def hosts(self) -> list[str]:
        return [line.split()[0] for line in self.weft("hosts").stdout.splitlines()]

    def addr(self, host: str) -> str:
        return self.weft("addr", host).stdout.strip()

    def lid(self, host: str) -> int:
        return int(self.weft("addr", "--json", host).json()["adapters"][0]["ports"][0]["lid"])

    def launcher(self, host: str | None) -> list[Word]:
        if not host:
            host = self._first_host = self._first_host or self.hosts()[0]
        return [self.executable, "run", host, "--"]

    def serve(self, host: str, *argv: Word, ready: Ready = None, **options: Any) -> Process:
        """Starts a server and waits until it is ready."""
        server = self.start(host, *argv, **{"terminal": isinstance(ready, str), **options})
        if isinstance(ready, str):
            server.wait_for_output(ready)
        elif ready == RDMA_CM:
            server.wait_until(
                lambda: not self.weft("wait", host, "--cm", "--timeout", 0, check=False).returncode,
                "an rdma_cm listener")
        elif callable(ready):
            is_ready = ready
            server.wait_until(lambda: is_ready(server), "the server to be ready")
        else:
            server.wait_listening(ready)
        return server

    def pair(self, server: str | Sequence[Word], client: str | Sequence[Word] | None = None,
             hosts: tuple[str, str] = ("h0", "h1"), ready: Ready = None,
             timeout: float = TIMEOUT_S, check: bool = True, client_fabric: "Fabric | None" = None,
             **options: Any) -> tuple[Result, Result]:
        """Runs a server and its client to their ends, and returns their results in that order.

        In both commands {addr} is the server's address and {port} a free TCP port. The default
        client is the server's command followed by the address.
        """
        address, port = self.addr(hosts[0]), str(free_port())

        def fill(command: str | Sequence[Word]) -> list[Word]:
            return [word.replace("{addr}", address).replace("{port}", port)
                    if isinstance(word, str) else word
                    for word in (words(command) if isinstance(command, str) else command)]

        serving = self.serve(hosts[0], *fill(server), ready=ready, **options)
        try:
            asked = (client_fabric or self).run(
                hosts[1], *(fill(client) if client else [*fill(server), address]),
                timeout=timeout, check=check, **options)
        except AssertionError as error:
            raise AssertionError(f"{error}\n=== the server\n{serving.stop()}") from None
        return serving.wait(timeout, check), asked

    def process_ids(self) -> list[int]:
        """Every live process that descends from this object, daemons included."""
        mark, found = f"WEFT_DIR={self.dir}".encode(), []
        for pid in process_ids():
            with suppress(OSError):
                if mark in Path(f"/proc/{pid}/environ").read_bytes().split(b"\0"):
                    found.append(pid)
        return found

    def logs(self) -> str:
        """The end of each log in the state folder."""
        return "".join(f"--- {log.name}\n{log.read_text(errors='replace')[-4000:]}\n"
                       for log in sorted(self.dir.glob("*.log")))

    def close(self) -> None:
        try:
            for process in self.processes:
                process.stop()
            if self.dir.exists():
                self.weft("down", check=False)
        finally:
            for pid in self.process_ids():
                with suppress(OSError):
                    os.kill(pid, signal.SIGKILL)
            super().close()
