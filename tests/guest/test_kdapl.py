# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""kDAPL on Soft-RoCE, in both kernels."""
import re
import signal

import pytest
from kdapl import LOAD, SERIES, SOURCE, UNLOAD, Consumer, outcomes, until_logged

from harness import ROOT, run
from harness.dat import ANNOUNCEMENT, OURS, original

REMOVAL_CASE = "handles_outlive_their_device"
CASES = [name for path in sorted(SOURCE.glob("test/*_cases.c"))
         for name in re.findall(r"\tCASE\((\w+)\)", path.read_text()) if name != REMOVAL_CASE]
PORT = 7200
ROUNDS = 10
FOR_EVER = 2**32 - 1
SPARE_ADDR = "203.0.113.1"
# Soft-RoCE logs each work request that fails.
FAILED_WORK = "non-flush error status"


@pytest.fixture(scope="module", params=SERIES)
def series(request):
    return request.param


@pytest.fixture
def consumer(guest):
    """Afterwards nothing may hold the modules, or be left of them on the device."""
    loaded = Consumer(guest)
    yield loaded
    try:
        guest.stop_programs()
        print(guest.shell(f"dmesg\n{UNLOAD}").stdout)
    except AssertionError:
        guest.close()
        raise


@pytest.fixture
def spare(guest):
    """A second device, to remove."""
    guest.shell(
        "/usr/sbin/modprobe veth; /usr/bin/ip link add spare type veth peer name spare-end\n"
        f"ip address add {SPARE_ADDR}/24 dev spare; ip link set spare-end up\n"
        "ip link set spare up; rdma link add rxe9 type rxe netdev spare")
    yield "rxe9"
    if guest.running:
        guest.shell("rdma link delete rxe9 || :; ip link delete spare || :")


@pytest.fixture(scope="module")
def peer_program(tmp_path_factory):
    original("/usr/include/dat2/udat.h")
    path = tmp_path_factory.mktemp("kdapl") / "peer"
    run("gcc", "-O2", "-Wall", "-Wextra", "-Werror", f"-I{SOURCE}/test", "-o", path,
        ROOT / "tests/programs/kdapl/peer.c", "-ldat2")
    return path


class Peer:
    """The user-space program, on one DAT library."""

    def __init__(self, guest, program, library):
        self.guest, self.program = guest, guest.folder / "kdapl-peer"
        if not self.program.exists():
            run("cp", program, self.program)
        conf = guest.folder / f"kdapl-{library}.conf"
        conf.write_text("cma u2.0 nonthreadsafe default libdaplofa.so.2 dapl.2.0 "
                        f'"{guest.netdev} 0" ""\n')
        self.env = {"DAT_OVERRIDE": conf, **(OURS if library == "weft" else {})}

    def serve(self, qualifier):
        return self.guest.serve(self.program, "serve", "cma", qualifier, env=self.env,
                                ready="^listening")

    def connect(self, qualifier, rounds, **env):
        return self.guest.start(self.program, "connect", "cma", self.guest.addr, qualifier, rounds,
                                env=self.env | env)


@pytest.fixture
def library():
    return "debian"


@pytest.fixture
def peer(guest, peer_program, library):
    return Peer(guest, peer_program, library)


on_each_library = pytest.mark.parametrize("library", ["debian", "weft"])


def assert_complete(outcome, rounds):
    """A round has four requests and two receives. Two receives are left over."""
    assert (outcome.ending, outcome.rounds, outcome.posted, outcome.failed) == (
        "disconnected", rounds, 6 * rounds + 2, 0)


def assert_cut_short(outcome):
    assert outcome.ending in ("disconnected", "broken") and outcome.flushed + outcome.failed > 0


@pytest.mark.parametrize("name", CASES)
def test_case(consumer, name):
    consumer.run("case", consumer.adapter, name)
    assert f"{name}: passed" in consumer.log()
    assert consumer.warnings_but(FAILED_WORK) == ""


def test_twenty_rounds_of_load_traffic_and_unload(guest, consumer, spare):
    def resources():
        return guest.run("rdma", "resource", "show", spare).stdout

    before = resources()
    log = guest.shell(
        f"for round in $(seq 20); do\n{UNLOAD}{LOAD}"
        f"{consumer.script('serve', 'rxe9-1', PORT)} &\n{until_logged('listening')}"
        f"{consumer.script('connect', 'rxe9-1', SPARE_ADDR, PORT, ROUNDS)}\n"
        "wait $!; dmesg -c; done", timeout=400).stdout
    both = outcomes(log, "client") + outcomes(log, "server")
    assert len(both) == 40
    for outcome in both:
        assert_complete(outcome, ROUNDS)
    assert consumer.warnings == ""
    assert resources() == before


