# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The SMPs of any manager, as programs/sm/meddle.c records them, with the node that each is for."""
import struct
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from .subnet import End

RECORD = struct.Struct(">QQIIHH?B?B32s64s")

GET, SET, TRAP, RESPONSE = 0x01, 0x02, 0x05, 0x81
NODE_INFO, SWITCH_INFO, PORT_INFO, PKEYS, SL2VL, VL_ARBITRATION = 0x11, 0x12, 0x15, 0x16, 0x17, 0x18
UNICAST, MULTICAST, SM_INFO = 0x19, 0x1b, 0x20

NOWHERE = (0, 0)


class Smp(NamedTuple):
    time_ns: int
    received: bool
    method: int
    attribute: int
    modifier: int
    status: int
    tid: int
    m_key: int
    node: int  # the GUID at the end of a directed route, or 0 if that is not known yet
    port: int  # by which the route enters it
    data: bytes


class Trace:
    """Follows a growing file, and learns the cables from the NodeInfos that pass."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._offset = 0
        self._local = NOWHERE
        self._cables: dict[End, End] = {}
        self._ends: dict[bytes, End] = {}
        self._blocks: dict[tuple[int, int], bytes] = {}
        path.write_bytes(b"")

    def _follow(self, route: bytes) -> End:
        if not route:
            return self._local
        if route not in self._ends:
            end = self._cables.get((self._follow(route[:-1])[0], route[-1]))
            if not end:
                return NOWHERE
            self._ends[route] = end
        return self._ends[route]

    def _learn(self, route: bytes, node_info: bytes) -> None:
        far = (int.from_bytes(node_info[12:20], "big"), node_info[36])
        if not route:
            self._local = far
            return
        near = (self._follow(route[:-1])[0], route[-1])
        self._cables.update({near: far, far: near})

    def read(self) -> Iterator[Smp]:
        """What has been added since the last call."""
        with self.path.open("rb") as file:
            file.seek(self._offset)
            while len(record := file.read(RECORD.size)) == RECORD.size:
                self._offset += RECORD.size
                (time_ns, m_key, tid, modifier, status, attribute, received, method, directed, hops,
                 path, data) = RECORD.unpack(record)
                if directed and received and attribute == NODE_INFO and not status:
                    self._learn(path[:hops], data)
                node, port = self._follow(path[:hops]) if directed else NOWHERE
                yield Smp(time_ns, received, method, attribute, modifier, status, tid, m_key, node,
                          port, data)

    def sets(self) -> list[Smp]:
        """The Sets that the manager has sent since the last call."""
        return [smp for smp in self.read() if smp.method == SET and not smp.received]

    def entries_changed(self, smps: Iterable[Smp]) -> int:
        """How many forwarding entries these change from what earlier calls saw written."""
        count = 0
        for smp in smps:
            if smp.method == SET and smp.attribute == UNICAST:
                before = self._blocks.get((smp.node, smp.modifier))
                self._blocks[smp.node, smp.modifier] = smp.data
                if before and before != smp.data:
                    count += sum(old != new for old, new in zip(before, smp.data))
        return count
