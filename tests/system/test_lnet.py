# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""`weft lnet` and the library, as their users run them, over each network."""
import os
import re
import signal
import socket
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
from lnet_peers import Flood, Server

from harness import BUILD, ROOT, WEFT, User, free_port, program, require, run, wait_until

NETS = ["tcp", "o2ib", "mx"]
MODULES = {"tcp": "ksocklnd", "o2ib": "ko2iblnd", "mx": "kmxlnd"}
each_net = pytest.mark.parametrize("kind", NETS)
each_rdma_net = pytest.mark.parametrize("kind", NETS[1:])


class Site:
    """A fabric, and a port for LNet on it."""

    def __init__(self, net):
        self.net, self.port = net, free_port()
        self.addresses = {host: net.addr(host) for host in net.hosts()}

    def nid(self, host, kind):
        return f"{self.addresses[host]}@{kind}"

    def serve(self, host, kinds, *flags):
        nids = ",".join(self.nid(host, kind) for kind in kinds.split(","))
        return Server(self.net, host, nids, "--port", self.port, *flags)

    def lnet(self, host, *words, **options):
        return self.net.run(host, WEFT, "lnet", "--port", self.port, *words, **options)

    def brw(self, host, nid, direction, size, *flags, count=12):
        report = self.lnet(host, "selftest", nid, "brw", direction, f"size={size}", "check=full",
                           "--count", count, "--json", *flags).json()
        assert (report["rpcs"], report["failed"], report["bytes"]) == (count, 0, count * size)

    def fails(self, host, nid, *flags):
        """The step and the cause of a ping that must fail."""
        result = self.lnet(host, "ping", nid, "--json", *flags, check=False)
        report = result.json()
        assert result.returncode == 1 and f"failed at the {report['step']} step" in result.stderr
        return f"{report['step']}: {report['error']}"

    def flood(self, host, role, kinds, *options):
        nids = ",".join(self.nid(host, kind) for kind in kinds.split(","))
        return Flood(self.net, host, role, nids, f"lnet.accept_port={self.port}",
                     f"ko2iblnd.service={self.port}", *options)


@pytest.fixture(scope="module")
def site(module_fabric):
    return Site(module_fabric("fat-tree:4,2"))


def started(*floods):
    for flood in floods:
        flood.answer()
    return floods


@each_net
def test_ping_and_brw(site, kind):
    with site.serve("h0", kind) as server:
        assert f"12345-{server.nid} up" in site.lnet("h7", "ping", server.nid).stdout
        report = site.lnet("h7", "selftest", server.nid, "ping", "-c", 500, "--json").json()
        assert report["rpcs"] == 500
        sizes = [1, 3976, 3977, 65537, 1 << 20]
        for size in sizes:
            site.brw("h7", server.nid, "read", size)
            site.brw("h7", server.nid, "write", size)
        totals = server.totals()
    assert totals["bytes_read"] == totals["bytes_written"] == 12 * sum(sizes)
    assert totals["failed"] == totals["protocol_errors"] == totals["dropped"] == 0


def test_the_port_flag_overrides_an_interfaces_own(site, tmp_path):
    nid, config = site.nid("h0", "o2ib"), tmp_path / "lnet.yaml"
    config.write_text(f"net:\n- {{net: o2ib, nid: {nid}, tunables: {{service: 1}}}}\n")
    with site.net.serve("h0", WEFT, "lnet", "serve", "--port", site.port, "-F", config,
                        ready="^Serving"):
        assert f"{nid} up" in site.lnet("h7", "ping", nid).stdout


def test_tcp_on_loopback_needs_no_fabric_and_no_root(fabric, user):
    net, port = fabric(up=False, user=user), free_port()
    server = net.spawn(net.executable, "lnet", "serve", "--nid", "127.0.0.1@tcp", "--port", port)
    server.wait_for_output("^Serving 127.0.0.1@tcp")
    for direction in ("read", "write"):
        for size in ("1", "1M"):
            assert "20 RPCs" in net.weft("lnet", "selftest", "127.0.0.1@tcp", "brw", direction,
                                         f"size={size}", "check=full", "-c", 20, "--port",
                                         port).stdout
    rows = Path("/proc/net/tcp").read_text()
    assert re.findall(rf" (\w+):{port:04X} 00000000:0000 0A", rows) == ["0100007F"]


