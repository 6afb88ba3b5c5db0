# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Who may join a fabric, and what the others are told. All on loopback."""
import os
import random
import resource
import select
import signal
import socket
import threading
from contextlib import ExitStack, contextmanager, suppress

import pytest

from harness import WEFT, free_port, run, wait_until

SECRET = "a long secret that must stay off the wire"


def secret_file(net, content=SECRET + "\n"):
    path = net.folder / "secret"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    path.chmod(0o600)
    return path


@pytest.fixture(scope="module")
def head(module_fabric):
    net = module_fabric(up=False)
    net.up("pair", "--listen", 0, "--secret-file", secret_file(net))
    net.endpoint = net.weft("status", "--json").json()["listen"]
    net.port = int(net.endpoint.split(":")[1])
    return net


@pytest.fixture
def member(fabric):
    return fabric(up=False)


def join(member, endpoint, content=SECRET, *options):
    return member.weft("join", endpoint, "--secret-file", secret_file(member, content), *options,
                       check=False)


def assert_refused(net, result, *words):
    assert result.returncode == 1 and all(word in result.stderr for word in words), str(result)
    wait_until(lambda: not net.dir.exists() and not net.process_ids(), "all to be cleared up")


@contextmanager
def tap(port, rewrite=lambda data: data):
    """Stands between one member and the head. Yields its address and all that has passed."""
    seen, done = bytearray(), threading.Event()

    def carry():
        with suppress(OSError), listener.accept()[0] as near, \
                socket.create_connection(("127.0.0.1", port)) as far:
            while not done.is_set():
                for source in select.select([near, far], [], [], 0.05)[0]:
                    if not (data := source.recv(1 << 20)):
                        return
                    seen.extend(data)
                    (far if source is near else near).sendall(rewrite(data))

    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(20)
        thread = threading.Thread(target=carry)
        thread.start()
        try:
            yield f"127.0.0.1:{listener.getsockname()[1]}", seen
        finally:
            done.set()
            thread.join()


def test_a_port_alone_listens_on_loopback(head):
    assert head.endpoint.startswith("127.0.0.1:")
    listeners = run("ss", "-Hltn", f"sport = {head.port}").stdout
    assert [line.split()[3] for line in listeners.splitlines()] == [head.endpoint]


def test_two_folders_of_one_machine_make_a_fabric(head, member):
    assert "Joined the fabric" in join(member, head.endpoint).stdout
    assert join(member, head.endpoint, SECRET, "--json").json()["joined"] == head.endpoint
    for end in head.pair("ibv_rc_pingpong -c -n 200 -p {port}", client_fabric=member):
        assert "200 iters in" in end.stdout
    assert "SUBNET UP" not in member.weft("log", "--sm").stdout  # from before it joined


def test_the_secret_stays_off_the_wire(head, member):
    with tap(head.port) as (endpoint, seen):
        assert join(member, endpoint).returncode == 0
        assert b"h1" in seen and not any(word.encode() in seen for word in ("secret", "wire"))


@pytest.mark.parametrize("content", [
    SECRET + "\r\n", "\ufeff" + SECRET + " \n\n", (SECRET + "\r\n").encode("utf-16")],
    ids=["crlf", "mark", "utf-16"])
def test_the_secret_may_be_saved_in_any_way(head, member, content):
    assert join(member, head.endpoint, content).returncode == 0


def test_a_wrong_secret_is_refused(head, member):
    assert_refused(member, join(member, head.endpoint, SECRET + "!"), "the secret is wrong")
    assert "refused the machine at 127.0.0.1" in head.weft("log").stdout


def test_another_version_is_refused(head, member):
    version = run(WEFT, "--version").stdout.split()[-1].encode()
    with tap(head.port, lambda data: data.replace(version, b"9" + version[1:])) as (endpoint, _):
        assert_refused(member, join(member, endpoint), f"version 9{version[1:].decode()}",
                       "install the same")


@pytest.mark.parametrize("content, words", [("\n", "holds no secret"), ("x" * 5000, "longer than")])
def test_a_useless_secret_is_refused(head, member, content, words):
    assert_refused(member, join(member, head.endpoint, content), words)


@pytest.mark.parametrize("endpoint, words", [
    ("127.0.0.1:{free}", "Connection refused"), ("127.0.0.1", "is not ADDRESS:PORT"),
    ("127.0.0.1:70000", "is not ADDRESS:PORT"), ("::1:7400", "is not ADDRESS:PORT")])
def test_a_wrong_address_is_named(member, endpoint, words):
    assert_refused(member, join(member, endpoint.format(free=free_port())), words)


def test_an_unknown_provider_is_named(head, member):
    assert_refused(member, join(member, head.endpoint, SECRET, "--provider", "pigeon"), "'pigeon'")


def test_a_port_in_use_leaves_nothing_running(head, member):
    result = member.weft("up", "pair", "--listen", head.endpoint, "--secret-file",
                         secret_file(member), check=False)
    assert_refused(member, result, "cannot listen", "in use")


@pytest.mark.parametrize("arguments", [
    "up --listen 0", "up --secret-file x", "join 127.0.0.1:1", "join --secret-file x"])
def test_wrong_usage(member, arguments):
    assert member.weft(*arguments.split(), check=False).returncode == 2


def test_strangers_keep_nobody_out(head, member):
    noise = random.Random(1)
    strangers = [socket.create_connection(("127.0.0.1", head.port)) for _ in range(100)]
    try:
        for stranger in strangers[::2]:
            with suppress(OSError):
                stranger.send(noise.randbytes(noise.randrange(1, 2000)))
        assert join(member, head.endpoint).returncode == 0
    finally:
        for stranger in strangers:
            stranger.close()


@pytest.mark.parametrize("joined, name", [(False, "socket"), (True, "socket"), (True, "dial")],
                         ids=["daemon", "relay", "relay-dial"])
def test_a_program_is_refused_once_descriptors_run_out(head, member, joined, name):
    if joined:
        assert join(member, head.endpoint).returncode == 0
    else:
        member.up("pair", "--no-sm")
    pid = member.weft("status", "--json").json()["pid"]
    limit = max(map(int, os.listdir(f"/proc/{pid}/fd"))) + 8
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (limit, limit))
    with ExitStack() as programs:
        for _ in range(limit):
            last = programs.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET))
            last.connect(str(member.dir / name))
        last.settimeout(8)  # a silent dial keeps its descriptor for 10 s
        assert last.recv(1) == b""
    wait_until(lambda: member.weft("status", check=False).returncode == 0, "it to serve again")
    assert "Too many open files" in member.weft("log").stdout


def test_a_member_comes_back_to_a_new_fabric(fabric, member):
    net = fabric(up=False)
    options = ["--listen", free_port(), "--secret-file", secret_file(net)]
    net.up("pair", *options)
    assert join(member, options[1]).returncode == 0
    for pid in net.process_ids():
        with suppress(OSError):
            os.kill(pid, signal.SIGKILL)
    wait_until(lambda: "is cut off" in member.weft("hosts", check=False).stderr)
    net.up("fat-tree:4,2", *options)
    assert join(member, options[1]).returncode == 0
    assert "Active" in member.run("h7", "ibstat").stdout
