# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""A fabric's life: weft up, run and down, and what happens when they go wrong."""
import fcntl
import os
import signal
import stat

import pytest

from harness import Fabric, User, wait_until


def fails(net, *arguments, status=1, **options):
    result = net.weft(*arguments, check=False, **options)
    assert result.returncode == status, str(result)
    return result.stderr


def is_gone(net):
    wait_until(lambda: not net.process_ids(), "the fabric's processes to end")
    return not net.dir.exists() or not list(net.dir.iterdir())


def test_up_status_and_down(fabric, user):
    net = fabric(user=user, up=False)
    status = net.weft("up", "fat-tree:4,2", "--json").json()
    assert (status["hosts"], status["switches"]) == (8, 6)
    assert status["links"] == {"total": 16, "active": 16, "waiting": 0, "down": 0}
    assert [(each["host"], each["master"]) for each in status["managers"]] == [("h0", True)]
    assert net.hosts() == [f"h{number}" for number in range(8)]
    assert len({net.addr(host) for host in ("h0", "h1", "h7")}) == 3
    assert "16 active" in net.weft("status").stdout
    net.weft("down")
    assert is_gone(net)
    net.weft("down")


def test_without_a_manager_ports_stay_in_init(fabric):
    net = fabric("pair", "--no-sm")
    assert "State: Initializing" in net.run("h1", "ibstat").stdout
    assert net.weft("status", "--json").json()["links"]["waiting"] == 2


def test_the_manager_runs_where_it_is_told(fabric):
    assert fabric("pair", "--sm-host", "h1").weft("status", "--json").json()["managers"][0][
        "host"] == "h1"


def test_a_command_gets_its_own_fabric_and_gives_its_status(fabric):
    net = fabric(up=False)
    result = net.weft("up", "pair", "--", "sh", "-c", "hostname; weft run h1 -- hostname; exit 7",
                      check=False)
    assert (result.returncode, result.stdout) == (7, "h0\nh1\n"), str(result)
    assert is_gone(net)
    assert "no such program" in fails(net, "up", "pair", "--", "no-such-program", status=127)
    assert is_gone(net)


def test_the_fabric_of_a_command_ends_when_weft_is_killed(fabric):
    net = fabric(up=False)
    job = net.spawn(net.executable, "up", "pair", "--", "sh", "-c", "echo started; read line",
                    input=None)
    job.wait_for_output("started")
    daemon = net.weft("status", "--json").json()["pid"]
    job.signal(signal.SIGKILL)
    wait_until(lambda: daemon not in net.process_ids(), "the daemon to end")
    job.stop()
    net.up("pair")


def test_two_fabrics_run_side_by_side(fabric):
    first, second = fabric("pair"), fabric("pair")
    first.weft("link", "down", "h1:1")
    assert first.addr("h0") != second.addr("h0")
    assert "State: Down" in first.run("h1", "ibstat").stdout
    assert "State: Active" in second.run("h1", "ibstat").stdout


def test_a_second_up_leaves_the_first_alone(fabric):
    net = fabric("pair")
    assert "weft down" in fails(net, "up", "fat-tree:4,2")
    assert net.hosts() == ["h0", "h1"]


def test_of_several_ups_at_once_one_wins(fabric):
    net = fabric(up=False)
    racers = [net.spawn(net.executable, "up", "pair") for _ in range(6)]
    assert sorted(racer.wait(check=False).returncode for racer in racers) == [0, 1, 1, 1, 1, 1]
    assert "State: Active" in net.run("h1", "ibstat").stdout


@pytest.mark.parametrize("command", ["run h0 -- true", "status", "hosts", "link down h0:1", "log"])
def test_with_no_fabric_it_says_how_to_start_one(fabric, command):
    assert "weft up" in fails(fabric(up=False), *command.split())


def test_wrong_names_get_the_nearest_ones(fabric):
    net = fabric("fat-tree:4,2")
    assert "h7" in fails(net, "run", "h77", "--", "true")
    assert "spine1" in fails(net, "link", "down", "spin1:1")
    assert "4" in fails(net, "link", "down", "spine1:9").replace("spine1:9", "")


