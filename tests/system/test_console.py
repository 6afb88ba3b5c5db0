# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The console's API, its metrics and the commands that use it."""
import json
import re
import signal

import pytest

from harness import ROOT, WEFT, data_file, require, run, wait_until
from harness.console import Console
from harness.manager import Manager, managed

TREE = "fat-tree:4,2"
QUICK = ["--http", "0", "--counter-interval", "0.1"]


def served(fabric, *flags, topology=TREE):
    net, manager = managed(fabric, *QUICK, *flags, topology=topology)
    net.env["WEFT_CONSOLE"] = manager.state
    return net, manager, Console(manager.state)


def label(place):
    return f"{place['name']}:{place['port']}"


def exits(console, source, destination):
    return [
        label(link["from"])
        for link in console.get(f"/path?from={source}&to={destination}")["links"]
    ]


@pytest.fixture(scope="module")
def calm(module_fabric):
    net = module_fabric(TREE)
    return net, Console.of(net)


def test_up_serves_the_console_and_down_removes_it(fabric, user):
    net = fabric(up=False, user=user)
    printed = net.weft("up", "pair").stdout
    status = net.weft("status", "--json").json()
    console = Console.of(net)
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+", status["console"])
    assert status["console"] == console.url and console.url in printed
    assert (status["health"], status["problems"]) == ("healthy", [])
    assert console.token not in printed + json.dumps(status)
    assert net.weft("console").stdout == f"{console.url}/#token={console.token}\n"
    assert (net.dir / "console/console.token").stat().st_mode & 0o777 == 0o600
    net.weft("down")
    assert not net.dir.exists()
    assert "no console is running" in net.weft("events", check=False).stderr
    assert net.weft("up", "pair", "--no-console", "--json").json()["console"] is None


def test_lists_agree_with_the_diagnostics(calm):
    net, console = calm
    nodes = console.get("/nodes")["nodes"]
    found = re.findall(r'^(?:Ca|Switch)\s+: (0x\w+)', net.run("h0", "ibnodes").stdout, re.M)
    assert sorted(node["guid"] for node in nodes) == sorted(found)
    assert {node["name"]: node["tier"] for node in nodes if node["name"][-1] == "1"} == {
        "h1": 0, "leaf1": 1, "spine1": 2}
    assert console.get("/nodes/h3")["lid"] == net.lid("h3")
    assert console.get("/links?state=active")["total"] == 16
    assert console.get("/ports")["total"] == 32
    assert console.get("/ports?offset=30&limit=5")["ports"] == console.get("/ports")["ports"][30:]
    port = console.get("/ports/h3:1")
    assert (port["state"], port["pkeys"], port["link"]["rate"]["gbps"]) == ("active", ["0xffff"],
                                                                            100)
    assert [(each["pkey"], each["member_count"])
            for each in console.get("/partitions")["partitions"]] == [("0x7fff", 14)]
    assert len(console.get("/map")["links"]) == 16


def test_search(calm):
    net, console = calm
    node = console.get("/nodes/h5")
    for query in ("H5", node["guid"], node["guid"][-10:], node["ports"][0]["guid"], node["lid"]):
        assert console.get(f"/nodes?q={query}")["nodes"][0]["name"] == "h5", query
    assert console.get("/nodes?q=leaf&type=switch")["total"] == 4
    assert console.get("/nodes?q=nowhere")["total"] == 0


def test_paths_agree_with_ibtracert(calm):
    net, console = calm
    for source, destination in (("h0", "h7"), ("h6", "h1"), ("h2", "h3")):
        trace = net.run("h0", "ibtracert", net.lid(source), net.lid(destination)).stdout
        ports = [each.split(":")[1] for each in exits(console, source, destination)]
        assert ports == re.findall(r"^\[(\d+)\] ->", trace, re.M)
    assert exits(console, "h0", "h0") == []
    assert exits(console, "h0", "leaf0") == ["h0:1"]
    assert re.search(r"4 links, 100 Gb/s, MTU 4096\n  h0:1 +-> leaf0:1 +4x EDR\n",
                     net.weft("path", "h0", "h7").stdout)


@pytest.mark.parametrize("path, status, cause", [
    ("/nodes/h77", 404, "h7"), ("/ports/h0", 400, "NODE:PORT"), ("/ports/h0:2", 404, "1 to 1"),
    ("/nodes?limit=x", 400, "whole number"), ("/nodes?limit=10001", 400, "10000"),
    ("/nodes?type=hub", 400, "hub"), ("/links?state=odd", 400, "odd"),
    ("/path?from=h0", 400, "both"), ("/ports/h0:1/counters?span=x", 400, "coarse")])
