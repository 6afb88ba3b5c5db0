# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Stock ibsim, the outside judge of our manager and of the topologies that we write."""
from pathlib import Path

from .paths import WEFT, require
from .process import Process, Word, run
from .subnet import Subnet


class Ibsim(Subnet):
    """Down until up() is called. A host is a node's name in the file, such as "H-0002c9..."."""
    simulator: Process

    def __init__(self) -> None:
        require("ibsim", "ibsim-run")
        super().__init__()
        self.file = self.folder / "net.topo"
        self.env.update(IBSIM_SOCKNAME=self.folder.name, OSM_CACHE_DIR=self.folder,
                        OSM_TMP_DIR=self.folder)

    def up(self, topology: str | Path, timeout: float = 60) -> "Ibsim":
        """A Path is loaded as it is; a string goes through `weft topo` first."""
        if isinstance(topology, Path):
            self.file = topology
        else:
            self.file.write_text(run(WEFT, "topo", topology).stdout)
        records = [line.split() for line in self.file.read_text(errors="replace").splitlines()]
        nodes = [each for each in records if each[:1] in (["Switch"], ["Ca"], ["Hca"], ["Rt"])]
        # ibsim allocates for these limits at its start, and spins if its input ends.
        self.simulator = self.spawn(
            "ibsim", "-s", "-N", len(nodes) + 1, "-L", 49152,
            "-S", sum(node[0] == "Switch" for node in nodes) + 1,
            "-P", sum(int(node[1]) + 1 for node in nodes) + 1,
            self.file, input=None, terminal=True)
        self.simulator.wait_for_output("simulator ready", timeout)
        return self

    def launcher(self, host: str | None) -> list[Word]:
        return ["env", f"SIM_HOST={host}", "ibsim-run"] if host else ["ibsim-run"]

    def command(self, line: str) -> None:
        """Types at ibsim's console, as in 'Unlink "S-0002c9..."[21]', and waits for its prompt."""
        self.simulator.wait_for_output("sim> ")
        prompts = self.simulator.output.count("sim> ")
        self.simulator.send(line)
        self.simulator.wait_until(lambda: self.simulator.output.count("sim> ") > prompts, line)
