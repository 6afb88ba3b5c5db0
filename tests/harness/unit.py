# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""A pytest plugin that makes a test of each case in tests/unit/*/test_*.c."""
import functools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from .paths import BUILD, ROOT
from .process import run

SLOW_TIMEOUT_S = 600  # the test's own timeout comes first


@functools.cache
def executables() -> dict[Path, Path]:
    """Maps each source file to the program that it is built into."""
    targets = json.loads((BUILD / "meson-info/intro-targets.json").read_text())
    return {Path(source).resolve(): Path(target["filename"][0])
            for target in targets if target["type"] == "executable"
            for group in target["target_sources"] for source in group.get("sources", [])}


class Case(pytest.Item):
    def runtest(self) -> None:
        result = run(executables()[self.path], env={"WEFT_UNIT_CASE": self.name},
                     timeout=SLOW_TIMEOUT_S)
        if "[  SKIPPED ]" in result.output:
            pytest.skip(result.output)
        assert f"[       OK ] {self.name}" in result.output, str(result)

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> str:
        return str(excinfo.value)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name


class Suite(pytest.File):
    def collect(self) -> Iterator[Case]:
        if self.path not in executables():
            raise self.CollectError(f"no meson.build builds {self.path}")
        listing = run(executables()[self.path], env={"WEFT_UNIT_LIST": 1}).stdout.splitlines()
        names = [line.removeprefix("case ") for line in listing if line.startswith("case ")]
        if not names:
            raise self.CollectError(f"{self.path} lists no cases; does it use cmocka_dep?")
        for name in dict.fromkeys(names):
            case = Case.from_parent(self, name=name)
            if name.startswith(("slow_", "test_slow_")):
                case.add_marker("slow")
            yield case


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> Any:
    if file_path.match("test_*.c") and ROOT / "tests/unit" in file_path.parents:
        return Suite.from_parent(parent, path=file_path)
    return None