@each_rdma_net
def test_library(site, kind):
    result = site.net.run("h1", BUILD / "tests/unit/lnet/test_node", timeout=100,
                          env={"LNET_TEST_NID": site.nid("h1", kind)})
    assert "[  PASSED  ] 16 test" in result.output


def test_mx_layer(site):
    assert "[  PASSED  ] 8 test" in site.net.run("h1", program("lnet/mx_cases")).output


@pytest.mark.parametrize("threads", [1, 4])
def test_n_waitd_is_the_number_of_completion_threads(site, threads):
    with site.serve("h0", "mx", "-o", f"mx.n_waitd={threads}") as server:
        site.brw("h1", server.nid, "write", 1 << 20)
        names = [path.read_text()
                 for path in Path(f"/proc/{server.process.pid}/task").glob("*/comm")]
    assert sum("lnet" in name for name in names) == threads


@pytest.mark.parametrize("polls, state", [(0, "S"), (2**31 - 1, "R")])
def test_polling_decides_whether_an_idle_thread_sleeps(site, polls, state):
    with site.serve("h0", "mx", "-o", f"mx.polling={polls}") as server:
        site.brw("h1", server.nid, "read", 50000)
        stat, = (path for path in Path(f"/proc/{server.process.pid}/task").glob("*/stat")
                 if "lnet" in path.read_text())
        wait_until(lambda: all(stat.read_text().split()[2] == state for _ in range(200)))


def test_live_rates_and_percentiles(site):
    with site.serve("h0", "mx") as server:
        client = site.net.start("h1", WEFT, "lnet", "selftest", server.nid, "brw", "read",
                                "size=4k", "--interval", "20ms", "--duration", 600)
        client.wait_for_output(r"(^ +\d+\.\d .*\n){3}")
        client.signal(signal.SIGINT)
        output = client.wait().stdout
    assert output.split()[:5] == ["seconds", "RPC/s", "MiB/s", "p50", "us"]
    rate, mib, *latencies, failed = map(float, re.search(r"total(.*)", output)[1].split())
    assert mib == pytest.approx(rate / 256, abs=0.1) and 0 < latencies[0] and not failed
    assert latencies == sorted(latencies)


@pytest.mark.parametrize("near, far",
                         [("tcp", "o2ib"), ("o2ib", "mx"), ("mx", "tcp"), ("mx1", "mx2")])
def test_router(site, near, far):
    buffers = ["-o", "lnet.large_router_buffers=2", "-o", "lnet.small_router_buffers=1"]
    route = ["--route", f"{far}:{site.nid('h3', near)}"]
    with site.serve("h3", f"{near},{far}", "--forward", *buffers) as router, \
            site.serve("h0", far, "--route", f"{near}:{site.nid('h3', far)}") as server:
        assert f"12345-{server.nid} up" in site.lnet("h7", "ping", server.nid, *route).stdout
        for size in (1, 4000, 1 << 20):
            site.brw("h7", server.nid, "read", size, *route)
            site.brw("h7", server.nid, "write", size, *route)
        totals = router.totals()
    assert totals["forwarded"] > 6 * 12 * 3 and totals["dropped"] == totals["rpcs"] == 0


@pytest.mark.parametrize("near, far", [("tcp", "mx"), ("o2ib", "tcp"), ("mx", "o2ib")])
def test_a_client_on_the_routers_own_host(site, near, far):
    with site.serve("h3", f"{near},{far}", "--forward") as router, \
            site.serve("h0", far, "--route", f"{near}:{site.nid('h3', far)}") as server:
        for direction in ("read", "write"):
            site.brw("h3", server.nid, direction, 50000, "--route", f"{far}:{router.nid}")
        assert router.totals()["forwarded"] > 2 * 12 * 3


