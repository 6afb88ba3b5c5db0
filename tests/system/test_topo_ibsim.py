# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Topologies against ibsim and the stock ibnetdiscover."""
import pytest

from harness import cabling, data_file

# Names for ids, no GUIDs, two-port adapters, a loopback cable and ibsim's link options.
NET = """# A net file
Switch 8 "left"
[1]	"alpha"[1]
[2]	"alpha"[2]	w=1
[3]	"right"[3]	s=7
[4]	"right"[4]	s=7 e=3
[7]	"left"[8]
[8]	"left"[7]

Switch	8 "right"
[1]	"beta"[2]
[3]	"left"[3]	s=7
[4]	"left"[4]	s=7 e=3

Hca	2 "alpha"
[1]	"left"[1]
[2]	"left"[2]	w=1

Hca 	2 "beta"
[2]	"right"[1]
"""


def nodes(weft, text, *fields):
    listed = weft("topo", "--json", "-", input=text).json()["nodes"]
    return {node["guid"]: [node[field] for field in fields] for node in listed}


@pytest.mark.parametrize("topology", [
    "pair,width=1x,speed=DDR", "fat-tree:4,3", "torus:3x2x4,2,speed=HDR,width=2x",
    "dragonfly:4,2,2,speed=FDR", "random:12,5,2,7,speed=QDR,width=12x",
])
def test_ibsim_loads_a_generated_topology(weft, ibsim, topology):
    found = ibsim(topology).run(None, "ibnetdiscover").stdout
    written = weft("topo", topology).stdout
    assert cabling(found) == cabling(written) != {}
    assert nodes(weft, found, "description") == nodes(weft, written, "description")


@pytest.mark.parametrize("name", [
    "avakas-0000.ports", "plafrim-0000.ports", "psmn-x5-2020-qdr.topo", "ufm-lab-2021-mixed.topo",
])
def test_ibsim_loads_a_real_cluster_as_we_write_it(weft, ibsim, name):
    path = data_file(f"topologies/{name}")
    found = ibsim(str(path)).run(None, "ibnetdiscover").stdout
    written = weft("topo", path).stdout
    peers = [{end: peer for end, (peer, _) in cabling(text).items()} for text in (found, written)]
    assert peers[0] == peers[1] != {}
    assert nodes(weft, found, "description") == nodes(weft, written, "description")


def test_a_net_file_means_to_us_what_it_means_to_ibsim(weft, ibsim, tmp_path):
    (tmp_path / "net").write_text(NET)
    found = ibsim(tmp_path / "net").run(None, "ibnetdiscover").stdout
    assert cabling(weft("topo", tmp_path / "net").stdout) == cabling(found) != {}
    assert nodes(weft, NET, "description", "ports") == nodes(weft, found, "description", "ports")


@pytest.mark.parametrize("flags", ["-g", "-f", "-s", "-m", "-p", "-p -s"])
def test_each_form_of_ibnetdiscover_gives_the_same_graph(weft, ibsim, tmp_path, flags):
    (tmp_path / "net").write_text(NET)
    subnet = ibsim(tmp_path / "net")
    subnet.opensm(once=True)
    plain = subnet.run(None, "ibnetdiscover").stdout
    other = subnet.run(None, "ibnetdiscover", *flags.split()).output
    expected, got = (nodes(weft, text, "description", "ports") for text in (plain, other))
    if flags == "-p":
        # Nothing in that form gives the node GUID of an adapter with one cable.
        got = with_node_guid_of_beta(got)
    assert got == expected


def with_node_guid_of_beta(listed):
    node_guid, port_guid = "0x0000000000100003", "0x0000000000100005"
    for _, ports in listed.values():
        for port in ports:
            if port.get("peer") == port_guid:
                port["peer"] = node_guid
    return {node_guid if guid == port_guid else guid: node for guid, node in listed.items()}


def test_chassis_grouping_gives_the_same_graph(weft, ibsim, tmp_path):
    """The chips of a director share a system GUID, which makes -g print chassis headings."""
    text = weft("topo", "fat-tree:4,2").stdout
    for chip in range(6):
        text = text.replace(f"sysimgguid=0x25746010000000{chip}", "sysimgguid=0x77")
    (tmp_path / "net").write_text(text)
    grouped = ibsim(tmp_path / "net").run(None, "ibnetdiscover", "-g").stdout
    assert "\nChassis 1" in grouped
    assert cabling(weft("topo", "-", input=grouped).stdout) == cabling(text)


def test_a_cable_pulled_at_the_console_is_gone(weft, ibsim):
    subnet = ibsim("fat-tree:4,2")
    subnet.command('Unlink "S-0257460100000000"[3]')
    report = weft("check", "--json", "-", input=subnet.run(None, "ibnetdiscover").stdout).json()
    assert report["cables"] == 15
