# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""One fabric across three network namespaces, which share no state folder."""
import hashlib
import os
import random
import re
import signal
import sys
from pathlib import Path

import pytest

from harness import RDMA_CM, WEFT, Cluster, program, run, wait_until

TOPOLOGY = "fat-tree:4,2"
every_way = pytest.mark.parametrize("between", [(0, 1), (1, 0), (1, 2)],
                                    ids=["to-head", "from-head", "members"])


@pytest.fixture(scope="module")
def cluster():
    with Cluster() as made:
        made.up(TOPOLOGY)
        for number, machine in enumerate(made.machines):
            machine.run(f"h{number}", "true")
        yield made


@pytest.fixture
def own_cluster():
    with Cluster() as made:
        yield made.up(TOPOLOGY)


def pingpong(cluster, command="ibv_rc_pingpong", between=(1, 2)):
    for result in cluster.pair(f"{command} -c -n 200 -p {{port}}", between=between):
        assert "200 iters in" in result.stdout and "invalid data" not in result.output, str(result)


def status(machine):
    return machine.weft("status", "--json").json()


def is_active(cluster, host):
    port = cluster.head.weft("addr", "--json", host).json()["adapters"][0]["ports"][0]
    return port["state"].lower() == "active"


@every_way
@pytest.mark.parametrize("kind", ["rc", "uc", "ud", "srq"])
def test_pingpong(cluster, kind, between):
    pingpong(cluster, f"ibv_{kind}_pingpong", between)


@every_way
def test_pingpong_on_events(cluster, between):
    pingpong(cluster, "ibv_rc_pingpong -e -s 200000", between)


@every_way
def test_rping(cluster, between):
    _, client = cluster.pair("rping -s -C 100 -S 4000 -V",
                             "rping -c -C 100 -S 4000 -V -v -a {addr}", between, ready=RDMA_CM)
    assert client.stdout.count("ping data: rdma-ping-") == 100 and "mismatch" not in client.output


@pytest.mark.parametrize("manager, library, device", [
    ("cma", "ofa", "ib0 0"), ("scm", "oscm", "weft0 1"), ("ucm", "oucm", "weft0 1")])
def test_dtest(cluster, manager, library, device):
    registry = cluster.head.folder / "dat.conf"
    registry.write_text(
        f'{manager} u2.0 nonthreadsafe default libdapl{library}.so.2 dapl.2.0 "{device}" ""\n')
    command = f"dtest -P {manager} -b 4096"
    for end in cluster.pair(command, command + " -h {addr}", env={"DAT_OVERRIDE": registry}):
        assert "DAPL Test Complete. PASSED" in end.stdout


@pytest.mark.slow
@every_way
@pytest.mark.parametrize("tool", ["ib_send_bw -s 1048576", "ib_write_lat", "ib_read_bw -R",
                                  "ib_atomic_bw"])
def test_perftest(cluster, tool, between):
    _, client = cluster.pair(f"{tool} -F -n 200 -p {{port}}", between=between,
                             ready=RDMA_CM if "-R" in tool else None)
    assert re.search(r"^ \d+ +200 ", client.stdout, re.M), str(client)


def play(cluster, name, case):
    env = {"WEFT": WEFT, "SOCKET": cluster.head.folder / case}
    sides = [cluster.machines[number].start(f"h{number}", program(f"verbs/{name}"), case,
                                            env={**env, "SIDE": side})
             for number, side in ((1, "active"), (2, "passive"))]
    for side in sides:
        assert "passed\n" in side.wait(50).stdout


# A namespace has one user, and the case that is left out becomes another.
@pytest.mark.parametrize("name, case", [
    (name, case) for name in ("transfer_cases", "error_cases")
    for case in run(program(f"verbs/{name}")).stdout.split() if "undumpable" not in case])
def test_case(cluster, name, case):
    play(cluster, name, case)


def test_mixed_traffic(cluster):
    play(cluster, "fault_cases", "mixed_traffic")


def test_multicast(cluster):
    _, one, two = cluster.machines
    command = ["mckey", "-m", "239.1.2.3", "-b"]
    receiver = one.serve("h1", *command, one.addr("h1"), ready="joined dgid")
    for end in two.run("h2", *command, two.addr("h2"), "-s"), receiver.wait():
        assert "data transfers complete" in end.stdout and "return status 0" in end.stdout


