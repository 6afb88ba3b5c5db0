# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""LNet on a real kernel's verbs and rdma_cm."""
import pytest

from harness import BUILD, WEFT, program


def lnet(guest, *words):
    return guest.run(WEFT, "lnet", *words, "--json", "--timeout", 60).json()


def brw(guest, nid, direction, size, *flags):
    report = lnet(guest, "selftest", nid, "brw", direction, f"size={size}", "check=full", "-c", 4,
                  *flags)
    assert (report["rpcs"], report["failed"], report["bytes"]) == (4, 0, 4 * size)


@pytest.mark.parametrize("kind", ["o2ib", "mx"])
def test_ping_and_brw(guest, kind):
    nid = f"{guest.addr}@{kind}"
    guest.serve(WEFT, "lnet", "serve", "--nid", nid, ready="^Serving")
    assert lnet(guest, "ping", nid)["nids"] == [{"nid": nid, "up": True}]
    for size in (1, 5000, 1 << 20):
        brw(guest, nid, "read", size)
        brw(guest, nid, "write", size)


@pytest.mark.parametrize("kind, port", [("o2ib", "rdma_cm port 987"), ("tcp", "TCP port 988")])
def test_a_low_port_without_privilege_says_what_to_do(guest, kind, port):
    result = guest.run("/usr/bin/setpriv", "--bounding-set=-net_bind_service", WEFT, "lnet",
                       "serve", "--nid", f"{guest.addr}@{kind}", check=False)
    assert result.returncode == 1 and f"{port} needs privilege; run as root" in result.stderr


def test_scattered_memory_and_the_mx_layer(guest):
    env = {"LNET_TEST_NID": f"{guest.addr}@o2ib", "WEFT_UNIT_CASE": "scattered_memory_moves_whole"}
    assert "[  PASSED  ] 1 test" in guest.run(BUILD / "tests/unit/lnet/test_node", env=env).output
    assert "[  PASSED  ] 8 test" in guest.run(program("lnet/mx_cases")).output


def test_a_router_with_two_boards(guest):
    """Endpoints 0 on two adapters; the server is endpoint 0 of a third address."""
    guest.shell("ip link add dummy1 type dummy; ip addr add 198.51.100.1/24 dev dummy1;"
                "ip addr add 198.51.100.2/24 dev dummy1; ip link set dummy1 up")
    guest.run("rdma", "link", "add", "rxe1", "type", "rxe", "netdev", "dummy1")
    config = guest.folder / "router.yaml"
    boards = [line.split()[0] for line in guest.run("ibv_devices").stdout.splitlines()[2:]]
    config.write_text("routing: {enable: 1}\nnet:\n" + "".join(
        f"- {{net type: mx{n}, lnd tunables: {{board: {boards.index(f'rxe{n}')}}}}}\n"
        for n in (0, 1)))
    servers = []
    try:
        servers.append(guest.serve(WEFT, "lnet", "serve", "-F", config, ready="^Serving"))
        assert f"{guest.addr}@mx, 198.51.100.1@mx1" in servers[0].output
        servers.append(guest.serve(WEFT, "lnet", "serve", "--nid", "198.51.100.2@mx1", "--route",
                                   "mx:198.51.100.1@mx1", ready="^Serving"))
        for direction in ("read", "write"):
            brw(guest, "198.51.100.2@mx1", direction, 100000, "--route", f"mx1:{guest.addr}@mx")
    finally:
        for server in servers:
            server.stop()
        guest.run("rdma", "link", "delete", "rxe1")
        guest.shell("ip link delete dummy1")
