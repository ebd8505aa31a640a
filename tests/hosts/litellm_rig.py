"""The real LiteLLM proxy on loopback, a scripted model behind it, and a small agent in front."""

import contextlib
import http.server
import json
import time
import urllib.error
import urllib.request
import uuid

from hosts.model_protocols import OpenAiChat
from hosts.python_programs import install
from hosts.scripted_api import PROMPT, Call, ScriptedApi
from rig import ROOT, free_port, wait_until

VERSION = "1.108.22"
VENV = ROOT / f".tools/hosts/litellm-{VERSION}"
TOKEN = "a-token-for-the-gateway"
MASTER_KEY = "sk-a-key-for-the-clients"
QUIET = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_TELEMETRY": "False",
    "DO_NOT_TRACK": "1",
    "NO_PROXY": "127.0.0.1",
}
MODELS = """\
general_settings: {{master_key: {key}}}
model_list:
  - model_name: scripted
    litellm_params:
      model: openai/upstream
      api_base: "{url}"
      api_key: none
      use_chat_completions_api: true
  - model_name: native
    litellm_params: {{model: openai/gpt-5, api_base: "{url}", api_key: none}}
  - model_name: claude
    litellm_params: {{model: anthropic/claude-sonnet-4-5, api_base: "{url}", api_key: none}}
  - model_name: painter
    litellm_params: {{model: openai/gpt-image-1, api_base: "{url}", api_key: none}}
litellm_settings: {{use_chat_completions_url_for_anthropic_messages: true}}
"""
RESPONSE = {"id": "resp_1", "object": "response", "created_at": 1, "model": "gpt-5", "output": []}
SCHEMA = {"type": "object", "properties": {"command": {"type": "string"}}}


def post(url, body, headers, tls=None):
    """Returns the status and the text of the response."""
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    request = urllib.request.Request(url, data, {"content-type": "application/json", **headers})
    https = urllib.request.HTTPSHandler(context=tls)
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), https)
    try:
        with opener.open(request, timeout=100) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        with error:
            return error.code, error.read().decode()


class _Upstream(http.server.BaseHTTPRequestHandler):
    """OpenAI's chat API, streamed or whole. On any other path, it gives the server's `output`."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"])).decode()
        if not self.path.endswith("/chat/completions"):
            self.server.requests.append(body)
            self._send_native(json.loads(body).get("stream"))
            return
        first, last = self.server.answer(body)
        message = first["choices"][0]["delta"]
        for call in message.get("tool_calls", ()):
            call["id"] += "x"  # LiteLLM takes a plain number for an index, and replaces the id.
        if "content" in message:
            message["content"] = self.server.last_words
        if json.loads(body).get("stream"):
            kind = "text/event-stream"
            text = f"data: {json.dumps(first)}\n\n"
            if not self.server.breaks_off:
                text += f"data: {json.dumps(last)}\n\ndata: [DONE]\n\n"
        else:
            kind = "application/json"
            choice = last["choices"][0] | {"message": message}
            text = json.dumps(last | {"object": "chat.completion", "choices": [choice]})
        self._send(kind, text)

    def _send_native(self, stream):
        output = self.server.output
        if stream:
            events = [f"event: {one['type']}\ndata: {json.dumps(one)}\n\n" for one in output]
            # A network may divide an event anywhere. Here, it is the one that ends the stream.
            start, key, rest = "".join(events).partition("stop_reason")
            self._send("text/event-stream", start)
            time.sleep(0.2)
            self.wfile.write((key + rest).encode())
        else:
            self._send("application/json", json.dumps(RESPONSE | {"output": output}))

    def _send(self, kind, text):
        self.send_response(200)
        self.send_header("content-type", kind)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


class Gateway:
    """LiteLLM, with the config that `hookgate litellm` prints for the rig's broker."""

    def __init__(self, rig):
        install(VENV, f"litellm[proxy]=={VERSION}")
        self.api = ScriptedApi(OpenAiChat())
        self.api.RequestHandlerClass = _Upstream
        self.api.last_words = "done"
        self.api.output = []
        self.api.breaks_off = False  # Whether a stream ends without its last events
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        rig.write("hookgate_screen.py", rig.cli("litellm", "--screen").stdout)
        guardrails = rig.cli("litellm").stdout
        rig.write("litellm.yaml", MODELS.format(key=MASTER_KEY, url=self.api.url) + guardrails)
        # The scripted model is its web proxy too, and refuses to connect.
        env = QUIET | {"HOOKGATE_TOKEN": TOKEN, "HTTPS_PROXY": self.api.url}
        env |= {"ANTHROPIC_API_BASE": self.api.url, "ANTHROPIC_API_KEY": "none"}  # Pass-through
        options = ["--config", "litellm.yaml", "--host", "127.0.0.1", "--port", port]
        process = rig.start(VENV / "bin/python", VENV / "bin/litellm", *options, env=env)
        wait_until(lambda: process.poll() is not None or self._is_up(), 300)
        assert process.poll() is None, process.log

    def post(self, path, body):
        """What the client gets for one request. `api.requests` is then what the model got."""
        self.api.load([], [])
        return post(self.url + path, body, {"authorization": f"Bearer {MASTER_KEY}"})[1]

    def _is_up(self):
        with contextlib.suppress(OSError):
            return post(f"{self.url}/health/liveliness", {}, {})


