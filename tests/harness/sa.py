# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""A client of the subnet administrator, with a description of the wire that is not the SA's own."""
import ipaddress
import os
import re
import select
import struct
import subprocess
from contextlib import suppress
from dataclasses import dataclass

from .fabric import Fabric
from .paths import program
from .process import TIMEOUT_S, Environment

GET, SET, REPORT, GET_TABLE, GET_MULTI, DELETE = 0x01, 0x02, 0x06, 0x12, 0x14, 0x15
RESPONSE = 0x80
NO_RESOURCES, INVALID, NO_RECORDS, TOO_MANY, INVALID_GID, INSUFFICIENT, DENIED = range(
    0x100, 0x800, 0x100)
TIMED_OUT = -1
EXACTLY = 2
FOREVER = 0xffffffff
SA_KEY = 1

HEADER = struct.Struct(">4B2HQ2HI4B2IQ2HQ")
FRAME = struct.Struct("=2I")

Fields = dict[str, int]


def gid(text: str) -> int:
    return int(ipaddress.IPv6Address(text))


def star(links: list[str]) -> str:
    """A topology of one switch, with a host h0, h1 and so on for each link, such as "4xEDR"."""
    ports = list(enumerate(links, 1))
    return f'Switch {len(links)} "S-1000" # "hub"\n' + "".join(
        f'[{port}] "H-{port * 16:x}"[1] # {link}\n' for port, link in ports) + "".join(
        f'\nCa 1 "H-{port * 16:x}" # "h{port - 1} weft0"\n[1] "S-1000"[{port}] # {link}\n'
        for port, link in ports)


def adapter_guids(net: Fabric) -> list[int]:
    """The port GUIDs of the adapters that the SA lists."""
    return [int(guid, 16) for guid in re.findall(r"Channel Adapter.*?port_guid\.+(\w+)",
                                                 net.run("h1", "saquery", "NR").stdout, re.S)]


BROADCAST = gid("ff12:401b:ffff::ffff:ffff")


class Record:
    """Components as "name:bits", in the order of both the record and its component mask."""

    def __init__(self, attribute: int, components: str) -> None:
        self.attribute = attribute
        self.components = [(word.split(":")[0], int(word.split(":")[1]))
                           for word in components.split()]
        self.size = sum(bits for _, bits in self.components) // 8

    def mask(self, fields: Fields) -> int:
        names = [name for name, _ in self.components]
        return sum(1 << names.index(name) for name in fields)

    def pack(self, fields: Fields) -> bytes:
        value = 0
        for name, bits in self.components:
            value = value << bits | fields.get(name, 0)
        return value.to_bytes(self.size, "big")

    def unpack(self, data: bytes) -> Fields:
        value, fields = int.from_bytes(data[:self.size], "big"), {}
        for name, bits in reversed(self.components):
            value, fields[name] = divmod(value, 1 << bits)
        return fields


SELECTED = "mtu_is:2 mtu:6 rate_is:2 rate:6 life_is:2 life:6"
CLASS_PORT_INFO = Record(0x01, "base:8 version:8 capabilities:16 capabilities2:27 time:5")
INFORM = Record(0x03, "gid:128 first_lid:16 last_lid:16 _:16 generic:8 subscribe:8 type:16 trap:16 "
                "qpn:24 _:3 time:5 _:8 producer:24")
NOTICE = Record(0x02, "generic:1 type:7 producer:24 trap:16 lid:16 count:16 _:48 gid:128 _:256 "
                "issuer:128")
PATH = Record(0x35, "service_high:8 service:56 dgid:128 sgid:128 dlid:16 slid:16 raw:1 _:3 flow:20 "
              "hops:8 tclass:8 reversible:1 count:7 pkey:16 qos_class:12 sl:4 "
              f"{SELECTED} preference:8")
MULTIPATH = Record(0x3a, "raw:1 _:3 flow:20 hops:8 tclass:8 reversible:1 count:7 pkey:16 "
                   f"qos_class:12 sl:4 {SELECTED} service_high:8 independent:2 _:6 sources:8 "
                   "destinations:8 service:56")
MEMBER = Record(0x38, "mgid:128 port:128 qkey:32 mlid:16 mtu_is:2 mtu:6 tclass:8 pkey:16 rate_is:2 "
                "rate:6 life_is:2 life:6 sl:4 flow:20 hops:8 scope:4 state:4 proxy:1 _:23")
SERVICE = Record(0x31, "id:64 gid:128 pkey:16 _:16 lease:32 key:128 name:512 data:8")

# With these a join creates its group if it must.
CREATE = dict(qkey=0xb1b, pkey=0xffff, sl=0, flow=0, tclass=0)


@dataclass
class Answer:
    tid: int
    method: int
    status: int
    stride: int
    data: bytes

    def records(self, record: Record) -> list[Fields]:
        assert self.status == 0, f"status {self.status:#x}"
        if self.method not in (GET_TABLE | RESPONSE, GET_MULTI | RESPONSE):
            return [record.unpack(self.data)]
        return [record.unpack(self.data[at:]) for at in range(0, len(self.data), self.stride or 1)]


