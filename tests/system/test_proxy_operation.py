# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The proxy as a service: its configuration, who may use it, and clients that misbehave."""
import os
import re
import signal
import time
from pathlib import Path

import pytest

from harness import User, program, wait_until
from harness.dat import equip
from harness.paths import installed_weft
from harness.proxy import Proxy


@pytest.fixture
def net(fabric):
    return equip(fabric("pair"))


def query(net, env, *wrapper):
    """What dtestx prints of the provider."""
    return net.run("h0", *wrapper, "dtestx", "-P", "mcm", "-q", check=False,
                   env={**env, "DAPL_DBG_TYPE": "0x23"}).output


def start_pair(net, proxy, rounds):
    command = [program("dat/mixed"), "mcm", 1, rounds, 100000, net.folder / "address"]
    server = net.start("h1", *command, "serve")
    server.wait_for_output("ready")
    client = net.start("h0", *command, "ask", env=proxy.client("mfo"))
    client.wait_for_output("connected")
    return server, client


def test_with_no_proxy_opening_says_so(net):
    output = query(net, {"WEFT_PROXY": net.folder / "none", "DAPL_MCM_MODE": "mfo"})
    assert f"no proxy is running at {net.folder}/none; start `weft proxy" in output
    assert "must be hst, mss, mxs, mfo or auto" in query(net, {"DAPL_MCM_MODE": "mic"})
    result = net.weft("proxy", "status", "--socket", net.folder / "none", check=False)
    assert result.returncode == 1 and "no proxy is running" in result.stderr


def test_the_kind_is_detected(net):
    env = Proxy(net, "h0").client(None)
    assert "endpoint is hst" in query(net, env)
    assert "endpoint is mss" in query(net, {**env, "DAPL_MCM_ALWAYS_PROXY": "1"})
    assert "endpoint is mfo" in query(net, {**env, "DAPL_MCM_MFO": "1"})
    cpus = net.run("h0", "sh", "-c",
                   "cd -P /sys/class/infiniband/weft0/device && /bin/pwd -P").stdout
    Path(cpus.strip(), "local_cpulist").write_text("900-903,1000\n")
    assert "endpoint is mxs" in query(net, env)
    assert "endpoint is hst" in query(net, {"WEFT_PROXY": net.folder / "none"})


def test_without_proxy_in_a_far_client_receives_for_itself(net):
    assert "endpoint is mss" in query(net, Proxy(net, "h0", mcm_proxy_in=0).client("mxs"))


def test_mss_can_be_forbidden(net):
    assert "endpoint is mxs" in query(net, Proxy(net, "h0", allow_mss=0).client("mss"))


def test_a_polling_proxy_needs_no_bell(net):
    proxy = Proxy(net, "h0", mcm_op_poll=1)
    for end in start_pair(net, proxy, 20):
        end.wait()
    status = proxy.status()
    assert status["segments_out"] > 100 and status["bells_heard"] <= 1  # its closing is heard


def test_running_out_of_descriptors_fails_only_that_call(net):
    result = net.run("h0", program("dat/cases"), "mcm", "special.no_descriptor_is_left",
                     env=Proxy(net, "h0").client("mfo"))
    assert "ulimit -n" in result.stderr and "has gone" not in result.stderr


def test_eager_data_that_is_lost_breaks_the_connection(net):
    proxy = Proxy(net, "h0", mcm_eager_completion=1)
    result = net.run("h0", program("dat/cases"), "mcm", "special.eager_sends_are_overtaken",
                     env={**proxy.client("mfo"), "CLIENTS_PROXY_PID": str(proxy.status()["pid"])})
    assert result.stdout.endswith("passed\n")


def test_status_shows_each_direction_and_a_killed_client_leaves_nothing(net):
    def held():
        pid = proxy.status()["pid"]
        maps = Path(f"/proc/{pid}/maps").read_text()
        return len(os.listdir(f"/proc/{pid}/fd")), maps.count("weft-proxy-")

    proxy = Proxy(net, "h0")
    for end in start_pair(net, proxy, 1):
        end.wait()
    wait_until(lambda: not proxy.status()["clients"])
    descriptors, _ = held()
    server, client = start_pair(net, proxy, 10 ** 9)
    [connection] = proxy.status()["connections"]
    assert (connection["path_out"], connection["path_in"]) == ("proxy-direct", "direct-proxy")
    assert "proxy-direct" in net.weft("proxy", "status", "--socket", proxy.socket).stdout
    client.signal(signal.SIGKILL)
    assert server.wait(check=False).stdout.endswith("broken\n")
    wait_until(lambda: held()[0] <= descriptors and not held()[1], "the client's things to go")


