# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""What Weft's fabric and ibsim have in common: stock tools run on both."""
import abc
import os
import re
import shutil
import sys
from pathlib import Path
from typing import Any, TypeVar

from .paths import data_file, require, short_folder
from .process import TIMEOUT_S, Process, Result, User, Word, run

Self = TypeVar("Self", bound="Subnet")
End = tuple[int, int]  # node GUID, port number

NODE_LINE = re.compile(r'(?:Switch|Ca|Rt)\s*\d+\s*"[SHR]-(\w+)"')
CABLE_LINE = re.compile(r'\[(\d+)\][^"]*"[SHR]-(\w+)"\[(\d+)\].* (\d+x\S+)')


def cabling(ibnetdiscover_output: str) -> dict[End, tuple[End, str]]:
    """Maps each cabled port to its peer and its link, such as "4xEDR"."""
    cables, node = {}, 0
    for line in ibnetdiscover_output.splitlines():
        if match := NODE_LINE.match(line):
            node = int(match[1], 16)
        elif match := CABLE_LINE.match(line):
            cables[node, int(match[1])] = ((int(match[2], 16), int(match[3])), match[4])
    return cables


class Subnet(abc.ABC):
    """Owns a scratch folder, in which programs run, and every process that it starts.

    A `host` of None is the subnet's first.
    """

    def __init__(self, user: User | None = None) -> None:
        self.user = user
        self.folder = short_folder()
        self.env: dict[str, Word | None] = {}
        self.processes: list[Process] = []
        if user:
            os.chown(self.folder, user.uid, user.gid)
            self.env.update(HOME=self.folder, XDG_RUNTIME_DIR=None)

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        while self.processes:
            self.processes.pop().stop()
        shutil.rmtree(self.folder, ignore_errors=True)

    def spawn(self, *argv: Word, **options: Any) -> Process:
        """Starts a program with the subnet's environment and user, but on none of its hosts."""
        options["env"] = {**self.env, **(options.get("env") or {})}
        options = {"cwd": self.folder, "user": self.user, **options}
        process = Process(*argv, **options)
        self.processes = [each for each in self.processes if each.running] + [process]
        return process

    @abc.abstractmethod
    def launcher(self, host: str | None) -> list[Word]:
        """The words that put the program after them on a host."""

    def reachable(self, word: Word) -> Word:
        """Copies an existing Path to where the subnet's user can read it."""
        if not (self.user and isinstance(word, Path) and word.is_file()):
            return word
        copy = self.folder / word.name
        if not copy.exists() and self.folder not in word.parents:
            shutil.copy(word, copy)
            os.chown(copy, self.user.uid, self.user.gid)
        return word if self.folder in word.parents else copy

    def start(self, host: str | None, *argv: Word, **options: Any) -> Process:
        """Starts a program on a host. A program named without a folder is a required tool."""
        if "/" not in str(argv[0]):
            require(str(argv[0]))
        return self.spawn(*self.launcher(host), *map(self.reachable, argv), **options)

    def run(self, host: str | None, *argv: Word, timeout: float = TIMEOUT_S, check: bool = True,
            **options: Any) -> Result:
        return self.start(host, *argv, **options).wait(timeout, check)

    def opensm(self, *arguments: Word, host: str | None = None, once: bool = False,
               timeout: float = 60) -> Process:
        """Starts stock OpenSM and waits for SUBNET UP; with `once`, until it has ended too."""
        state = self.folder / f"opensm-{host or 'first'}"
        state.mkdir(exist_ok=True)
        if self.user:
            os.chown(state, self.user.uid, self.user.gid)
        log = state / "opensm.log"
        log.unlink(missing_ok=True)
        flags = ["-o"] if once else ["-d2"]  # -d2 flushes the log after each line
        manager = self.start(host, "opensm", "-F", "/dev/null", "-f", log, *flags, *arguments,
                             env={"OSM_CACHE_DIR": state, "OSM_TMP_DIR": state})
        if once:
            manager.wait(timeout)
        manager.wait_until(lambda: log.exists() and b"SUBNET UP" in log.read_bytes(), "SUBNET UP",
                           timeout)
        return manager

    def judge_routes(self, host: str | None = None, earlier: str | None = None,
                     timeout: float = 100) -> Any:
        """The outside judge's verdict. `earlier` is an output of `dump_fts -n` to compare with."""
        judge = data_file("tools/judge-routes")
        texts = {
            "net": self.run(host, "ibnetdiscover", timeout=timeout).stdout,
            "tables": self.run(host, "dump_fts", "-n", timeout=timeout).stdout,
            **({"earlier": earlier} if earlier else {}),
        }
        for name, text in texts.items():
            (self.folder / f"judge-{name}").write_text(text)
        result = run(sys.executable, judge, *(self.folder / f"judge-{name}" for name in texts),
                     timeout=timeout, check=False)
        assert result.stdout, str(result)
        return result.json()
