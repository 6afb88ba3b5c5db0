# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""embed.py OUTPUT.c FILE...: writes the table of assets.h. D3's modules become one file, d3.js."""
import json
import sys
from pathlib import Path

import yaml

TYPES = {
    ".css": "text/css; charset=utf-8",
    ".html": "text/html; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".json": "application/json",
    ".svg": "image/svg+xml",
}


def main() -> None:
    assets: dict[str, bytes] = {}
    for path in map(Path, sys.argv[2:]):
        name, data = path.name, path.read_bytes()
        if path.suffix == ".yaml":
            description = yaml.safe_load(data)
            del description["x-shorthand"]
            name, data = f"{path.stem}.json", json.dumps(description).encode()
        elif name.startswith("d3-"):
            name, data = "d3.js", assets.get("d3.js", b"") + data + b";\n"
        assets[name] = data
    lines = ['#include "console/assets.h"', "const struct console_asset console_assets[] = {"]
    for name, data in assets.items():
        lines.append(f'{{ "{name}", "{TYPES[Path(name).suffix]}", (const unsigned char[]){{')
        lines += (",".join(map(str, data[at:at + 32])) + "," for at in range(0, len(data), 32))
        lines.append(f"}}, {len(data)} }},")
    Path(sys.argv[1]).write_text("\n".join([*lines, "{ 0 } };\n"]))


if __name__ == "__main__":
    main()
