# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The guest itself, so that its faults are told from those of what runs in it."""


def test_stock_programs_exchange_data_over_soft_roce(guest):
    _, client = guest.pair("rping -s -C 3 -V", "rping -c -C 3 -V -v -a {addr}")
    assert client.stdout.count("ping data: rdma-ping-") == 3


def test_a_program_gets_its_input_and_gives_its_status(guest):
    result = guest.shell('cat; echo "$WORD" >&2; uname -r >release; exit 3', input="in",
                         env={"WORD": "it's"}, check=False)
    assert (result.returncode, result.stdout, result.stderr) == (3, "in", "it's\n")
    assert (guest.folder / "release").read_text().strip() == guest.kernel.release


def test_the_console_shows_warnings_and_nothing_milder(guest):
    guest.shell("echo '<5>mild' >/dev/kmsg; echo '<4>grave' >/dev/kmsg")
    assert "grave" in guest.console and "mild" not in guest.console
