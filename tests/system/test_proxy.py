# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The mcm provider and the proxy, moving data: under Debian's tools, and under cases of our own."""
import re
import signal
from itertools import combinations_with_replacement, count

import pytest

from harness import program, run, wait_until
from harness.dat import equip, run_sanitized
from harness.proxy import KINDS, Proxy

PAIRS = list(combinations_with_replacement(KINDS, 2))
PATHS = [("hst", "hst"), ("hst", "mss"), ("mxs", "hst"), ("mfo", "mfo")]
TRANSACTIONS = "-i 50 -t 2 -w 2 -V client SR 256 server RW 4096 server RR 4096 server SR 256"
# mcm has no shared receive queues, memory windows or datagrams.
LACKING = r"shared_(queue|buffers)|invalidat|special|datagram"
CASES = [case for case in run(program("dat/cases")).stdout.split() if not re.search(LACKING, case)]
serial = count()


@pytest.fixture(scope="module")
def site(module_fabric):
    net = equip(module_fabric("pair"))
    net.env.update(OWN_ADDRESS=net.addr("h0"), DAPL_DBG_TYPE=None)
    return net, Proxy(net, "h0"), Proxy(net, "h1")


def site_with(fabric, **options):
    net = equip(fabric("pair"))
    return net, Proxy(net, "h0", **options), Proxy(net, "h1", **options)


def both_ends(site, kinds, command):
    net, near, far = site
    with net.serve("h0", *command.split(), env=near.client(kinds[0])) as serving:
        asked = net.run("h1", *command.split(), "-h", net.addr("h0"), env=far.client(kinds[1]))
        ends = serving.wait(), asked
    assert not any(re.search("rror|ERR|FAIL|failed", end.output) for end in ends), ends
    return [end.stdout for end in ends]


def start_mixed(site, kinds, rounds, largest, seed=1):
    net, near, far = site
    command = [program("dat/mixed"), "mcm", seed, rounds, largest,
               net.folder / f"address-{next(serial)}"]
    server = net.start("h0", *command, "serve", env=near.client(kinds[0]))
    server.wait_for_output("ready")
    return server, net.start("h1", *command, "ask", env=far.client(kinds[1]))


def finish(ends, kinds):
    for end, kind in zip(ends, kinds):
        assert end.wait(100).stdout.endswith(f"connected as {kind}\npassed\n")


def is_empty(proxy):
    return wait_until(lambda: not proxy.status()["clients"], "the clients to leave")


@pytest.mark.slow
@pytest.mark.parametrize("kinds", PAIRS, ids="-".join)
def test_dtest_and_the_path_of_each_direction(site, kinds):
    before = [proxy.status() for proxy in site[1:]]
    for output in both_ends(site, kinds, "dtest -P mcm -b 200000 -B 20 -D"):
        assert "DAPL Test Complete. PASSED" in output
    for proxy, earlier, kind in zip(site[1:], before, kinds):
        is_empty(proxy)
        out, inward = (proxy.status()[name] - earlier[name] for name in ("bytes_out", "bytes_in"))
        assert out >= 200000 if kind != "hst" else out == 0
        assert inward >= 200000 if kind in ("mxs", "mfo") else inward == 0


@pytest.mark.parametrize("kinds", PATHS, ids="-".join)
def test_dtest_runs_reads(site, kinds):
    for output in both_ends(site, kinds, "dtest -P mcm -b 4096 -B 20"):
        assert "DAPL Test Complete. PASSED" in output and "RCV RDMA read buffer contains" in output


@pytest.mark.slow
def test_dtestx_for_every_pair(module_fabric):
    """All at once, each pair on hosts of its own, since dtestx sleeps for seconds."""
    net = equip(module_fabric("fat-tree:8,2"))
    hosts, ends = iter(net.hosts()), []
    for kinds in PAIRS:
        near, far = next(hosts), next(hosts)
        ends.append(net.serve(near, "dtestx", "-P", "mcm", env=Proxy(net, near).client(kinds[0])))
        ends.append(net.start(far, "dtestx", "-P", "mcm", "-h", net.addr(near),
                              env=Proxy(net, far).client(kinds[1])))
    for end in ends:
        output = end.wait(100).output
        assert "immed/atomic test PASSED" in output and "FETCH_ADD test - PASSED" in output, output


@pytest.mark.parametrize("kinds", PAIRS, ids="-".join)
def test_dapltest(site, kinds):
    net, near, far = site
    with net.serve("h0", "dapltest", "-T", "S", "-D", "mcm", env=near.client(kinds[0]),
                   ready="Service Point Ready"):
        output = net.run("h1", *f"dapltest -T T -s {net.addr('h0')} -D mcm {TRANSACTIONS}".split(),
                         env=far.client(kinds[1])).output
    assert re.search(r"Total WQE +: +[1-9]",
                     output) and not re.search("rror|failed", output), output


