# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""What `weft sm` programs into a subnet, as stock tools read it back."""
import re

import pytest

from harness import data_file, wait_until
from harness.manager import (H1, LEAF0, TREE, Manager, all_active, guids, lids, managed, misrouted,
                             pingpong, pkeys, query, tables)
from harness.trace import PKEYS, SL2VL


def write(net, name, text):
    (net.folder / name).write_text(text)
    return net.folder / name


@pytest.mark.parametrize("on_switch", [True, False], ids=["switch", "adapter"])
def test_once_brings_up_ibsim(ibsim, on_switch):
    net = ibsim("fat-tree:8,2")
    host = None if on_switch else f"H-{guids('fat-tree:8,2')['h5']:016x}"
    assert "SUBNET UP" in Manager(net, "-o", host=host).process.wait().output
    links = net.run(None, "iblinkinfo", "-l").stdout.splitlines()
    assert len(links) == 128 and all("Active/" in link for link in links)
    assert sorted(lids(net).values()) == list(range(1, 45))
    assert not misrouted(net)
    assert net.run(None, "ibtracert", 1, 44).stdout.splitlines()[-1].startswith("To ")


@pytest.mark.parametrize("name", ["psmn-x5-2020-qdr.topo", "ufm-lab-2021-mixed.topo"])
def test_real_clusters_on_ibsim_satisfy_the_judge(ibsim, name):
    net = ibsim(str(data_file(f"topologies/{name}")))
    Manager(net, "-o").process.wait()
    verdict = net.judge_routes()
    assert not verdict["unreachable"] and not verdict["credit_loop"]


def test_adapters_back_to_back(fabric):
    net = fabric(up=False)
    net.up(write(net, "net", 'Hca 1 "h0"\n[1] "h1"[1]\n\nHca 1 "h1"\n[1] "h0"[1]\n'), "--no-sm")
    manager = Manager(net).up()
    assert pingpong(net, "h0", "h1")
    net.weft("link", "down", "h0:1")
    manager.reload()
    manager.expect("has no link")
    net.weft("link", "up", "h0:1")
    manager.up()
    assert pingpong(net, "h0", "h1")


def test_both_ports_of_one_adapter_and_a_loopback_cable(fabric):
    net = fabric(up=False)
    net.up(write(net, "net", 'Hca 2 "h0"\n[1] "s"[1]\n[2] "s"[2]\n\n'
                 'Switch 8 "s"\n[1] "h0"[1]\n[2] "h0"[2]\n[3] "s"[4]\n[4] "s"[3]\n'), "--no-sm")
    assert "warning" not in Manager(net).up().log
    assert all_active(net) and sorted(lids(net).values()) == [1, 2, 3]


@pytest.mark.parametrize("link, rate, dumped", [
    ("speed=SDR,width=1x", "2.5", "PHY=1x LOG=ACT SPD=2.5"),
    ("speed=FDR10", "40", "PHY=4x LOG=ACT SPD=FDR10"),
    ("speed=HDR,width=2x", "100", "PHY=2x LOG=ACT SPD=50"),
    ("speed=NDR", "400", "PHY=4x LOG=ACT SPD=100"),
    ("speed=XDR", None, "PHY=4x LOG=ACT SPD=200"),
])
def test_speeds(fabric, tmp_path, link, rate, dumped):
    net = fabric(up=False)
    text = net.weft("topo", f"pair,{link}").stdout
    net.up(write(net, "net", re.sub("vendid=.*", "vendid=0x2c9", text)), "--no-sm")
    Manager(net, "-o", "--dump_files_dir", tmp_path).process.wait()
    assert all_active(net) and "refused" not in net.weft("log").stdout
    assert (tmp_path / "opensm-subnet.lst").read_text().count(dumped) == 4
    assert not rate or f"Rate: {rate}" in net.run("h1", "ibstat").stdout