def test_bad_requests_name_their_cause(calm, path, status, cause):
    assert cause in calm[1].get(path, status)["error"]


def test_the_description_has_every_route(calm):
    routes = re.findall(r'{ (\w+), API "(.*?)"', (ROOT / "src/console/routes.c").read_text())
    assert {("post" if post == "true" else "get", path) for post, path in routes} == {
        (method, re.sub(r"{\w+}", "*", path))
        for path, item in calm[1].description["paths"].items() for method in item}


def test_groups_and_services(fabric):
    require("mckey", "osmtest")
    net = fabric("pair")
    console = Console.of(net)
    net.start("h1", "mckey", "-m", "239.1.2.3", "-b", net.addr("h1"))
    group, = wait_until(lambda: [each for each in console.get("/multicast")["groups"]
                                 if each["mgid"].endswith("f01:203") and each["members"]])
    assert [member["name"] for member in group["members"]] == ["h1"] and group["mlid"] >= 0xc000
    net.start("h1", "osmtest", "-f", "s", "-l", "/dev/null")
    service = wait_until(lambda: console.get("/services")["services"])[0]
    assert service["name"].startswith("osmt.srvc") and service["provider"]["name"] == "h1"


def test_no_path_crosses_a_link_that_is_not_active(fabric):
    net = fabric(TREE, "--no-sm")
    manager = Manager(net, *QUICK, meddle={"ARMED": 3})
    net.env["WEFT_CONSOLE"] = manager.state
    wait_until(lambda: not net.weft("path", "h0", "h2", check=False).returncode, "a path")
    assert "leaf0:2 is up, but not active" in net.weft("path", "h0", "h1", check=False).stderr


def test_a_pulled_cable_is_a_problem_and_moves_the_path(fabric):
    net = fabric(TREE)
    console = Console.of(net)
    following = net.spawn(WEFT, "events", "--follow")
    following.wait_for_output("SUBNET UP")
    uplink = exits(console, "h0", "h7")[1]
    console.post(f"/ports/{uplink}/cable", {"action": "pull"})
    problem, = console.problems("link-down")
    assert label(problem["peer"]) == uplink
    wait_until(lambda: uplink not in exits(console, "h0", "h7"))
    following.wait_for_output(r'link-down +link down: .*"leaf0".*\n.*routes repaired')
    assert re.search(f"health +degraded\nwarning +the link .* {uplink} is down",
                     net.weft("status").stdout)
    console.post(f"/ports/{uplink}/cable", {"action": "restore"})
    console.problems()

    net.weft("link", "down", "h7:1")
    assert console.problems("link-down")[0]["severity"] == "critical"
    lost = net.weft("path", "h0", "h7", check=False)
    assert lost.returncode == 1 and "h7 is unreachable" in lost.stderr
    net.weft("port", "forget", "h7:1")
    console.problems()
    assert console.get("/nodes?q=h7")["total"] == 0
    assert "own cable" in console.post("/ports/h0:1/cable", {"action": "pull"}, 409)["error"]
    net.weft("down")
    assert "stopped answering" in following.wait(check=False).stderr


def test_each_kind_of_fault_is_listed(fabric):
    net, _, console = served(fabric)
    console.next_round()
    net.weft("node", "down", "leaf3")
    assert "2 adapters behind it" in console.problems("node-down")[0]["text"]
    net.weft("node", "up", "leaf3")
    net.weft("fault", "width", "leaf1:3", "1x")
    assert "runs at 1x, not 4x" in console.problems("narrow")[0]["text"]
    net.weft("fault", "symbol-errors", "leaf2:3", "7")
    problem = console.problems("errors", "narrow")[0]
    assert label(problem["at"]) == "leaf2:3" and "7 new (symbol_errors)" in problem["text"]
    assert [row[2:] for row in console.get("/traffic")["links"] if row[2]] == [[7, True]]
    net.weft("fault", "flap", "leaf2:4", "20ms", "40ms", "8")
    console.problems("errors", "flapping", "narrow")


def test_a_mute_switch_is_one_problem(fabric):
    net, _, console = served(fabric)
    net.weft("fault", "mute", "spine1")
    console.post("/sweep")
    console.problems("node-down")


