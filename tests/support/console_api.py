"""A client of the console's JSON interface, as plain as a browser's fetch()."""

import contextlib
import http.client
import json
from typing import NamedTuple


class Answer(NamedTuple):
    status: int
    body: object
    headers: http.client.HTTPMessage


class Api:
    def __init__(self, port, session=None, tls=None):
        self.port = port
        self.session = session
        self.tls = tls

    def log_in(self, **form):
        answer = self.post("/api/login", form)
        assert answer.status == 200, answer.body
        return Api(self.port, answer.body["session"], self.tls)

    @contextlib.contextmanager
    def open(self, method, path, body=None, headers=None):
        if self.tls:
            connection = http.client.HTTPSConnection("localhost", self.port, context=self.tls)
        else:
            connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        sent = {"Content-Type": "application/json"} if body is not None else {}
        if self.session:
            sent["Authorization"] = f"Bearer {self.session}"
        data = body if body is None or isinstance(body, bytes) else json.dumps(body)
        with contextlib.closing(connection):
            connection.request(method, path, data, sent | (headers or {}))
            yield connection.getresponse()

    def call(self, method, path, body=None, headers=None):
        with self.open(method, path, body, headers) as response:
            kind = response.headers.get_content_type()
            data = response.readline() if kind == "application/x-ndjson" else response.read()
            return Answer(
                response.status, json.loads(data) if "json" in kind else data, response.headers
            )

    def get(self, path, headers=None):
        return self.call("GET", path, None, headers)

    def post(self, path, body, headers=None):
        return self.call("POST", path, body, headers)

    def read(self, path):
        answer = self.get(f"/api/{path}")
        assert answer.status == 200, answer.body
        return answer.body