def test_lmc_gives_aligned_ranges_on_different_paths(fabric):
    net, _ = managed(fabric, "-l", 1)
    info, routes = query(net, "-D", "portinfo", "0", host="h7"), tables(net)
    lid, leaf = int(info["Lid"]), guids(TREE)["leaf0"]
    assert info["LMC"] == "1" and lid % 2 == 0
    assert {routes[leaf, lid], routes[leaf, lid + 1]} == {3, 4}
    assert query(net, "-D", "portinfo", LEAF0, 0)["LMC"] == "0"
    assert "h7" in net.run("h0", "smpquery", "nodedesc", lid + 1).stdout


def test_a_new_lmc_on_reload_renumbers_a_running_subnet(fabric, tmp_path):
    config = tmp_path / "opensm.conf"
    config.write_text("lmc 0\n")
    net, manager = managed(fabric, "-F", config)
    config.write_text("lmc 2\n")
    manager.reload()
    manager.up()
    assert query(net, "-D", "portinfo", H1)["LMC"] == "2"
    assert pingpong(net, "h1", "h6") and not misrouted(net)


def test_ports_beyond_the_last_lid_are_named_and_the_rest_come_up(fabric):
    net, manager = managed(fabric, "-l", 7, topology="torus:2x2,100")
    links = net.weft("status", "--json").json()["links"]
    assert "no LID is left for" in manager.log and links["waiting"] == 400 - 383


def test_subnet_prefix(fabric):
    net, _ = managed(fabric, "--subnet_prefix", "0xfec0000000001234")
    assert "fec0:0000:0000:1234:" in net.run("h5", "ibstatus").stdout
    assert query(net, "-D", "portinfo", LEAF0, 0)["GidPrefix"] == "0xfec0000000001234"


def test_m_key_guards_the_subnet_across_restarts_and_changes(fabric):
    def answers(key):
        result = net.run("h0", "smpquery", "-t", 30, "-y", key, "-D", "portinfo", H1, check=False)
        return "LinkState" in result.stdout

    keyed = ["--set", "m_key_protection_level=2", "--set", "m_key=0x1234"]
    net, manager = managed(fabric, *keyed)
    assert answers(0x1234) and not answers(0x99)
    manager.expect("trap 256 from \"h1.*wrong M_Key")
    assert "1234" not in manager.log
    net.weft("link", "down", "leaf2:3")
    manager.expect("routes repaired")

    manager.process.stop()
    manager = Manager(net, *keyed, "--set", "m_key=0x5678", "--set", "old_m_key=0x1234", "-t", 20)
    assert "8 adapter ports" in manager.up().log
    assert answers(0x5678) and not answers(0x1234)


def test_a_hidden_m_key_is_changed_by_a_reload(fabric, tmp_path):
    config = tmp_path / "conf"
    config.write_text("m_key 0x11\nm_key_protection_level 3\n")
    net, manager = managed(fabric, "-F", config)
    config.write_text("m_key 0x22\nm_key_protection_level 3\n")
    manager.reload()
    assert "warning" not in manager.up().log
    assert query(net, "-K", "-y", 0x22, "-D", "portinfo", H1)["Mkey"] == "0x0000000000000022"


@pytest.mark.parametrize("level", [0, 1, 2])
def test_another_m_key_is_used_if_it_can_be_read_and_blamed_if_not(fabric, level):
    net, manager = managed(fabric, "--set", "m_key=0x1234", "--set",
                           f"m_key_protection_level={level}", topology="pair")
    manager.process.stop()
    result = Manager(net, "-o", "-t", 10, "--set", "m_key=0x99").process.wait(check=False)
    if level:
        assert result.returncode == 1 and "M_Key" in result.stderr
        assert "SUBNET UP" not in result.output
    else:
        assert query(net, "-K", "-D", "portinfo", H1)["Mkey"] == "0x0000000000000099"


def test_sweeps_come_within_the_m_key_lease(fabric):
    net, manager = managed(fabric, "--set", "m_key=7", "--set", "m_key_lease_period=6")
    assert "sweep_interval becomes 3" in manager.log
    assert query(net, "-D", "portinfo", H1)["MkeyLeasePeriod"] == "6"


def port_guid(host):
    return f"{guids(TREE)[host] + 1:#x}"


