# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""A QEMU guest with Debian's kernel and Soft-RoCE, in which the host's programs run."""
import re
import shlex
import shutil
import signal
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from .kernel import Kernel
from .paths import BUILD, ROOT, require, short_folder
from .process import Environment, Process, Result, Word, run, wait_until, words

T = TypeVar("T")

TIMEOUT_S = 90.0
BOOT_TIMEOUT_S = 240.0
MODULES = ["virtio_pci", "9pnet_virtio", "9p", "overlay", "dummy", "crc32_generic", "rdma_rxe",
           "rdma_ucm"]
# The console gets warnings and worse. Freed memory is poisoned, and an oops ends the guest.
COMMAND_LINE = ("console=ttyS0 loglevel=5 oops=panic panic=-1 slub_debug=FZP,kmalloc-* "
                "mitigations=off no_timer_check cryptomgr.notests nosoftlockup")


def _read(path: Path) -> str:
    return path.read_text(errors="replace") if path.exists() else ""


class GuestProcess:
    """A program in the guest, with the methods of Process that make sense there."""

    def __init__(self, guest: "Guest", stem: Path, argv: list[str]) -> None:
        self._guest, self._stem, self.argv = guest, stem, argv

    def __enter__(self) -> "GuestProcess":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _file(self, suffix: str) -> str:
        return _read(self._stem.with_suffix(suffix))

    def _result(self) -> Result:
        return Result(self.argv, int(self._file(".status") or -1), self._file(".out"),
                      self._file(".err"))

    @property
    def running(self) -> bool:
        return self._guest.running and not self._file(".status")

    @property
    def output(self) -> str:
        return self._result().output

    def signal(self, number: int) -> None:
        """Signals the program and its children."""
        group = wait_until(lambda: self._file(".pid").strip(), "the program to start", TIMEOUT_S)
        self._guest.run("/busybox", "kill", f"-{int(number)}", f"-{group}", check=False)

    def wait_until(self, condition: Callable[[], T | None], what: str = "a condition",
                   timeout: float = TIMEOUT_S) -> T:
        """Fails at once if the program or the guest ends first."""
        def attempt() -> T | None:
            running = self.running
            value = condition()
            assert value or running, f"ended before {what}"
            return value
        try:
            return wait_until(attempt, what, timeout)
        except AssertionError as error:
            raise AssertionError(f"{error}: {self._result()}") from None

    def wait(self, timeout: float = TIMEOUT_S, check: bool = True) -> Result:
        self.wait_until(lambda: self._file(".status"), "its exit status", timeout)
        result = self._result()
        assert not check or result.returncode == 0, str(result)
        return result

    def stop(self) -> Result:
        if self.running:
            self.signal(signal.SIGKILL)
            return self.wait(check=False)
        return self._result()

    def wait_for_output(self, pattern: str, timeout: float = TIMEOUT_S) -> re.Match[str]:
        return self.wait_until(lambda: re.search(pattern, self.output, re.M),
                               f"the output {pattern!r}", timeout)

    def wait_listening(self, port: int | None = None, timeout: float = TIMEOUT_S) -> None:
        """Waits until the guest listens on that port, or on any, over TCP or rdma_cm."""
        def listens() -> bool:
            ports = self._guest.listening_ports()
            return port in ports if port else bool(ports)
        self.wait_until(listens, "a listener", timeout)


