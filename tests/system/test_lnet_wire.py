# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Our LNet against peers that the tests play byte by byte, a real capture, and tshark."""
import errno
import re
import select
import socket
import struct
import subprocess
import threading
from collections import defaultdict

import pytest
from lnet_peers import (GET, PATTERN, PUT, REPLY, LinkPeer, Server, SocketPeer, checksum, get,
                        header, nid, ping_nids, put, rpc)

from harness import WEFT, data_file, free_port, program, require, run

MAKE_SESSION, REMOVE_SESSION, ADD_TEST, BRW = 0, 2, 8, 12

each_order = pytest.mark.parametrize("order", ["<", ">"], ids=["little", "big"])
each_rdma_net = pytest.mark.parametrize("kind", ["o2ib", "mx"])


@pytest.fixture(scope="module")
def net(module_fabric):
    net = module_fabric("fat-tree:4,2")
    net.at = {host: net.addr(host) for host in ("h0", "h1", "h2")}
    return net


@pytest.fixture
def tcp(net):
    port = free_port()
    with Server(net, "h0", f"{net.at['h0']}@tcp", "--port", port) as server:
        server.port = port
        server.call = lambda **options: SocketPeer.call(server.nid, port, **options)
        yield server


def link_peer(net, kind, host="h1", **options):
    return LinkPeer(net, host, f"{net.at[host]}@{kind}", f"{net.at['h0']}@{kind}", **options)


def serve(net, kind, *flags):
    return Server(net, "h0", f"{net.at['h0']}@{kind}", *flags)


def tshark(path, display_filter, *fields):
    require("tshark")
    words = [word for field in fields for word in ("-e", field)]
    output = run("tshark", "-r", path, "-Y", display_filter, "-T", "fields", *words,
                 timeout=100).stdout
    return [line.split("\t") for line in output.splitlines()]


def assert_only_payloads_are_left_over(path, display_filter):
    """tshark hands a PUT's payload to Lustre's dissector by portal, and has none for selftest's.
    It then calls the frame malformed, and says how many bytes it did not read."""
    for kind, length, complaint in tshark(path, f"_ws.malformed && {display_filter}",
                                          "lnet.msg_type", "lnet.payload_length",
                                          "_ws.expert.message"):
        captured, read = re.fullmatch(r"Capture:(\d+) offset:(\d+) .*", complaint).groups()
        assert (int(kind), int(length)) == (PUT, int(captured) - int(read))


def test_every_frame_of_a_real_capture_is_decoded_and_encoded_again():
    streams, expected = defaultdict(bytes), []
    for *key, payload, kind, length, bits in tshark(
            data_file("captures/ndpi-lustre.pcapng"), "tcp.len > 0", "tcp.stream", "tcp.srcport",
            "tcp.payload", "lnet.msg_type", "lnet.payload_length", "lnet.msg_dst_match_bits"):
        streams[tuple(key)] += bytes.fromhex(payload)
        expected += [f"frame {kind} {length} {int(bits, 0)}"] if kind else []
    found = []
    for stream in streams.values():
        result = subprocess.run([program("lnet/recode")], input=stream, capture_output=True,
                                check=True)
        assert result.stdout == stream
        found += result.stderr.decode().splitlines()
    assert len(expected) == 13 and sorted(found) == sorted(["request", "hello", "hello", *expected])


def relay(listener, target, record):
    """Passes one connection on, and records who sent what."""
    with listener.accept()[0] as near, socket.create_connection(target) as far:
        while ready := select.select([near, far], [], [], 30)[0]:
            if not (data := ready[0].recv(30000)):
                return
            record.append((ready[0] is near, data))
            (far if ready[0] is near else near).sendall(data)


