# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The configuration manager, judged by stock ibsrpdm and rping."""
from harness import RDMA_CM, require, wait_until
from harness.console import Console
from harness.manager import Manager, managed, pingpong

TREE = "fat-tree:4,2"


def sees(net, host):
    return "h5 target 1" in net.run(host, "ibsrpdm", check=False).stdout


def pings(net, host, target="h5"):
    server = net.serve(target, "rping", "-s", "-C", "2", ready=RDMA_CM)
    output = net.run(host, "rping", "-c", "-v", "-C", "2", "-a", net.addr(target),
                     check=False).output
    server.stop()
    assert "rdma-ping-1" in output or "ROUTE_ERROR" in output, output
    return "rdma-ping-1" in output


def pkeys(console, host):
    return console.get(f"/ports/{host}:1")["pkeys"]


def test_only_the_associated_host_reaches_a_target(fabric):
    require("ibsrpdm", "rping")
    net = fabric(TREE)
    console = Console.of(net)
    net.weft("io-unit", "h5", "3")
    found = wait_until(lambda: console.get("/storage")["controllers"])
    assert [(each["target"]["name"], each["name"], each["srp"]) for each in found] == [
        ("h5", f"h5 target {slot}", True) for slot in (1, 2, 3)]
    assert found[0]["services"][0]["name"].startswith("SRP.T10:")
    assert sees(net, "h2") and pings(net, "h2")

    preview = console.post("/storage/preview", {"allow": [{"target": "h5", "host": "h1"}]})
    changes = {(each["pkey"], each["before"], each["after"]):
               [port["name"] for port in each["ports"]]
               for each in preview["changes"]}
    assert "h5" in changes["0x7fff", "full", "limited"]
    assert "h5" not in changes["0x7ffe", "none", "full"]
    assert changes["0x7000", "none", "full"] == ["h5"]
    assert changes["0x7000", "none", "limited"] == ["h1"]
    assert [port["name"] for each in preview["exposures"] for port in each["ports"]] == ["h0"]
    assert console.get("/storage")["associations"] == [] and pkeys(console, "h5") == ["0xffff"]

    net.weft("storage", "allow", "h5", "h1", "--label", "scratch")
    assert "h1:1 may use h5:1, in partition 0x7000: scratch" in net.weft("storage").stdout
    assert pkeys(console, "h5") == ["0x7fff", "0xf000"]
    assert sees(net, "h1") and pings(net, "h1")
    assert not sees(net, "h2") and not pings(net, "h2")
    assert pings(net, "h2", "h1") and pingpong(net, "h2", "h3")

    net.weft("storage", "deny", "h5", "h1")
    assert pkeys(console, "h2") == pkeys(console, "h5") == ["0xffff"]
    assert pings(net, "h2") and pingpong(net, "h2", "h3")


def test_associations_outlive_the_manager_and_its_console(fabric, tmp_path):
    require("rping")
    net, manager = managed(fabric, "--http", "0", topology=TREE)
    association = {"target": "h5", "host": "h1"}
    rules = Console(manager.state).post("/storage", {"allow": [association]})["rules"]
    manager.process.stop()
    manager = Manager(net).up()
    assert pings(net, "h1") and not pings(net, "h2")

    # As a standby would have them.
    manager.process.stop()
    (tmp_path / "partitions.conf").write_text("Default=0x7fff, ipoib : ALL=full;\n" + rules)
    Manager(net, "-P", tmp_path / "partitions.conf", host="h7").up()
    assert pings(net, "h1") and not pings(net, "h2") and pings(net, "h2", "h3")


def test_a_site_with_partitions_of_its_own(fabric, tmp_path):
    (tmp_path / "partitions.conf").write_text(
        "Default=0x7fff : ALL=limited;\nmine=0x7000 : ALL_CAS=full;\n")
    _, manager = managed(fabric, "--http", "0", "-P", tmp_path / "partitions.conf", topology=TREE)
    answer = Console(manager.state).post("/storage", {"allow": [{"target": "h5", "host": "h1"}]})
    assert {each["pkey"] for each in answer["changes"]} == {"0x7001"}
    assert {each["partition"]: each["port_count"]
            for each in answer["exposures"]} == {"Default": 1, "mine": 6}


def test_a_refused_change_changes_nothing(fabric):
    console = Console.of(fabric(TREE))
    good = {"target": "h5", "host": "h1"}
    for entry, status, cause in [
        ({**good, "host": "h55"}, 404, "h55"),
        ({**good, "target": "leaf0"}, 400, "a switch"),
        ({**good, "target": "h0"}, 409, "manager's port"),
        ({**good, "host": "h5"}, 400, "own host"),
        ({**good, "label": "x" * 128}, 400, "127"),
        ({"target": "h5"}, 400, "host"),
        (7, 400, "an entry"),
    ]:
        assert cause in console.post("/storage", {"allow": [good, entry]}, status)["error"]
    assert "no association" in console.post("/storage", {"deny": [good]}, 404)["error"]
    assert "allow" in console.post("/storage", {"permit": [good]}, 400)["error"]
    assert console.get("/storage")["associations"] == []
    absent = "0x0002c90300001234"
    answer = console.post("/storage", {"allow": [{**good, "host": absent}]})
    assert answer["associations"][0]["host"] == {"guid": absent}
