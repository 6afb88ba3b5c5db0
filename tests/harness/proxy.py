# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""A proxy on a host of a fabric, and the environment of its clients."""
from typing import Any

from .fabric import Fabric
from .process import Word

KINDS = ["hst", "mss", "mxs", "mfo"]


class Proxy:
    """Each keyword is a line of its mpxyd.conf."""

    def __init__(self, net: Fabric, host: str, **options: object) -> None:
        self.net = net
        self.socket = net.folder / f"{host}.socket"
        self.config = net.folder / f"{host}.mpxyd.conf"
        self.config.write_text("".join(f"{name} {value}\n" for name, value in options.items()))
        self.process = net.start(host, net.executable, "proxy", "--socket", self.socket,
                                 "--config", self.config)
        self.process.wait_for_output("the proxy is ready")

    def client(self, kind: str | None) -> dict[str, Word | None]:
        """With None, the provider detects its kind."""
        return {"WEFT_PROXY": self.socket, "DAPL_MCM_MODE": kind}

    def status(self) -> Any:
        return self.net.weft("proxy", "status", "--socket", self.socket, "--json").json()
