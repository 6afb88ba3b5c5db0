# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Debian's uDAPL tools, unmodified, on Weft's libraries, and against Debian's own at the far end.

The tools exit with status 0 whatever happens, so their output is the judge.
"""
import re

import pytest

from harness import RDMA_CM
from harness.dat import ANNOUNCEMENT, LIBRARIES, MANAGERS, OURS, THEIRS, equip, original, registry

each_manager = pytest.mark.parametrize("manager", MANAGERS)
both_ways = pytest.mark.parametrize("server, client", [(OURS, THEIRS), (THEIRS, OURS)],
                                    ids=["we_serve", "they_serve"])
TRANSACTIONS = "-i 100 -t 2 -w 2 -V client SR 256 server RW 4096 server RR 4096 server SR 256"


@pytest.fixture(scope="module")
def net(module_fabric):
    return equip(module_fabric("pair"))


def is_clean(result, libraries=OURS):
    assert (ANNOUNCEMENT in result.output) == (libraries is OURS), result
    return not re.search(r"rror|ERR|FAIL|failed", result.output)


def both_ends(net, command, client_options="", server=OURS, client=OURS):
    with net.serve("h0", *command.split(), env=server) as serving:
        asked = net.run("h1", *f"{command} {client_options} -h {net.addr('h0')}".split(),
                        env=client)
        served = serving.wait()
    assert is_clean(served, server) and is_clean(asked, client), f"{served}\n{asked}"
    return served.stdout, asked.stdout


def dapltest_server(net, manager, libraries=OURS):
    theirs = RDMA_CM if manager == "cma" else None
    return net.serve("h0", "dapltest", "-T", "S", "-D", manager, env=libraries,
                     ready="Service Point Ready" if libraries is OURS else theirs)


def dapltest(net, manager, test, options="", libraries=OURS):
    result = net.run("h1",
                     *f"dapltest -T {test} -s {net.addr('h0')} -D {manager} {options}".split(),
                     env=libraries)
    assert is_clean(result, libraries), result
    return result.stdout


@each_manager
@pytest.mark.parametrize("options", ["", "-p", "-c"], ids=["waiting", "polling", "cno"])
def test_dtest_runs_reads(net, manager, options):
    for output in both_ends(net, f"dtest -P {manager} -b 4096 {options}"):
        assert "DAPL Test Complete. PASSED" in output
        assert "RCV RDMA read buffer contains" in output and "PING DATA with SEND MSG" in output


@each_manager
def test_dtest_checks_data(net, manager):
    for output in both_ends(net, f"dtest -P {manager} -b 65536 -D -a -B 10"):
        assert "DAPL Test Complete. PASSED" in output


@each_manager
def test_dtestx_runs_atomics(net, manager):
    for output in both_ends(net, f"dtestx -P {manager}"):
        assert "immed/atomic test PASSED" in output
        assert "CMP_SWAP test - PASSED" in output and "FETCH_ADD test - PASSED" in output


@pytest.mark.parametrize("manager", ["scm", "ucm"])
@pytest.mark.parametrize("options", ["-u", "-U 4", "-U 4 -m"])
def test_dtestx_datagrams(net, manager, options):
    for output in both_ends(net, f"dtestx -P {manager} {options}", "-c"):
        assert "UD test PASSED" in output


@each_manager
def test_dtestx_queries_without_opening(net, manager):
    assert "weft0" in net.run("h0", "dtestx", "-P", manager, "-q").stdout


@each_manager
def test_dtestcm(net, manager):
    for output in both_ends(net, f"dtestcm -P {manager} -c 200"):
        assert "DAPL Connection Test Complete." in output


@each_manager
def test_dtestsrq(net, manager):
    command = ["dtestsrq", "-P", manager, "-c", 4]
    server = net.serve("h0", *command, ready="server ready on port")
    where = ["-h", net.addr("h0")]
    if manager == "ucm":
        qpn, lid = server.wait_for_output(r"QPN\)=(\w+), port\(LID\)=(\w+)").groups()
        where += ["-q", qpn, "-l", lid]
    for end in net.run("h1", *command, *where), server.wait():
        assert "DAPL RC SRQ Test Complete." in end.stdout and is_clean(end), end


@each_manager
def test_dapltest_transactions_performance_and_quit(net, manager):
    with dapltest_server(net, manager) as server:
        assert re.search(r"Total WQE +: +[1-9]", dapltest(net, manager, "T", TRANSACTIONS))
        assert "Total WQE" in dapltest(net, manager, "T", f"-r -P {TRANSACTIONS}")
        for operation in "RW", "RR":
            assert f"raw: {operation}," in dapltest(net, manager, "P",
                                                    f"-i 100 -p 16 {operation} 4096 1")
        dapltest(net, manager, "Q")
        result = server.wait()
    assert "Exiting." in result.stdout and is_clean(result), result


@each_manager
def test_dapltest_limits(net, manager):
    output = net.run("h0", "dapltest", "-T", "L", "-D", manager, "-m", 20).stdout
    for kind in "IA", "PZ", "CNO", "EVD", "EP", "RSP", "PSP", "LMR":
        assert re.search(rf"{kind}s? .*(created|opened): 20\b", output), output


@each_manager
@pytest.mark.parametrize("group", ["hwconn", "endpoint", "pz", "mem", "connmgt", "queryinfo"])
def test_dapltest_functions(net, manager, group):
    output = net.run("h0", "dapltest", "-T", "F", "-D", manager, "-f", group).output
    assert "Result: PASS" in output
    assert "Result: FAIL" not in output and "failed in file" not in output, output


@each_manager
@both_ways
def test_dtest_with_the_original(net, manager, server, client):
    for output in both_ends(net, f"dtest -P {manager} -b 4096", "", server, client):
        assert "DAPL Test Complete. PASSED" in output


@pytest.mark.parametrize("manager", ["cma", "ucm"])
@both_ways
def test_dtestcm_with_the_original(net, manager, server, client):
    for output in both_ends(net, f"dtestcm -P {manager} -c 50", "", server, client):
        assert "DAPL Connection Test Complete." in output


@pytest.mark.parametrize("manager", ["cma", "scm"])
@both_ways
def test_dapltest_with_the_original(net, manager, server, client):
    with dapltest_server(net, manager, server):
        assert re.search(r"Total WQE +: +[1-9]", dapltest(net, manager, "T", TRANSACTIONS, client))


@each_manager
@pytest.mark.parametrize("ours", ["registry", "provider"])
def test_registries_and_providers_mix(net, manager, ours):
    theirs = original("/usr/lib/x86_64-linux-gnu/libdat2.so.2").parent
    conf = net.folder / f"our-{ours}.conf"
    conf.write_text(registry(folder=theirs if ours == "registry" else LIBRARIES))
    env = {**(THEIRS if ours == "registry" else OURS), "DAT_OVERRIDE": conf, "LD_DEBUG": "libs",
           "LD_LIBRARY_PATH": LIBRARIES if ours == "registry" else None}
    command = f"dtest -P {manager} -b 4096"
    for end in net.pair(command, command + " -h {addr}", env=env):
        assert "DAPL Test Complete. PASSED" in end.stdout
        assert (ANNOUNCEMENT in end.output) == (ours == "provider")
        assert (f"init: {LIBRARIES}/libdat2" in end.stderr) == (ours == "registry")