def write_pcap(path, record):
    """As between ports 1023 and 988, where tshark looks for LNet, with the greetings apart."""
    record = [(True, record[0][1][:16]), (True, record[0][1][16:]), *record[1:]]
    packets, sent = [struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 101)], [1, 1]
    for calling, data in record:
        ports = (1023, 988) if calling else (988, 1023)
        packet = struct.pack(">BBHIBBHIIHHIIBBHI", 0x45, 0, 40 + len(data), 0, 64, 6, 0,
                             2 - calling, 1 + calling, *ports, sent[calling], sent[not calling],
                             0x50, 0x18, 65535, 0) + data
        sent[calling] += len(data)
        packets.append(struct.pack("<IIII", 0, 0, len(packet), len(packet)) + packet)
    path.write_bytes(b"".join(packets))


def test_tshark_decodes_our_tcp(net, tcp, tmp_path):
    record = []
    with socket.create_server((net.at["h0"], 0)) as listener:
        listener.settimeout(30)
        thread = threading.Thread(target=relay, args=(listener, (net.at["h0"], tcp.port), record))
        thread.start()
        net.run("h1", WEFT, "lnet", "selftest", tcp.nid, "brw", "write", "size=5000", "-c", 1,
                "--port", listener.getsockname()[1], "-o", "tcp.typed_conns=0")
        thread.join()
    write_pcap(tmp_path / "tcp.pcap", record)
    rows = tshark(tmp_path / "tcp.pcap", "lnet.msg_type", "lnet.msg_type", "lnet.payload_length",
                  "lnet.ptl_index", "lnet.nid.addr")
    control = [["1", "160", "51"], ["1", "160", "52"]]
    assert [row[:3] for row in rows] == [
        ["2", "0", "0"], ["3", "48", ""], *control, *control,
        ["1", "160", "50"], ["2", "0", "52"], ["3", "5000", ""], ["1", "160", "52"], *control]
    assert rows[0][3] == f"{net.at['h0']},{net.at['h1']}"
    assert_only_payloads_are_left_over(tmp_path / "tcp.pcap", "lnet")


def test_tshark_decodes_our_o2ib(net, tmp_path):
    path = tmp_path / "o2ib.pcap"
    with serve(net, "o2ib") as server:
        test = f"{WEFT} run h1 -- {WEFT} lnet selftest {server.nid} -c 1 -q brw size=9000"
        net.weft("capture", path, "--", "sh", "-c", f"{test} read && {test} write")
    rows = tshark(path, "lnet.ib.magic", "lnet.ib.type", "lnet.ib.version", "lnet.msg_type",
                  "lnet.payload_length", "lnet.connparam.qdepth")
    by_type = {int(row[0], 0): row for row in rows}
    assert {0xC0, 0xD1, 0xD2, 0xD4, 0xD5, 0xD6, 0xD7} <= set(by_type)
    assert {int(row[1], 0) for row in rows} == {0x12}
    assert by_type[0xC0][4] == "8" and by_type[0xD6][2] == "2"
    assert by_type[0xD2][2:4] == ["1", "9000"]
    # tshark reads a GET_REQ's cookie four bytes early.
    assert_only_payloads_are_left_over(path, "lnet.ib.type != 0xd6")


@each_order
def test_tcp_peer_pings_and_writes(tcp, order):
    peer = tcp.call(order=order)
    assert peer.ping() == peer.ping(summed=True) == [nid(tcp.nid)]
    for cookie, data, status in ((77, struct.pack(f"{order}Q", PATTERN) * 2048, 0),
                                 (78, bytes(16384), 74)):
        peer.send(put(peer.other, peer.own, 160, 50, 11)
                  + rpc(order, 12, "QQIII", 5, 6, 2, len(data), 3))
        head, _ = peer.receive()
        assert head[24] == GET and struct.unpack_from("<QIII", head, 48) == (6, 52, 0, len(data))
        frame = peer.frame(header(peer.other, peer.own, REPLY, len(data), head[32:48]) + data,
                           cookie, True)
        for start in range(0, len(frame), 61):
            peer.socket.sendall(frame[start:start + 61])
        assert peer.receive() == (cookie, None)
        head, reply = peer.receive()
        assert head[24] == PUT and struct.unpack_from("=8xI12xI", reply) == (13, status)
    assert tcp.totals()["corrupt"] == 1


