# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Debian's kernels, unpacked into a cache and never installed."""
import fcntl
import functools
import lzma
import os
import re
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from .paths import require
from .process import run

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "weft/kernels"
# The package that depends on the newest image of each series.
SERIES = {"6.1": "linux-image-amd64", "6.12": "linux-image-6.12-amd64"}
# Three quarters of an image, for hardware that the guest lacks.
UNUSED = ["sound", "drivers/gpu", "drivers/media", "drivers/scsi", "drivers/staging",
          "drivers/usb", "drivers/iio", "drivers/net/ethernet", "drivers/net/wireless",
          "drivers/infiniband/hw"]
CHECKPATCH = ["checkpatch.pl", "const_structs.checkpatch", "spelling.txt"]
FETCH_TIMEOUT_S = 600


def _dependencies(package: str) -> list[str]:
    found = run("apt-cache", "depends", "--important", package, check=False, env={"LC_ALL": "C"})
    assert found.stdout, f"apt does not know {package}: this needs Debian 12 and `apt-get update`"
    return re.findall(r"Depends: (\S+)", found.stdout)


def _unpack(packages: list[str], folder: Path) -> None:
    run("apt-get", "download", *packages, cwd=folder, timeout=FETCH_TIMEOUT_S)
    for archive in folder.glob("*.deb"):
        run("bash", "-c", 'set -o pipefail; dpkg-deb --fsys-tarfile "$0" | tar x "$@"', archive,
            *(f"--exclude=*/kernel/{name}" for name in UNUSED), cwd=folder, timeout=FETCH_TIMEOUT_S)
        archive.unlink()


def _cached(folder: Path, fill: Callable[[Path], None]) -> Path:
    """The folder appears whole or not at all, even with several runs at once."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            draft = Path(tempfile.mkdtemp(dir=folder.parent))
            try:
                fill(draft)
                draft.rename(folder)
            finally:
                shutil.rmtree(draft, ignore_errors=True)
    return folder


class Kernel:
    """The newest kernel of a series that apt knows. Each part is fetched on first use."""

    def __init__(self, series: str) -> None:
        assert series in SERIES, f"no kernel {series}; there are {', '.join(SERIES)}"
        require("apt-cache", "depmod")
        self.series = series
        self.release = _dependencies(SERIES[series])[0].removeprefix("linux-image-")

    @functools.cached_property
    def root(self) -> Path:
        """Holds boot/ and lib/modules/."""
        def fill(folder: Path) -> None:
            _unpack([f"linux-image-{self.release}"], folder)
            if not (folder / "lib").exists():
                (folder / "lib").symlink_to("usr/lib")
            run("depmod", "-b", folder, self.release, timeout=FETCH_TIMEOUT_S)
        return _cached(CACHE / self.release / "image", fill)

    @property
    def image(self) -> Path:
        return self.root / f"boot/vmlinuz-{self.release}"

    @functools.cached_property
    def headers(self) -> Path:
        """The folder to give to `make -C`."""
        package = f"linux-headers-{self.release}"
        final = CACHE / self.release / "headers"

        def fill(folder: Path) -> None:
            _unpack([package, *(name for name in _dependencies(package)
                                if name.startswith(("linux-headers-", "linux-kbuild-")))], folder)
            makefile = folder / "usr/src" / package / "Makefile"
            makefile.write_text(makefile.read_text().replace("/usr/src/", f"{final}/usr/src/"))
        return _cached(final, fill) / "usr/src" / package

    @functools.cached_property
    def checkpatch(self) -> Path:
        """Debian has it only in the kernel's source."""
        name = f"linux-source-{self.series}"

        def fill(folder: Path) -> None:
            _unpack([name], folder)
            run("tar", "xf", f"usr/src/{name}.tar.xz", "--strip-components=1", "--occurrence",
                *(f"{name}/scripts/{file}" for file in CHECKPATCH), cwd=folder,
                timeout=FETCH_TIMEOUT_S)
            shutil.rmtree(folder / "usr")
        return _cached(CACHE / self.release / "checkpatch", fill) / "scripts/checkpatch.pl"

    def modules(self, *names: str) -> dict[str, bytes]:
        """The files of these modules and of those that they need, in loading order."""
        listing = run("modprobe", "-C", "/dev/null", "-d", self.root, "-S", self.release,
                      "--show-depends", "-a", *names).stdout
        paths = [Path(path) for path in re.findall(r"^insmod (.*\.ko(?:\.xz)?) ", listing, re.M)]
        return {path.name.removesuffix(".xz"):
                lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()
                for path in paths}