@pytest.mark.parametrize("expects", [False, True])
def test_a_disabled_port_is_listed_after_a_restart(fabric, tmp_path, expects):
    net, manager, console = served(fabric)
    expected = tmp_path / "expected.topo"
    expected.write_text(net.run("h0", "ibnetdiscover").stdout)
    net.weft("port", "disable", "leaf1:3")
    wait_until(lambda: net.weft("status", "--json").json()["links"]["down"] == 1)
    manager.process.stop()
    console = Console(Manager(net, *QUICK, *["--expect", expected] * expects).up().state)
    problem, = console.problems("disabled")
    assert label(problem["at"]) == "leaf1:3"
    assert re.search("leaf1:3 (to spine.:. )?is disabled", problem["text"])
    net.weft("port", "enable", "leaf1:3")
    console.problems()


def test_differences_from_the_expected_topology(fabric, tmp_path):
    def topology(name, hosts, rate="4xEDR"):
        text = 'Switch 8 "S-0000000000000001" # "s"\n' + "".join(
            f'[{port}] "H-{guid:016x}"[1] # "n{guid} HCA-1" lid 0 '
            f'{rate if port == 1 else "4xEDR"}\n'
            for port, guid in hosts.items())
        for port, guid in hosts.items():
            text += f'\nCa 1 "H-{guid:016x}" # "n{guid} HCA-1"\n[1] "S-0000000000000001"[{port}]\n'
        (tmp_path / name).write_text(text)
        return tmp_path / name

    actual = {1: 16, 2: 32, 3: 48, 4: 64}
    expected = topology("expected", {1: 16, 2: 48, 3: 32, 5: 80}, "4xHDR")
    net = fabric(topology("actual", actual), "--expect", expected)
    console = Console.of(net)
    texts = [each["text"] for each in console.problems(
        "slow", "miswired", "miswired", "missing-node", "unexpected-node")]
    assert "s:2 is cabled to n32:1, and should be to n48:1" in texts
    assert "runs at EDR, not HDR" in texts[1]
    expected.write_text("Switch nonsense\n")
    assert "expected: no topology here" in console.post("/reload", status=422)["error"]
    topology("expected", actual)
    console.post("/reload")
    console.problems()

    net.weft("link", "down", "n64:1")
    console.problems("link-down")
    assert "expected topology" in console.post("/ports/s:4/forget", status=409)["error"]
    topology("expected", {1: 16, 2: 32, 3: 48})
    console.post("/reload")
    console.post("/ports/s:4/forget")
    console.problems()


def test_drain_disable_sweep_and_reload(fabric, tmp_path):
    partitions = tmp_path / "partitions.conf"
    partitions.write_text("Default=0x7fff : ALL=full;\n")
    net, manager, console = served(fabric, "-P", partitions)
    uplink = exits(console, "h0", "h7")[1]
    net.weft("port", "drain", uplink)
    assert uplink not in exits(console, "h0", "h7")
    assert console.get(f"/ports/{uplink}")["state"] == "active"
    assert label(console.problems("drained")[0]["at"]) == uplink
    assert console.get("/status")["health"] == "healthy"
    net.weft("port", "disable", uplink)
    wait_until(lambda: net.weft("status", "--json").json()["links"]["down"] == 1)
    console.problems("disabled")
    net.weft("port", "enable", uplink)
    console.problems()
    for port, cause in (("h1:1", "switch's end"), ("leaf0:1", "own link")):
        assert cause in net.weft("port", "disable", port, check=False).stderr
    assert "--cable-command" in console.post("/ports/h1:1/cable", {"action": "pull"}, 501)["error"]
    assert '"drained"' in console.post("/ports/h1:1/mode", {"mode": 1}, 400)["error"]

    before = console.metrics()["weft_sm_full_sweeps_total"]
    console.post("/sweep")
    wait_until(lambda: console.metrics()["weft_sm_full_sweeps_total"] == before + 1)
    partitions.write_text("Default=0x7fff : ALL=fool;\n")
    assert "partitions.conf:1" in console.post("/reload", status=422)["error"]
    partitions.write_text("Default=0x7fff : ALL=limited;\n")
    console.post("/reload")
    assert "share no partition" in wait_until(lambda: console.get("/path?from=h1&to=h7")["fault"])