@pytest.mark.parametrize("kind", ["hst", "mss", "mfo"])
def test_cases(site, kind):
    net, proxy, _ = site
    result = net.run("h0", program("dat/cases"), "mcm", *CASES, env=proxy.client(kind), timeout=110)
    assert result.stdout.endswith("passed\n")


@pytest.mark.parametrize("kinds", PATHS, ids="-".join)
def test_content_and_order_through_a_small_pool(fabric, kinds):
    site = site_with(fabric, buffer_pool_mb=1, buffer_segment_size=16384, proxy_tx_depth=8,
                     proxy_rx_depth=8)
    finish(start_mixed(site, kinds, 12, 16 << 20, seed=7), kinds)
    finish(start_mixed(site, kinds, 300, 40000, seed=8), kinds)


def test_eager_completion_loses_nothing_at_a_graceful_end(fabric):
    site = net, proxy, _ = site_with(fabric, mcm_eager_completion=1)
    finish(start_mixed(site, ("mss", "mfo"), 100, 300000), ("mss", "mfo"))
    case = "connection.a_graceful_disconnect_waits_for_sends"
    assert "passed" in net.run("h0", program("dat/cases"), "mcm", case,
                               env=proxy.client("mfo")).stdout


def test_a_client_with_only_the_socket(site):
    net, near, far = site
    mixed, arguments = program("dat/mixed"), [3, 20, 1 << 20, net.folder / "alone"]
    server = net.start("h0", mixed, "mcm", *arguments, "serve")
    server.wait_for_output("ready")
    client = net.spawn("unshare", "--map-root-user", "--net", "--mount", "sh", "-c",
                       'mount -t tmpfs none /etc && exec "$@"', "sh",
                       mixed, "ofa-v2-mcm-1", *arguments, "ask",
                       env={**far.client(None), "DAT_OVERRIDE": None, "WEFT_DIR": None})
    finish((server, client), ("hst", "mfo"))


def test_64_clients_of_which_some_are_killed(fabric):
    site = site_with(fabric, buffer_pool_mb=1)
    kinds = [PAIRS[4 + number % 6] for number in range(32)]
    pairs = []
    for number in range(32):
        pairs.append(start_mixed(site, kinds[number], 10 ** 9 if number % 4 == 0 else 40, 100000,
                                 seed=number))
        pairs[-1][1].wait_for_output("connected")
        pairs[-1][1].signal(signal.SIGSTOP)
    assert sum(len(proxy.status()["clients"]) for proxy in site[1:]) == 64
    for _, client in pairs:
        client.signal(signal.SIGCONT)
    for number, ends in enumerate(pairs):
        if number % 4 == 0:
            ends[number % 8 // 4].signal(signal.SIGKILL)
    for number, ends in enumerate(pairs):
        if number % 4:
            finish(ends, kinds[number])
        else:
            assert ends[1 - number % 8 // 4].wait(100, check=False).stdout.endswith("broken\n")
    for proxy in site[1:]:
        is_empty(proxy)


def test_a_stopped_client_delays_no_other(site):
    with_stop = start_mixed(site, ("mfo", "mfo"), 10 ** 9, 4 << 20)
    with_stop[1].wait_for_output("connected")
    with_stop[0].signal(signal.SIGSTOP)
    finish(start_mixed(site, ("mfo", "mfo"), 20, 1 << 20), ("mfo", "mfo"))
    for end in with_stop:
        end.stop()


@pytest.mark.parametrize("kinds", [("mfo", "hst"), ("mss", "mxs")], ids="-".join)
def test_the_proxy_is_killed(fabric, kinds):
    site = site_with(fabric)
    ends = start_mixed(site, kinds, 10 ** 9, 1 << 20)
    ends[1].wait_for_output("connected")
    site[1].process.signal(signal.SIGKILL)
    results = [end.wait(check=False) for end in ends]
    assert all(result.stdout.endswith("broken\n") for result in results), results
    assert "the proxy has gone" in results[0].stderr
    finish(start_mixed((site[0], Proxy(site[0], "h0"), site[2]), kinds, 2, 1000), kinds)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["hst", "mfo"])
@pytest.mark.parametrize("sanitizer", ["thread", "address"])
def test_sanitized(site, kind, sanitizer):
    net, proxy, _ = site
    cases = [case for case in CASES if not case.startswith("fault")]
    # What orders these with the other end's accesses is in the proxy, out of the sanitizer's sight.
    unseen = net.folder / "suppressions"
    unseen.write_text("race:do_atomic\nrace:mcm_span_scatter\nrace:^place$\n")
    run_sanitized(net, sanitizer, "mcm", cases,
                  {**proxy.client(kind), "TSAN_OPTIONS": f"suppressions={unseen}"})
