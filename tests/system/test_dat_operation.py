# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""DAT in its surroundings: dat.conf, loading, limits, strangers on a port, and version 1.2."""
import signal
import struct
import sys

import pytest

from harness import ROOT, program, require, run
from harness.dat import INCLUDE, LIBRARIES, MANAGERS, equip, registry, time_transfers

each_manager = pytest.mark.parametrize("manager", MANAGERS)


@pytest.fixture(scope="module")
def net(module_fabric):
    net = equip(module_fabric("pair"))
    net.env.update(DAPL_DBG_TYPE=None)
    return net


def listing(net, content, *names):
    conf = net.folder / "listed.conf"
    conf.write_bytes(content)
    result = net.run("h0", net.executable, "dat", "list", "--json", *names, check=False,
                     env={"DAT_OVERRIDE": conf, "LD_LIBRARY_PATH": None})
    return {entry["name"]: entry for entry in result.json()["entries"]}


def special(net, manager, case, **options):
    return net.run("h0", program("dat/cases"), manager, f"special.{case}", timeout=100, **options)


def test_with_no_entries_the_usual_names_are_offered(net):
    entries = listing(net, b"# nothing\n")
    assert {"ofa-v2-ib0", "ofa-v2-weft0-1", "ofa-v2-weft0-1u", "ofa-v2-weft0-1m"} <= set(entries)
    assert all(entry["opens"] for entry in entries.values()), entries


@pytest.mark.parametrize("save", [
    lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    lambda text: text.encode("utf-16"),
    lambda text: ("  " + text.replace(" u2.0 ", "\t u2.0\t\t").rstrip()).encode(),
], ids=["windows", "utf16", "spacing"])
def test_dat_conf_as_people_save_it(net, save):
    assert listing(net, save(registry())) == listing(net, registry().encode())


def test_each_entry_that_does_not_open_says_why(net):
    line = '{} u2.0 nonthreadsafe default {} dapl.2.0 "{}" ""\n'.format
    entries = listing(net, (line("absent", "libdaploscm.so.2", "mlx4_0 1") + "short u2.0\n"
                            + line("unaddressed", "libdaplofa.so.2", "ib7 0")
                            + line("lost", "libnone.so", "weft0 1")
                            + line("good", "libdaploucm.so.2", "weft0 1")).encode())
    assert [name for name, entry in entries.items() if entry["opens"]] == ["good"]
    for name, cause in [("absent", "no adapter named mlx4_0"), ("short", "listed.conf:2: only 2"),
                        ("unaddressed", "ib7"), ("lost", "libnone.so")]:
        assert cause in entries[name]["reason"]


@each_manager
def test_loading_with_rtld_local(net, manager):
    result = net.run("h0", program("dat/local_load"), LIBRARIES / "libdat2.so.2", manager,
                     env={"LD_LIBRARY_PATH": None})
    assert result.stdout == "opened\nopened\n"


@pytest.mark.slow
@pytest.mark.parametrize("manager", [*MANAGERS, "mcm"])
def test_a_thousand_opens_leak_nothing(net, manager):
    assert special(net, manager, "a_thousand_opens").stdout.endswith("passed\n")


def test_a_low_memlock_limit_is_named(net):
    result = special(net, "cma", "too_little_locked_memory", env={"WEFT_MEMLOCK": "1"})
    assert "ulimit -l" in result.stderr


def test_the_log_changes_between_opens(net):
    _, first, second, third = special(net, "scm", "the_log_changes_between_opens").stdout.split(
        "opening\n")
    assert "package: Weft" in first and second == ""
    assert "memory" in third and "package" not in third


def test_one_name_in_two_versions(net):
    conf = net.folder / "twice.conf"
    conf.write_text(registry().replace("u2.0", "u1.2") + registry())
    result = special(net, "scm", "one_name_in_two_versions", env={"DAT_OVERRIDE": conf})
    assert result.stdout.endswith("passed\n")


def test_scm_hears_a_goodbye_that_comes_with_the_reply(net):
    assert special(net, "scm", "a_goodbye_comes_with_the_reply").stdout.endswith("passed\n")


def test_mcm_says_that_a_send_cannot_invalidate(net):
    assert special(net, "mcm", "a_send_cannot_invalidate").stdout.endswith("passed\n")


def test_each_ats_record_has_a_transaction_of_its_own(net):
    """Linux refuses a request that has the number of one which is still outstanding."""
    require("tshark")
    file = net.folder / "ats.pcap"
    with net.spawn(net.executable, "capture", file) as capture:
        capture.wait_for_output("capturing")
        net.run("h0", program("dat/cases"), "ucm", "connection.rejection_carries_private_data")
        capture.signal(signal.SIGINT)
        capture.wait()
    numbers = run("tshark", "-r", file, "-T", "fields", "-e", "infiniband.mad.transactionid", "-Y",
                  "infiniband.mad.attributeid == 0x31 && infiniband.mad.method == 2").stdout.split()
    assert len(set(numbers)) == 2, numbers  # the host's record and the listener's


def request(data, padding=b""):
    """What scm's active end sends first."""
    address = struct.pack("=H", 2) + struct.pack(">HI16sHBB", 1, 77, bytes(16), 0, 0, 2)
    header = struct.pack(">HH12xH10xB3xB3x", 9, 1, len(data), 1, 3) + address + bytes(84)
    return header + padding + data


STRANGER = """
import socket, sys, time
with socket.create_connection((sys.argv[1], int(sys.argv[2])), 20) as link:
    link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    for piece in sys.argv[3:]:
        link.sendall(bytes.fromhex(piece))
        time.sleep(0.01)
    try:
        reply = link.recv(4)
    except ConnectionResetError:
        reply = b""
    print(reply.hex())
"""


def test_strangers_on_the_port_of_scm(net):
    def send(*pieces):
        return net.run("h1", sys.executable, "-c", STRANGER, net.addr("h0"), qualifier + 1000,
                       *(piece.hex() for piece in pieces)).stdout.strip()

    server = net.serve("h0", program("dat/cases"), "scm", "special.report_requests",
                       ready="qualifier")
    qualifier = int(server.wait_for_output(r"qualifier (\d+)")[1])
    assert send(b"GET / HTTP/1.1\r\n" * 20) == ""
    whole = request(b"in pieces")
    assert send(whole[:1], whole[1:100], whole[100:150], whole[150:]) == "00090002"
    assert send(request(b"", padding=b"\0\0")) == "00090002"
    send(request(b"stop"))
    output = server.wait().stdout
    assert "request 'in pieces'" in output and output.count("request '") == 3


@each_manager
def test_a_program_for_dat_1_2(net, manager):
    output = net.run("h0", program("dat/old_program"), manager).stdout
    assert output == f"provider {manager.upper()}\npassed\n"


def test_the_example(net):
    hello = net.folder / "hello"
    run("gcc", "-Wall", "-Werror", f"-I{INCLUDE}", ROOT / "examples/dat/hello.c", "-o", hello,
        f"-L{LIBRARIES}", "-ldat2")
    server, _ = net.pair([hello, "cma"], ready="listening")
    assert "received: hello over DAT" in server.stdout
    assert "h1 is not an IPv4 address" in net.run("h0", hello, "cma", "h1", check=False).stderr


@pytest.mark.slow
def test_4096_connections_at_once_over_ucm(net):
    assert time_transfers(net, ("ucm", "connect", 4096, 8), {}, {}) > 0