def test_mads_reach_the_fabric_and_other_machines(cluster):
    head, one, two = cluster.machines
    assert (len(re.findall("^Ca", one.run("h1", "ibnetdiscover").stdout, re.M))
            == status(head)["adapters"])
    assert one.run("h1", "saquery", "PR").stdout.count("PathRecord dump") >= 64  # by RMPP
    with one.start("h1", "ibping", "-S") as server:
        server.wait_until(lambda: " 0% packet loss" in two.run(
            "h2", "ibping", "-c", 3, "-f", "-t", 100, head.lid("h1"), check=False).stdout)


def test_counters_show_traffic_between_members(cluster):
    head, one, _ = cluster.machines

    def sent():
        report = head.run("h0", "perfquery", "-x", head.lid("h1"), 1).stdout
        return 4 * int(re.search(r"PortXmitData:\.+(\d+)", report)[1])

    before = sent()
    pingpong(cluster)
    wait_until(lambda: sent() - before >= 200 * 4096, "the counters")
    shown = one.run("h1", "cat", "/sys/class/infiniband/weft0/ports/1/counters/port_xmit_data")
    assert 4 * int(shown.stdout) - before >= 200 * 4096


def test_a_member_pulls_a_cable_and_reads_why_work_failed(cluster):
    _, one, two = cluster.machines
    server = one.serve("h1", "ibv_rc_pingpong", "-n", 10 ** 9)
    with server, two.serve("h2", "ibv_rc_pingpong", "-n", 10 ** 9, one.addr("h1"),
                           ready="remote address") as client:
        two.weft("link", "down", "h1:1")
        try:
            wait_until(lambda: "retry counter exceeded" in client.output + server.output)
            assert "1: DOWN" in one.run(
                "h1", "cat", "/sys/class/infiniband/weft0/ports/1/state").stdout
            assert "the link is not active" in two.weft("log").stdout
        finally:
            two.weft("link", "up", "h1:1")
    wait_until(lambda: is_active(cluster, "h1"))
    pingpong(cluster)


def test_a_member_captures(cluster):
    one = cluster.machines[1]
    file = one.folder / "out.pcap"
    with one.spawn(WEFT, "capture", file) as capture:
        capture.wait_for_output("capturing")
        pingpong(cluster)
        capture.signal(signal.SIGINT)
        capture.wait()
    assert run("tshark", "-r", file).stdout.count("RC Send Last") >= 400


ECHO = """if True:
    import socket
    with socket.create_server(("", 5000)) as server:
        connection, (peer, _) = server.accept()
        connection.sendall(peer.encode() + b"\\n")
        connection.sendall(connection.makefile("rb").read())
    """
ASK = """if True:
    import hashlib, socket, sys
    connection = socket.create_connection((sys.argv[1], 5000))
    answer = connection.makefile("rb")
    print(answer.readline().decode().strip())
    connection.sendall(sys.stdin.buffer.read())
    connection.shutdown(socket.SHUT_WR)
    print(hashlib.sha256(answer.read()).hexdigest())
    """


@every_way
def test_tcp_is_forwarded(cluster, between):
    (server, here), (client, there) = ((cluster.machines[n], f"h{n}") for n in between)
    data = random.Random(1).randbytes(5 << 20)
    refused = client.run(there, sys.executable, "-c", ASK, here, check=False)
    assert "ConnectionRefusedError" in refused.stderr
    with server.start(here, sys.executable, "-c", ECHO):
        client.weft("wait", here, 5000)
        assert client.run(there, sys.executable, "-c", ASK, here, input=data).stdout.split() == [
            client.addr(there), hashlib.sha256(data).hexdigest()]


def test_a_host_lives_where_it_first_ran(cluster):
    head, one, two = cluster.machines
    for machine in head, two:
        refusal = machine.weft("run", "h1", "--", "true", check=False)
        assert refusal.returncode == 1 and "h1 lives on the machine" in refusal.stderr
        assert one.address in refusal.stderr
    assert [each["hosts"][0] for each in status(two)["machines"]] == ["h0", "h1", "h2"]


def test_hosts_of_one_member_do_not_need_the_relay(cluster):
    one = cluster.machines[1]
    relay = status(one)["pid"]
    server = one.serve("h1", "ibv_rc_pingpong", "-n", 10 ** 9, "-s", 65536)
    with server, one.serve("h5", "ibv_rc_pingpong", "-n", 10 ** 9, "-s", 65536, one.addr("h1"),
                           ready="remote address"):
        def received():
            return int(one.run("h1", "cat", "/sys/class/infiniband/weft0/ports/1/counters/"
                               "port_rcv_data").stdout) * 4

        def on_the_wire():
            table = Path(f"/proc/{relay}/net/dev").read_text()
            return int(re.search(r"eth0: *(\d+)", table)[1])

        start, wire = received(), on_the_wire()
        wait_until(lambda: received() - start > 100 << 20, "traffic")
        assert on_the_wire() - wire < 10 << 20


