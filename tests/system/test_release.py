# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""What is installed: the libraries' symbols, the manual pages, completion and the packages."""
import re
import shutil

import pytest

from harness import BUILD, ROOT, WEFT, Fabric, require, run, short_folder

SYMBOLS = ROOT / "tests/symbols"


@pytest.fixture(scope="module")
def prefix():
    folder = short_folder()
    run("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", folder, timeout=100)
    yield next(folder.rglob("bin/weft")).parents[1]
    shutil.rmtree(folder)


def commands():
    return re.findall(r"^  ([a-z][a-z-]*) ", run(WEFT, "--help").stdout, re.M)


def test_libraries_export_the_recorded_symbols(prefix):
    """A release's symbols stay for good. Add new ones to the list, and never take one out."""
    exported = {}
    for library in prefix.glob("lib/lib*.so.?"):
        listing = run("nm", "--dynamic", "--defined-only", "--just-symbols", library).stdout
        exported[library.name] = sorted(listing.split())
    assert exported == {path.stem: path.read_text().split() for path in SYMBOLS.glob("*.txt")}


def test_the_preloaded_library_adds_no_name_to_a_program(prefix):
    def names(library):
        listing = run("nm", "--dynamic", "--defined-only", "--just-symbols", library).stdout
        return {name.split("@")[0] for name in listing.split()}

    libc = run("cc", "-print-file-name=libc.so.6").stdout.strip()
    added = names(prefix / "lib/weft/libweft-hca.so") - names(libc)
    assert not {name for name in added if not re.match("__[at]san_default_", name)}


def test_each_command_has_a_manual_page(prefix):
    overview = (prefix / "share/man/man1/weft.1").read_text().replace("\\-", "-")
    for command in commands():
        assert re.search(rf'^\.BR .*(?<= ){command}( "|$)', overview, re.M), command
        [page] = prefix.glob(f"share/man/man[18]/weft-{command}.[18]")
        text = page.read_text().replace("\\-", "-")
        for option in re.findall(r"--[a-z][a-z-]+", run(WEFT, "help", command).stdout):
            assert option in text, (command, option)


def test_mpxyd_has_a_page_and_a_version(prefix):
    assert (prefix / "share/man/man1/mpxyd.1").exists()
    assert run(prefix / "bin/mpxyd", "--version").stdout == run(WEFT, "--version").stdout


def test_manual_pages_are_well_formed(prefix):
    require("mandoc")
    pages = sorted(prefix.glob("share/man/man?/*"))
    report = run("mandoc", "-T", "lint", "-W", "warning", *pages, check=False).output
    assert not [line for line in report.splitlines() if " date" not in line]
    names = {page.name for page in pages}
    for page in pages:
        text = page.read_text().replace("\\-", "-")
        for name, section in re.findall(r"^\.BR (weft\S*|\w+\.conf) \((\d)\)", text, re.M):
            assert f"{name}.{section}" in names, page.name


def test_the_manuals_links_lead_somewhere():
    def anchors(page):
        return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")
                for heading in re.findall(r"^#+ (.*)", page.read_text(), re.M)}

    for page in [ROOT / "README.md", ROOT / "tests/README.md", *ROOT.glob("docs/*.md")]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists() and (not anchor or anchor in anchors(target)), (page, path)


def test_the_examples_of_the_file_pages_load(fabric):
    def example(name):
        path = net.folder / name
        path.write_text(re.search(r"\.nf\n(.*?)\.fi", (ROOT / "man" / name).read_text(), re.S)[1])
        return path

    net = fabric()
    assert "beta" in net.weft("topo", example("weft-topology.5")).stdout
    net.weft("scenario", "--check", example("weft-scenario.5"))
    assert len(net.weft("check", "--json", example("weft-lnet-config.5")).json()["routes"]) == 2


def complete(net, line):
    script = f"""source {ROOT}/packaging/weft.bash
        COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        _weft "$1" "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"
        printf '%s\\n' "${{COMPREPLY[@]}}" """
    return net.spawn("bash", "-c", script, "bash", WEFT, *line.split(" ")).wait().stdout.split()


def test_completion(fabric):
    net = fabric("pair")
    (net.folder / "part.topo").touch()
    assert set(complete(net, "")) == {*commands(), "--help", "--version"}
    assert complete(net, "up --sm-") == ["--sm-config", "--sm-host"]
    assert complete(net, "up pa") == ["part.topo", "pair"]
    assert complete(net, "run ") == complete(net, "addr --json h") == ["h0", "h1"]
    assert complete(net, "wait --timeout 5 ") == complete(net, "wait --tcp ") == ["h0", "h1"]
    assert complete(net, "link down ") == ["h0:1", "h1:1"]
    assert complete(net, "proxy st") == ["status", "stop"]
    assert complete(net, "fault s") == ["symbol-errors", "smp-loss", "smp-queue", "seed"]


def test_completion_runs_nothing_that_is_in_a_name(fabric):
    net = fabric(up=False)
    topology = net.folder / "net"
    topology.write_text(net.weft("topo", "pair").stdout.replace("h1 ", "$(>made) "))
    assert len(complete(net.up(topology), "run ")) == 2 and not (net.folder / "made").exists()


def owners_of_its_files(package):
    """The installed packages that it would overwrite."""
    listing = run("dpkg-deb", "--contents", package).stdout.splitlines()
    paths = [line.split()[5][1:] for line in listing if not line.startswith("d")]
    found = run("dpkg-query", "--search", *paths, check=False).stdout
    return {line.split(":")[0] for line in found.splitlines()}


def relatives(package):
    replaced = run("dpkg-deb", "--field", package, "Replaces").stdout
    return {package.name.split("_")[0], *replaced.replace(",", " ").split()}


@pytest.mark.slow
def test_the_demo_runs_from_the_debian_packages():
    require("dpkg-buildpackage", "dh")
    with Fabric() as place:
        # The optimizer would take most of the time.
        run(ROOT / "packaging/make-deb", place.folder, timeout=280,
            env={"DEB_BUILD_OPTIONS": "noopt noautodbgsym"})
        packages = {path.name.split("_")[0]: path for path in place.folder.glob("*.deb")}
        run("dpkg-deb", "--extract", packages["weft"], place.folder / "root")
        assert not list((place.folder / "root").rglob("libda*"))
        assert "libdapl2" in run("dpkg-deb", "--field", packages["weft-dat"], "Conflicts").stdout
        assert "libdat2.so.2" in run("dpkg-deb", "--contents", packages["weft-dat"]).stdout
        run("dpkg-deb", "--control", packages["weft"], place.folder / "control")
        scripts = {path.name: path.read_text() for path in (place.folder / "control").glob("p*")}
        assert " stop " not in scripts.get("preinst", "") and "try-restart" in scripts["postinst"]
        for package in packages.values():
            assert owners_of_its_files(package) <= relatives(package), package.name
        result = place.spawn(place.folder / "root/usr/bin/weft", "demo").wait(60)
    assert "every byte arrived" in result.stdout
