"""A scripted model and a mock of Telegram's Bot API, on one loopback port."""

import http.server
import itertools
import json
import queue
import threading
import time

USER = {"id": 42, "is_bot": False, "first_name": "Tester"}
CHAT = {"id": 42, "type": "private"}


class Mocks(http.server.ThreadingHTTPServer):
    """The model takes its turns from `script`: a text, a tool's name and its parameters, or a
    function that returns either."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script = []
        self.model_requests = []
        self.sent = []
        self.ids = itertools.count(1)
        self.updates = queue.Queue()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def say(self, text):
        """The user writes to the bot."""
        self.updates.put({"update_id": next(self.ids), "message": self.message(text, USER)})

    def message(self, text, sender):
        fields = {"message_id": next(self.ids), "date": int(time.time()), "text": text}
        return fields | {"chat": CHAT, "from": sender}

    def handle_error(self, *_):
        """OpenClaw hangs up on a long poll when it stops."""


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))) or "{}")
        if self.path.endswith("/chat/completions"):
            kind, body = "text/event-stream", self._model(request)
        else:
            result = self._telegram(self.path.rpartition("/")[2], request)
            kind, body = "application/json", json.dumps({"ok": True, "result": result})
        self.send_response(200)
        self.send_header("content-type", kind)
        self.end_headers()
        self.wfile.write(body.encode())

    do_GET = do_POST

    def _model(self, request):
        mocks = self.server
        mocks.model_requests.append(request)
        turn = mocks.script.pop(0) if mocks.script else "done"
        turn = turn() if callable(turn) else turn
        if isinstance(turn, str):
            delta, finish = {"content": turn}, "stop"
        else:
            function = {"name": turn[0], "arguments": json.dumps(turn[1])}
            call = {"index": 0, "id": f"call{next(mocks.ids)}", "type": "function"}
            delta, finish = {"tool_calls": [call | {"function": function}]}, "tool_calls"
        choices = [
            {"delta": {"role": "assistant", **delta}},
            {"delta": {}, "finish_reason": finish},
        ]
        chunks = [json.dumps({"id": "c", "choices": [{"index": 0, **c}]}) for c in choices]
        return "".join(f"data: {chunk}\n\n" for chunk in [*chunks, "[DONE]"])

    def _telegram(self, method, request):
        bot = {"id": 1, "is_bot": True, "first_name": "Bot", "username": "test_bot"}
        if method == "getMe":
            return bot
        if method == "getUpdates":
            try:
                return [self.server.updates.get(timeout=1)]
            except queue.Empty:
                return []
        if "text" in request:  # A preview of a reply, or an edit of one, counts as sending.
            self.server.sent.append(request["text"])
            return self.server.message(request["text"], bot)
        return True

    def log_message(self, *_):
        pass