class SaClient:
    """Asks from one host. It ends with close(), or with the fabric."""

    def __init__(self, net: Fabric, host: str, reports: bool = False) -> None:
        status = net.run(host, "ibstat").stdout
        self.guid, self.lid = (int(re.findall(rf"{name}: (\w+)", status)[0], 0)
                               for name in ("Port GUID", "Base lid"))
        self.gid = gid("fe80::") | self.guid
        self._tid = 0
        self._reports: list[Answer] = []
        self.unclaimed: list[Answer] = []  # answers to send() that came during an ask()
        env: Environment = {**os.environ, **net.env}
        self._relay = subprocess.Popen(
            [*map(str, net.launcher(host)), program("sa/relay"), *["reports"] * reports],
            env={key: str(value) for key, value in env.items() if value},
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)

    def __enter__(self) -> "SaClient":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with suppress(OSError), self._relay:
            self._relay.kill()

    def __del__(self) -> None:
        self.close()

    def send_mad(self, mad: bytes, timeout: float = 0) -> None:
        assert self._relay.stdin
        self._relay.stdin.write(FRAME.pack(len(mad), int(timeout * 1000)) + mad)

    def mad(self, method: int, attribute: int, mask: int, data: bytes, key: int = 0) -> bytes:
        """A request, with the next transaction ID."""
        self._tid += 1
        rmpp = int(method == GET_MULTI)
        return (HEADER.pack(1, 3, 2, method, 0, 0, self._tid, attribute, 0, 0, rmpp, rmpp, rmpp, 0,
                            0, 0, key, 0, 0, mask) + data).ljust(0 if rmpp else 256, b"\0")

    def send(self, method: int, record: Record, fields: Fields, *, sa_key: int = 0,
             tail: bytes = b"", timeout: float = TIMEOUT_S) -> int:
        """Sends a request that gives just these fields. Returns its transaction ID."""
        self.send_mad(self.mad(method, record.attribute, record.mask(fields),
                               record.pack(fields) + tail, sa_key), timeout)
        return self._tid

    def _read(self, size: int) -> bytes:
        assert self._relay.stdout
        data = b""
        while len(data) < size:
            part = self._relay.stdout.read(size - len(data))
            assert part, "the relay has ended"
            data += part
        return data

    def receive(self, timeout: float = TIMEOUT_S) -> Answer | None:
        if not select.select([self._relay.stdout], [], [], timeout)[0]:
            return None
        size, lost = FRAME.unpack(self._read(FRAME.size))
        mad = self._read(size).ljust(HEADER.size, b"\0")
        header = HEADER.unpack_from(mad)
        if header[3] == REPORT:
            self.send_mad(mad[:3] + bytes([REPORT | RESPONSE]) + mad[4:])
        return Answer(header[6] & 0xffffffff, header[3], TIMED_OUT if lost else header[4],
                      header[17] * 8, mad[HEADER.size:])

    def ask(self, method: int, record: Record, fields: Fields, *, sa_key: int = 0,
            tail: bytes = b"", timeout: float = TIMEOUT_S) -> Answer:
        tid = self.send(method, record, fields, sa_key=sa_key, tail=tail, timeout=timeout)
        while answer := self.receive(timeout + TIMEOUT_S):
            if answer.method == REPORT:
                self._reports.append(answer)
            elif answer.tid == tid:
                return answer
            else:
                self.unclaimed.append(answer)
        raise AssertionError("the request neither got an answer nor timed out")

    def one(self, method: int, record: Record, **fields: int) -> Fields:
        """The record that a request brings, which must succeed."""
        return self.ask(method, record, fields).records(record)[0]

    def status(self, method: int, record: Record, **fields: int) -> int:
        return self.ask(method, record, fields).status

    def table(self, record: Record, sa_key: int = 0, **fields: int) -> list[Fields]:
        return self.ask(GET_TABLE, record, fields, sa_key=sa_key).records(record)

    def join(self, mgid: int, state: int = 1, **fields: int) -> Fields:
        return self.one(SET, MEMBER, mgid=mgid, port=self.gid, state=state, **fields)

    def leave(self, mgid: int, state: int = 1) -> Fields:
        return self.one(DELETE, MEMBER, mgid=mgid, port=self.gid, state=state)

    def subscribe(self, trap: int, subscribe: int = 1) -> None:
        self.one(SET, INFORM, first_lid=0xffff, generic=1, subscribe=subscribe, type=0xffff,
                 trap=trap, producer=0xffffff)

    def report(self) -> Fields:
        """The next notice, which it has acknowledged."""
        answer = self._reports.pop(0) if self._reports else self.receive()
        assert answer and answer.method == REPORT, f"waited for a Report, and got {answer}"
        return NOTICE.unpack(answer.data)