def test_partitions_reach_adapters_and_switch_ports(fabric):
    net = fabric(TREE, "--no-sm")
    rules = write(net, "rules", f"Default=0x7fff : ALL, SELF=full;\n"
                  f"a=0x11 : {port_guid('h1')}=full, {port_guid('h2')}, {port_guid('h3')};\n"
                  f"first=0x22, indx0 : {port_guid('h7')}=full;\n")
    Manager(net, "-P", rules).up()
    assert pkeys(net, "0") == [0xffff]
    assert pkeys(net, H1) == pkeys(net, LEAF0, 2) == [0x7fff, 0x8011]
    assert pkeys(net, "0", host="h2") == [0x7fff, 0x0011]
    assert pkeys(net, "0", host="h7") == [0x8022, 0x7fff]
    edge, trunk = (query(net, "-D", "portinfo", LEAF0, port) for port in (2, 3))
    assert (edge["PartEnforceInb"], edge["PartEnforceOutb"]) == ("1", "1")
    assert (trunk["PartEnforceInb"], trunk["PartEnforceOutb"]) == ("0", "0")
    # Index 0 is the default partition, where two limited members cannot talk.
    assert pingpong(net, "h0", "h4") and not pingpong(net, "h5", "h4")


@pytest.mark.parametrize("mode, inbound, outbound", [("in", "1", "0"), ("out", "0", "1"),
                                                     ("off", "0", "0")])
def test_part_enforce(fabric, mode, inbound, outbound):
    net, _ = managed(fabric, "-Z", mode, topology="pair")
    edge = query(net, "-D", "portinfo", LEAF0, 2)
    assert (edge["PartEnforceInb"], edge["PartEnforceOutb"]) == (inbound, outbound)


def test_reload_changes_only_the_tables_concerned_and_keeps_indexes(fabric, tmp_path):
    rules = tmp_path / "rules"
    rules.write_text(f"a=0x11 : {port_guid('h1')}=full; b=0x12 : {port_guid('h1')}=both;")
    net, manager = managed(fabric, "-P", rules, "-W", meddle={})
    assert pkeys(net, H1) == [0x7fff, 0x8011, 0x8012, 0x0012]
    manager.trace.sets()
    rules.write_text(f"b=0x12 : {port_guid('h1')}=full; c=0x13 : {port_guid('h1')};")
    manager.reload()
    manager.up()
    assert pkeys(net, H1) == pkeys(net, LEAF0, 2) == [0x7fff, 0, 0x8012, 0, 0x0013]
    assert [smp.attribute for smp in manager.trace.sets()] == [PKEYS, PKEYS]


def test_more_partitions_than_a_port_holds(fabric, tmp_path):
    rules = tmp_path / "rules"
    rules.write_text("".join(f"p{key}={key} : ALL_CAS=full;\n" for key in range(1, 200)))
    net, manager = managed(fabric, "-P", rules, topology="pair")
    held = pkeys(net, H1)
    assert held == [0x7fff, *range(0x8001, 0x8000 + len(held))] and all_active(net)
    assert f"room for {len(held)} P_Keys, so {200 - len(held)}" in manager.log


def test_a_host_that_restarts_gets_its_tables_again(fabric, tmp_path):
    (tmp_path / "rules").write_text("a=0x11 : ALL=full;")
    net, manager = managed(fabric, "-P", tmp_path / "rules")
    before = lids(net)
    for state in ("down", "up"):
        net.weft("node", state, "h1")
        manager.expect(f'node {state}: "h1')
    assert pkeys(net, H1) == [0x7fff, 0x8011] and lids(net) == before


def row(text, label):
    return [int(cell, 0) for cell in re.search(f"{label}(.*)", text)[1].split("|")[1:-1]]