def test_a_router_between_its_two_boards(fabric, tmp_path):
    adapters = ["h0 HCA-1", "gate HCA-1", "gate HCA-2", "h1 HCA-1"]
    topology, config = tmp_path / "boards.net", tmp_path / "router.yaml"
    topology.write_text('Switch 4 "s"\n'
                        + "".join(f'[{i + 1}] "{name}"[1]\n' for i, name in enumerate(adapters))
                        + "".join(f'\nHca 1 "{name}"\n[1] "s"[{i + 1}]\n'
                                  for i, name in enumerate(adapters)))
    config.write_text("routing: {enable: 1}\nnet:\n- {net type: mx, lnd tunables: {board: 0}}\n"
                      "- {net type: mx1, lnd tunables: {board: 1}}\n")
    site = Site(fabric(topology))
    router = site.net.serve("gate", WEFT, "lnet", "serve", "-F", config, ready="^Serving")
    near, far = re.search(r"Serving (\S+@mx), (\S+@mx1), and forwarding", router.output).groups()
    with site.serve("h1", "mx1", "--route", f"mx:{far}") as server:
        site.brw("h0", server.nid, "write", 1 << 20, "--route", f"mx1:{near}")
        site.brw("gate", near, "read", 50000, "-o", "mx.board=1")
        # Without the second board the gateway still answers, but nothing passes it.
        site.net.weft("link", "down", "s:3")
        assert "answered" in site.lnet("h0", "ping", near).stdout
        assert site.fails("h0", server.nid, "--route", f"mx1:{near}", "--timeout",
                          0.3).startswith("response")
    for board, words in ((1, "its address is on board 0, not on board 1"), (2, "not on board 2")):
        assert words in site.lnet("gate", "serve", "--nid", near, "-o", f"mx.board={board}",
                                  check=False).stderr


def test_two_routers_in_a_row_and_one_that_is_down(site):
    nid = site.nid
    with site.serve("h2", "tcp,o2ib", "--forward", "--route", f"mx:{nid('h3', 'o2ib')}"), \
            site.serve("h3", "o2ib,mx", "--forward", "--route", f"tcp:{nid('h2', 'o2ib')}"), \
            site.serve("h0", "mx", "--route", f"tcp:{nid('h3', 'mx')}") as server:
        routes = ["--route", f"mx {nid('h5', 'tcp')}:0 {nid('h2', 'tcp')}:1"]
        site.brw("h7", server.nid, "write", 100000, *routes)


@each_net
@pytest.mark.parametrize("threads", [1, 3])
def test_two_peers_flood_each_other_with_the_fewest_credits(site, kind, threads):
    fewest = {"tcp": ["peer_credits=1", "credits=1"], "o2ib": ["peer_credits=2", "credits=1"],
              "mx": ["credits=1", "ntx=4"]}[kind]
    options = [f"{MODULES[kind]}.{option}" for option in (*fewest, f"n_waitd={threads}")]
    with site.flood("h0", "node", kind, *options) as one, \
            site.flood("h7", "node", kind, *options) as two:
        started(one, two)
        one.process.send(f"flood {two.nid} 64 3000")
        two.process.send(f"flood {one.nid} 64 3000")
        reports = [one.answer(), two.answer(), one.ask("report"), two.ask("report")]
    for report in reports:
        assert (report["ok"], report["wrong"], report["protocol_errors"]) == (3000, 0, 0)
    assert reports[2]["served"] > 1000 and reports[3]["served"] > 1000