def test_an_idle_link_sleeps(net):
    def switches():
        return re.findall(r"ctxt_switches.*", Path(f"/proc/{pid}/status").read_text())

    proxy = Proxy(net, "h0")
    pid = proxy.status()["pid"]
    net.serve("h0", program("dat/cases"), "mcm", "special.report_requests",
              env=proxy.client("mfo"), ready="qualifier")

    def is_still():
        before = switches()
        time.sleep(0.3)
        return switches() == before

    wait_until(is_still, "the proxy to sleep")


MISDEEDS = {
    "slot_beyond_the_buffer": "expelled", "length_beyond_the_slot": "expelled",
    "write_before_connecting": "expelled", "one_receive_too_many": "expelled",
    "impossible_mark": "expelled", "short_request": "expelled", "stall": "expelled",
    "end_the_call_of_another": "expelled", "command_the_call_of_another": "tolerated",
    "shrink_the_files": "tolerated", "exhaust_the_quota": "tolerated",
}


def test_a_rogue_client_harms_no_other(net):
    proxy = Proxy(net, "h0", max_connections=8)
    server, client = start_pair(net, proxy, 200)
    server.signal(signal.SIGSTOP)
    for misdeed, verdict in MISDEEDS.items():
        output = net.spawn(program("dat/rogue"), proxy.socket, misdeed).wait().stdout
        assert output.endswith(verdict + "\n"), misdeed
        assert misdeed != "exhaust_the_quota" or "see max_connections" in output
    server.signal(signal.SIGCONT)
    assert all(end.wait().stdout.endswith("passed\n") for end in (server, client))


def test_the_number_of_clients_is_bounded(net):
    env = Proxy(net, "h0", max_clients=1).client("mfo")
    net.serve("h0", program("dat/cases"), "mcm", "special.report_requests", env=env,
              ready="qualifier")
    assert "max_clients" in query(net, env)


def test_credentials_decide_who_may_connect(net):
    def status(proxy):
        return net.spawn(installed_weft(), "proxy", "status", "--socket", proxy.socket,
                         user=user).wait(check=False)

    user = User.ordinary()
    if not user:
        pytest.skip("needs root, to be two users")
    net.folder.chmod(0o755)
    assert "Permission denied; see allow_user" in status(Proxy(net, "h0")).stderr
    proxy = Proxy(net, "h1", allow_user=user.uid + 1)
    assert f"user {user.uid} is not allowed" in status(proxy).stderr
    proxy.process.stop()
    assert "clients: 0" in status(Proxy(net, "h1", allow_group=user.gid)).stdout


def test_each_option_works_or_is_reported(net):
    conf = net.folder / "mpxyd.conf"
    conf.write_bytes(b"\xef\xbb\xbf# saved on Windows\r\nSCIF_PORT_ID 68\r\n"
                     b"  buffer_pool_mb\t4  # small\r\nmcm_depth 500\r\n")
    report = net.weft("check", conf).output
    assert "scif_port_id" in report.lower() and "mcm_depth" in report and "no effect" in report
    conf.write_text("log_level 0\nbuffer_pool_mb lots\n")
    result = net.run("h0", net.executable, "proxy", "--config", conf, check=False)
    assert result.returncode == 1 and "mpxyd.conf:2" in result.stderr and "lots" in result.stderr


def test_as_mpxyd_it_detaches_and_is_stopped(net):
    mpxyd, socket, conf = (net.folder / name for name in ("mpxyd", "socket", "conf"))
    mpxyd.symlink_to(net.executable)
    conf.write_text(f"socket {socket}\nlock_file {net.folder}/lock\nlog_file {net.folder}/log\n")
    net.run("h0", mpxyd, "-O", conf)
    assert "endpoint is mfo" in query(net, {"WEFT_PROXY": socket, "DAPL_MCM_MODE": "mfo"})
    assert "another proxy holds it" in net.run("h0", mpxyd, "-O", conf, check=False).stderr
    net.run("h0", mpxyd, "-O", conf, "-k")
    assert not socket.exists() and "the proxy is ready" in (net.folder / "log").read_text()
