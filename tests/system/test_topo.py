# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""`weft topo` and `weft check`, on real clusters' dumps and on files as people save them."""
import hashlib
import re

import pytest

from harness import WEFT, cabling, data_file, run

ROWS = """\
SW     1  8 0x0000000000000020 4x SDR                                    'leaf'
SW     1  2 0x0000000000000020 4x QDR - CA     3  1 0x0000000000000013 ( 'leaf' - 'b HCA-1' )
SW     1  1 0x0000000000000020 1x DDR - CA     2  1 0x0000000000000011 ( 'leaf' - 'a HCA-1' )
CA     3  1 0x0000000000000013 4x QDR - SW     1  2 0x0000000000000020 ( 'b HCA-1' - 'leaf' )
CA     2  1 0x0000000000000011 1x DDR - SW     1  1 0x0000000000000020 ( 'a HCA-1' - 'leaf' )
"""

ERRORS = """\
ibwarn: [4242] mad_rpc: _do_madrpc failed; dport (DR path slid 0; dlid 0; 0,1,7)
src/query_smp.c:195; umad (DR path slid 0; dlid 0; 0,1,7 Attr 0x11:0) bad status 110; timed out
[1]+  Done                    sleep 1
[12345.678901] mlx5_core 0000:3b:00.0: Port module event: module 0, Cable plugged
"""

BANNER = """\
=~=~=~=~=~=~=~=~=~=~=~= PuTTY log 2024.01.02 03:04:05 =~=~=~=~=~=~=~=~=~=~=~=
Last login: Tue Jan  2 03:04:05 2024
Switch 2 is in maintenance today
[root@login ~]# ibnetdiscover
"""

SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "doubled crlf": lambda text: text.replace("\n", "\r\r\n").encode(),
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 without a mark": lambda text: text.encode("utf-16-be"),
    "tabs lost": lambda text: text.replace("\t", "").encode(),
    "tabs expanded": lambda text: text.expandtabs().encode(),
    "no-break spaces": lambda text: re.sub("[ \t]", "\xa0", text).encode(),
    "curled quotes": lambda text: text.translate(str.maketrans("\"'", "\u201d\u2019")).encode(),
    "indented": lambda text: re.sub(r"(?m)^", "    ", text).encode(),
    "padded": lambda text: text.replace("\n", "   \n").encode(),
    "double spaced": lambda text: text.replace("\n", "\n\n").encode(),
    "no blank lines": lambda text: text.replace("\n\n", "\n").encode(),
    "no last newline": lambda text: text.rstrip().encode(),
    "terminal log": lambda text: (BANNER + text + "[root@login ~]# ").encode(),
    "terminal controls": lambda text: re.sub(r"(?m)^", "\033[0m\033[K", text).encode(),
    "pager": lambda text: text.replace("\n", "\n\033[7m--More--\033[27m\r\033[K").encode(),
    "errors mixed in": lambda text: text.replace("\n", "\n" + ERRORS).encode(),
}


@pytest.mark.parametrize("form", ["plain", "-p"])
@pytest.mark.parametrize("way", SAVED)
def test_a_file_as_people_save_it_loads_like_a_clean_one(weft, tmp_path, form, way):
    clean = ROWS if form == "-p" else weft("topo", "fat-tree:4,2").stdout
    (tmp_path / "saved").write_bytes(SAVED[way](clean))
    result = weft("topo", tmp_path / "saved")
    assert result.stdout == weft("topo", "-", input=clean).stdout
    assert result.stderr == ""


@pytest.mark.parametrize("name", [
    "psmn-x5-2020-qdr", "selene-compute-2021-hdr", "topograph-2025-ndr", "ufm-director-2021-hdr",
    "ufm-lab-2021-mixed",
])
def test_a_real_dump_keeps_its_cables_guids_and_names(weft, name):
    path = data_file(f"topologies/{name}.topo")
    given, written = path.read_text(), weft("topo", path).stdout
    assert cabling(written) == cabling(given) != {}
    for pattern in (r"^\w+id=\S+", r"^\[\d+\]\(\w+\)", r'^(?:Switch|Ca)\s*(\d+).*?# (".*")'):
        assert re.findall(pattern, written, re.M) == re.findall(pattern, given, re.M) != []