@pytest.mark.parametrize("kind, one, other", [
    ("o2ib", "peer_credits=128 peer_credits_hiw=100 max_frags=256", "peer_credits=4 max_frags=16"),
    ("mx", "credits=200 eager_size=65536 cksum=1", "credits=2 eager_size=512 polling=50"),
])
@pytest.mark.parametrize("swap", [False, True])
def test_unequal_peers_negotiate(site, kind, one, other, swap):
    """LUDOC-286. Also LU-12569: credits return though the depth is below the high water mark."""
    sides = [[f"{MODULES[kind]}.{option}" for option in side.split()] for side in (one, other)]
    with site.flood("h0", "node", kind, *sides[swap]) as server, \
            site.flood("h7", "client", kind, *sides[not swap]) as client:
        started(server, client)
        report = client.ask(f"flood {server.nid} 32 1500")
        assert (report["ok"], report["wrong"], report["connections"]) == (1500, 0, 1)
        assert server.ask("report")["wrong"] == 0


def test_multi_rail_spreads_and_shuns_a_dead_rail(site):
    with site.flood("h0", "node", "o2ib,mx") as server, \
            site.flood("h7", "node", "mx,o2ib") as client:
        started(server, client)
        client.ask(f"discover {server.nid}")
        report = client.ask(f"flood {server.nid} 8 500")
        assert (report["ok"], report["connections"]) == (500, 2)
    # A node that advertises a network on which we cannot reach it, as after a careless reboot.
    with site.flood("h0", "node", "mx,o2ib", "kmxlnd.ep_id=5") as server, \
            site.flood("h7", "client", "mx,o2ib") as client:
        started(server, client)
        client.ask(f"discover {site.nid('h0', 'o2ib')}")
        report = client.ask(f"flood {server.nid} 8 500")
        assert (report["ok"], report["failed"]) == (500, 0) and 0 < report["resent"] < 50


@each_net
def test_a_killed_server_is_recognised_when_it_returns(site, kind):
    with site.flood("h7", "node", kind) as client:
        with site.flood("h0", "node", kind) as server:
            started(server, client)
            client.process.send(f"flood {server.nid} 8 0")
            wait_until(lambda: server.ask("report")["served"] > 50)
        client.process.wait_for_output("first failure")
        with site.flood("h0", "node", kind) as server:
            wait_until(lambda: server.ask("report")["served"] > 50)
            report = client.ask("stop")
    assert report["peer_restarts"] == 1 and report["wrong"] == 0


@each_net
def test_a_stuck_peer_does_not_starve_a_new_one(site, kind):
    limit = "kmxlnd.ntx=4" if kind == "mx" else f"{MODULES[kind]}.credits=4"
    with site.flood("h0", "node", kind, limit) as node, site.flood("h1", "node", kind) as stuck:
        started(node, stuck)
        node.process.send(f"flood {stuck.nid} 64 0")
        wait_until(lambda: stuck.ask("report")["served"] > 50)
        stuck.process.signal(signal.SIGSTOP)
        assert "answered" in site.lnet("h2", "ping", node.nid).stdout


@each_net
def test_max_peers(site, kind):
    with site.flood("h0", "node", kind, f"{MODULES[kind]}.max_peers=1") as server:
        with site.flood("h1", "client", kind) as first:
            started(server, first)
            first.ask(f"discover {server.nid}")
            assert re.match("handshake: .*no room", site.fails("h2", server.nid))
        wait_until(lambda: not site.lnet("h2", "ping", server.nid, check=False).returncode)


@each_net
def test_a_failed_ping_names_the_step_and_the_cause(site, kind):
    assert re.match("connect: .*nothing .* is LNet up", site.fails("h1", site.nid("h0", kind)))
    with site.serve("h0", kind) as server:
        assert re.match("handshake: .*network number", site.fails("h1", server.nid + "1"))
        assert re.match("route: .*no interface on tcp4",
                        site.fails("h1", site.nid("h0", "tcp4"), "--nid", site.nid("h1", kind)))
        server.process.signal(signal.SIGSTOP)
        assert re.match("(connect|handshake): .*timed out",
                        site.fails("h1", server.nid, "--timeout", 0.2))


