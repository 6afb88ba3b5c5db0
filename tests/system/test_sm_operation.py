# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""`weft sm` as an operator meets it: files, flags, signals, logs, dumps, systemd and --dry-run."""
import os
import re
import signal
import socket

import pytest

from harness import ROOT, WEFT, User, data_file, require, run, wait_until
from harness.manager import (H1, OPENSM, TREE, Manager, all_active, guids, lids, managed, misrouted,
                             query, tables)
from harness.paths import installed_weft
from harness.trace import GET


def stock_options(tmp_path):
    require("opensm")
    run("opensm", "-F", "/dev/null", "-c", tmp_path / "stock.conf")
    return tmp_path / "stock.conf"


def options_in(text):
    return dict(re.findall(r"^(\w+) (.*)$", text, re.M))


def local_files(net):
    """Flags that keep a site's configuration from touching this machine's files."""
    return ["-f", "-", "--dump_files_dir", net.folder]


def test_opensms_own_configuration_works_without_a_warning(fabric, tmp_path):
    net = fabric(TREE, "--no-sm")
    result = Manager(net, "-o", "-F", stock_options(tmp_path), *local_files(net)).process.wait()
    assert "warning" not in result.output and all_active(net)


@pytest.mark.parametrize("flag, name, groups", [
    ("-P", "bentwire-partitions.conf", 5), ("-P", "esos-partitions.conf", 1),
    ("-F", "ibvmp-opensm.conf", 1), ("-F", "qnib-opensm.conf", 1)])
def test_files_of_real_sites_work(fabric, flag, name, groups):
    net = fabric(TREE, "--no-sm")
    file = data_file(f"config/{name}")
    assert "a valid" in net.weft("check", file).stdout
    manager = Manager(net, "-Q", flag, file, *local_files(net)).up()
    assert "warning" not in manager.log and all_active(net)
    assert net.run("h1", "saquery", "-g").stdout.count("MGID") == groups


def test_an_option_that_is_not_honoured_warns_once_and_only_if_changed(weft, tmp_path):
    (tmp_path / "opensm.conf").write_text(
        "scatter_ports 8\nscatter_ports 9\nport_shifting FALSE\nar_mode 3\nsharp_enabled 2\n"
        "torus_config /etc/opensm/torus-2QoS.conf\nuse_ucast_cache TRUE\n")
    warned = re.findall(r"(\w+) is not honoured", weft("check", tmp_path / "opensm.conf").stderr)
    assert warned == ["scatter_ports", "sharp_enabled"]


def test_written_options_read_back_and_opensm_takes_them(weft, tmp_path):
    ours = tmp_path / "opensm.conf"
    weft("sm", "-F", "/dev/null", "-c", ours, "-l", 2, "-p", 7, "-Q", "-R", "ftree,updn", "-g",
         "2c903", "--set", "qos_ca_vlarb_low=0:4,1:8", "-f", "/tmp/a #1 log")
    written = options_in(ours.read_text())
    assert [written[name] for name in ("lmc", "guid", "qos_ca_vlarb_low")] == [
        "2", "0x000000000002c903", "0:4,1:8"]
    assert weft("sm", "-F", ours, "-c", "-").stdout == ours.read_text()
    require("opensm")
    run("opensm", "-F", ours, "-c", tmp_path / "stock.conf")
    stock = options_in((tmp_path / "stock.conf").read_text())
    assert [stock[name] for name in ("sm_priority", "routing_engine")] == ["7", "ftree,updn"]


def test_every_flag_of_opensm_is_known(weft):
    require("opensm")
    text = run("opensm", "--help", check=False).stdout
    flags = re.findall(r"^(--\w[\w-]*|-[DV])(?:, (-\w))?(.*)", text, re.M)
    assert len(flags) > 50
    for name, letter, rest in flags:
        for flag in {name, letter} - {"", "--help", "-h", "--create-config", "-c"}:
            result = weft("sm", "--version", flag, *(["1"] if rest.strip() else []), check=False)
            assert "unknown" not in result.stderr and "unrecognized" not in result.stderr, flag