def test_a_failing_cable_command_is_reported(fabric):
    _, _, console = served(fabric, "--cable-command", "f() { echo no $1 at $2; exit 1; }; f",
                           topology="pair")
    guid = console.get("/nodes/h1")["guid"]
    assert console.post("/ports/h1:1/cable", {"action": "pull"},
                        502)["error"].endswith(f"no down at {guid}:1")


def test_a_standby_says_so(fabric):
    net = fabric("pair")
    standby = Manager(net, *QUICK, host="h1")
    standby.expect("STANDBY")
    console = Console(standby.state)
    assert wait_until(lambda: console.get("/status")["manager"]["state"] == "standby")
    assert "ask the master" in console.get("/nodes", 503)["error"]
    assert console.metrics()["weft_sm_master"] == 0


def test_status_does_not_hang_on_a_stopped_manager(fabric):
    net, manager, _ = served(fabric, topology="pair")
    manager.process.signal(signal.SIGSTOP)
    assert re.search("health +unknown: .* does not answer", net.weft("status").stdout)
    manager.process.signal(signal.SIGCONT)


def test_traffic_shows_on_the_ports_of_its_path(fabric):
    require("ib_write_bw", "promtool")
    net, _, console = served(fabric)
    net.pair("ib_write_bw -n 1000 -s 65536 -p {port}", hosts=("h7", "h2"))
    console.next_round()
    total = 1000 * 65536
    path = console.get("/path?from=h2&to=h7")["links"]
    for family, end in (("transmit", "from"), ("receive", "to")):
        busy = {":".join(re.findall(r'(?:node|port)="(\w+)"', name)): value
                for name, value in console.metrics().items()
                if name.startswith(f"weft_port_{family}_bytes_total") and value > total / 10}
        assert set(busy) == {label(link[end]) for link in path}
        assert all(total <= value < total * 1.05 for value in busy.values())
    counters = console.get("/ports/h2:1/counters")
    assert counters["totals"]["xmit_words"] * 4 >= total
    assert max(sample["sent_bytes_per_s"] for sample in counters["history"]) > 1e6
    net.weft("fault", "symbol-errors", "leaf2:3", "7")
    console.next_round()
    metrics = console.request("GET", "/metrics").text
    assert run("promtool", "check", "metrics", input=metrics).output == ""


def test_alert_rules(calm, tmp_path):
    require("promtool")
    rules = ROOT / "packaging/weft-alerts.yml"
    calm[1].next_round()
    assert set(re.findall(r"\bweft_\w+", rules.read_text())) <= {
        name.split("{")[0] for name in calm[1].metrics()}
    (tmp_path / "test.yml").write_text(f"""
        rule_files: ["{rules}"]
        tests:
        - interval: 1m
          input_series:
          - {{series: 'weft_port_cable_errors_total{{node="leaf0",port="5"}}', values: 0+5x10}}
          - {{series: 'weft_port_cable_errors_total{{node="leaf0",port="6"}}', values: 900+0x10}}
          alert_rule_test:
          - eval_time: 10m
            alertname: WeftCableErrors
            exp_alerts:
            - exp_labels: {{severity: warning, node: leaf0, port: "5"}}
              exp_annotations: {{summary: "Errors are rising at leaf0:5"}}
    """)
    assert "SUCCESS" in run("promtool", "test", "rules", tmp_path / "test.yml").stdout


def test_on_ibsim(ibsim):
    net = ibsim(TREE)
    manager = Manager(net, *QUICK).up()
    console = Console(manager.state)
    console.next_round()
    assert [each["text"] for each in console.get("/problems")["problems"]] == []
    assert console.get("/ports/leaf1:3/counters")["totals"]["rcv_packets"] > 0
    net.command(f'Unlink "S-{console.get("/nodes/leaf1")["guid"][2:]}"[3]')
    console.problems("link-down")
    status = run(WEFT, "status", env={
        "WEFT_CONSOLE": console.url,
        "WEFT_DIR": net.folder / "none"
    }).stdout
    assert "16 in all: 15 active 1 down" in status and "leaf1:3 is down" in status


@pytest.mark.parametrize("name", ["ufm-lab-2021-mixed.topo", "selene-compute-2021-hdr.topo"])
def test_real_clusters(fabric, name):
    net = fabric(data_file(f"topologies/{name}"))
    status = net.weft("status", "--json").json()
    assert status["subnet"]["links"]["active"] == status["links"]["active"]
    assert len(json.loads(Console.of(net).request(
        "GET", "/api/v1/map").text)["links"]) >= status["links"]["active"]