def test_bad_tcp_input_drops_that_connection_and_no_other(tcp):
    good = tcp.call(own="127.0.0.8@tcp")
    ping = good.frame(get(good.other, good.own), summed=True)
    frames = {
        "bad frame kind": b"\xc7" + ping[1:],
        "bad length": good.frame(put(good.other, good.own, (1 << 20) + 1, 50, 11)),
        "bad LNet message type": good.frame(header(good.other, good.own, 9, 0, b"")),
        "bad checksum": ping[:-1] + b"\1",
        "bad checksum ": good.frame(put(good.other, good.own, 160, 50, 12) + rpc("<", 14, ""),
                                    summed=True)[:-1] + b"\1",
    }
    for complaint, frame in frames.items():
        bad = tcp.call()
        bad.socket.sendall(frame)
        assert bad.is_dropped() and good.ping()
        tcp.process.wait_for_output(complaint)
    for greeting in (b"GET / HTTP/1.1\r\n\r\n", good.request() + b"x" * 56,
                     good.request() + good.hello(kind=9)):
        bad = SocketPeer(socket.create_connection(good.socket.getpeername()), "127.0.0.9@tcp",
                         tcp.nid)
        bad.socket.sendall(greeting)
        assert bad.is_dropped() and good.ping()
    totals = tcp.totals()
    assert totals["protocol_errors"] == 8 and totals["rpcs"] == 0


def test_tcp_answers_a_later_version_with_its_own(tcp):
    peer = SocketPeer(socket.create_connection((tcp.nid.split("@")[0], tcp.port)), "127.0.0.9@tcp",
                      tcp.nid)
    peer.socket.sendall(peer.request() + peer.hello(version=4))
    assert struct.unpack("=4xI40xi4x", peer.read(56)) == (3, -1)


def test_tcp_restart_closes_old_sockets_and_stale_replies_are_discarded(tcp):
    old = tcp.call(incarnation=1)
    new = tcp.call(incarnation=2)
    assert old.is_dropped()
    new.send(header(new.other, new.own, REPLY, 4, struct.pack("<QQ", 1, 1)) + b"late")
    assert new.ping()
    totals = tcp.totals()
    assert (totals["peer_restarts"], totals["stale"], totals["protocol_errors"]) == (1, 1, 0)


def play_selftest_server(net, *words):
    """Starts a client, and answers its ping as a big-endian Lustre would."""
    server = f"{net.at['h0']}@tcp"
    with socket.create_server((net.at["h0"], 0)) as listener:
        listener.settimeout(30)
        client = net.start("h1", WEFT, "lnet", "selftest", server, *words, "--json",
                           "--concurrency", 1, "--port", listener.getsockname()[1],
                           "-o", "tcp.typed_conns=0")
        peer = SocketPeer(listener.accept()[0], server, f"{net.at['h1']}@tcp", ">")
    peer.read(16 + 56)
    peer.socket.sendall(peer.hello())
    info = struct.pack(">IIIIQIIQII", 0x70696E67, 7, 12345, 2, 9 << 48, 1, 0,
                       peer.own, 0x15AAC0DE, 0)
    peer.send(header(peer.other, peer.own, REPLY, len(info), peer.receive()[0][32:48]) + info)
    return client, peer


def answer_rpc(peer, expected, data=b"", status=0, name=b""):
    kind, reply_bits, bulk_bits = struct.unpack_from("=8xI12xQQ", peer.receive()[1])
    assert kind == expected
    if data:
        peer.send(put(peer.other, peer.own, len(data), 52, bulk_bits) + data)
    peer.send(put(peer.other, peer.own, 160, 52, reply_bits)
              + rpc(">", kind + 1, "I20x32s", status, name))


def failure_of(client):
    result = client.wait(check=False)
    assert result.returncode == 1
    return result.json()


def test_the_client_catches_wrong_data(net):
    client, peer = play_selftest_server(net, "brw", "read", "size=64", "check=full")
    word = struct.pack(">Q", PATTERN)
    for step in ([MAKE_SESSION], [ADD_TEST], [BRW, word * 8], [BRW, word * 7 + bytes(8)],
                 [REMOVE_SESSION]):
        answer_rpc(peer, *step)
    report = failure_of(client)
    assert (report["rpcs"], report["corrupt"]) == (1, 1)


