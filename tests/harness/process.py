# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Runs programs under a timeout, and waits for conditions."""
import json
import os
import pty
import pwd
import re
import shlex
import signal
import socket
import subprocess
import tempfile
import threading
import time
import tty
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, TypeVar

T = TypeVar("T")
Word = str | int | Path
Environment = Mapping[str, Word | None]  # None removes a variable

TIMEOUT_S = 30.0
TCP_LISTEN = "0A"


def wait_until(condition: Callable[[], T | None], what: str = "a condition",
               timeout: float = TIMEOUT_S) -> T:
    """Polls until `condition` gives something true, and returns that."""
    deadline = time.monotonic() + timeout
    pause = 0.002
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {timeout} s for {what}"
        time.sleep(pause)
        pause = min(pause * 1.5, 0.05)
    return value


def free_port() -> int:
    """A TCP port that nothing used a moment ago."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def process_ids() -> Iterator[int]:
    return (int(name) for name in os.listdir("/proc") if name.isdigit())


@dataclass(frozen=True)
class User:
    """Somebody else to run as, which takes root."""
    uid: int
    gid: int

    @staticmethod
    def ordinary() -> "User | None":
        """A user with no privileges; None if we are one ourselves."""
        if os.geteuid():
            return None
        entry = pwd.getpwnam("nobody")
        return User(entry.pw_uid, entry.pw_gid)


@dataclass(frozen=True)
class Result:
    argv: list[str]
    returncode: int
    stdout: str
    stderr: str

    @property
    def output(self) -> str:
        return self.stdout + self.stderr

    def json(self) -> Any:
        return json.loads(self.stdout)

    def __str__(self) -> str:
        return (f"{shlex.join(self.argv)}: status {self.returncode}\n"
                f"--- stdout\n{self.stdout[-4000:]}\n--- stderr\n{self.stderr[-4000:]}")


def _read(file: IO[bytes]) -> str:
    size = os.fstat(file.fileno()).st_size
    return os.pread(file.fileno(), size, 0).decode(errors="replace")


def _copy_terminal(terminal: int, file: IO[bytes]) -> None:
    with suppress(OSError):
        while data := os.read(terminal, 65536):
            os.write(file.fileno(), data)
    os.close(terminal)


class Process:
    """A program in a session of its own, which stop() or leaving a `with` kills.

    Output goes to files, so a child that outlives the program holds nothing up. With `terminal`,
    stdout is a terminal, which makes a C program flush each line. With `input=None`, stdin stays
    open for send().
    """

    def __init__(self, *argv: Word, env: Environment | None = None, cwd: Path | None = None,
                 user: User | None = None, input: str | bytes | None = b"",
                 terminal: bool = False) -> None:
        self.argv = [str(word) for word in argv]
        self._out, self._err = tempfile.TemporaryFile("a+b"), tempfile.TemporaryFile("a+b")
        self._copier: threading.Thread | None = None
        stdout = self._open_terminal() if terminal else os.dup(self._out.fileno())
        merged: Environment = {**os.environ, **(env or {})}
        with tempfile.TemporaryFile() as stdin:
            stdin.write(input.encode() if isinstance(input, str) else input or b"")
            stdin.seek(0)
            try:
                self.popen = subprocess.Popen(
                    self.argv, cwd=cwd, stdout=stdout, stderr=self._err, start_new_session=True,
                    stdin=subprocess.PIPE if input is None else stdin,
                    env={key: str(value) for key, value in merged.items() if value is not None},
                    user=user.uid if user else None, group=user.gid if user else None,
                    extra_groups=[] if user else None)
            finally:
                os.close(stdout)
        self.pid = self.popen.pid

    def _open_terminal(self) -> int:
        ours, theirs = pty.openpty()
        tty.setraw(theirs)
        self._copier = threading.Thread(target=_copy_terminal, args=(ours, self._out), daemon=True)
        self._copier.start()
        return theirs

    def __enter__(self) -> "Process":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def running(self) -> bool:
        return self.popen.poll() is None

    @property
    def output(self) -> str:
        """Stdout and then stderr, so far."""
        return _read(self._out) + _read(self._err)

    def stdout_from(self, offset: int) -> bytes:
        """For following a program that writes a lot."""
        size = os.fstat(self._out.fileno()).st_size
        return os.pread(self._out.fileno(), size - offset, offset)

    def send(self, line: str) -> None:
        assert self.popen.stdin, "start the process with input=None"
        self.popen.stdin.write(line.encode() + b"\n")
        self.popen.stdin.flush()

    def signal(self, number: int) -> None:
        self.popen.send_signal(number)

    def _result(self) -> Result:
        if self._copier and not self.running:
            self._copier.join(timeout=2)
        return Result(self.argv, self.popen.returncode, _read(self._out), _read(self._err))

    def wait(self, timeout: float = TIMEOUT_S, check: bool = True) -> Result:
        """Fails on a timeout, and with `check` on a status other than 0."""
        # Popen.wait() polls when given a timeout, which would blur a benchmark's timing.
        expired = threading.Event()

        def expire() -> None:
            expired.set()
            self._kill()

        timer = threading.Timer(timeout, expire)
        timer.daemon = True
        timer.start()
        try:
            self.popen.wait()
        except BaseException:
            self.stop()
            raise
        finally:
            timer.cancel()
        result = self._result()
        assert not expired.is_set(), f"still running after {timeout} s: {result}"
        assert not check or result.returncode == 0, str(result)
        return result

    def _members(self) -> Iterator[int]:
        for pid in process_ids():
            with suppress(OSError):
                if os.getsid(pid) == self.pid:
                    yield pid

    def _kill(self) -> None:
        for pid in self._members():
            with suppress(OSError):
                os.kill(pid, signal.SIGKILL)

    def stop(self) -> Result:
        """Kills the program and its children, if it still runs."""
        if self.running:
            self._kill()
            self.popen.wait()
        return self._result()

    def wait_until(self, condition: Callable[[], T | None], what: str = "a condition",
                   timeout: float = TIMEOUT_S) -> T:
        """Like the function of this name, but fails at once if the program ends first."""
        def attempt() -> T | None:
            ended = None if self.running else self._result()
            value = condition()
            assert value or not ended, f"ended before {what}: {ended}"
            return value
        try:
            return wait_until(attempt, what, timeout)
        except AssertionError as error:
            raise AssertionError(f"{error}\n{self._result()}" if self.running else error) from None

    def wait_for_output(self, pattern: str, timeout: float = TIMEOUT_S) -> re.Match[str]:
        return self.wait_until(lambda: re.search(pattern, self.output, re.M),
                               f"the output {pattern!r}", timeout)

    def listening_ports(self) -> set[int]:
        """The TCP ports on which it or its children listen, found without connecting."""
        links, ports = set(), set()
        for pid in self._members():
            with suppress(OSError):
                for descriptor in Path(f"/proc/{pid}/fd").iterdir():
                    with suppress(OSError):
                        links.add(os.readlink(descriptor))
        for table in ("tcp", "tcp6"):
            with suppress(OSError):
                for row in Path(f"/proc/{self.pid}/net/{table}").read_text().splitlines()[1:]:
                    fields = row.split()
                    if fields[3] == TCP_LISTEN and f"socket:[{fields[9]}]" in links:
                        ports.add(int(fields[1].split(":")[1], 16))
        return ports

    def wait_listening(self, port: int | None = None, timeout: float = TIMEOUT_S) -> None:
        """Waits until it listens on that TCP port, or on any."""
        self.wait_until(lambda: port in self.listening_ports() if port else self.listening_ports(),
                        "a listening TCP socket", timeout)


def run(*argv: Word, timeout: float = TIMEOUT_S, check: bool = True, **options: Any) -> Result:
    """Runs a program to its end. Takes the options of Process."""
    return Process(*argv, **options).wait(timeout, check)


def words(command: str | Sequence[Word]) -> list[str]:
    """A command as a list; a string is split as a shell would split it."""
    return shlex.split(command) if isinstance(command, str) else [str(word) for word in command]
