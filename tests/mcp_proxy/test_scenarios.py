"""The coding agents' scenarios, with the official client and server on each route through HTTP.

The proxy sees no prompt, subagent or end of a turn, so the scenarios about those are left out.
"""

import asyncio
import types

import pytest

from adapters import policy
from hosts import adviser
from hosts.expected import GUARDED
from hosts.scenarios import PRINT_SECRET, SCENARIOS
from mcp_proxy.http_rig import BOX, ERAS, connect, listen, on_stdio, start_box
from rig import wait_until

NAMES = [
    "pass", "block", "rewrite", "ask", "redacted_result", "failed_result", "mcp_error",
    "notes_with_verdicts", "notes_on_failures",
    pytest.param("dead_broker", marks=pytest.mark.hosts),  # It waits for the broker to return.
]  # fmt: skip
# These routes start a process for each client, which is slow.
SLOW = [pytest.param(name, marks=pytest.mark.hosts) for name in ("stdio-http", "http-stdio")]


class Route:
    """Gives what a client connects to, for the proxy's further options."""

    def __init__(self, rig, name, remote):
        self.rig = rig
        self._listens = name.startswith("http")
        self._server = remote if name.endswith("http") else ["--", *BOX]
        self._listeners = {}

    def proxy(self, *options):
        if not self._listens:
            return on_stdio(self.rig, *options, *self._server)
        if options not in self._listeners:
            self._listeners[options] = listen(self.rig, *options, *self._server)
        return self._listeners[options]


class Agent:
    """Has the interface of the agents' drivers. The model is told every result."""

    def __init__(self, route, mode):
        self.rig = route.rig
        self.broker_rig = route.rig
        self.api = types.SimpleNamespace(requests=[])
        self._route = route
        self._mode = mode
        self._options = ()

    def shell(self, command):
        return "run_command", {"command": command}

    def read(self, path):
        return "read_file", {"path": str(path)}

    def write(self, path, text):
        return "write_file", {"path": str(path), "text": text}

    def add_failing_mcp_server(self, name):
        pass

    def mcp(self, server, tool):
        return self.shell(f"touch ran; {PRINT_SECRET}; false")

    def script_failed(self, told):
        return False

    def break_tool_hook(self, old, new):
        self._options = ("--address", self.rig.address.replace(old, new))

    def run(self, *calls):
        async def session():
            async with connect(self._route.proxy(*self._options), self._mode) as client:
                results = [await client.call_tool(*call) for call in calls]
                return "\n".join([client.instructions or "", *map(repr, results)])

        self.api.requests.append(asyncio.run(session()))
        return self.api.requests[-1]


@pytest.fixture(scope="module")
def remote(shared_rig):
    adviser.serve(shared_rig)
    return start_box(shared_rig)[1]


@pytest.fixture(scope="module", params=["http-http", *SLOW])
def route(request, shared_rig, remote):
    return Route(shared_rig, request.param, remote)


@pytest.fixture
def rig_of(route):
    for name in ("advise", "events"):
        (route.rig.dir / name).unlink(missing_ok=True)
    return policy.reset(route.rig)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("mode", ERAS)
def test_scenario(route, rig_of, mode, name):
    assert SCENARIOS[name](Agent(route, mode)) is GUARDED[name]


def test_a_session_starts_and_ends_and_each_note_arrives_once(route, rig_of):
    rig_of.write("advise", "")
    agent = Agent(route, "legacy")
    told = agent.run(agent.shell("true"))
    for hook in ("session_start", "before_tool_call", "after_tool_call"):
        assert told.count(adviser.advice(hook)) == 1
    [start] = adviser.events(rig_of.dir, "session_start")

    def ended():
        return [end["conversationId"] for end in adviser.events(rig_of.dir, "session_end")]

    wait_until(lambda: start["conversationId"] in ended())