def test_the_client_names_the_session_of_a_busy_server(net):
    client, peer = play_selftest_server(net, "ping")
    answer_rpc(peer, MAKE_SESSION, status=errno.EBUSY, name=b"theirs")
    assert "in the session 'theirs'; --force" in failure_of(client)["error"]


def test_the_client_sends_lustre_no_length_that_would_crash_it(net):
    client, peer = play_selftest_server(net, "brw", "write", "size=4097")
    answer_rpc(peer, MAKE_SESSION)
    answer_rpc(peer, REMOVE_SESSION)
    assert "give a multiple of 8" in failure_of(client)["error"]


def test_the_client_says_why_lustre_on_tcp_may_make_no_session(net):
    client, peer = play_selftest_server(net, "ping", "--timeout", 1)
    assert re.search("made no session.*lnet_selftest.*add --listen$", failure_of(client)["error"])


@each_rdma_net
@each_order
def test_rdma_peer_pings_and_gets_its_credits_back(net, kind, order):
    with serve(net, kind) as server, link_peer(net, kind, order=order) as peer:
        assert peer.call(depth=2) == (2, 4096)
        assert peer.ping() == peer.ping(summed=True) == [nid(server.nid)]
        peer.send(peer.eager(put(peer.other, peer.own, 0, 9, 0)))
        assert peer.receive(noops=True)[:2] == (1 if kind == "mx" else 0xD0, 1)


@each_rdma_net
@pytest.mark.parametrize("summed", [0, 1])
def test_cksum_adds_lustres_checksum_to_small_messages(net, kind, summed):
    with serve(net, kind, "-o", f"{kind}.cksum={summed}"), link_peer(net, kind) as peer:
        peer.call()
        peer.send(peer.eager(get(peer.other, peer.own, 3000)))
        frame = peer.expect("received")[40 if peer.is_mx else 0:]
    expected = checksum(frame[:12] + bytes(4) + frame[16:]) if summed else 0
    assert struct.unpack_from("=I", frame, 12) == (expected,)


@each_order
def test_o2ib_peer_moves_bulk_data_in_its_own_fragments(net, order):
    """LU-7650: the peer cuts its memory as its own pages fall, whatever ours are."""
    pattern = struct.pack("=Q", PATTERN) * 1024

    def sink(*fragments):
        return peer.pack("II", peer.key, len(fragments)) + b"".join(
            peer.pack("IQ", length, peer.memory + offset) for offset, length in fragments)

    with serve(net, "o2ib"), link_peer(net, "o2ib", order=order) as peer:
        peer.call()
        peer.send(peer.eager(put(peer.other, peer.own, 160, 50, 11)
                             + rpc(order, 12, "QQIII", 5, 6, 1, 8192, 3)))
        kind, _, body = peer.receive()
        assert kind == 0xD2 and struct.unpack_from("<I", body, 28)[0] == 8192
        cookie = struct.unpack_from("=Q", body, 72)[0]
        peer.send(peer.frame(0xD4, peer.pack("QQ", cookie, 99)
                             + sink((5000, 3), (0, 4093), (6000, 4096))))
        assert peer.receive()[::2] == (0xD5, struct.pack("=Qi", 99, 8192))
        peer.command("dump", 10097)
        memory = next(data for name, data in iter(peer.event, None) if name == "memory")
        assert memory[5000:5003] + memory[:4093] + memory[6000:10096] == pattern
        assert memory[4093] == memory[10096] == 0

    with serve(net, "o2ib"), link_peer(net, "o2ib", order=order) as peer:
        peer.call()
        peer.send(peer.frame(0xD6, get(peer.other, peer.own, 5000, portal=9) + peer.pack("Q", 41)
                             + sink((0, 5000))))
        assert peer.receive()[::2] == (0xD7, struct.pack("=Qi", 41, -61))
        peer.send(peer.frame(0xD2, put(peer.other, peer.own, 5000, 9, 0) + peer.pack("Q", 42)))
        assert peer.receive()[::2] == (0xD3, struct.pack("=Qi", 42, 0))
        peer.send(peer.eager(put(peer.other, peer.own, 160, 50, 11)
                             + rpc(order, 12, "QQIII", 5, 6, 2, 8192, 3)))
        kind, _, body = peer.receive()
        cookie, key, count, length, address = struct.unpack_from("=QIIIQ", body, 72)
        assert (kind, count, length) == (0xD6, 1, 8192)
        peer.command("write", address, key, peer.pack("Q", PATTERN) * 1024)
        peer.send(peer.frame(0xD7, peer.pack("Qi", cookie, 8192)))
        assert struct.unpack_from("=8xI12xI", peer.receive()[2], 72) == (13, 0)


