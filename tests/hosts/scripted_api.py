"""A model on loopback that makes one tool call and then stops. For Gemini CLI and Codex."""

import http.server
import json
import threading


class ScriptedApi(http.server.ThreadingHTTPServer):
    """`call` is a tool's name and its input. `requests` is all that the model was sent."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.call = None
        self.requests = []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def next_call(self):
        call, self.call = self.call, None
        return call


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"])).decode()
        if self.path.endswith("/responses"):
            speak = _responses
        elif ":streamGenerateContent" in self.path:
            speak = _gemini
        else:
            return self.send_error(404)
        self.server.requests.append(body)
        events = speak(self.server.next_call())
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        return self.wfile.write("".join(f"data: {json.dumps(e)}\n\n" for e in events).encode())

    def log_message(self, *_):
        pass


def _gemini(call):
    part = {"functionCall": {"name": call[0], "args": call[1]}} if call else {"text": "done"}
    return [
        {"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}
    ]


def _responses(call):
    if call is None:
        content = [{"type": "output_text", "text": "done"}]
        item = {"type": "message", "role": "assistant", "content": content}
    elif isinstance(call[1], str):
        item = {"type": "custom_tool_call", "call_id": "c1", "name": call[0], "input": call[1]}
    else:
        arguments = json.dumps(call[1])
        item = {"type": "function_call", "call_id": "c1", "name": call[0], "arguments": arguments}
    return [
        {"type": "response.created", "response": {"id": "r"}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": "r"}},
    ]