def test_a_ping_says_when_the_gateway_or_the_fabric_is_at_fault(site):
    with site.serve("h3", "tcp,mx") as gateway:
        assert re.match("response: .*does not forward",
                        site.fails("h1", site.nid("h0", "mx"), "--route", f"mx:{gateway.nid}",
                                   "--timeout", 0.7))
    site.net.weft("link", "down", "h6:1")
    assert re.match("resolve: ", site.fails("h1", site.nid("h6", "o2ib"), "--timeout", 0.5))


def test_a_host_without_an_adapter_is_told_so(weft):
    if Path("/dev/infiniband").exists():
        pytest.skip("this host has an adapter")
    for kind in NETS[1:]:
        result = weft("lnet", "serve", "--nid", f"127.0.0.1@{kind}", check=False)
        assert result.returncode == 1 and "no RDMA adapter" in result.stderr


@pytest.mark.parametrize("kind, words",
                         [("tcp", "TCP port {} is in use"), ("o2ib", "rdma_cm port {} is in use"),
                          ("mx", "endpoint 3 is in use")])
def test_an_address_in_use_is_named(site, kind, words):
    with site.serve("h0", kind, "-o", "mx.ep_id=3") as server:
        second = site.lnet("h0", "serve", "--nid", server.nid, "-o", "mx.ep_id=3", check=False)
        assert second.returncode == 1 and words.format(site.port) in second.stderr
        # A client on the same host picks its own endpoint, and dials the one that it is given.
        assert "answered" in site.lnet("h0", "ping", server.nid, "-o", "mx.ep_id=3").stdout


def test_a_low_port_without_privilege_says_what_to_do(fabric):
    if int(Path("/proc/sys/net/ipv4/ip_unprivileged_port_start").read_text()) <= 988:
        pytest.skip("here anybody may take port 988")
    result = fabric(up=False, user=User.ordinary()).weft("lnet", "serve", "--nid", "127.0.0.1@tcp",
                                                         check=False)
    assert result.returncode == 1
    assert re.search("988 needs privilege.*cap_net_bind_service.*--port", result.stderr)


def test_calls_from_high_ports(site):
    high = ["-o", "tcp.use_privileged_port=0"]
    with site.serve("h0", "tcp", "-o", "lnet.accept=secure") as server:
        assert re.match("handshake: .*cap_net_bind_service.*accept=all",
                        site.fails("h1", server.nid, *high))
        server.process.wait_for_output("not privileged")
        if os.geteuid() == 0:
            site.brw("h1", server.nid, "read", 50000)
    with site.serve("h0", "tcp", "-o", "lnet.accept=all") as server:
        site.brw("h1", server.nid, "write", 50000, *high)
    with site.serve("h0", "o2ib", "-o", "o2ib.require_privileged_port=1") as server:
        assert "privileged port" in site.fails("h1", server.nid, "-o", "o2ib.use_privileged_port=0")
        site.brw("h1", server.nid, "read", 50000)


@pytest.mark.parametrize("text", [
    'options lnet networks="o2ib1(ib9,ib0),mx"\noptions kmxlnd ep_id=4 board=0\n',
    "net:\n- net type: o2ib1\n  local NI(s):\n  - interfaces: {0: ib9}\n  - interfaces: {0: ib0}\n"
    "- net type: mx\n  local NI(s):\n  - lnd tunables: {ep_id: 4}\n    CPT: \"[0,1]\"\n",
])
def test_a_missing_interface_leaves_the_others_and_adds_none(site, tmp_path, weft, text):
    path = tmp_path / "lnet.conf"
    path.write_text(text)
    assert weft("check", "--json", path).json()["kind"] == "lnet-config"
    with site.net.start("h0", WEFT, "lnet", "serve", "-F", path, "--port", site.port) as server:
        server.wait_for_output("^Serving")
        assert "the interface ib9 is missing" in server.output
        report = site.lnet("h1", "ping", site.nid("h0", "mx"), "-F", path, "--json").json()
    assert [entry["nid"] for entry in report["nids"]] == [site.nid("h0", "o2ib1"),
                                                          site.nid("h0", "mx")]