def mx_packet(kind, bits=0, length=0, send_cookie=0, receive_cookie=0):
    return struct.pack("<HHIQQQ8x", kind, 0, length, bits, send_cookie, receive_cookie)


@each_order
def test_mx_peer_makes_a_rendezvous(net, order):
    def data():
        packet = peer.expect("received")
        return struct.unpack_from("<8xQ", packet)[0], packet[40:]

    def bits(kind, cookie, number=0):
        return kind << 60 | number << 52 | cookie

    with serve(net, "mx") as server, link_peer(net, "mx", order=order) as peer:
        peer.call(depth=16)
        peer.send(peer.frame(5, get(peer.other, peer.own) + peer.pack("Q", 41)))
        found, buffer = data()
        assert found == bits(6, 41) and ping_nids(buffer) == [nid(server.nid)]
        peer.send(peer.frame(5, get(peer.other, peer.own, portal=9) + peer.pack("Q", 42)))
        assert data() == (bits(6, 42, errno.ENODATA), b"")
        peer.send(peer.frame(2, put(peer.other, peer.own, 160, 50, 12) + peer.pack("Q", 43)))
        kind, _, body = peer.receive()
        source, sink = struct.unpack("=QQ", body)
        assert (kind, source, sink >> 52) == (3, 43, 0)
        peer.command("send",
                     mx_packet(1, bits(4, sink), 160) + rpc(order, 14, "QII", 5, 0xBABEFACE, 77))
        assert struct.unpack_from("=8xI12xIII", peer.receive()[2], 72) == (15, 0, 0xBABEFACE, 77)


def test_a_bad_mx_packet_drops_that_connection_and_no_other(net):
    with serve(net, "mx") as server, link_peer(net, "mx", "h2") as good, \
            link_peer(net, "mx") as bad:
        good.call()
        for complaint, packet in {"bad type of MX packet": mx_packet(9),
                                  "bad length in an MX packet": mx_packet(1, length=8),
                                  "bad cookie in an MX grant": mx_packet(3, send_cookie=7),
                                  "bad cookie at the end": mx_packet(4, receive_cookie=7)}.items():
            bad.other_incarnation = 0
            bad.call()
            bad.command("send", packet)
            assert bad.is_dropped() and good.ping()
            server.process.wait_for_output(complaint)
        assert server.totals()["protocol_errors"] == 4


def test_an_idle_connection_is_kept_alive(net):
    address, port = net.at["h0"], free_port()
    flags = [f"--set={kind}.keepalive=1" for kind in ("tcp", "o2ib", "mx")]
    flags.append(f"--set=lnet.accept_port={port}")
    with Server(net, "h0", f"{address}@tcp,{address}@o2ib,{address}@mx", *flags) as server, \
            link_peer(net, "o2ib") as o2ib, link_peer(net, "mx") as mx:
        tcp = SocketPeer.call(server.nid, port)
        o2ib.call()
        mx.call()
        assert tcp.receive() == (1, None)
        assert (o2ib.receive(noops=True), mx.receive(noops=True)) == ((0xD0, 0, b""), (1, 0, b""))