def documented(section):
    text = (ROOT / "docs/opensm.md").read_text().split(f"\n## {section}\n")[1].split("\n## ")[0]
    return [[cell.strip() for cell in line.split("|")[1:-1]]
            for line in text.splitlines() if line.startswith("| `")]


def test_the_page_on_moving_agrees_with_the_option_table(weft, tmp_path):
    written = weft("sm", "-F", "/dev/null", "-c", "-").stdout
    table = [[f"`{name}`", f"`{value}`", text]
             for text, name, value in re.findall(r"^# (.*)\n(\w+) (.*)$", written, re.M)]
    assert documented("Options that are honoured") == table

    def names(section):
        return {name for row in documented(section) for name in re.findall(r"`([\w*]+)`", row[0])}

    source = (ROOT / "src/sm/policy/options.c").read_text().split("sm_options_foreign")[1]
    foreign = set(re.findall(r'\{ "([\w*]+)",', source))
    assert names("Options that are not honoured") == foreign

    def same(a, b):
        return a == b or (re.fullmatch(r"0x\w+|\d+", a) and int(a, 0) == int(b, 0))

    ours, stock = options_in(written), options_in(stock_options(tmp_path).read_text())
    assert {name: [f"`{stock[name]}`", f"`{ours[name]}`"]
            for name in ours.keys() & stock if not same(ours[name], stock[name])
            } == {row[0].strip("`"): row[1:3] for row in documented("Defaults that differ")}


def test_nvidias_options_warn_and_do_not_stop_the_manager(weft, tmp_path):
    conf = tmp_path / "opensm.conf"
    conf.write_text("sm_priority 1\nadv_routing_engine auto\nqos_sw2sw_max_vls 4\nsmp_threads 8\n"
                    "dump_ar FALSE\ntenants_policy_file (null)\n")
    assert re.findall(r"option (\w+) is not honoured", weft("check", conf).output) == [
        "adv_routing_engine", "qos_sw2sw_max_vls", "smp_threads"]


def test_the_manual_has_every_flag():
    source = (ROOT / "src/cli/sm/flags.c").read_text()
    manual = (ROOT / "man/weft-sm.8").read_text().replace("\\-", "-")
    names = re.findall(r'^\t\{ "([\w-]{2,})", ', source, re.M)
    assert len(names) > 60 and not [name for name in names if f"--{name}" not in manual]


@pytest.mark.parametrize("text, kind", [
    ("lmc 1\n", "opensm.conf"), ("a=0x11, ipoib : ALL=full;\n", "partitions.conf"),
    ("qos-ulps\ndefault : 1\nend-qos-ulps\n", "qos-policy.conf"),
    ("0x0002c90300001235 0x0004 0x0004\n\n", "guid2lid"),
    ('# names\n0x0002c90200001234 "leaf 3"\n', "node-name-map")])
def test_check_tells_a_file_by_its_contents_however_it_was_saved(weft, tmp_path, text, kind):
    reports = set()
    for data in (text.encode(), text.replace("\n", "\r\n").encode("utf-8-sig"),
                 text.rstrip().encode("utf-16"), text.replace(" ", "\xa0").encode()):
        (tmp_path / "file").write_bytes(data)
        reports.add(weft("check", tmp_path / "file").stdout)
    assert len(reports) == 1 and f"a valid {kind}" in reports.pop()


def test_the_log_file_is_reopened_and_scripts_see_subnet_up(fabric, tmp_path):
    log = tmp_path / "log"
    log.write_text("yesterday\n")
    (tmp_path / "names").write_text(f'{guids(TREE)["leaf2"]:#x} "rack\x7f 7"\n')
    net, manager = managed(fabric, "-f", log, "-e", "--set",
                           f"node_name_map_name={tmp_path / 'names'}")
    assert manager.log == "SUBNET UP\n"
    assert "SUBNET UP" in log.read_text() and "yesterday" not in log.read_text()
    log.rename(tmp_path / "log.1")
    manager.process.signal(signal.SIGUSR1)
    wait_until(log.exists, "a new log")
    net.weft("link", "down", "leaf2:3")
    manager.up()
    assert re.search(r'link down: .*"rack\\x7f 7"', log.read_text())


