# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Each Set of `weft sm` against what stock OpenSM sends for the same fabric and the same files."""
import collections
import shutil

import pytest

from harness import cabling, data_file
from harness.manager import OPENSM, WEFT_SM, Manager
from harness.trace import (PKEYS, PORT_INFO, RESPONSE, SET, SL2VL, SWITCH_INFO, UNICAST,
                           VL_ARBITRATION)

INIT, ARMED, ACTIVE = 2, 3, 4
EXTENDED_SPEEDS = 1 << 31  # in the modifier of PortInfo

# By byte, the bits that are commands or counters, or that a Set leaves alone by sending 0.
PASSING = {
    # The arrival port, enabled widths, states, enabled speeds, violations and ClientReregister
    PORT_INFO: {28: 0xff, 29: 0xff, 32: 0x0f, 33: 0xff, 35: 0x0f, 44: 0xff, 45: 0xff, 51: 0x80,
                56: 0x07, 63: 0x1f},
    SWITCH_INFO: {11: 0x04},  # PortStateChange
}

POLICY = """\
lmc 2
m_key 0x1122334455667788
m_key_protection_level 1
m_key_lease_period 600
subnet_prefix 0xfec0000000000abc
sm_sl 1
subnet_timeout 20
packet_life_time 0x11
head_of_queue_lifetime 0x11
leaf_head_of_queue_lifetime 0x0e
vl_stall_count 6
leaf_vl_stall_count 5
local_phy_errors_threshold 3
overrun_errors_threshold 4
part_enforce in
max_op_vls 3
qos TRUE
qos_high_limit 9
qos_sl2vl 0,1,2,3,4,5,6,7,15,0,1,2,3,4,5,6
qos_ca_vlarb_high 0:32,1:16
qos_swe_vlarb_low 0:1,1:2,2:3,3:4,4:5
"""
PARTITIONS = "Default=0x7fff, ipoib : ALL=limited, SELF=full;\na=0x11 : ALL_CAS=full;\n"


def bring_up(net, command, *flags):
    """Every Set that was sent, and the responses that refused one."""
    manager = Manager(net, "-o", *flags, command=command, meddle={})
    manager.process.wait(60)
    smps = list(manager.trace.read())
    sets = {smp.tid: smp for smp in smps if smp.method == SET}
    refused = [sets[smp.tid] for smp in smps
               if smp.method == RESPONSE and smp.status and smp.tid in sets]
    return manager, list(sets.values()), refused


def target(smp, switches):
    """An adapter takes the port that the packet came by, whatever the modifier says."""
    if smp.attribute == PORT_INFO:
        return smp.node, smp.modifier & 0xff if smp.node in switches else smp.port
    return smp.node, smp.modifier, 0 if smp.node in switches else smp.port


def last_payloads(sets, attribute):
    switches = {smp.node for smp in sets if smp.attribute == SWITCH_INFO}
    return {target(smp, switches): smp.data for smp in sets if smp.attribute == attribute}


def differences(ours, theirs, attribute, size):
    """Where the last Sets differ, as: the attribute, the byte, our value and OpenSM's."""
    mine, others = last_payloads(ours, attribute), last_payloads(theirs, attribute)
    passing = PASSING.get(attribute, {})
    found = {(hex(attribute), "only OpenSM's", hex(key[1])) for key in others.keys() - mine}
    found |= {(hex(attribute), "only ours", hex(key[1])) for key in mine.keys() - others}
    return found | {(hex(attribute), at, hex(mine[key][at]), hex(others[key][at]))
                    for key in mine.keys() & others for at in range(size)
                    if (mine[key][at] ^ others[key][at]) & ~passing.get(at, 0)}


def check_order(sets, cables):
    """Each port goes Init, Armed, Active; after its tables, and never ahead of its peer."""
    switches = {smp.node for smp in sets if smp.attribute == SWITCH_INFO}
    states = collections.defaultdict(lambda: INIT)
    for smp in sets:
        end, state = target(smp, switches), smp.data[32] & 0x0f
        if smp.attribute == PORT_INFO and state:
            assert state == states[end] + 1 and smp.data[33] >> 4 == 0, smp
            assert state == ARMED or end not in cables or states[cables[end][0]] >= ARMED, smp
            states[end] = state
        elif smp.attribute in (PKEYS, SL2VL, VL_ARBITRATION, UNICAST):
            assert ACTIVE not in states.values(), smp
    assert all(states[end] == ACTIVE for end in cables)


@pytest.mark.parametrize("topology, port0, config", [
    ("fat-tree:4,2", "enhanced", ""), ("fat-tree:4,2,speed=HDR", "base", ""),
    ("fat-tree:4,2,speed=QDR", "enhanced", POLICY), ("torus:3,2,speed=NDR", "base", POLICY),
    ("topologies/ufm-lab-2021-mixed.topo", "enhanced", POLICY)],
    ids=["plain", "base", "policy", "base-policy", "real"])
def test_each_set_agrees_with_opensms(fabric, weft, tmp_path, topology, port0, config):
    text = weft("topo", data_file(topology) if "/" in topology else topology).stdout
    (tmp_path / "net").write_text(text.replace("enhanced port 0", f"{port0} port 0"))
    (tmp_path / "conf").write_text(config + "\n")
    (tmp_path / "partitions").write_text(PARTITIONS if config else "Default=0x7fff : ALL=full;")
    flags = ["-F", tmp_path / "conf", "-P", tmp_path / "partitions", "-t", 20]
    # OpenSM maps service levels before it knows a link's lanes, and corrects that in a second run.
    net = fabric(tmp_path / "net", "--no-sm")
    opensm, theirs, _ = bring_up(net, OPENSM, *flags)
    theirs += bring_up(net, OPENSM, *flags)[1]
    net = fabric(tmp_path / "net", "--no-sm")
    (net.folder / "sm-first").mkdir()
    shutil.copy(opensm.state / "guid2lid", net.folder / "sm-first")
    _, ours, refused = bring_up(net, WEFT_SM, *flags)

    assert not refused
    assert {smp.attribute for smp in ours} <= {smp.attribute for smp in theirs}
    check_order(ours, cabling(text))

    assert {smp.node for smp in ours if smp.modifier & EXTENDED_SPEEDS} >= {
        smp.node for smp in theirs if smp.modifier & EXTENDED_SPEEDS}
    sizes = {PORT_INFO: 64, PKEYS: 64, SL2VL: 8, VL_ARBITRATION: 16, SWITCH_INFO: 18}
    found = [each for item in sizes.items() for each in differences(ours, theirs, *item)]
    assert last_payloads(ours, UNICAST).keys() <= last_payloads(theirs, UNICAST).keys()
    assert not found, "\n".join(sorted(map(str, found)))
