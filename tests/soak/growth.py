# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""What a long-lived process holds, and whether that grows."""
import os
import re
from pathlib import Path
from statistics import median_low

# A process holds more while it has a connection, and its allocator keeps some of what it frees.
SLACK = {"private KiB": 256, "shared KiB": 2048, "descriptors": 6, "mappings": 12, "threads": 1}


class Holdings:
    def __init__(self, name: str, pid: int) -> None:
        self.name, self.proc = name, Path(f"/proc/{pid}")
        self.samples: list[dict[str, int]] = []

    def sample(self) -> None:
        status = dict(re.findall(r"^(\w+):\s+(\d+)", (self.proc / "status").read_text(), re.M))
        assert "RssAnon" in status, f"{self.name} has ended"
        self.samples.append({
            "private KiB": int(status["RssAnon"]),
            "shared KiB": int(status["RssShmem"]),
            "descriptors": len(os.listdir(self.proc / "fd")),
            "mappings": (self.proc / "maps").read_bytes().count(b"\n"),
            "threads": int(status["Threads"])})

    def change(self, what: str) -> tuple[int, int]:
        """The medians of the second quarter of the run, when it is warm, and of the last."""
        values = [sample[what] for sample in self.samples]
        quarter = max(len(values) // 4, 1)
        return median_low(values[quarter:2 * quarter]), median_low(values[-quarter:])

    def complaints(self) -> list[str]:
        changes = {what: self.change(what) for what in SLACK}
        return [f"{self.name} grew from {early} to {late} {what}"
                for what, (early, late) in changes.items() if late - early > SLACK[what]]

    def __str__(self) -> str:
        return f"{self.name:<22}" + "".join(
            "{:>16}".format("{} -> {}".format(*self.change(what))) for what in SLACK)


HEADING = " " * 22 + "".join(f"{what:>16}" for what in SLACK)
