# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""A client of the console, which holds every answer against the OpenAPI description."""
import functools
import http.client
import json
import re
import shutil
import socket
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from .fabric import Fabric
from .paths import ROOT, missing, require
from .process import Result, Word, run, wait_until

API = "/api/v1"


@dataclass
class Answer:
    status: int
    headers: http.client.HTTPMessage
    text: str


def _close(schema: Any) -> Any:
    """Makes a member that the description lacks a failure."""
    if isinstance(schema, list):
        return [_close(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    closed = {key: _close(value) for key, value in schema.items()}
    return {"additionalProperties": False, **closed} if "properties" in schema else closed


class Console:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.url = (folder / "console.url").read_text().strip()
        self.token = (folder / "console.token").read_text().strip()
        self.port = urlsplit(self.url).port or 80

    @staticmethod
    def of(net: Fabric) -> "Console":
        return Console(net.dir / "console")

    def connect(self) -> socket.socket:
        return socket.create_connection(("127.0.0.1", self.port), timeout=30)

    def request(self, method: str, path: str, body: str | bytes | None = None,
                **headers: str) -> Answer:
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)
        try:
            connection.request(method, path, body, headers)
            response = connection.getresponse()
            return Answer(response.status, response.headers, response.read().decode())
        finally:
            connection.close()

    @functools.cached_property
    def description(self) -> Any:
        return _close(json.loads(self.request(
            "GET", f"{API}/openapi.json", Authorization=f"Bearer {self.token}").text))

    def _checked(self, method: str, path: str, answer: Answer, status: int | None) -> Any:
        import jsonschema

        assert answer.status == status or (not status and answer.status < 300), answer
        value = json.loads(answer.text)
        responses = next(item for pattern, item in self.description["paths"].items()
                         if re.fullmatch(re.sub(r"{\w+}", "[^/]+", pattern), path.split("?")[0])
                         )[method]["responses"]
        response = responses[str(answer.status) if answer.status < 300 else "default"]
        components = self.description["components"]
        if "$ref" in response:
            response = components["responses"][response["$ref"].split("/")[-1]]
        jsonschema.Draft202012Validator({**response["content"]["application/json"]["schema"],
                                         "components": components}).validate(value)
        return value

    def get(self, path: str, status: int | None = None) -> Any:
        return self._checked("get", path, self.request("GET", API + path), status)

    def post(self, path: str, body: object = None, status: int | None = None) -> Any:
        return self._checked("post", path, self.request(
            "POST", API + path, json.dumps(body or {}), Authorization=f"Bearer {self.token}"),
            status)

    def problems(self, *kinds: str) -> list[Any]:
        """Waits until the list has exactly these kinds."""
        def listed() -> tuple[list[Any]] | None:
            problems = self.get("/problems")["problems"]
            return (problems,) if sorted(p["kind"] for p in problems) == sorted(kinds) else None
        try:
            return wait_until(listed, f"the problems {kinds}")[0]
        except AssertionError as error:
            raise AssertionError(f"{error}: {self.get('/problems?limit=5')}") from None

    def next_round(self) -> None:
        """Waits for a round of counters that began after this call."""
        first = self.get("/status")["counter_round"]
        wait_until(lambda: int(self.get("/status")["counter_round"]) > int(first) + 1,
                   "fresh counters")

    def metrics(self) -> dict[str, float]:
        lines = self.request("GET", "/metrics").text.splitlines()
        return {line.rpartition(" ")[0]: float(line.rpartition(" ")[2])
                for line in lines if not line.startswith("#")}


def browse(script: str, *arguments: Word) -> Result:
    """Runs a script of tests/browser."""
    require("chromium", "node")
    if not (ROOT / "tests/browser/node_modules").exists():
        missing("Playwright", "run scripts/install-browser")
    return run("node", ROOT / "tests/browser" / script, *arguments, timeout=100,
               env={"CHROMIUM": shutil.which("chromium")})