@on_each_library
@pytest.mark.parametrize("qualifier", [PORT, 2**40 + 5])
def test_a_user_space_client(consumer, peer, qualifier):
    server = consumer.start("serve", consumer.adapter, qualifier, until="listening")
    assert f"checked {ROUNDS} rounds" in peer.connect(qualifier, ROUNDS).wait().stdout
    server.wait()
    assert_complete(consumer.outcome("server"), ROUNDS)


@on_each_library
def test_a_user_space_server(guest, consumer, peer, library):
    server = peer.serve(PORT)
    consumer.run("connect", consumer.adapter, guest.addr, PORT, ROUNDS)
    result = server.wait()
    assert f"checked {ROUNDS} rounds" in result.stdout
    assert (ANNOUNCEMENT in result.stderr) == (library == "weft")
    assert_complete(consumer.outcome("client"), ROUNDS)


@on_each_library
def test_user_space_knows_a_reject_for_the_consumers(consumer, peer):
    consumer.start("serve", consumer.adapter, PORT, until="listening")
    assert "peer: rejected" in peer.connect(PORT, 1, SPOIL_HELLO=1).wait(check=False).stderr


@pytest.mark.parametrize("spoiled, found", [(0, 1), (2, 3), (4, 5)], ids=["write", "send", "read"])
def test_one_wrong_byte_is_noticed(consumer, peer, spoiled, found):
    server = consumer.start("serve", consumer.adapter, PORT, until="listening")
    peer.connect(PORT, ROUNDS, SPOIL_AREA=spoiled)
    assert server.wait(check=False).returncode != 0
    assert f"round 2: area {found} differs from byte 15838," in consumer.warnings


def test_a_killed_peer_gives_an_event_and_flushed_work(consumer, peer):
    server = consumer.start("serve", consumer.adapter, PORT, until="listening")
    client = peer.connect(PORT, FOR_EVER)
    server.wait_until(lambda: "exchanging" in consumer.log(), "traffic")
    client.signal(signal.SIGKILL)
    assert server.wait(check=False).returncode != 0
    assert_cut_short(consumer.outcome("server"))
    assert consumer.warnings_but(FAILED_WORK) == ""


def test_modules_in_use_cannot_be_unloaded(guest, consumer):
    server = consumer.start("serve", consumer.adapter, PORT, until="listening")
    for name in ("kdapl_ib", "kdat", "kdapl_test"):
        assert f"{name} is in use" in guest.run("rmmod", name, check=False).stderr
    consumer.run("connect", consumer.adapter, guest.addr, PORT, 1)
    server.wait()


def test_adapters_follow_their_devices(guest, consumer, spare):
    assert "rxe9-1" in consumer.adapters()
    guest.run("rdma", "dev", "set", spare, "name", "other")
    assert {"rxe9-1", "other-1"} & set(consumer.adapters()) == {"other-1"}
    guest.shell("ip address flush dev spare")
    consumer.run("serve", "other-1", PORT, check=False)
    assert "dat_ia_open: DAT_INVALID_ADDRESS" in consumer.log()
    guest.run("rdma", "link", "delete", "other")
    names = consumer.adapters()
    assert consumer.adapter in names and "other-1" not in names


def test_an_adapter_with_only_ipv6(guest, consumer, spare):
    guest.shell("ip address flush dev spare")
    guest.run("ip", "address", "add", "2001:db8::1/64", "dev", "spare", "nodad")
    server = consumer.start("serve", "rxe9-1", PORT, until="listening")
    consumer.run("connect", "rxe9-1", "2001:db8::1", PORT, ROUNDS)
    server.wait()
    assert_complete(consumer.outcome("client"), ROUNDS)


def test_an_address_that_nobody_has_is_unreachable(consumer, spare):
    assert consumer.run("connect", "rxe9-1", "203.0.113.2", PORT, 1, check=False).returncode
    assert consumer.outcome("client").ending == "unreachable"


def test_handles_outlive_their_device(guest, consumer, spare):
    case = consumer.start("case", "rxe9-1", REMOVAL_CASE, until="remove the device")
    guest.run("rdma", "link", "delete", spare)
    case.wait()
    assert f"{REMOVAL_CASE}: passed" in consumer.log()
    assert consumer.warnings_but(FAILED_WORK) == ""


@pytest.mark.parametrize("removal", ["rdma link delete rxe9", "ip link delete spare"])
def test_a_device_is_removed_under_traffic(guest, consumer, spare, removal):
    sides = {"server": consumer.start("serve", "rxe9-1", PORT, until="listening"),
             "client": consumer.start("connect", "rxe9-1", SPARE_ADDR, PORT, FOR_EVER,
                                      until="client: exchanging")}
    guest.shell(removal)
    for role, job in sides.items():
        assert job.wait(check=False).returncode != 0
        assert_cut_short(consumer.outcome(role))
    # The kernel's own port cache and management queue pair may miss the interface.
    assert consumer.warnings_but(FAILED_WORK, "ib_query_port failed", "Failed allocating skb") == ""
