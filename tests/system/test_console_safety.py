# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The console's guards and limits, each on a console that the test has started on loopback."""
import base64
import json
import re
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from harness import WEFT, require, run, wait_until
from harness.console import API, Console
from harness.manager import Manager, managed


@pytest.fixture(scope="module")
def console(module_fabric):
    return Console.of(module_fabric("pair"))


def basic(password):
    return "Basic " + base64.b64encode(f"anybody:{password}".encode()).decode()


def test_every_change_needs_the_token(console):
    changes = [
        re.sub(r"{\w+}", "h1:1", path) for path, item in console.description["paths"].items()
        if "post" in item
    ]
    assert len(changes) == 7
    for path in changes:
        for given in ("", "Bearer ", f"Bearer {console.token[:-1]}", f"Bearer {console.token * 2}",
                      basic("x")):
            assert console.request("POST", API + path, "{}", Authorization=given).status == 401
    assert console.request("POST", f"{API}/sweep", Authorization=basic(console.token)).status == 202
    assert console.request("GET", f"{API}/sweep").status == 405


def test_host_and_origin(console):
    own = f"127.0.0.1:{console.port}"
    for header, value, status in [
        ("Host", "localhost:9", 200), ("Host", "[::1]:9", 200), ("Origin", f"http://{own}", 200),
        ("Host", "other.example", 403), ("Host", "127.0.0.1.other.example", 403), ("Host", "", 403),
        ("Origin", "http://other.example", 403), ("Origin", "null", 403),
        ("Origin", "http://127.0.0.1:1", 403),
    ]:
        assert console.request("GET", f"{API}/status", **{header: value}).status == status, value
    assert "script-src 'self';" in console.request("GET", "/").headers["Content-Security-Policy"]


def test_behind_a_proxy_every_request_needs_the_token(fabric):
    net, manager = managed(fabric, "--http", "0", "--http-host", "fabric.example", topology="pair")
    console = Console(manager.state)
    for path in ("/", "/metrics", f"{API}/status", "/nothing"):
        assert console.request("GET", path, Host="fabric.example").status == 401
    assert console.request("GET", "/", Host="fabric.example", Origin="https://fabric.example",
                           Authorization=basic(console.token)).status == 200
    refused = run(WEFT, "events", env={"WEFT_CONSOLE": console.url}, check=False)
    assert refused.returncode == 1 and "WEFT_TOKEN_FILE" in refused.stderr
    assert "SUBNET UP" in run(WEFT, "events", env={
        "WEFT_CONSOLE": console.url, "WEFT_TOKEN_FILE": manager.state / "console.token"}).stdout


def test_bad_settings_stop_the_start(fabric, tmp_path):
    net = fabric("pair", "--no-sm")

    def refusal(*flags):
        return Manager(net, *flags).process.wait(check=False).stderr

    assert "IP address and a port" in refusal("--http", "nowhere:80")
    assert "go with --http" in refusal("--expect", "pair")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "already in use" in refusal("--http", taken.getsockname()[1])
    token = tmp_path / "console.token"
    token.write_text("short\n")
    assert "chmod 600" in refusal("--http", "0", "--http-dir", tmp_path)
    token.chmod(0o600)
    assert "16 to 256" in refusal("--http", "0", "--http-dir", tmp_path)
    token.write_bytes(b"\xef\xbb\xbf0123456789abcdef\r\n")
    Manager(net, "--http", "0", "--http-dir", tmp_path).up()
    assert Console(tmp_path).request("POST", f"{API}/sweep",
                                     Authorization="Bearer 0123456789abcdef").status == 202


def test_size_limits_and_bad_bodies(console):
    for request, status in [
        (f"GET / HTTP/1.1\r\nHost: localhost\r\nX: {'x' * 17000}\r\n\r\n", 400),
        ("POST /cimom HTTP/1.1\r\nHost: localhost\r\nContent-Length: 65537\r\n\r\n", 413),
        ("nonsense\r\n\r\n", 400),
    ]:
        with console.connect() as connection:
            connection.sendall(request.encode())
            assert f" {status} ".encode() in connection.recv(100)
    for body in ("", "[]", "{", b"\xff"):
        answer = console.request("POST", f"{API}/ports/h1:1/mode", body,
                                 Authorization=f"Bearer {console.token}")
        assert answer.status == 400 and "JSON object" in answer.text


def test_changes_are_limited_in_rate(console):
    def change(_):
        return console.request("POST", f"{API}/storage/preview", "{}",
                               Authorization=f"Bearer {console.token}").status

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(change, range(200))) == {200, 429}
    assert "none to full: h1:1" in run(WEFT, "storage", "allow", "h1", "h0", "--dry-run", env={
        "WEFT_CONSOLE": console.folder}).stdout


def test_stalled_clients_hold_up_nobody(fabric):
    net = fabric("fat-tree:16,2")
    console = Console.of(net)
    with ExitStack() as stack:
        def stall(request):
            connection = stack.enter_context(console.connect())
            connection.sendall(request)
            return connection

        for _ in range(300):
            stall(b"GET / HT")
        for _ in range(4):
            stall(b"GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n" * 50)
        streams = [
            stall(b"GET /api/v1/events/stream HTTP/1.1\r\nHost: localhost\r\n\r\n")
            for _ in range(65)
        ]
        assert sorted(stream.recv(12)[-3:] for stream in streams) == [b"200"] * 64 + [b"503"]
        net.weft("link", "down", "leaf0:9")
        console.problems("link-down")
        assert "PathRecord" in net.run("h1", "saquery", "--src-to-dst", "1:2").stdout
    wait_until(lambda: console.request("HEAD", f"{API}/events/stream").status == 200)


@pytest.mark.slow
def test_a_request_that_never_ends_is_cut(console):
    with console.connect() as connection:
        connection.sendall(b"GET / HTTP/1.1\r\n")
        assert connection.recv(100) == b""


def test_a_description_stays_text(fabric, tmp_path):
    require("promtool", "wbemcli")
    hostile = b"<b>&\\n\"} 1\x01\xff\xef\xbf\xbe\xc2\x9b2J"
    shown = "<b>&\\n\"} 1\\x01\\xff\ufffe\\xc2\\x9b2J"
    (tmp_path / "topology").write_bytes(
        run(WEFT, "topo", "pair").stdout.encode().replace(b'"s0"', b'"' + hostile + b'"'))
    net = fabric(tmp_path / "topology")
    console = Console.of(net)
    assert console.get("/nodes?type=switch")["nodes"][0]["description"] == shown
    assert shown in net.weft("path", "h0", "h1").stdout
    net.weft("link", "down", "h1:1")
    console.problems("link-down")
    assert shown in net.weft("status").stdout and shown in net.weft("events").stdout
    metrics = console.request("GET", "/metrics").text
    assert f"node={json.dumps(shown, ensure_ascii=False)}," in metrics
    assert run("promtool", "check", "metrics", input=metrics).output == ""
    assert "<b>&" in run("wbemcli", "ei", f"{console.url}/root/cimv2:CIM_ComputerSystem").stdout
