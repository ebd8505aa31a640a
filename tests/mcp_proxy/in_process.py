"""A Session between a test and a scripted server, with a real broker and no transport."""

import asyncio
import contextlib
import itertools
import json

from hookgate import AsyncClient
from hookgate._transport.background_loop import wait_for
from hookgate_hosts.mcp.session import Options, Session

# All tests share the SDK's background loop. gRPC may finish a cancelled call after its test has
# ended, and fails if that call's loop has been closed.
run = wait_for


class Peers:
    """The client and the server. The server lists `pages`, and gives `results` by method."""

    mirrors_arguments = False

    def __init__(self, options, pages):
        self.pages = pages
        self.results = {"tools/call": {"content": [{"type": "text", "text": "ran"}]}}
        self.at_server = []
        self.at_client = []  # All but the responses.
        self.forms = []
        self.approves = None  # What the client's user answers.
        self.session = Session(options, self, self._to_client)
        self._ids = itertools.count(1)
        self._responses = {}

    def send(self, message, raw=None, schema=None):
        self.at_server.append(message)
        if "id" not in message or "method" not in message:
            return
        if message["method"] == "tools/list":
            page = int(message["params"].get("cursor", 0))
            more = {"nextCursor": str(page + 1)} if page + 1 < len(self.pages) else {}
            result = {"tools": self.pages[page], **more}
        else:
            result = self.results.get(message["method"], {})
        self.server_says({"id": message["id"], "result": result})

    def server_says(self, message):
        line = json.dumps(message).encode()
        asyncio.get_running_loop().call_soon(self.session.link.receive, line)

    def _to_client(self, message, raw=None):
        message = json.loads(json.dumps(message))
        if "method" not in message:
            self._responses[message["id"]].set_result(message)
            return
        self.at_client.append(message)
        if message["method"] == "elicitation/create":
            self.forms.append(message["params"]["message"])
            result = {"action": "accept", "content": {"approve": self.approves}}
            self.client_says({"id": message["id"], "result": result})

    def client_says(self, message):
        self.session.from_client(message, None, self._to_client)

    def request(self, method, **params):
        """A future of the response."""
        id = next(self._ids)
        self._responses[id] = asyncio.Future()
        self.client_says({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
        return self._responses[id]

    async def can_elicit(self):
        await self.request("initialize", capabilities={"elicitation": {}})

    async def tools(self, **params):
        return (await self.request("tools/list", **params))["result"]["tools"]

    async def call(self, name, **arguments):
        """The text of the result."""
        response = await self.request("tools/call", name=name, arguments=arguments)
        return response["result"]["content"][0]["text"]

    def methods(self):
        return [message.get("method") for message in self.at_server]


@contextlib.asynccontextmanager
async def peers(rig, *pages, name="box", **options):
    async with AsyncClient(rig.address) as gate:
        both = Peers(Options(gate, name, print, **options), list(pages))
        yield both
        await both.session.end()


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.01)


def tool(name, description="Does a thing.", **more):
    return {"name": name, "description": description, "inputSchema": {"type": "object"}, **more}
