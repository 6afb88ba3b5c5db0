# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""LNet's wire formats, written again from their layouts, and the peers that the tests play."""
import json
import signal
import socket
import struct
import zlib

from harness import WEFT, program

ACK, PUT, GET, REPLY = range(4)
NO_ACK = b"\xff" * 16
PING_BITS = 1 << 63
PATTERN = 0xEEB0EEB1EEB2EEB3
O2IB, MX = (0x0BE91B91, 0x12), (0x4D583130, 3)
MX_PORT = 19800
TIMEOUT_S = 30


def nid(text):
    address, net = text.split("@")
    kind = {"tcp": 2, "o2ib": 5, "mx": 12}[net]
    return kind << 48 | int.from_bytes(socket.inet_aton(address), "big")


def header(target, source, kind, length, rest):
    return struct.pack("<QQIIII40s", target, source, 12345, 12345, kind, length, rest)


def get(target, source, length=4000, portal=0, bits=PING_BITS, handle=b"h" * 16):
    return header(target, source, GET, 0, handle + struct.pack("<QIII", bits, portal, 0, length))


def put(target, source, length, portal, bits, handle=NO_ACK):
    return header(target, source, PUT, length, handle + struct.pack("<QQII", bits, 0, portal, 0))


def ping_nids(buffer):
    magic, _, pid, count = struct.unpack_from("=IIII", buffer)
    assert (magic, pid, len(buffer)) == (0x70696E67, 12345, 16 + 16 * count)
    return [struct.unpack_from("=Q", buffer, 16 + 16 * i)[0] for i in range(1, count)]


def rpc(order, kind, layout, *fields):
    return struct.pack(f"{order}III8xI{layout}", 0xEEB0F00D, 1, kind, 1, *fields).ljust(160, b"\0")


def checksum(message):
    total = 0
    for byte in struct.unpack(f"{len(message)}b", message):
        total = ((total << 1 | total >> 31) + byte) & 0xFFFFFFFF
    return total or 1


class Server:
    """`weft lnet serve`, on a host of a fabric or of any object with start()."""

    def __init__(self, net, host, nids, *flags):
        self.nid = nids.split(",")[0]
        self.process = net.start(host, WEFT, "lnet", "serve", "--json", "--nid", nids, *flags)
        self.process.wait_for_output("^Serving")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.stop()

    def totals(self):
        self.process.signal(signal.SIGTERM)
        return self.process.wait().json()


class Lines:
    """A program that takes commands, and answers in lines."""

    def __init__(self, process):
        self.process, self.taken = process, 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.stop()

    def line(self, wanted=lambda line: True, timeout=TIMEOUT_S):
        def lines():
            return list(filter(wanted, self.process.output.split("\n")[:-1]))[self.taken:]

        line = self.process.wait_until(lines, "its next line", timeout)[0]
        self.taken += 1
        return line


class Flood(Lines):
    def __init__(self, net, host, role, nids, *options):
        super().__init__(net.start(host, program("lnet/flood"), role, nids, *options, input=None))
        self.nid = nids.split(",")[0]

    def answer(self, timeout=TIMEOUT_S):
        return json.loads(self.line(lambda line: line.startswith("{"), timeout))

    def ask(self, command):
        self.process.send(command)
        return self.answer()


class SocketPeer:
    """One socklnd connection, in either byte order."""

    def __init__(self, connection, own, other, order="<"):
        self.socket, self.own, self.other, self.order = connection, nid(own), nid(other), order
        connection.settimeout(TIMEOUT_S)

    @classmethod
    def call(cls, server, port, order="<", incarnation=1, own="127.0.0.9@tcp"):
        peer = cls(socket.create_connection((server.split("@")[0], port)), own, server, order)
        peer.socket.sendall(peer.request() + peer.hello(incarnation))
        assert struct.unpack("=IIQQ", peer.read(56)[:24]) == (0x45726963, 3, peer.other, peer.own)
        return peer

    def request(self):
        return struct.pack(f"{self.order}IIQ", 0xACCE7100, 1, self.other)

    def hello(self, incarnation=1, kind=1, version=3):
        return struct.pack(f"{self.order}IIQQIIQQiI", 0x45726963, version, self.own, self.other,
                           12345, 0, incarnation, 0, kind, 0)

    def read(self, size):
        data = b""
        while len(data) < size:
            part = self.socket.recv(size - len(data))
            assert part, "the connection was closed"
            data += part
        return data

    def frame(self, message, cookie=0, summed=False):
        def pack(total):
            return struct.pack(f"{self.order}IIQQ", 0xC1, total, cookie, 0) + message
        return pack(zlib.crc32(pack(0)) ^ 0xFFFFFFFF if summed else 0)

    def send(self, message, **options):
        self.socket.sendall(self.frame(message, **options))

    def receive(self):
        """A header and its payload, or for a NOOP its acknowledged cookie and None."""
        kind, _, _, acknowledged = struct.unpack("=IIQQ", self.read(24))
        if kind == 0xC0:
            return acknowledged, None
        head = self.read(72)
        return head, self.read(struct.unpack_from("<I", head, 28)[0])

    def ping(self, **options):
        self.send(get(self.other, self.own), **options)
        head, payload = self.receive()
        assert head[24] == REPLY and head[32:48] == b"h" * 16
        return ping_nids(payload)

    def is_dropped(self):
        try:
            while self.socket.recv(4096):
                pass
        except ConnectionResetError:
            pass
        return True