@pytest.mark.parametrize("words, complaint", [
    ("", "expected serve, ping or selftest"), ("serve", "needs --nid"), ("ping", "one NID"),
    ("ping 0@lo --forward", "--forward means nothing to ping"),
    ("ping 127.0.0.1@ib", "unknown network"),
    ("selftest 0@lo brw", "read or write"), ("selftest 0@lo brw read size=2M", "from 1 to 1048576"),
    ("selftest 0@lo brw read size=0", "from 1 to"),
    ("selftest 0@lo brw read check=some", "none, simple or full"),
    ("ping 0@lo -o mx.credit=3", "did you mean credits"),
    ("ping 0@lo --timeout nan", "a time such as"),
])
def test_wrong_usage(weft, words, complaint):
    result = weft("lnet", *words.split(), check=False)
    assert result.returncode == 2 and complaint in result.stderr


def test_the_example_builds_against_the_installed_library(site, tmp_path):
    require("pkg-config")
    subprocess.run(["meson", "install", "-C", BUILD, "--no-rebuild", "--quiet", "--destdir",
                    tmp_path], check=True)
    library = next(tmp_path.glob("**/libweft-lnet.so"))
    flags = run("pkg-config", "--define-prefix", "--cflags", "--libs", "weft-lnet",
                env={"PKG_CONFIG_PATH": library.parent / "pkgconfig"}).stdout.split()
    example = tmp_path / "hello"
    run("cc", "-std=c99", "-pedantic", "-Wall", "-Werror", ROOT / "examples/lnet/hello.c",
        "-o", example, *flags, "-pthread", f"-Wl,-rpath,{library.parent}")
    with site.net.start("h0", example, site.nid("h0", "o2ib")) as server:
        server.wait_for_output("waiting")
        client = site.net.run("h1", example, site.nid("h1", "o2ib"), site.nid("h0", "o2ib"),
                              "good day")
        assert "8 bytes arrived" in client.stdout and "says: good day" in server.wait().stdout
    declared = re.findall(r"^(?!typedef)\w.*?\b(lnet_\w+)\(",
                          (ROOT / "include/weft/lnet.h").read_text(), re.M)
    assert sorted(re.findall(r" T (\w+)", run("nm", "-D", library).stdout)) == sorted(declared)


def test_the_manuals_have_every_flag_option_and_function(weft):
    for source, pattern, manual in [
        ("src/cli/lnet/commands.c", r'^\t\{ "([\w-]+)", \w+_argument', "man/weft-lnet.1"),
        ("src/lnet/config/options.c", r'"(\w+)", FIELD', "docs/lnet.md"),
        ("include/weft/lnet.h", r"^(?!typedef)\w.*?\b(lnet_\w+)\(", "man/weft-lnet.3"),
    ]:
        names = set(re.findall(pattern, (ROOT / source).read_text(), re.M))
        words = re.findall(r"\w[\w-]*", (ROOT / manual).read_text().replace("\\-", "-"))
        assert len(names) > 15 and not names - set(words)
    examples = re.findall(r"^```\w*\n((?:options|net:).*?)^```",
                          (ROOT / "docs/lnet.md").read_text(), re.M | re.S)
    assert [len(weft("check", "--json", "-", input=text).json()["interfaces"])
            for text in examples] == [3, 2]