def test_log_limit(fabric, tmp_path):
    log = tmp_path / "log"
    log.write_text("x" * (1 << 20))
    managed(fabric, "-f", log, "-L", 1)
    wait_until(lambda: log.stat().st_size < 10000, "the log to start afresh")


def test_in_the_background_with_a_pid_file(fabric, tmp_path):
    net = fabric(TREE, "--no-sm")
    flags = ["-B", "-f", tmp_path / "log", "--pidfile", tmp_path / "pid"]
    assert Manager(net, *flags).process.wait().output == ""
    pid = int((tmp_path / "pid").read_text())
    wait_until(lambda: "SUBNET UP" in (tmp_path / "log").read_text(), "SUBNET UP")
    second = Manager(net, *flags).process.wait(check=False)
    assert second.returncode == 1 and "another subnet manager" in second.stderr
    assert pid in net.process_ids()
    os.kill(pid, signal.SIGTERM)
    wait_until(lambda: pid not in net.process_ids(), "its end")
    assert not (tmp_path / "pid").exists() and all_active(net)


def test_readiness_is_told_to_the_service_manager(fabric):
    def messages(listener):
        while True:
            yield listener.recv(4096).decode()

    net = fabric(TREE, "--no-sm")
    for host, status in (("h0", "SUBNET UP"), ("h7", "STANDBY")):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
            listener.bind(str(net.folder / host))
            listener.settimeout(30)
            manager = Manager(net, host=host, env={"NOTIFY_SOCKET": net.folder / host})
            assert status in next(each for each in messages(listener) if "READY=1" in each)
            assert all_active(net)
            if host == "h7":
                manager.process.signal(signal.SIGTERM)
                assert "STOPPING=1" in messages(listener) and manager.process.wait()


def test_the_installed_unit_is_valid_and_its_command_works(fabric, tmp_path):
    require("systemd-analyze")
    prefix = installed_weft().parents[1]
    unit = (prefix / "lib/systemd/system/weft-sm@.service").read_text()
    command = re.search(r"^ExecStart=\S*/bin/weft (.*)", unit, re.M)
    instance = tmp_path / f"weft-sm@{guids(TREE)['h0'] + 1:#x}.service"
    instance.write_text(unit.replace(command[0], f"ExecStart={WEFT} {command[1]}"))
    assert "weft-sm" not in run("systemd-analyze", "verify", "--man=no", instance).output

    flags = command[1].replace("%i", instance.stem.split("@")[1]).replace("$WEFT_SM_FLAGS", "-o")
    net = fabric(TREE, "--no-sm")
    Manager(net, *flags.split()[1:]).process.wait()
    assert all_active(net)


def dumps(manager):
    return {name: (manager.state / name).read_text()
            for name in ("opensm-subnet.lst", "opensm-lfts.dump", "opensm.fdbs", "opensm.mcfdbs")}


def dump_once(net, *flags, **options):
    manager = Manager(net, "-o", "-D", "0x43", *flags, **options,
                      env={"OSM_TMP_DIR": net.folder / f"{'opensm' if options else 'sm'}-first"})
    manager.process.wait()
    return manager


def test_dumps_are_opensms_and_load_into_either_manager(fabric):
    net = fabric(TREE, "--no-sm")
    ours = dump_once(net, "-R", "updn")
    routes, file = tables(net), ours.state / "opensm-lfts.dump"
    theirs = dump_once(net, "-R", "file", "-U", file, command=OPENSM)
    assert "file tables configured" in theirs.log and tables(net) == routes
    mine, others = dumps(ours), dumps(theirs)
    assert sorted(mine["opensm-subnet.lst"].splitlines()) == sorted(
        others["opensm-subnet.lst"].splitlines())

    dump_once(net, command=OPENSM)
    stock, fresh = tables(net), fabric(TREE, "--no-sm")
    (fresh.folder / "sm-first").mkdir()
    (fresh.folder / "sm-first/guid2lid").write_text((ours.state / "guid2lid").read_text())
    manager = Manager(fresh, "-R", "file", "-U", theirs.state / "opensm-lfts.dump").up()
    assert "routes by file" in manager.log and tables(fresh) == stock != routes


