# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""`weft route`: its report, its engines, and the files that it reads."""
import re
import sys

import pytest

from harness import data_file, run

TREE = "fat-tree:4,3"
MESH = "torus:5x5,1"


@pytest.fixture
def route(weft, tmp_path):
    """Returns the report, with "log" added. The files net and tables hold the result."""
    def call(*arguments):
        result = weft("route", "--json", "--write-topology", tmp_path / "net",
                      "--write-tables", tmp_path / "tables", *arguments)
        return {**result.json(), "log": result.stderr}
    return call


def judge(*files):
    return run(sys.executable, data_file("tools/judge-routes"), *files, check=False).json()


def assert_agree(report, verdict):
    for key in ("unreachable", "credit_loop", "busiest_link"):
        assert report[key] == verdict[key]
    assert report["stretch"] == pytest.approx(verdict["stretch"], abs=1e-4)
    assert report["bandwidth"] == pytest.approx(verdict["bandwidth"], rel=0.04)


def guid_of(net, name):
    return "0x" + re.search(rf'"[SH]-(\w+)"\s*# "{name}[" ]', net.read_text())[1]


@pytest.mark.parametrize("name", ["fat-tree:8,3", "dragonfly:4,2,2"])
def test_the_report_agrees_with_the_judge(route, tmp_path, name):
    report = route(name)
    assert_agree(report, judge(tmp_path / "net", tmp_path / "tables"))
    assert sum(report["pairs_by_hops"]) == report["adapter_ports"] * (report["adapter_ports"] - 1)
    assert report["route_seconds"] > 0


def test_a_failure_changes_what_the_judge_counts(route, tmp_path):
    route("fat-tree:8,3")
    earlier = (tmp_path / "tables").rename(tmp_path / "earlier")
    failure = route("fat-tree:8,3", "--fail", "leaf5:7", "--fail", "spine2:6")["failure"]
    verdict = judge(tmp_path / "net", tmp_path / "tables", earlier)
    assert failure["in_place"]
    assert failure["entries_changed"] == verdict["changed"] > 0
    assert_agree(failure, verdict)


def test_hosts_that_a_failure_cuts_off_are_counted(route):
    failure = route(TREE, "--fail-node", "spine0", "--fail", "leaf0:4")["failure"]
    assert (failure["disconnected"], failure["unreachable"]) == (2 * 2 * 14, 0)


def test_the_text_report(weft):
    text = weft("route", TREE, "--fail", "leaf1:3").stdout
    assert "20 switches with 16 adapter ports, and 32 cables" in text
    assert "a perfect tree, with 8 + 8 + 4 switches" in text
    assert re.search(r"4 +192 pairs", text)
    assert "repaired in place" in text
    assert text.count("every connected pair is routed") == 2


def test_oddities_name_their_places(route, tmp_path):
    route("fat-tree:8,2", "--fail", "leaf2:6")
    damaged = tmp_path / "damaged"
    damaged.write_text(re.sub(r'(# "h9 .*?|# lid 22 lmc 0 "leaf2".*?)4xEDR', r"\g<1>1xEDR",
                              (tmp_path / "net").read_text()))
    report = route(damaged)
    assert (report["shape"], report["levels"]) == ("tree", [8, 4])
    assert [(each["kind"], each["at"]["name"], each["at"]["port"], each["found"], each["usual"])
            for each in report["oddities"]] == [("slow_cable", "leaf2", 2, 25000, 100000),
                                                ("few_uplinks", "leaf2", 0, 3, 4)]


def test_adapters_cabled_back_to_back_need_no_routes(route, tmp_path):
    (tmp_path / "two").write_text('Hca 1 "a"\n[1] "b"[1]\n\nHca 1 "b"\n[1] "a"[1]\n')
    report = route(tmp_path / "two")
    assert (report["switches"], report["unreachable"]) == (0, 0)


@pytest.mark.parametrize("engine", ["minhop", "updn", "ftree"])
def test_a_named_engine_routes_a_tree(route, engine):
    report = route("fat-tree:8,3", "-R", engine)
    assert (report["engine"], report["unreachable"], report["stretch"]) == (engine, 0, 1)
    assert report["busiest_link"] == 124


@pytest.mark.parametrize("engine", ["nue", "dfsssp", "torus-2QoS", "lash", "ar_updn", "ar_ftree"])
def test_other_managers_engines_become_auto(route, engine):
    report = route(TREE, "-R", engine)
    assert report["engine"] == "auto"
    assert f"'{engine}' is replaced by auto" in report["log"]


def test_engines_that_fail_give_way_loudly(route):
    report = route(MESH, "-R", "ftree,minhop")
    assert (report["engine"], report["credit_loop"]) == ("auto", False)
    assert "ftree gives way to minhop: the fabric is not a tree" in report["log"]
    assert "minhop gives way to auto: a credit loop runs through" in report["log"]


def test_a_credit_loop_stands_if_it_is_allowed(route, tmp_path):
    report = route(MESH, "-R", "minhop", "--allow-credit-loops")
    assert (report["engine"], report["credit_loop"]) == ("minhop", True)
    assert "allow_credit_loops lets it stand" in report["log"]
    assert judge(tmp_path / "net", tmp_path / "tables")["credit_loop"]


@pytest.mark.parametrize("root", ["s0-0", "s2-3"])
def test_updn_crowds_the_root_that_the_file_names(route, tmp_path, root):
    route(MESH)
    guid, roots = guid_of(tmp_path / "net", root), tmp_path / "roots"
    roots.write_bytes(f"# the root\r\n\r\n{guid}\xa0\r\n0x1234\r\n".encode("utf-16"))
    report = route(MESH, "-R", "updn", "-a", roots)
    assert (report["engine"], report["credit_loop"]) == ("updn", False)
    assert root in (report["busiest_links"][0][end]["name"] for end in ("from", "to"))
    assert "1 of the roots are not in the fabric" in report["log"]


