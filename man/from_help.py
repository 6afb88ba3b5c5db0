#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""usage: from_help.py WEFT FOLDER

Writes a manual page for each command that has none in this folder, from its --help. Meson runs it
while installing, so FOLDER is below the prefix.
"""
import os
import re
import subprocess
import sys
from pathlib import Path

SOURCES = Path(__file__).resolve().parent


def escape(text: str) -> str:
    text = text.replace("\\", r"\e").replace("-", r"\-").replace("'", r"\(aq")
    return re.sub(r"^\.", r"\\&.", text, flags=re.M)


def paragraph(text: str) -> str:
    """Help lays its tables and examples out by hand, and indents them."""
    if re.search("^ ", text, re.M):
        return f".PP\n.nf\n{escape(text)}\n.fi\n"
    return f".PP\n{escape(text)}\n"


def page(command: str, help_text: str) -> str:
    usage, summary, *details = help_text.rstrip("\n").split("\n\n")
    arguments = usage.removeprefix(f"usage: weft {command}").strip()
    related = sorted(path.name for path in SOURCES.glob("*.5")
                     if re.search(rf"^\.BR weft\\-{escape(command)} ", path.read_text(), re.M))
    see_also = ",\n".join(f".BR {escape(name[:-2])} ({name[-1]})" for name in ["weft.1", *related])
    return (f'.TH {escape(f"weft-{command}".upper())} 1 "" "Weft" "Weft Manual"\n'
            f".SH NAME\n{escape(f'weft-{command} - {summary[0].lower()}{summary[1:]}')}\n"
            f".SH SYNOPSIS\n.B weft {escape(command)}\n"
            + (f"{escape(arguments)}\n" if arguments else "")
            + f".SH DESCRIPTION\n{escape(summary)}.\n{''.join(map(paragraph, details))}"
            f".SH SEE ALSO\n{see_also}\n")


def main(weft: str, folder: str) -> None:
    def help_of(*words: str) -> str:
        return subprocess.check_output([weft, "help", *words], text=True)

    target = Path(os.environ.get("MESON_INSTALL_DESTDIR_PREFIX", "")) / folder
    target.mkdir(parents=True, exist_ok=True)
    for command in re.findall(r"^  ([a-z][a-z-]*) ", help_of(), re.M):
        if not any(SOURCES.glob(f"weft-{command}.[18]")):
            (target / f"weft-{command}.1").write_text(page(command, help_of(command)))
    (target / "mpxyd.1").write_text((target / "weft-proxy.1").read_text())


if __name__ == "__main__":
    main(*sys.argv[1:])
