# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Our DAT headers against libdapl-dev's: every size, offset, constant and prototype."""
import re
from pathlib import Path

import pytest

from harness import run
from harness.dat import INCLUDE, original

PRELUDE = """
#include <netinet/in.h>
#include <dat2/udat.h>
#include <dat2/dat_ib_extensions.h>
#include <dat2/dat_registry.h>
"""
# Macros of the original that name something it never defines, or a type.
NO_NUMBER = {"DAT_IA_FIELD_IA_MAX_DTO_PER_OP", "DAT_IA_HA_RELATED",
             "DAT_RMR_BIND_COMPLETION_STATUS"}
BODY = re.compile(r"\b(struct|union) (dat_\w+)\s*\{((?:[^{}]|\{[^{}]*\})*)\}")


def preprocess(*flags):
    original("/usr/include/dat2/udat.h")
    return run("gcc", "-E", "-P", *flags, "-xc", "-", input=PRELUDE).stdout


def members(body):
    """The names that offsetof() takes, those of nested unions included."""
    def flatten(match):
        prefix = f"{match[2]}." if match[2] else ""
        return "".join(f"int {prefix}{name};" for name in members(match[1]))

    body = re.sub(r"(?:union|struct)[^{};]*\{([^{}]*)\}\s*(\w*)\s*;", flatten, body)
    return re.findall(r"([\w.]+)\s*(?:\[[^\]]*\]\s*)*;", body)


def expressions():
    """Every number that a program can get out of the original headers."""
    source = preprocess()
    for body in re.findall(r"\benum \w*\s*\{([^}]*)\}", source):
        yield from re.findall(r"(?:^|,)\s*((?:DAT|DCNT)_\w+)", body)
    for name in re.findall(r"\b(DAT_\w+)\s*;|\(\s*\*\s*(DAT_\w+)\s*\)", source):
        yield f"sizeof({''.join(name)})"
    for kind, tag, body in BODY.findall(source):
        yield f"sizeof({kind} {tag})"
        for member in members(body):
            yield f"offsetof({kind} {tag}, {member})"
            yield f"sizeof((({kind} {tag} *)0)->{member})"
    for name, value in re.findall(r"^#define (DAT_\w+) (.+)", preprocess("-dM"), re.M):
        if re.match(r'"|DAT_IB_ATTR', value):
            yield f"hash({name})"
        elif not re.match(r"extern|dat_|__attribute__|\(*DAT_OS_WAIT_PROXY_AGENT", value):
            yield name


def evaluate(folder, names, *flags):
    source = folder / "values.c"
    source.write_text(
        PRELUDE + "#include <stddef.h>\n#include <stdio.h>\n"
        "static long hash(const char *s) { return *s ? hash(s + 1) % 999983 * 257 + *s : 0; }\n"
        "int main(void) {\n"
        + "".join(f'printf("%llx\\n", (unsigned long long)({name}));\n' for name in names) + "}\n")
    run("gcc", "-w", *flags, source, "-o", folder / "values")
    return dict(zip(names, run(folder / "values").stdout.split(), strict=True))


def test_sizes_offsets_and_constants(tmp_path):
    names = sorted(set(expressions()) - NO_NUMBER)
    assert len(names) > 1400
    theirs, ours = evaluate(tmp_path, names), evaluate(tmp_path, names, f"-I{INCLUDE}")
    assert theirs["sizeof(DAT_EVENT)"] == "78"
    assert {name: (ours[name], theirs[name]) for name in names if ours[name] != theirs[name]} == {}


def test_prototypes():
    """Declaring a function again is an error unless the types agree."""
    prototypes = re.findall(r"extern DAT_RETURN\s+dat\w+\s*\([^;{]*;", preprocess())
    assert len(prototypes) >= 83
    run("gcc", "-fsyntax-only", f"-I{INCLUDE}", "-xc", "-", input=PRELUDE + "\n".join(prototypes))


def test_each_extension_macro_exists():
    pattern = re.compile(r"^#define (dat_\w+)", re.M)
    assert set(pattern.findall(preprocess("-dM"))) <= set(
        pattern.findall(preprocess("-dM", f"-I{INCLUDE}")))


@pytest.mark.parametrize("header", ["dat/udat.h"] + [
    f"dat2/{name}.h" for name in ("udat", "dat", "dat_ib_extensions", "dat_registry")])
def test_header_stands_alone(header):
    assert (Path(INCLUDE) / header).exists()
    run("gcc", "-fsyntax-only", "-std=c99", "-Wall", "-Wextra", "-Werror", f"-I{INCLUDE}", "-xc",
        "-", input=f"#include <{header}>\n")
