# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The CIM provider, through stock wbemcli."""
from xml.etree import ElementTree

import pytest

from harness import require, run, wait_until
from harness.console import Console


@pytest.fixture(scope="module")
def console(module_fabric):
    require("wbemcli")
    return Console.of(module_fabric("fat-tree:4,2"))


def wbem(console, *words, name, check=True):
    address = f"http://{name}" if name.startswith(
        "127.") else f"{console.url}/root/cimv2{name and ':'}{name}"
    return run("wbemcli", *words, address, check=check).output.splitlines()


def port_name(console, port):
    found = console.get(f"/ports/{port}")
    return next(name for name in wbem(console, "ein", name="CIM_IBPort")
                if found["node"][2:].upper() in name and f'DeviceID="{found["port"]}"' in name)


def test_enumerates_the_ports_and_gets_one(console):
    assert len(set(wbem(console, "ein", name="CIM_IBPort"))) == 32
    assert len(wbem(console, "ei", name="CIM_NetworkPort")) == 32
    port = console.get("/ports/h3:1")
    assert {
        '-ElementName="h3:1"', f'-PermanentAddress="{port["guid"][2:].upper()}"',
        "-Speed=100000000000", f'-NetworkAddresses="{port["lid"]:04X}"', "-OperationalStatus=2"
    } <= set(wbem(console, "gi", "-nl", name=port_name(console, "h3:1")))


def test_a_port_that_another_has_switched_off_is_disabled(fabric):
    require("wbemcli")
    net = fabric("fat-tree:4,2")
    console = Console.of(net)
    net.run("h0", "ibportstate", console.get("/nodes/leaf1")["lid"], 1, "disable")
    wait_until(lambda: console.get("/ports/leaf1:1")["mode"] == "disabled")
    assert "-EnabledState=3" in wbem(console, "gi", "-nl", name=port_name(console, "leaf1:1"))


def test_systems_links_and_classes(console):
    assert len(wbem(console, "ei", name="CIM_ComputerSystem")) == 14
    links = wbem(console, "ein", name="CIM_DeviceConnection")
    assert len(links) == 16
    port = port_name(console, "h3:1")
    assert wbem(console, "ain", "-ac", "CIM_DeviceConnection",
                name=port) == [port_name(console, "leaf1:2")]
    assert '-ElementName="h3"' in wbem(console, "ai", "-nl", "-arc", "CIM_System", name=port)
    assert len(wbem(console, "rin", name=port)) == 2
    assert len(wbem(console, "ecn", name="")) == 4
    assert "LIDMask" in wbem(console, "gc", name="CIM_IBPort")[0]


def test_errors(console):
    port = port_name(console, "h3:1")
    for words, name, error in [
        (["ein"], "CIM_Fan", "INVALID_CLASS"),
        (["di"], port, "NOT_SUPPORTED"),
        (["gi"], port.replace('ID="1"', 'ID="9"'), "NOT_FOUND"),
        (["gi"], port.replace("cimv2", "other"), "INVALID_NAMESPACE"),
    ]:
        assert f"CIM_ERR_{error}" in "".join(wbem(console, *words, name=name, check=False))


def call(console, method, parameters):
    return console.request("POST", "/cimom", (
        f'<CIM><MESSAGE ID="&lt;1"><SIMPLEREQ><IMETHODCALL NAME="{method}"><LOCALNAMESPACEPATH>'
        f'<NAMESPACE NAME="root"/><NAMESPACE NAME="cimv2"/></LOCALNAMESPACEPATH>{parameters}'
        '</IMETHODCALL></SIMPLEREQ></MESSAGE></CIM>'))


def test_a_link_by_its_name_with_a_property_list(console):
    names = ElementTree.fromstring(call(
        console, "EnumerateInstanceNames",
        '<IPARAMVALUE NAME="ClassName"><CLASSNAME NAME="CIM_DeviceConnection"/></IPARAMVALUE>'
    ).text)
    assert names.find("MESSAGE").get("ID") == "<1"
    name = ElementTree.tostring(names.findall(".//IRETURNVALUE/INSTANCENAME")[5], "unicode")
    link = ElementTree.fromstring(call(
        console, "GetInstance", f'<IPARAMVALUE NAME="InstanceName">{name}</IPARAMVALUE>'
        '<IPARAMVALUE NAME="PropertyList"><VALUE.ARRAY><VALUE>NegotiatedDataWidth</VALUE>'
        '</VALUE.ARRAY></IPARAMVALUE>').text).find(".//INSTANCE")
    assert [(each.get("NAME"), each.findtext("VALUE"))
            for each in link] == [("NegotiatedDataWidth", "4")]


def test_bad_xml(console):
    for body, cause in (("", "no element"), ("<CIM>", "no element"), ("<CIM/>", "IMETHODCALL"),
                        ('<!DOCTYPE a [<!ENTITY b "c">]><a/>', "entities"),
                        (f'<MESSAGE ID="{"1" * 200}"/>', "127 bytes")):
        answer = console.request("POST", "/cimom", body)
        assert answer.status == 400 and answer.headers["CIMError"] and cause in answer.text
