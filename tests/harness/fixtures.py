# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""A pytest plugin with the fixtures of the system tests, and the run's closing line."""
import os
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pytest

from .fabric import Fabric
from .ibsim import Ibsim
from .paths import WEFT, Unavailable
from .process import Result, User, Word, run

SLOW_TIMEOUT_S = 300

live_fabrics: list[Fabric] = []


def _fabrics() -> Iterator[Callable[..., Fabric]]:
    with ExitStack() as stack:
        def make(*arguments: Word, up: bool = True, **options: Any) -> Fabric:
            made = stack.enter_context(Fabric(**options))
            live_fabrics.append(made)
            stack.callback(live_fabrics.remove, made)
            return made.up(*arguments) if up else made
        yield make


@pytest.fixture
def fabric() -> Iterator[Callable[..., Fabric]]:
    """fabric(*arguments of `weft up`, up=True, user=None, env=None)"""
    yield from _fabrics()


@pytest.fixture(scope="module")
def module_fabric() -> Iterator[Callable[..., Fabric]]:
    """The same, for a fabric that a module's tests share."""
    yield from _fabrics()


@pytest.fixture
def ibsim() -> Iterator[Callable[[str | Path], Ibsim]]:
    """ibsim(a generator, or the Path of a file)"""
    with ExitStack() as stack:
        yield lambda topology: stack.enter_context(Ibsim()).up(topology)


@pytest.fixture
def weft() -> Callable[..., Result]:
    """weft(*arguments), for commands that need no fabric."""
    return lambda *arguments, **options: run(WEFT, *arguments, **options)


@pytest.fixture(params=["root", "ordinary"])
def user(request: pytest.FixtureRequest) -> User | None:
    """Runs a test twice; pass it on as fabric(..., user=user)."""
    if request.param == "ordinary":
        return User.ordinary()
    if os.geteuid():
        pytest.skip("not running as root")
    return None


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    for item in items:
        if item.get_closest_marker("slow") and not item.get_closest_marker("timeout"):
            item.add_marker(pytest.mark.timeout(SLOW_TIMEOUT_S))


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item: pytest.Item,
                              call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
    report = (yield).get_result()
    if call.excinfo and call.excinfo.errisinstance(Unavailable):
        report.outcome = "skipped"
        report.longrepr = (str(item.path), 0, f"Skipped: {call.excinfo.value}")
    elif report.failed:
        report.sections += [("the fabric's logs", each.logs()) for each in live_fabrics]


def pytest_unconfigure(config: pytest.Config) -> None:
    terminal = config.pluginmanager.get_plugin("terminalreporter")
    if not terminal or config.option.collectonly or config.option.help:
        return

    def count(*outcomes: str) -> int:
        return sum(len(terminal.stats.get(outcome, [])) for outcome in outcomes)

    skipped = count("skipped", "xfailed")
    terminal.write_line(f"{count('passed', 'xpassed')} passed, {count('failed', 'error')} failed"
                        + (f", {skipped} skipped" if skipped else ""))
