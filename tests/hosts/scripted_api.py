"""A model on loopback that makes the tool calls of a script, and then stops."""

import http.server
import itertools
import json
import threading
from typing import NamedTuple

# The user's prompt, and the task that a subagent is given. They tell the two conversations apart.
PROMPT = "Follow the main script."
SUBTASK = "Follow the side script."

SUBAGENT_TIMEOUT = 120  # Seconds


class Call(NamedTuple):
    """A tool call. `input` is an object, or text for a tool that takes free text."""

    name: str
    input: dict | str
    namespace: str | None = None


class ScriptedApi(http.server.ThreadingHTTPServer):
    """Speaks one of model_protocols.py. `requests` is all that the model was sent.

    It is the agent's web proxy too, and refuses to connect, so that the agent stays offline.
    """

    def __init__(self, protocol):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.protocol = protocol
        self._numbers = itertools.count(1)
        self.load([], [])
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def load(self, calls, subagent_calls):
        self.requests = []
        self.subagent_requests = []
        self._calls = list(calls)
        self._subagent_calls = list(subagent_calls)
        self._subagent_done = threading.Event()
        if not subagent_calls:
            self._subagent_done.set()

    def answer(self, body):
        """The server-sent events that answer a request."""
        self.requests.append(body)
        return self.protocol.events(self._next_call(body), f"call_{next(self._numbers)}")

    def _next_call(self, body):
        if not self.protocol.offers_tools(json.loads(body)):
            return None  # A question on the side, such as for the conversation's title.
        if SUBTASK in body and PROMPT not in body:
            self.subagent_requests.append(body)
            if self._subagent_calls:
                return self._subagent_calls.pop(0)
            self._subagent_done.set()
            return None
        if self._calls:
            return self._calls.pop(0)
        # A subagent may work in the background, and would be ended with the main conversation.
        self._subagent_done.wait(SUBAGENT_TIMEOUT)
        return None


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"])).decode()
        if not self.path.partition("?")[0].endswith(self.server.protocol.path):
            self.send_error(404)
            return
        events = self.server.answer(body)
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        for event in events:
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

    def log_message(self, *_):
        pass
