# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The examples, and the commands that the manual gives, exactly as it gives them."""
import os
import re
import shutil

import pytest

from harness import ROOT, User, require


def manual(page, heading):
    """The text from a heading to the next."""
    return re.split(r"^#+ \w", (ROOT / page).read_text().split(f"# {heading}\n")[1], flags=re.M)[0]


def commands(text):
    return re.findall(r"^```sh\n(.*?)^```", text, re.M | re.S)


@pytest.fixture
def net(fabric):
    """An ordinary user's, down, with the examples in its folder and `weft` on its path."""
    net = fabric(up=False, user=User.ordinary())
    net.env.update(PATH=f"{net.executable.parent}:{os.environ['PATH']}", TMPDIR=net.folder,
                   MAKEFLAGS=None, MAKELEVEL=None)
    shutil.copytree(ROOT / "examples", net.folder / "examples")
    if net.user:
        for path in net.folder.rglob("*"):
            os.chown(path, net.user.uid, net.user.gid)
    return net


def shell(net, script):
    return net.spawn("sh", "-ec", script).wait(110)


def test_the_readmes_tour(net):
    require("ib_write_bw", "iblinkinfo")
    output = shell(net, commands((ROOT / "README.md").read_text())[1]).stdout
    assert "32 hosts" in output and re.search(r"^ 65536 +\d+ ", output, re.M)
    assert "Down/ Polling" in output


def test_the_ci_example(net):
    require("make", "cc", "ibtracert")
    session = manual("docs/ci.md", "An example").split("```console\n$ ")[1].split("```")[0]
    command, expected = session.split("\n", 1)
    result = shell(net, command)
    assert re.sub(r"\d", "", result.output) == re.sub(r"\d", "", expected)


def test_an_open_mpi_job_crosses_the_switches(net):
    require("mpicc", "mpirun", "perfquery")
    script, = commands(manual("docs/hosts.md", "Open MPI"))
    output = shell(net, script.replace("weft down", "")).stdout
    assert sorted(re.findall(r"^rank .*", output, re.M)) == [
        f"rank {rank} of 8 on h{rank}: 0 wrong words in {1 << 20}" for rank in range(8)]

    def mebibytes_received(lid):
        counters = net.run("h0", "perfquery", "-x", "-a", lid).stdout
        return int(re.search(r"PortRcvData:\.+(\d+)", counters)[1]) * 4 >> 20

    switches = re.findall(r'"(leaf|spine)\d+".* lid (\d+)', net.run("h0", "ibswitches").stdout)
    received = {"leaf": 0, "spine": 0}
    for kind, lid in switches:
        received[kind] += mebibytes_received(lid)
    # Of a rank's 7 blocks, 1 stays on its leaf and 6 cross a spine and a second leaf.
    assert received["spine"] >= 8 * 6 and received["leaf"] >= 8 * (7 + 6), received


@pytest.mark.slow
def test_rdma_cores_own_suite(net):
    require("ip")
    text = manual("docs/ci.md", "rdma-core's Python suite")
    output = shell(net, *commands(text)).stderr
    ran, skipped = map(int, re.search(r"^Ran (\d+) tests.*\n\nOK \(skipped=(\d+)\)", output,
                                      re.M).groups())
    assert ran - skipped >= 100
    listed = re.findall(r"`(.+?)`", " ".join(re.findall(r"^\| \d+ \|(.*?)\|", text, re.M)))
    reasons = re.findall(r"skipped '(.*)'$", output, re.M)
    assert len(reasons) == skipped
    assert not {reason for reason in reasons if not any(words in reason for words in listed)}


def test_rsh_gives_its_words_to_a_shell_on_the_host(fabric):
    net = fabric("pair")
    result = net.weft("rsh", "h1", "echo", "$(uname -n)", "';'", ";", "exit 3", check=False)
    assert (result.stdout, result.returncode) == ("h1 ;\n", 3)
    assert net.weft("rsh", "-x", "h1", "true", check=False).returncode == 2