@each_rdma_net
def test_bad_rdma_input_drops_that_connection_and_no_other(net, kind):
    put_request, put_ack = (2, 3) if kind == "mx" else (0xD2, 0xD4)
    with serve(net, kind) as server, link_peer(net, kind, "h2") as good, \
            link_peer(net, kind) as bad:
        good.call()
        ping = get(bad.other, bad.own)
        cases = {
            "bad magic": lambda: [bad.eager(ping, magic=0x12345678)],
            "bad length 4000": lambda: [bad.eager(ping, length=4000)],
            "bad length 120": lambda: [bad.eager(put(bad.other, bad.own, 50, 9, 0))],
            "bad checksum": lambda: [bad.eager(ping, checksum=5)],
            "bad credit count: it returned 1": lambda: [bad.eager(ping, credits=1)],
            "bad credit count: it sent more": lambda: [
                bad.frame(put_request, put(bad.other, bad.own, 160, 50, 12) + bad.pack("Q", 1 + i))
                for i in range(9)],
            "bad message type": lambda: [bad.frame(0x77)],
            "bad cookie": lambda: [bad.frame(put_ack, bad.pack("QQIIIQ", 7, 7, 0, 1, 8, 0))],
            "earlier incarnation": lambda: [bad.eager(ping, incarnation=99)],
        }
        for complaint, frames in cases.items():
            bad.other_incarnation = 0
            bad.call()
            for frame in frames():
                bad.send(frame)
            assert bad.is_dropped() and good.ping()
            server.process.wait_for_output(complaint)
        totals = server.totals()
    assert (totals["protocol_errors"], totals["stale"]) == (8, 1)


@each_rdma_net
def test_a_restarted_rdma_peer_replaces_its_old_self(net, kind):
    with serve(net, kind) as server, link_peer(net, kind) as old, \
            link_peer(net, kind, incarnation=2) as new:
        old.call()
        new.call()
        assert old.is_dropped() and new.ping()
        assert server.totals()["peer_restarts"] == 1


def test_o2ib_refusals_carry_the_reason_and_what_would_do(net):
    with serve(net, "o2ib", "-o", "o2ib.max_frags=32"), link_peer(net, "o2ib") as peer:
        for reason, offer in ((7, dict(depth=9)), (6, dict(fragments=33)), (3, dict(size=8192)),
                              (3, dict(version=0x13)), (5, dict(other_incarnation=5)),
                              (3, dict(other=5))):
            outcome, data = peer.dial(**{"fragments": 32, **offer})
            assert outcome == "refused"
            assert struct.unpack_from("=IHBx8xHHI", data) == (0x0BE91B91, 0x12, reason, 8, 32, 4096)


def test_a_call_that_is_stuck_gives_way_after_20_races(net):
    """LU-7646. The higher NID dials a peer that never answers, but that keeps calling."""
    low, high = f"{net.at['h0']}@o2ib", f"{net.at['h1']}@o2ib"
    with LinkPeer(net, "h0", low, high, port=987) as deaf, LinkPeer(net, "h0", low, high) as caller:
        client = net.start("h1", WEFT, "lnet", "ping", low, "--listen", "--timeout", 60)
        deaf.expect("called")
        for _ in range(20):
            outcome, data = caller.dial()
            assert (outcome, data[6]) == ("refused", 1)
        caller.call()
        body = caller.receive()[2]
        info = struct.pack("=IIIIQII", 0x70696E67, 7, 12345, 1, 9 << 48, 1, 0)
        caller.send(
            caller.eager(header(caller.other, caller.own, REPLY, len(info), body[32:48]) + info))
        assert "answered" in client.wait().stdout


def test_a_caller_that_always_loses_the_race_gives_up(net):
    server = f"{net.at['h0']}@o2ib"
    with LinkPeer(net, "h0", server, server, port=987) as listener:
        client = net.start("h1", WEFT, "lnet", "ping", server, "--timeout", 60)
        for attempt in range(32):
            listener.expect("called")
            listener.command("refuse",
                             struct.pack(">IHBxQHHI", 0x0BE91B91, 0x12, 1, 0, 8, 257, 4096))
        assert "keeps saying that it is calling us" in client.wait(check=False).stderr