@pytest.mark.parametrize("optimized", [False, True])
def test_sl2vl_and_arbitration(fabric, tmp_path, optimized):
    config = tmp_path / "opensm.conf"
    config.write_text(f"qos TRUE\nmax_op_vls 3\nqos_high_limit 6\nuse_optimized_slvl {optimized}\n"
                      "qos_sl2vl 0,1,2,3,4,5,6,7,15,0,0,0,0,0,0,1\nqos_ca_sl2vl 3,2,1,0\n"
                      "qos_vlarb_high 1:192\nqos_swe_vlarb_low 0:16,2:64\n")
    net, manager = managed(fabric, "-F", config, meddle={})
    switch = net.run("h0", "smpquery", "-D", "sl2vl", LEAF0, 3).stdout
    for entry in range(5):
        assert row(switch, f"in +{entry}, out +3:") == [0, 1, 2, 3] * 2 + [15] + [0] * 6 + [1]
    assert row(net.run("h0", "smpquery", "-D", "sl2vl", H1).stdout, "out +0:")[:4] == [3, 2, 1, 0]
    low, high = net.run("h0", "smpquery", "-D", "vlarb", LEAF0, 3).stdout.split("# High")
    assert (row(low, "VL +:")[:2], row(low, "WEIGHT:")[:3]) == ([0, 2], [16, 64, 0])
    assert (row(high, "VL +:")[0], row(high, "WEIGHT:")[:2]) == (1, [192, 0])
    info = query(net, "-D", "portinfo", LEAF0, 3)
    assert (info["OperVLs"], info["VLHighLimit"]) == ("VL0-3", "6")
    maps = [smp for smp in manager.trace.sets() if smp.attribute == SL2VL]
    assert len(maps) == 8 + 6 * 5 * (1 if optimized else 5)


def test_qos_policy_and_real_units_reach_clients(fabric, tmp_path):
    def path(host):
        text = net.run("h1", "saquery", "-p", "--src-to-dst",
                       f"{lid['h1']}:{lid[host]}").stdout
        return [int(re.search(rf"\b{name}\.+(\w+)", text)[1], 16) & 0x3f
                for name in ("sl", "mtu", "rate")]

    (tmp_path / "rules").write_text("Default=0x7fff, ipoib, mtu=4096, rate=100G : ALL=full;")
    (tmp_path / "qos").write_text(
        f"port-groups\nport-group\nname: storage\nport-guid: {port_guid('h7')}\nend-port-group\n"
        "end-port-groups\nqos-levels\nqos-level\nname: slow\nsl: 3\nmtu-limit: 1024\n"
        "rate-limit: 40G\nend-qos-level\nend-qos-levels\nqos-match-rules\nqos-match-rule\n"
        "destination: storage\nqos-level-name: slow\nend-qos-match-rule\nend-qos-match-rules\n"
        "qos-ulps\ndefault : 1\nend-qos-ulps\n")
    net, manager = managed(fabric, "-Q", "-Y", tmp_path / "qos", "-P", tmp_path / "rules")
    by_guid = lids(net)
    lid = {host: by_guid[int(port_guid(host), 16)] for host in ("h1", "h6", "h7")}
    assert path("h7") == [3, 3, 7] and path("h6") == [1, 5, 16]
    group = net.run("h1", "saquery", "-g").stdout
    assert re.search(r"Mtu\.+0x85", group) and re.search(r"Rate\.+0x90", group)

    (tmp_path / "qos").write_text("qos-ulps\ndefault : 2\nend-qos-ulps\n")
    manager.reload()
    wait_until(lambda: path("h7") == [2, 5, 16], "the new policy")


def test_forced_width_and_port_timers(fabric):
    net, _ = managed(fabric, "--set", "force_link_width=1", "--set", "subnet_timeout=20",
                     "--set", "leaf_head_of_queue_lifetime=9", "--set", "packet_life_time=17",
                     "--sm_sl", 2)
    edge, host = query(net, "-D", "portinfo", LEAF0, 2), query(net, "-D", "portinfo", H1)
    assert (edge["LinkWidthEnabled"], edge["HoqLife"]) == ("1X", "9")
    assert (host["SubnetTimeout"], host["SMSL"]) == ("20", "2")
    assert query(net, "-D", "switchinfo", LEAF0)["LifeTime"] == "17"