class Guest:
    """Has no network but its own. It sees /usr, /etc, the repository and the build, and what it
    writes there stays in its memory. `folder` has the same path and contents on both sides."""

    addr = "192.0.2.1"
    netdev = "dummy0"
    device = "rxe0"

    def __init__(self, kernel: Kernel) -> None:
        require("qemu-system-x86_64", "busybox", "rdma")
        self.kernel = kernel
        self._private, self.folder = short_folder(), short_folder()
        self._jobs = self.folder / ".jobs"
        self._jobs.mkdir()
        self._started: list[GuestProcess] = []
        self._count = 0
        self._qemu = self._boot()
        try:
            self._qemu.wait_until((self._jobs / "ready").exists, "the guest's boot", BOOT_TIMEOUT_S)
        except AssertionError as error:
            self.close()
            raise AssertionError(f"{error}\n{self.console}") from None

    def _folders(self) -> list[tuple[str, Path, Path]]:
        """The mode of each, its path on the host and its path in the guest."""
        same = [Path("/usr"), Path("/etc"), ROOT, *([] if ROOT in BUILD.parents else [BUILD])]
        modules = Path("lib/modules") / self.kernel.release
        return [*(("private", path, path) for path in same),
                ("private", self.kernel.root / modules, "/usr" / modules),
                ("shared", self.folder, self.folder)]

    def _make_initramfs(self) -> Path:
        tree = self._private / "tree"
        (tree / "modules").mkdir(parents=True)
        for number, (name, contents) in enumerate(self.kernel.modules(*MODULES).items()):
            (tree / f"modules/{number:02}-{name}").write_bytes(contents)
        shutil.copy(shutil.which("busybox") or "busybox", tree / "busybox")
        shutil.copy(Path(__file__).with_name("guest-init.sh"), tree / "init")
        (tree / "init").chmod(0o755)
        (tree / "folders").write_text("".join(
            f"f{number} {mode} {path}\n" for number, (mode, _, path) in enumerate(self._folders())))
        (tree / "setup").write_text(
            "/busybox hostname guest\n"
            f"echo '127.0.0.1 localhost\n{self.addr} guest' >/etc/hosts\n"
            "echo 'hosts: files' >/etc/nsswitch.conf\n"
            "ulimit -l unlimited\n"
            "/busybox ip link set lo up\n"
            f"/busybox ip address add {self.addr}/24 dev {self.netdev}\n"
            f"/busybox ip link set {self.netdev} up\n"
            f"rdma link add {self.device} type rxe netdev {self.netdev}\n")
        run("sh", "-c", "find . | busybox cpio -o -H newc >../initramfs", cwd=tree)
        return self._private / "initramfs"

    def _boot(self) -> Process:
        shares: list[str] = []
        for number, (mode, path, _) in enumerate(self._folders()):
            shares += ["-virtfs", f"local,path={str(path).replace(',', ',,')},mount_tag=f{number},"
                       "security_model=none,multidevs=remap"
                       + (",readonly=on" if mode == "private" else "")]
        # TCG, because KVM can hang where the host is itself a virtual machine.
        return Process("setpriv", "--pdeathsig", "KILL", "qemu-system-x86_64", "-accel", "tcg",
                       "-cpu", "Nehalem", "-smp", 2, "-m", 2048, "-nodefaults", "-nic", "none",
                       "-display", "none", "-no-reboot", "-kernel", self.kernel.image,
                       "-initrd", self._make_initramfs(), "-append", COMMAND_LINE,
                       "-serial", f"file:{self._private}/console", "-serial", "stdio", *shares,
                       input=None)

    def close(self) -> None:
        self._qemu.stop()

    @property
    def running(self) -> bool:
        return self._qemu.running

    @property
    def console(self) -> str:
        """All that the kernel has logged as a warning or worse."""
        return _read(self._private / "console")

    def _submit(self, argv: Sequence[Word], env: Environment | None, input: str) -> GuestProcess:
        assert self.running, "the guest has crashed"
        self._count += 1
        stem, command = self._jobs / str(self._count), words(argv)
        settings = "".join(f"unset {name}\n" if value is None else
                           f"export {name}={shlex.quote(str(value))}\n"
                           for name, value in (env or {}).items())
        # A path, so that the shell does not run its own applet of that name.
        program = shutil.which(command[0], path="/usr/sbin:/usr/bin") or command[0]
        stem.with_suffix(".in").write_text(input)
        stem.with_suffix(".sh").write_text(
            f"echo $$ >{stem}.pid\n{settings}exec {shlex.join([program, *command[1:]])}\n")
        self._qemu.send(str(self._count))
        self._started.append(GuestProcess(self, stem, command))
        return self._started[-1]

    def start(self, *argv: Word, env: Environment | None = None, input: str = "") -> GuestProcess:
        """Starts a program as root in `folder`, with its output flushed at each line."""
        return self._submit(["stdbuf", "-oL", *argv], env, input)

    def run(self, *argv: Word, timeout: float = TIMEOUT_S, check: bool = True,
            env: Environment | None = None, input: str = "") -> Result:
        return self._submit(argv, env, input).wait(timeout, check)

    def shell(self, script: str, **options: Any) -> Result:
        """Runs BusyBox's shell, whose applets start much faster than the host's programs."""
        return self.run("/busybox", "sh", "-ec", script, **options)

    def listening_ports(self) -> set[int]:
        tables = self.shell("cat /proc/net/tcp /proc/net/tcp6; rdma resource show cm_id").stdout
        return ({int(port, 16) for port in re.findall(r":(\w{4}) 0+:0000 0A ", tables)}
                | {int(port) for port in re.findall(r" LISTEN .*src-addr \S+:(\d+)", tables)})

    def serve(self, *argv: Word, ready: int | str | None = None, **options: Any) -> GuestProcess:
        """Starts a server, and waits for any listener, for a port or for a pattern of output."""
        server = self.start(*argv, **options)
        if isinstance(ready, str):
            server.wait_for_output(ready)
        else:
            server.wait_listening(ready)
        return server

    def pair(self, server: str | Sequence[Word], client: str | Sequence[Word] | None = None,
             ready: int | str | None = None, **options: Any) -> tuple[Result, Result]:
        """Runs both to their ends. The default client is the server's command and the address."""
        def fill(command: str | Sequence[Word]) -> list[str]:
            return [word.replace("{addr}", self.addr) for word in words(command)]
        with self.serve(*fill(server), ready=ready, **options) as serving:
            result = self.run(*fill(client or [*words(server), self.addr]), **options)
            return serving.wait(), result

    def stop_programs(self) -> None:
        started, self._started = self._started, []
        for process in started:
            process.stop()