@pytest.mark.parametrize("text, cause", [
    ("0x1234\n", "roots: names no switch of this fabric"),
    ("# spines\nspine0\n", "roots:2: expected a GUID"),
])
def test_a_bad_root_file_is_named(route, tmp_path, text, cause):
    (tmp_path / "roots").write_text(text)
    report = route(TREE, "-R", "updn", "-a", tmp_path / "roots")
    assert report["engine"] == "auto"
    assert cause in report["log"]


def test_opensms_tables_are_judged_and_loaded(route, ibsim, tmp_path):
    sim = ibsim(MESH)
    sim.opensm("-R", "minhop", "-D", "0x43", "--dump_files_dir", sim.folder, once=True)
    verdict, site = sim.judge_routes(), sim.folder / "judge-net"
    (sim.folder / "named").write_text(sim.run(None, "dump_fts").stdout)
    assert verdict["credit_loop"]
    for name in ("judge-tables", "named", "opensm-lfts.dump"):
        assert_agree(route(site, "--tables", sim.folder / name)["tables"], verdict)

    report = route(site, "-R", "file", "-U", sim.folder / "opensm-lfts.dump",
                   "--allow-credit-loops")
    assert report["engine"] == "file"
    assert judge(site, tmp_path / "tables", sim.folder / "judge-tables")["changed"] == 0

    # With port GUIDs in the file, the LIDs need not be the same.
    assert_agree(route(MESH, "--tables", sim.folder / "named")["tables"], verdict)
    assert "do not have the LIDs" in route(MESH, "--tables", sim.folder / "judge-tables")["log"]


SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 without a mark": lambda text: text.encode("utf-16-be"),
    "no-break spaces": lambda text: text.replace(" ", "\xa0").encode(),
    "terminal log": lambda text: ("# dump_fts -n\n" + text.replace("\n", "\n\033[0m")).encode(),
    "no closing lines": lambda text: re.sub(r".*lids dumped.*", "", text).rstrip().encode(),
}


@pytest.mark.parametrize("way", SAVED)
def test_tables_as_people_save_them_read_like_clean_ones(route, tmp_path, way):
    route("fat-tree:12,3")  # over a megabyte, which is read in pieces
    (tmp_path / "saved").write_bytes(SAVED[way]((tmp_path / "tables").read_text()))
    report = route("fat-tree:12,3", "--tables", tmp_path / "saved")
    assert (report["tables"]["entries_differing"], report["log"]) == (0, "")


@pytest.mark.parametrize("spoil, cause", [
    (lambda text: "", r"spoilt: holds no tables"),
    (lambda text: text[:text.rindex("0x0") + 5], r"spoilt:110879: expected a LID and a port"),
    (lambda text: text[:text.rindex("0x0")], r"spoilt:\d+: the table that starts .* is cut short"),
    (lambda text: text + text, r"spoilt:110881: this switch has a table already"),
    (lambda text: text.replace("guid 0x02", "guid 0x03"), "none of its switches is in this"),
    (lambda text: text.replace("0x0002 0", "0x0002 9", 1), r"spoilt:5: a port cannot be above"),
    (lambda text: text.replace("0x0002", "0xc002", 1), r"spoilt:5: this is not a unicast LID"),
    (lambda text: "x" * (2 << 20), r"spoilt:1: this line is longer than the limit"),
])
def test_spoilt_tables_are_refused(route, weft, tmp_path, spoil, cause):
    route("fat-tree:12,3")
    (tmp_path / "spoilt").write_text(spoil((tmp_path / "tables").read_text()))
    result = weft("route", "fat-tree:12,3", "--tables", tmp_path / "spoilt", check=False)
    assert result.returncode == 1
    assert re.search(cause, result.stderr)


def test_tables_that_lack_switches_are_judged_but_not_installed(route, tmp_path):
    route(TREE)
    text, partial = (tmp_path / "tables").read_text(), tmp_path / "partial"
    partial.write_text(text[:text.index("Unicast", 1)])
    report = route(TREE, "--tables", partial, "-R", "file", "-U", partial, "--allow-credit-loops")
    assert report["engine"] == "auto"
    assert report["tables"]["unreachable"] > 0
    assert "tables for only 1 of the fabric's 20 switches" in report["log"]
    assert "do not have the LIDs" not in report["log"]


@pytest.mark.parametrize("arguments, status, cause", [
    ([], 2, "name one topology"),
    ([TREE, "-R", "ftre"], 2, "did you mean ftree"),
    ([TREE, "--lmc", "8"], 2, "from 0 to 7"),
    ([TREE, "--threads", "0"], 2, "from 1 to 1024"),
    (["fat-tree:16,3", "--lmc", "7"], 1, "use a lower --lmc"),
    ([TREE, "--fail", "laef0:3"], 1, "leaf0"),
    ([TREE, "--fail", "leaf0:9"], 1, "port"),
    ([TREE, "--tables", "/nonexistent"], 1, "/nonexistent: No such file"),
    ([TREE, "--tables", "/"], 1, "Is a directory"),
    ([TREE, "--write-tables", "/dev/full"], 1, "No space left"),
])
def test_mistakes_are_named(weft, arguments, status, cause):
    result = weft("route", *arguments, check=False)
    assert (result.returncode, result.stdout) == (status, "")
    assert cause in result.stderr
