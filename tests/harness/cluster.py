# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Machines for a fabric to span: network namespaces on one bridge. It takes no privilege."""
import os
import secrets
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

from .fabric import Fabric
from .paths import require
from .process import Process, Result, Word, run

PORT = 7400
HOLD = ["sh", "-c", "echo ready; exec sleep 3600"]


def entering(holder: Process) -> list[Word]:
    return ["nsenter", "--preserve-credentials", "--user", "--net", "--target", holder.pid]


class Machine(Fabric):
    """A namespace with an address and a state folder of its own."""

    def __init__(self, switch: Process, number: int) -> None:
        super().__init__()
        self.address = f"10.9.0.{number + 1}"
        self._switch, self._cable = switch, f"cable{number}"
        self._holder = Process(*entering(switch), "unshare", "--net", *HOLD)
        self._holder.wait_for_output("ready")
        run(*entering(switch), "ip", "link", "add", self._cable, "master", "bridge", "type", "veth",
            "peer", "name", "eth0", "netns", self._holder.pid)
        self.spawn("ip", "-batch", "-", input=f"""link set lo up
            address add {self.address}/24 dev eth0
            link set eth0 up\n""").wait()
        self.plug(True)

    def plug(self, plugged: bool) -> None:
        """Unplugged, it keeps its carrier and its packets vanish."""
        run(*entering(self._switch), "ip", "link", "set", self._cable, "up",
            *(["master", "bridge"] if plugged else ["nomaster"]))

    def spawn(self, *argv: Word, **options: Any) -> Process:
        return super().spawn(*entering(self._holder), *argv, **options)

    def close(self) -> None:
        try:
            super().close()
        finally:
            self._holder.stop()


class Cluster:
    """The first machine is the head. Down until up() is called."""

    def __init__(self, count: int = 3) -> None:
        require("unshare", "nsenter", "ip")
        with ExitStack() as stack:
            switch = stack.enter_context(Process("unshare", "--map-root-user", "--net", *HOLD))
            switch.wait_for_output("ready")
            run(*entering(switch), "ip", "link", "add", "bridge", "up", "type", "bridge")
            self.machines = [stack.enter_context(Machine(switch, n)) for n in range(count)]
            self._stack = stack.pop_all()
        self.head = self.machines[0]
        self.endpoint = f"{self.head.address}:{PORT}"
        self.secret = self.head.folder / "secret"
        self.secret.write_text(secrets.token_hex(16) + "\n")
        os.chmod(self.secret, 0o600)

    def __enter__(self) -> "Cluster":
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def up(self, *arguments: Word) -> "Cluster":
        self.head.up(*arguments, "--listen", self.endpoint, "--secret-file", self.secret)
        for machine in self.machines[1:]:
            self.join(machine)
        return self

    def join(self, machine: Machine) -> Result:
        return machine.weft("join", self.endpoint, "--secret-file", self.secret)

    def pair(self, server: str | Sequence[Word], client: str | Sequence[Word] | None = None,
             between: tuple[int, int] = (1, 2), **options: Any) -> tuple[Result, Result]:
        """As Fabric.pair(), between two machines. Host hN lives on machine N."""
        return self.machines[between[0]].pair(
            server, client, hosts=(f"h{between[0]}", f"h{between[1]}"),
            client_fabric=self.machines[between[1]], **options)