class Chat:
    """How a client speaks OpenAI's chat API. `calls` gives (id, name, input) for each tool call."""

    path = "/v1/chat/completions"

    def request(self, history):
        function = {"name": "Bash", "parameters": SCHEMA}
        return {"messages": history, "tools": [{"type": "function", "function": function}]}

    def calls(self, events):
        calls = []
        for choice in (choice for event in events for choice in event.get("choices", ())):
            for piece in (choice.get("delta") or choice.get("message") or {}).get(
                "tool_calls"
            ) or ():
                if piece.get("id"):
                    calls.append([piece["id"], piece["function"]["name"], ""])
                calls[-1][2] += piece["function"].get("arguments") or ""
        return [(call_id, name, json.loads(text)) for call_id, name, text in calls]

    def exchange(self, call_id, name, arguments, result):
        function = {"name": name, "arguments": json.dumps(arguments)}
        call = {"id": call_id, "type": "function", "function": function}
        return [
            {"role": "assistant", "content": None, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": call_id, "content": result},
        ]


class Messages(Chat):
    """Anthropic's API."""

    path = "/v1/messages"

    def request(self, history):
        tools = [{"name": "Bash", "input_schema": SCHEMA}]
        return {"messages": history, "tools": tools, "max_tokens": 100, "system": "Be brief."}

    def calls(self, events):
        uses = []
        for event in events:
            blocks = event.get("content") or [event.get("content_block", {})]
            uses += [block | {"json": ""} for block in blocks if block.get("type") == "tool_use"]
            if "partial_json" in event.get("delta", {}):
                uses[-1]["json"] += event["delta"]["partial_json"]
        return [(use["id"], use["name"], use["input"] or json.loads(use["json"])) for use in uses]

    def exchange(self, call_id, name, arguments, result):
        use = {"type": "tool_use", "id": call_id, "name": name, "input": arguments}
        answer = {"type": "tool_result", "tool_use_id": call_id, "content": result}
        return [{"role": "assistant", "content": [use]}, {"role": "user", "content": [answer]}]


class Responses(Chat):
    """OpenAI's Responses API."""

    path = "/v1/responses"

    def request(self, history):
        tools = [{"type": "function", "name": "Bash", "parameters": SCHEMA}]
        return {"input": history, "tools": tools, "instructions": "Be brief."}

    def calls(self, events):
        done = [event["item"] for event in events if event.get("type", "").endswith("item.done")]
        items = done or [item for event in events for item in event.get("output", ())]
        calls = [item for item in items if item["type"] == "function_call"]
        return [(call["call_id"], call["name"], json.loads(call["arguments"])) for call in calls]

    def exchange(self, call_id, name, arguments, result):
        call = {"call_id": call_id, "name": name, "arguments": json.dumps(arguments)}
        output = {"type": "function_call_output", "call_id": call_id, "output": result}
        return [call | {"type": "function_call"}, output]


class Agent:
    """A client with no hooks, which the scenarios of the coding agents can drive.

    It runs each tool call that reaches it, even if an error follows. It gives an error to the
    model as the user's next message. `received` is all that the gateway has sent it.
    """

    def __init__(self, gateway, dialect, stream, rig, broker_rig):
        self.api = gateway.api
        self.rig = rig
        self.broker_rig = broker_rig
        self.received = ""
        self._gateway = gateway
        self._dialect = dialect
        self._stream = stream

    def shell(self, command):
        return Call("Bash", {"command": command})

    def read(self, path):
        return self.shell(f"cat {path}")

    def write(self, path, text):
        return self.shell(f"printf %s '{text}' > {path}")

    def script_failed(self, told):
        return False

    def run(self, *calls, prompt=PROMPT):
        """Has the model make these calls in turn. Returns all that the model was sent."""
        self.api.load(calls, [])
        history = [{"role": "user", "content": prompt}]
        session = str(uuid.uuid4())
        for _ in range(len(calls) + 1):
            text = self._ask(history, session)
            lines = [line.removeprefix("data: ") for line in text.splitlines()]
            events = [json.loads(line) for line in lines if line.startswith("{")]
            for call_id, name, arguments in self._dialect.calls(events):
                done = self.rig.run("sh", "-c", arguments["command"])
                history += self._dialect.exchange(
                    call_id, name, arguments, done.stdout + done.stderr
                )
            if "hookgate" in text:
                history.append({"role": "user", "content": f"The gateway said: {text}"})
        return "\n".join(self.api.requests)

    def _ask(self, history, session):
        body = self._dialect.request(history) | {"model": "scripted", "stream": self._stream}
        headers = {"authorization": f"Bearer {MASTER_KEY}", "x-session-id": session}
        _, text = post(self._gateway.url + self._dialect.path, body, headers)
        print(text[:2000])
        self.received += text
        return text