def test_ibdmchk_reads_the_dumps_and_finds_no_credit_loop(fabric):
    require("ibdmchk")
    folder = dump_once(fabric("torus:4x4,2", "--no-sm")).state
    # It crashes after its verdict, and would take what is in its buffer along.
    output = run("ibdmchk", "-s", folder / "opensm-subnet.lst", "-f", folder / "opensm.fdbs", "-m",
                 folder / "opensm.mcfdbs", check=False, terminal=True).output
    assert "Scanned:992 CA to CA paths" in output and "no credit loops found" in output, output


def dry_run(net, *flags):
    """The report, once it is sure that nothing but Gets went out."""
    manager = Manager(net, "--dry-run", *flags, host="h7", meddle={})
    result = manager.process.wait()
    assert {smp.method for smp in manager.trace.read() if not smp.received} == {GET}
    assert not list(manager.state.iterdir())
    return result


def test_a_dry_run_beside_opensm_finds_nothing_to_change(fabric, tmp_path):
    (tmp_path / "partitions").write_text("Default=0x7fff : ALL=full; a=0x11 : ALL_CAS=full;")
    flags = ["-Q", "-l", 1, "-P", tmp_path / "partitions"]
    net, _ = managed(fabric, *flags, command=OPENSM)
    report = dry_run(net, "--json", *flags).json()
    assert report["changes"] == [] and report["keeps_routes"] and report["sets_sent"] == 0
    assert [report[key] for key in ("switches", "adapter_ports", "links", "managers")] == [
        6, 8, 16, 1]
    assert "Nothing would change" in dry_run(net, *flags).stdout


def test_a_dry_run_foretells_what_a_real_one_changes(fabric, tmp_path):
    net, opensm = managed(fabric, command=OPENSM, topology="torus:5x5,1")
    (tmp_path / "partitions").write_text("Default=0x7fff : ALL=full; a=0x11 : ALL_CAS=full;")
    flags = ["-P", tmp_path / "partitions", "-Q", "--set", "subnet_timeout=19"]
    before, result = tables(net), dry_run(net, "--json", *flags)
    report = result.json()
    assert "credit loop" in result.stderr and not report["keeps_routes"]
    assert (report["counts"]["pkeys"], report["counts"]["port"]) == (50, 50)
    assert "lid" not in report["counts"] and report["counts"]["qos"]
    assert "P_Keys 0xffff become 0xffff,0x8011" in dry_run(net, *flags).stdout

    opensm.process.stop()
    Manager(net, "-o", *flags, host="h7").process.wait()
    moved = [key for key, port in tables(net).items() if before[key] != port]
    assert len(moved) == sum(int(change["change"].split()[0]) for change in report["changes"]
                             if change["kind"] == "routes")


def test_a_dry_run_of_a_cold_subnet_leaves_it_cold(fabric):
    net = fabric(TREE, "--no-sm")
    assert dry_run(net, "--json").json()["counts"]["lid"] == 14
    assert query(net, "-D", "portinfo", H1)["Lid"] == "0"


def test_an_ordinary_users_state_goes_under_their_home(fabric):
    net = fabric(TREE, "--no-sm", user=User.ordinary())
    net.run("h0", "env", "-u", "OSM_CACHE_DIR", "-u", "XDG_STATE_HOME", f"HOME={net.folder}",
            net.executable, "sm", "-o", "-F", "/dev/null")
    folder = net.folder / f".local/state/weft/{guids(TREE)['h0'] + 1:#018x}"
    saved = re.findall(r"(0x\w{16}) (0x\w{4})", (folder / "guid2lid").read_text())
    assert {int(guid, 16): int(lid, 16) for guid, lid in saved} == lids(net)
    assert not misrouted(net)