@pytest.mark.parametrize("name", ["avakas-0000", "plafrim-0000"])
def test_a_real_list_of_ports_keeps_its_cables_and_nodes(weft, name):
    path = data_file(f"topologies/{name}.ports")
    given = path.read_text()
    nodes = {node["guid"]: node for node in weft("topo", "--json", path).json()["nodes"]}
    assert set(nodes) == {f"0x{guid}" for guid in re.findall(r"new \D+ \{(\w+)\}", given)}

    def end(node, number):
        ports = {port["number"]: port for port in node["ports"]}
        owner = ports.get(0) or ports[number]
        return f"{owner['lid']} {number} {owner['guid']}"

    rows = {(end(node, port["number"]), f"{port['lanes']}x {port['speed']}",
             end(nodes[port["peer"]], port["peer_port"]), node["description"])
            for node in nodes.values() for port in node["ports"] if "peer" in port}
    assert rows == set(re.findall(r"^\w\w (\d+ \d+ \w+) (\w+ \w+) - \w\w (.*?) \( '(.*)' - ",
                                  re.sub(" +", " ", given), re.M))


def test_check_counts_what_is_there(weft):
    assert weft("check", "--json", "-", input=ROWS).json() == {
        "file": "-", "kind": "topology", "valid": True, "switches": 1, "adapters": 2, "routers": 0,
        "hosts": 2, "named_hosts": 2, "cables": 2, "links": {"1xDDR": 1, "4xQDR": 1},
        "unreachable_nodes": 0,
    }
    assert "  hosts: 11664\n" in weft("check", "fat-tree:36,3").stdout


@pytest.mark.parametrize("command", ["topo", "check"])
def test_a_truncated_file_gets_file_line_and_cause(weft, tmp_path, command):
    path = tmp_path / "cut.topo"
    path.write_text("".join(weft("topo", "pair").stdout.splitlines(True)[:18]))
    result = weft(command, path, check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert re.search(r'cut.topo:11: .*"H-0257460200000002".* truncated', result.stderr)


def test_rows_that_stop_inside_a_switch_get_a_warning(weft):
    rows = ROWS.splitlines(True)
    result = weft("check", "-", input=rows[3] + rows[0] + rows[1])
    assert "standard input:3: this switch's rows stop before port 1" in result.stderr


def test_check_reports_a_fault_in_json_too(weft):
    result = weft("check", "--json", "-", input=ROWS[:200], check=False)
    assert result.returncode == 1 and result.json()["valid"] is False
    assert result.json()["error"].startswith("standard input:3: ")


def test_check_names_the_parts_that_the_manager_cannot_reach(weft):
    island = 'Ca 1 "far1"\n[1] "far2"[1]\nCa 1 "far2"\n[1] "far1"[1]\n'
    result = weft("check", "--json", "-", input=weft("topo", "pair").stdout + island)
    assert result.json()["unreachable_nodes"] == 2
    assert re.search("no cable joins the manager on h0 to far1 .*far2", result.stderr)
    assert "no directed route" in weft("check", "torus:140,1").stderr


def test_includes_are_followed_but_not_forever(weft, tmp_path):
    (tmp_path / "main").write_text('include "hosts"\nSwitch 2 "s"\n[1] "a"[1]\n')
    (tmp_path / "hosts").write_text('Hca 1 "a"\n[1] "s"[1]\n')
    assert weft("check", "--json", tmp_path / "main").json()["cables"] == 1
    (tmp_path / "hosts").write_text('include "main"\n')
    assert "include itself" in weft("topo", tmp_path / "main", check=False).stderr


def test_a_large_file_that_includes_itself_does_not_fill_the_memory(weft, tmp_path):
    (tmp_path / "main").write_text('include "main"\n#' + "-" * (4 << 20))
    assert "more than 256 MiB" in weft("topo", tmp_path / "main", check=False).stderr


def test_a_file_beyond_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge").open("w") as file:
        file.truncate(1 << 30)
    result = run("prlimit", f"--data={100 << 20}", WEFT, "topo", tmp_path / "huge", check=False)
    assert "larger than the limit of 256 MiB" in result.stderr


def test_a_seed_keeps_giving_the_same_graph(weft):
    text = weft("topo", "random:1000,31,2,9").stdout
    assert hashlib.md5(text.encode()).hexdigest() == "a9a3e1a1a7f0ae790da29903afe98e76"


def test_a_description_stays_text(weft):
    rows = ROWS.encode().replace(b"a HCA-1", b"caf\xe9\x07 \"x\" \\")
    assert '"caf\\xe9\\x07 "x" \\"' in weft("topo", "-", input=rows).stdout
    nodes = weft("topo", "--json", "-", input=rows).json()["nodes"]
    assert 'caf\\xe9\\x07 "x" \\' in [node["description"] for node in nodes]


@pytest.mark.parametrize("arguments", ["topo a b", "topo --jsn", "check", "check --kind x y"])
def test_wrong_usage_exits_2(weft, arguments):
    result = weft(*arguments.split(), check=False)
    assert result.returncode == 2 and "usage: weft" in result.stderr