@pytest.mark.parametrize("arguments, cause", [
    (["cut.topo"], "cut.topo:"),
    (["missing.topo"], "missing.topo"),
    (["pair", "--sm-host", "h2"], "h1"),
    (["pair", "--sm-config", "missing.conf"], "missing.conf"),
    (["pair", "--sm-config", "bad.conf"], "bad.conf:1"),
])
def test_a_failed_up_names_the_cause_and_leaves_nothing(fabric, arguments, cause):
    net = fabric(up=False)
    text = net.weft("topo", "fat-tree:4,2").stdout
    (net.folder / "cut.topo").write_text(text[:len(text) // 2])
    (net.folder / "bad.conf").write_text("lmc many\n")
    assert cause in fails(net, "up", *arguments)
    assert is_gone(net)


def test_an_island_is_named_and_the_rest_comes_up(fabric):
    net = fabric(up=False)
    (net.folder / "net").write_text(
        'Hca 1 "near"\n[1] "main"[1]\n\nSwitch 2 "main"\n[1] "near"[1]\n\n'
        'Hca 1 "far"\n[1] "island"[1]\n\nSwitch 2 "island"\n[1] "far"[1]\n')
    assert "island" in net.weft("up", "net").stderr
    assert "State: Active" in net.run("near", "ibstat").stdout
    assert "State: Initializing" in net.run("far", "ibstat").stdout


@pytest.mark.parametrize("again", ["up", "down"])
def test_a_killed_daemon_blocks_nothing(fabric, again):
    net = fabric("pair")
    server = net.serve("h1", "ibv_rc_pingpong", "-e")
    os.kill(net.weft("status", "--json").json()["pid"], signal.SIGKILL)
    wait_until(lambda: net.weft("status", check=False).returncode, "the daemon to be missed")
    if again == "down":
        server.stop()
        net.weft("down")
        assert is_gone(net)
    net.up("pair")
    assert "1000 iters" in net.pair("ibv_rc_pingpong -p {port}")[1].stdout


def test_down_waits_for_a_dying_daemon_to_let_go_of_its_folder(fabric):
    net = fabric(up=False)
    net.dir.mkdir(mode=0o700)
    (net.dir / "fabric.log").touch()
    with open(net.dir / "fabric.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        down = net.spawn(net.executable, "down")
        down.wait_for_output("no fabric is running")
    down.wait()
    assert is_gone(net)


def test_killed_programs_leave_nothing_in_the_daemon(fabric):
    net = fabric("pair")
    daemon = net.weft("status", "--json").json()["pid"]

    def held():
        return (net.weft("status", "--json").json()["programs"],
                len(os.listdir(f"/proc/{daemon}/fd")))

    before = held()
    for command, ready in (("ibv_srq_pingpong", None), ("ibping -S", lambda _: held()[0] > 1)):
        server = net.serve("h1", *command.split(), ready=ready)
        server.signal(signal.SIGKILL)
        server.wait(check=False)
        wait_until(lambda: held()[0] == before[0] and held()[1] <= before[1] + 1,
                   "the daemon to let go")


def test_a_fabric_ends_with_its_folder(fabric):
    net = fabric("pair")
    net.spawn("rm", "-rf", net.dir).wait(check=False)
    wait_until(lambda: not net.process_ids(), "the fabric to end")
    net.up("pair")


def test_a_folder_in_other_use_is_left_whole(fabric):
    net = fabric(up=False)
    net.dir.mkdir(mode=0o700)
    (net.dir / "fabric.log").write_text("mine")
    assert "fabric.log" in fails(net, "up", "pair")
    assert (net.dir / "fabric.log").read_text() == "mine"
    (net.dir / "fabric.log").rename(net.dir / "notes")
    net.up("pair").weft("down")
    assert [each.name for each in net.dir.iterdir()] == ["notes"]


def test_other_users_cannot_reach_a_fabric(fabric):
    net = fabric("pair")
    assert stat.S_IMODE(net.dir.stat().st_mode) == 0o700
    other = User.ordinary()
    if not other:
        pytest.skip("only root can act as a second user")
    net.folder.chmod(0o755)
    with Fabric(other) as stranger:
        for mode in (0o700, 0o777):
            net.dir.chmod(mode)
            for command in ("run h0 -- ibstat", "status", "down", "up pair"):
                assert str(net.dir) in fails(stranger, *command.split(), env={"WEFT_DIR": net.dir})
    net.dir.chmod(0o700)
    assert "State: Active" in net.run("h0", "ibstat").stdout


@pytest.mark.slow
def test_a_full_subnet_gets_every_lid(fabric):
    net = fabric(up=False)
    leaves = 194
    hosts = 49151 - leaves - 1
    lines = ['Switch 254 "top"', *(f'[{leaf + 1}] "s{leaf}"[254]' for leaf in range(leaves))]
    for leaf in range(leaves):
        mine = list(enumerate(range(leaf, hosts, leaves), 1))
        lines += ["", f'Switch 254 "s{leaf}"', *(f'[{port}] "h{host}"[1]' for port, host in mine),
                  f'[254] "top"[{leaf + 1}]']
        for port, host in mine:
            lines += ["", f'Hca 1 "h{host}"', f'[1] "s{leaf}"[{port}]']
    (net.folder / "full").write_text("\n".join(lines) + "\n")
    net.up("full", timeout=200)
    everyone = net.weft("hosts", "--json", timeout=100).json()["hosts"]
    lids = {each["adapters"][0]["ports"][0]["lid"]: each["name"] for each in everyone}
    assert len(lids) == hosts and 0 not in lids
    assert "SMINFO_MASTER" in net.run(lids[max(lids)], "sminfo").stdout
    assert "49151" in net.run("h0", "smpquery", "portinfo", 49151).stdout
    ends = (lids[min(lids)], lids[max(lids)])
    assert "1000 iters" in net.pair("ibv_rc_pingpong -c -p {port}", hosts=ends)[1].stdout