def test_killed_programs_leave_nothing_in_the_relays(cluster):
    _, one, two = cluster.machines

    def holdings():
        return [(len(os.listdir(f"/proc/{pid}/fd")), len(os.listdir(f"/proc/{pid}/task")),
                 Path(f"/proc/{pid}/maps").read_text().count("/memfd:"))
                for machine in cluster.machines for pid in machine.process_ids()
                if Path(f"/proc/{pid}/comm").read_text() == "weft-relay\n"]

    before = holdings()
    assert len(before) == 3
    for victim in 0, 1:
        ends = [one.serve("h1", "rping", "-s", ready=RDMA_CM),
                two.serve("h2", "rping", "-c", "-v", "-a", one.addr("h1"), ready="rdma-ping-9")]
        ends[victim].signal(signal.SIGKILL)
        assert re.search("DISCONNECT EVENT|completion failed",
                         ends[1 - victim].wait(check=False).stderr)
    wait_until(lambda: all(now <= then for relays in zip(holdings(), before)
                           for now, then in zip(*relays)), "the relays to let go")


def checked_stream(cluster, server, client):
    """rping checks every byte, for as long as it runs."""
    first, second = cluster.machines[server], cluster.machines[client]
    return (first.serve(f"h{server}", "rping", "-s", "-V", "-S", 60000, ready=RDMA_CM),
            second.serve(f"h{client}", "rping", "-c", "-V", "-v", "-S", 60000, "-a",
                         first.addr(f"h{server}"), ready="rdma-ping-9"))


def pings(process):
    return process.output.count("ping data")


@pytest.mark.slow
def test_a_partition_and_its_healing_corrupt_nothing(own_cluster):
    cluster = own_cluster
    head, one, two = cluster.machines
    ends = checked_stream(cluster, 1, 2)

    one.plug(False)
    with pytest.raises(AssertionError):
        wait_until(lambda: not ends[1].running, timeout=1)
    one.plug(True)
    so_far = pings(ends[1])
    ends[1].wait_until(lambda: pings(ends[1]) > so_far + 10, "traffic after a short break")

    one.plug(False)
    wait_until(lambda: not is_active(cluster, "h1"), "h1 to lose its cable")
    assert [each["present"] for each in status(two)["machines"]] == [True, False, True]
    wait_until(lambda: "is cut off" in one.weft("status", check=False).stderr)
    for end in ends:
        assert "mismatch" not in end.stop().output
    pingpong(cluster, between=(0, 2))

    one.plug(True)
    cluster.join(one)
    pingpong(cluster)
    assert "has gone" in head.weft("log").stdout and len(status(head)["machines"]) == 3


def cluster_writer(target, source):
    """Unlike a pingpong, it always has a request outstanding."""
    command = ["ib_write_bw", "-F", "-D", 1000, "-s", 4096, "-p", 18600]
    target.serve("h1", *command, ready=18600)
    return source.serve("h2", *command, target.addr("h1"), ready="BW average")


def test_faults_apply_between_machines(own_cluster):
    for fault in "seed 1", "loss all 0.2%", "delay all 100us":
        own_cluster.machines[1].weft("fault", *fault.split())
    play(own_cluster, "fault_cases", "mixed_traffic")


def test_a_killed_machine_loses_its_cables_and_can_join_again(own_cluster):
    cluster = own_cluster
    _, one, two = cluster.machines
    server = one.serve("h1", "ibv_rc_pingpong", "-n", 10 ** 9)
    client = two.serve("h2", "ibv_rc_pingpong", "-n", 10 ** 9, one.addr("h1"),
                       ready="remote address")
    writer = cluster_writer(one, two)
    os.kill(status(one)["pid"], signal.SIGKILL)
    assert "Failed status" in server.wait(check=False).stderr
    wait_until(lambda: not is_active(cluster, "h1"), "h1 to lose its cable")
    assert "Failed status 12" in writer.wait(check=False).output  # retries exceeded
    client.stop()
    assert "No route to host" in two.run("h2", sys.executable, "-c", ASK, "h1", check=False).stderr
    cluster.join(one)
    pingpong(cluster)

    one.weft("down")
    wait_until(lambda: not is_active(cluster, "h1"), "h1 to lose its cable")
    two.run("h1", "true")
    assert status(two)["machines"][2]["hosts"] == ["h1", "h2"]

    cluster.head.weft("down")
    wait_until(lambda: not two.dir.exists() and not two.process_ids(), "the member to stop")
