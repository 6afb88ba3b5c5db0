# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""What the kernel's own checkers say of kDAPL."""
import re

import pytest
from kdapl import SERIES, SOURCE, build

from harness import ROOT, Kernel, run


@pytest.mark.parametrize("series", SERIES)
def test_the_compiler_and_sparse_have_nothing_to_say(series):
    assert build(series)[1] == ""


def test_checkpatch_has_nothing_to_say():
    files = sorted(SOURCE.rglob("*.[ch]"))
    result = run(Kernel("6.12").checkpatch, "--no-tree", "--strict", "--terse", "--file", *files,
                 timeout=600, check=False)
    assert (result.returncode, result.output) == (0, "")


def test_dkms_names_this_version_and_the_modules():
    conf = run("bash", "-c", '. ./dkms.conf; echo "$PACKAGE_VERSION" "${BUILT_MODULE_NAME[@]}"',
               cwd=SOURCE).stdout.split()
    assert conf == [re.search(r" version: '(.*)'", (ROOT / "meson.build").read_text())[1],
                    *re.findall(r"obj-m \+= (\w+)\.o", (SOURCE / "Kbuild").read_text())]