class LinkPeer(Lines):
    """One o2iblnd connection, or one of mxlnd over the MX layer, in either byte order."""

    def __init__(self, net, host, own, other, order="<", incarnation=1, port=0):
        super().__init__(net.start(host, program("lnet/raw_link"), own.split("@")[0], port,
                                   input=None))
        self.own, self.other, self.address = nid(own), nid(other), other.split("@")[0]
        self.order, self.incarnation, self.other_incarnation = order, incarnation, 0
        self.is_mx = own.endswith("mx")
        self.memory, self.key = struct.unpack(">QI", self.expect("ready"))

    def event(self):
        name, _, data = self.line().partition(" ")
        return name, bytes.fromhex(data)

    def expect(self, wanted):
        name, data = self.event()
        assert name == wanted, self.process.output
        return data

    def command(self, *words):
        self.process.send(" ".join(w.hex() if isinstance(w, bytes) else str(w) for w in words))

    def pack(self, layout, *fields):
        return struct.pack(self.order + layout, *fields)

    def frame(self, kind, body=b"", credits=0, summed=False, **changes):
        magic, version = MX if self.is_mx else O2IB
        fields = dict(magic=magic, version=version, kind=kind, credits=credits,
                      length=48 + len(body), checksum=0, own=self.own,
                      incarnation=self.incarnation, other=self.other,
                      other_incarnation=self.other_incarnation) | changes
        if summed:
            fields["checksum"] = checksum(self.pack("IHBBIIQQQQ", *fields.values()) + body)
        return self.pack("IHBBIIQQQQ", *fields.values()) + body

    def send(self, frame):
        if self.is_mx:
            frame = struct.pack("<HHIQ24x", 1, 0, len(frame), (frame[6] & 15) << 60) + frame
        self.command("send", frame)

    def receive(self, noops=False):
        """The type, the returned credits and the body of the next frame."""
        while True:
            frame = self.expect("received")[40 if self.is_mx else 0:]
            if noops or frame[6] not in (0xD0, 1):
                self.other_incarnation = struct.unpack_from("=Q", frame, 24)[0]
                return frame[6], frame[7], frame[48:]

    def dial(self, depth=8, fragments=257, size=4096, **changes):
        """o2ib's outcome, and its private data."""
        self.command("dial", self.address, 987,
                     self.frame(0xC0, self.pack("HHI", depth, fragments, size), **changes))
        return self.event()

    def call(self, depth=8, size=4096):
        """Returns the depth and the message size that the server agrees to."""
        if self.is_mx:
            self.command("dial", self.address, MX_PORT,
                         struct.pack("<4sHHI", b"WMX1", 1, 300, 4096))
            self.expect("established")
            self.send(self.frame(0xC, self.pack("II", depth, size)))
            kind, _, body = self.receive()
            assert kind == 0xA
            return struct.unpack("=II", body)
        outcome, answer = self.dial(depth, size=size)
        assert outcome == "established" and answer[6] == 0xC1
        self.other_incarnation = struct.unpack_from("=Q", answer, 24)[0]
        return struct.unpack_from("=H2xI", answer, 48)

    def eager(self, message, **options):
        return self.frame(0xE if self.is_mx else 0xD1, message, **options)

    def ping(self, **options):
        self.send(self.eager(get(self.other, self.own, 3000), **options))
        body = self.receive()[2]
        assert body[24] == REPLY and body[32:48] == b"h" * 16
        self.send(self.frame(1 if self.is_mx else 0xD0, credits=1))
        return ping_nids(body[72:])

    def is_dropped(self):
        while (name := self.event()[0]) == "received":
            pass
        return name == "failed"
