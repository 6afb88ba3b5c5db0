# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Runs the linters, the type checks or the formatter over the project's files."""
import argparse
import json
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
LICENCE = "SPDX-License-Identifier: "
NOISE = re.compile(r"^\d+ warnings? generated\.\n", re.M)


@dataclass
class Files:
    c: list[str]
    python: list[str]
    shell: list[str]
    javascript: list[str]


def git(*arguments: str) -> list[str]:
    return subprocess.check_output(["git", *arguments], text=True).splitlines()


def is_shell(path: Path) -> bool:
    with path.open("rb") as file:
        return path.suffix == ".sh" or bool(re.match(rb"#!.*\b(ba)?sh\b", file.readline(80)))


def find_files(paths: list[str], since: str | None) -> Files:
    names = git("ls-files", "--others", "--exclude-standard", "--", *paths)
    if since:
        names += git("diff", "--name-only", "--merge-base", since, "--", *paths)
    else:
        names += git("ls-files", "--", *paths)
    names = sorted({name for name in names if Path(name).is_file()})
    return Files([name for name in names if name.endswith((".c", ".h"))],
                 [name for name in names if name.endswith(".py")],
                 [name for name in names if is_shell(Path(name))],
                 [name for name in names if name.endswith((".js", ".ts"))])


def compile_flags(build: Path, files: list[str]) -> dict[str, list[str]]:
    """For each of the files that Meson compiles, its first command without the outputs."""
    subprocess.run(["ninja", "-C", build, "build.ninja"], check=True, stdout=subprocess.DEVNULL)
    commands: dict[str, list[str]] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        commands.setdefault(os.path.relpath(build / entry["file"]), words[:words.index("-MD")])
    return {name: commands[name] for name in files if name in commands}


def lint_commands(files: Files, build: Path) -> Iterator[list[str]]:
    if files.c:
        yield ["clang-format", "--dry-run", "--Werror", *absolute(files.c)]
    if files.python:
        yield ["flake8", "--config", str(ROOT / ".flake8"), *absolute(files.python)]
    if files.shell:
        yield ["shellcheck", *absolute(files.shell)]
    for name, command in compile_flags(build, files.c).items():
        flags = [word for word in command if word.startswith("-") and word != "-Werror"]
        yield ["clang-tidy", "--quiet", str(ROOT / name), "--", *flags,
               "-Wno-unknown-warning-option"]


def type_commands(files: Files, build: Path) -> Iterator[list[str]]:
    def outside_tests(names: list[str]) -> list[str]:
        return [name for name in names if not name.startswith("tests/")]

    if python := outside_tests(files.python):
        yield ["env", "-C", str(ROOT), "mypy", *python]
    if outside_tests(files.javascript):
        yield ["tsc", "--project", str(ROOT / "src/console/page")]
    for name, command in compile_flags(build, outside_tests(files.c)).items():
        yield [*command, "-Wall", "-Wextra", "-Werror", "-fsyntax-only", str(ROOT / name)]


def absolute(names: list[str]) -> list[str]:
    return [str(ROOT / name) for name in names]


def has_licence(name: str) -> bool:
    found = LICENCE in "".join(Path(name).read_text().splitlines()[:2])
    if not found:
        print(f"{name}:1: the file does not start with its {LICENCE}line")
    return found


def run_all(commands: list[list[str]], build: Path) -> bool:
    def passes(command: list[str]) -> bool:
        result = subprocess.run(command, cwd=build, stdout=subprocess.PIPE,
                                stderr=subprocess.STDOUT, text=True, errors="replace")
        if result.returncode:
            print(NOISE.sub("", result.stdout), end="", flush=True)
        return not result.returncode

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return all(list(pool.map(passes, commands)))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--since", metavar="REV", help="only the files changed since REV")
    parser.add_argument("action", choices=["lint", "types", "format"])
    parser.add_argument("paths", nargs="*", help="files and folders; the default is all")
    arguments = parser.parse_intermixed_args()
    build = arguments.build.resolve()
    for path in arguments.paths:
        if not os.path.exists(path):
            parser.error(f"no file or folder {path}")
    paths = [os.path.abspath(path) for path in arguments.paths]
    os.chdir(ROOT)
    files = find_files(paths, arguments.since)
    if arguments.action == "format":
        good = not files.c or run_all([["clang-format", "-i", *files.c]], ROOT)
    elif arguments.action == "types":
        good = run_all(list(type_commands(files, build)), build)
    else:
        good = all([has_licence(name) for name in
                    files.c + files.python + files.shell + files.javascript])
        good &= run_all(list(lint_commands(files, build)), build)
    print(f"{arguments.action}: {'clean' if good else 'FAILED'}")
    return 0 if good else 1


if __name__ == "__main__":
    sys.exit(main())
