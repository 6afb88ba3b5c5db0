# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""A subnet manager under test, and what stock tools say of the subnet that it manages."""
import functools
import re
import signal
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .fabric import Fabric
from .paths import WEFT, program, require
from .process import TIMEOUT_S, Process, Word, free_port, run
from .subnet import Subnet, cabling
from .trace import Trace

FIELD_LINE = re.compile(r"^(\w+):\.*(.*)$", re.M)
PORT_LINE = re.compile(r"^(?:SW|CA) +(\d+) +\d+ 0x(\w+)", re.M)
NODE_LINE = re.compile(r'^(?:Switch|Ca)\s+\d+ "[SH]-(\w+)"\s+# "([^" ]+)', re.M)
SWITCH_LID = re.compile(r'^Switch\s+\d+ "S-(\w+)".* lid (\d+) lmc', re.M)
ADAPTER_LID = re.compile(r'^\[\d+\]\s+"H-(\w+)".*" lid (\d+)', re.M)

# Four leaves of two hosts and two spines. The directed routes start at h0.
TREE, LEAF0, H1 = "fat-tree:4,2", "0,1", "0,1,2"

WEFT_SM: list[Word] = [WEFT, "sm"]
OPENSM: list[Word] = ["opensm", "-d2", "-f", "stdout"]


class Manager:
    """Starts a manager on a host, with a state folder for that host and no system-wide file.

    `meddle` holds settings of programs/sm/meddle.c; with any, even none, `trace` has its SMPs.
    """

    def __init__(self, net: Subnet, *flags: Word, host: str | None = None,
                 command: list[Word] = WEFT_SM, meddle: Mapping[str, Word] | None = None,
                 wrapper: Sequence[Word] = (), **options: Any) -> None:
        name = f"{'opensm' if command is OPENSM else 'sm'}-{host or 'first'}"
        self.state = net.folder / name
        self.state.mkdir(exist_ok=True)
        self.trace = Trace(net.folder / f"{name}.smps")
        env: dict[str, Word | None] = {"OSM_CACHE_DIR": self.state, "OSM_TMP_DIR": None}
        if command is OPENSM:
            require("opensm")
            env["OSM_TMP_DIR"] = self.state
        env.update(options.pop("env", {}))
        if meddle is not None:
            env.update({f"MEDDLE_{key}": value for key, value in meddle.items()},
                       MEDDLE_RECORD=self.trace.path)
            # The subnet's launcher has a library of its own to preload, so ours is added after it.
            command = ["sh", "-c", 'LD_PRELOAD="$0 $LD_PRELOAD" exec "$@"',
                       program("sm/meddle.so"), *command]
        if "-F" not in flags:
            flags = ("-F", "/dev/null", "-P", self.state / "opensm/partitions.conf", *flags)
        self.process: Process = net.start(host, *wrapper, *command, *flags, env=env, **options)
        self._seen: dict[str, int] = {}

    @property
    def log(self) -> str:
        return self.process.output

    def expect(self, pattern: str, timeout: float = TIMEOUT_S) -> re.Match[str]:
        """Waits for the next line that matches: a second call waits for a second line."""
        index = self._seen.get(pattern, 0)
        self._seen[pattern] = index + 1
        return self.process.wait_until(lambda: list(re.finditer(pattern, self.log, re.M))[index:],
                                       f"{pattern!r}, {index + 1} times", timeout)[0]

    def up(self, timeout: float = TIMEOUT_S) -> "Manager":
        self.expect("SUBNET UP$", timeout)
        return self

    def reload(self) -> None:
        self.process.signal(signal.SIGHUP)


def query(net: Subnet, *words: Word, host: str | None = None) -> dict[str, str]:
    """The fields that smpquery prints."""
    return dict(FIELD_LINE.findall(net.run(host, "smpquery", *words).stdout))


def lids(net: Subnet, host: str | None = None) -> dict[int, int]:
    """Each port GUID's base LID."""
    text = net.run(host, "ibnetdiscover", "-p").stdout
    return {int(guid, 16): int(lid) for lid, guid in PORT_LINE.findall(text)}


@functools.cache
def guids(topology: str) -> dict[str, int]:
    """Each node's GUID, by the first word of its description."""
    text = run(WEFT, "topo", topology).stdout
    return {name: int(guid, 16) for guid, name in NODE_LINE.findall(text)}


def tables(net: Subnet, host: str | None = None) -> dict[tuple[int, int], int]:
    """The output port for each switch GUID and LID."""
    entries, switch = {}, 0
    for line in net.run(host, "dump_fts", "-n").stdout.splitlines():
        if match := re.match(r"Unicast lids .* guid 0x(\w+)", line):
            switch = int(match[1], 16)
        elif match := re.match(r"0x(\w{4}) (\d+)", line):
            entries[switch, int(match[1], 16)] = int(match[2])
    return entries


def pkeys(net: Subnet, route: str, *port: int, host: str | None = None) -> list[int]:
    """The P_Key table at the end of a directed route, without its trailing zeros."""
    text = net.run(host, "smpquery", "-D", "pkeys", route, *port).stdout
    keys = [int(key, 16) for key in re.findall(r"0x\w{4}\b", text)]
    while keys and not keys[-1]:
        keys.pop()
    return keys


def all_active(net: Fabric) -> bool:
    """Whether every cable that is plugged in is Active."""
    links = net.weft("status", "--json").json()["links"]
    return bool(links["active"] and not links["waiting"])


def pingpong(net: Fabric, server: str, client: str) -> bool:
    """Whether stock ibv_rc_pingpong gets its data across."""
    port = free_port()
    with net.serve(server, "ibv_rc_pingpong", "-c", "-n", 5, "-p", port):
        result = net.run(client, "ibv_rc_pingpong", "-c", "-n", 5, "-p", port, net.addr(server),
                         check=False)
    return "5 iters" in result.stdout


def misrouted(net: Subnet, host: str | None = None) -> list[tuple[int, int]]:
    """The switches and base LIDs from which the installed tables do not lead to that LID."""
    text = net.run(host, "ibnetdiscover").stdout
    cables, entries = cabling(text), tables(net, host)
    switches = {int(guid, 16): int(lid) for guid, lid in SWITCH_LID.findall(text)}
    ends = {int(lid): int(guid, 16) for guid, lid in ADAPTER_LID.findall(text)}
    ends.update({lid: guid for guid, lid in switches.items()})

    def arrives(node: int, lid: int) -> bool:
        for _ in switches:
            if node == ends[lid] or (node, entries.get((node, lid))) not in cables:
                break
            node = cables[node, entries[node, lid]][0][0]
        return node == ends[lid]

    # dump_fts leaves out the highest LID if that is a multiple of 64.
    return [(switch, lid) for switch in switches for lid in ends
            if not arrives(switch, lid) and (lid % 64 or lid < max(ends) or not lid)]


def managed(fabric: Callable[..., Fabric], *flags: Word, topology: Word = TREE,
            **options: Any) -> tuple[Fabric, Manager]:
    """A new fabric from the fixture, and the manager that has brought it up from its first host."""
    net = fabric(topology, "--no-sm")
    return net, Manager(net, *flags, **options).up()
