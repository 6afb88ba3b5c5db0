# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The table of folders in docs/architecture.md is what the sources do."""
import re

from harness import ROOT

SOURCES = ROOT / "src"
FOLDERS = sorted(path.name for path in SOURCES.iterdir() if path.is_dir())
ROW = re.compile(r"^\| `src/(\w+)` \|[^|]*\|([^|]*)\|", re.M)


def code(folder):
    return "".join(path.read_text() for path in (SOURCES / folder).rglob("*.[ch]"))


def test_each_folder_includes_just_what_its_row_says():
    rows = {folder: set(re.findall(r"[\w/]+", uses))
            for folder, uses in ROW.findall((ROOT / "docs/architecture.md").read_text())}
    assert sorted(rows) == FOLDERS
    for folder in set(FOLDERS) - {"cli"}:
        included = set(re.findall(r'^#include "(fabric/shared|\w+)/', code(folder), re.M))
        assert {each for each in included
                if each.split("/")[0] not in (folder, "base")} == rows[folder], folder


def test_nothing_above_rdma_core_knows_of_the_software_fabric():
    for folder in set(FOLDERS) - {"cli", "fabric", "hca"}:
        assert not re.findall(r'"(?:fabric|hca)/|WEFT_DIR|WEFT_HOST|weft0|libweft-hca',
                              code(folder)), folder