@pytest.mark.slow
@each_rdma_net
def test_64_clients_while_a_link_flaps(fabric, kind):
    site = Site(fabric("fat-tree:4,2"))
    # A client whose requests had all arrived has nothing to send, and only its responses time out.
    patience = [f"{MODULES[kind]}.timeout=2", f"{MODULES[kind]}.connect_timeout=2",
                "ko2iblnd.retry_count=1", "lnet.lnet_transaction_timeout=10"]
    with site.flood("h0", "node", kind, *patience) as server, ExitStack() as stack:
        clients = [stack.enter_context(site.flood(f"h{1 + i % 7}", "client", kind, *patience))
                   for i in range(64)]
        for client in started(server, *clients)[1:]:
            client.process.send(f"flood {server.nid} 2 0")
        wait_until(lambda: server.ask("report")["connections"] >= 64)
        # Short cuts that retries bridge, then one that lasts until every connection has broken.
        for _ in range(5):
            served = server.ask("report")["served"]
            site.net.weft("link", "down", "h0:1")
            site.net.weft("link", "up", "h0:1")
            wait_until(lambda: server.ask("report")["served"] > served + 500, timeout=60)
        site.net.weft("link", "down", "h0:1")
        for client in clients:
            client.process.wait_for_output("first failure")
        site.net.weft("link", "up", "h0:1")
        wait_until(lambda: server.ask("report")["connections"] >= 128, timeout=60)
        for client in clients:
            client.process.send("stop")
        for client in clients:
            before = client.answer(60)
            after = client.ask(f"flood {server.nid} 2 20")
            assert after["ok"] > before["ok"] and before["failed"] and after["wrong"] == 0
        report = server.ask("report")
    assert report["wrong"] == report["protocol_errors"] == 0


@pytest.mark.slow
def test_a_selftest_keeps_going_while_its_routers_link_flaps(fabric):
    site = Site(fabric("fat-tree:4,2"))
    patience = ["-oo2ib.retry_count=0", "-oo2ib.timeout=1", "-omx.timeout=1", "-omx.n_waitd=2"]
    with site.serve("h3", "o2ib,mx", "--forward", *patience) as router, \
            site.serve("h0", "mx", "--route", f"o2ib:{site.nid('h3', 'mx')}", *patience) as server:
        clients = [site.net.start("h7", WEFT, "lnet", "selftest", server.nid, "brw", direction,
                                  "size=200k", "check=full", "--port", site.port,
                                  "--route", f"mx:{router.nid}", "--keep-going", "--timeout", 3,
                                  "--duration", 600, "--interval", "50ms", *patience)
                   for direction in ("read", "write")]

        def await_line(pattern):
            for client, seen in [(client, len(client.output)) for client in clients]:
                client.wait_until(lambda: re.search(pattern, client.output[seen:]), pattern, 60)

        for _ in range(2):
            await_line(r"\n +[\d.]+ +[1-9].* 0\n")
            site.net.weft("link", "down", "h3:1")
            await_line(r" [1-9]\d*\n")
            site.net.weft("link", "up", "h3:1")
        await_line(r"\n +[\d.]+ +[1-9].* 0\n")
        for client in clients:
            client.signal(signal.SIGINT)
            result = client.wait(check=False)
            assert result.returncode == 1 and " failed, 0 with wrong data" in result.stdout
        assert server.totals()["corrupt"] == router.totals()["protocol_errors"] == 0


@pytest.mark.slow
@each_rdma_net
def test_brw_of_every_size_over_a_lossy_fabric(fabric, kind):
    site = Site(fabric("pair", env={"WEFT_TRANSPORT": "rings"}))
    site.net.weft("fault", "loss", "all", "0.02%")
    with site.serve("h0", kind) as server:
        for bits in range(21):
            site.brw("h1", server.nid, "read", 1 << bits, count=4)
            site.brw("h1", server.nid, "write", max((1 << bits) - 1, 1), count=4)


def test_a_server_out_of_descriptors_recovers(site):
    with site.net.start("h0", "sh", "-c", 'ulimit -n 40; exec "$@"', "sh", WEFT, "lnet", "serve",
                        "--nid", site.nid("h0", "tcp"), "--port", site.port) as server:
        server.wait_for_output("^Serving")
        with ExitStack() as stack:
            for _ in range(50):
                stack.enter_context(socket.create_connection((site.addresses["h0"], site.port)))
            server.wait_for_output("Too many open files")
        assert "answered" in site.lnet("h1", "ping", site.nid("h0", "tcp")).stdout
