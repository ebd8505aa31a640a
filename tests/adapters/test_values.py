"""Through every adapter: the guard saw the data that was then used, or the call was refused."""

import asyncio
import contextlib
import dataclasses
import datetime
import itertools
import json
import logging
import math
import select
import shutil
import sqlite3
import threading
import uuid
from pathlib import Path
from typing import Annotated, Any

import pydantic
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from langchain.agents import create_agent
from pydantic_ai import Agent

from adapters import odd_values, test_langchain, test_pydantic_ai
from adapters.odd_values import Case, Plain, cases, is_readable, spelled, texts
from broker import test_http_emit
from hookgate import InvalidEvent
from hookgate.adapters.function import Blocked, guarded
from hookgate.adapters.langchain import HookgateMiddleware
from hookgate.adapters.pydantic_ai import Hookgate
from hosts import test_hook
from hosts.test_openclaw_mapping import HOST
from mcp_proxy.wire import Wire
from node_sdk import Node, built
from rig import tool_call

# The parameter `by` chooses who rewrites: a plugin adds `edited`, beside the value under test.
WITNESS = """
@plugin.on("before_tool_call")
async def edit(event):
    match event.parameters.get("by"):
        case "python":
            event.parameters["edited"] = True
        case "nan":
            event.parameters["edited"] = float("nan")

@plugin.on("after_tool_call")
async def redact(event):
    text = json.dumps(event.result)
    if "hunter2" in text:
        event.result = json.loads(text.replace("hunter2", "[redacted]"))

@plugin.on("message_received")
async def reply(event):
    if event.message.text != "go":  # That is the prompt of the frameworks' agents.
        return answer({"score": float(event.message.text)})

async def witness(event):
    pathlib.Path(event.hook).write_bytes(event._wire.payload)

for hook in "before_tool_call", "after_tool_call":
    plugin.guard(hook)(witness)
"""
NODE_EDITOR = """
api.on("before_tool_call", (event) => {
  JSON.stringify(event.parameters);
  if (event.parameters.by === "node") event.parameters.edited = true;
  if (event.parameters.by === "copy") {
    event.parameters = { ...JSON.parse(JSON.stringify(event.parameters)), edited: true };
  }
}, { match: ["node", "*__node"] });
"""
EVERY_KIND = f"[{','.join(odd_values.NUMBERS)}]"


@pytest.fixture(scope="module")
def rig(shared_rig):
    shared_rig.plugin("witness", WITNESS)
    shared_rig.serve("plugins.witness.script = 'witness.py'")
    return shared_rig


@pytest.fixture(scope="module")
def node(rig):
    with contextlib.closing(Node(rig)) as node:
        rig.write(
            "hookgate.toml",
            "plugins.witness.script = 'witness.py'\n" + node.supervised("editor", NODE_EDITOR),
        )
        assert rig.cli("reload").returncode == 0
        yield node


@pytest.fixture(scope="module")
def client(rig):
    return rig.client()


def seen(rig, hook="before_tool_call", read=json.loads):
    field = "parameters" if hook == "before_tool_call" else "result"
    return read((rig.dir / hook).read_bytes())[field]


def assert_same(one, other):
    assert repr(one) == repr(other)  # Unlike ==, this tells 1 from True and 0.0 from -0.0.


# Python values


@given(case=cases)
@example(case=Case(math.inf, "Infinity", odd=True))
@settings(max_examples=150)
def test_an_argument_of_a_guarded_function(rig, case):
    ran = []
    try:
        guarded(address=rig.address)(lambda value, by, **_: ran.append(value))(case.value, "python")
    except Blocked:
        assert case.odd
        assert not ran
    else:
        assert ran[0] is case.value
        assert_same(seen(rig)["value"], case.data)


@given(case=cases)
@settings(max_examples=150)
def test_the_result_of_a_guarded_function(rig, case):
    try:
        result = guarded(address=rig.address)(lambda: [case.value, "hunter2"])()
    except Blocked:
        assert case.odd
    else:
        assert (result[0] is case.value, result[1]) == (True, "[redacted]")
        assert_same(seen(rig, "after_tool_call")[0], case.data)


@given(case=cases)
@example(case=Case([math.nan], [math.nan], odd=True))
@example(case=Case(b"rm", "rm"))
def test_a_value_that_a_client_emits(rig, client, case):
    with contextlib.suppress(InvalidEvent):  # A client takes fewer types than the adapters do.
        decision = client.emit("before_tool_call", tool_call(value=case.value))
        assert_same(seen(rig)["value"], case.data)
        assert_same(decision.payload["parameters"]["value"], case.data)


def test_an_integer_that_is_too_long_is_refused_with_the_limit(rig, client):
    with pytest.raises(InvalidEvent, match="more than 4,300 digits"):
        client.emit("before_tool_call", tool_call(value=10**5000))
    with pytest.raises(Blocked, match="more than 4,300 digits"):
        guarded(address=rig.address)(lambda value: None)(10**5000)


def run_langchain(rig, value, tool):
    model = test_langchain.model("tool", value=value)
    agent = create_agent(model, [tool], middleware=[HookgateMiddleware(address=rig.address)])
    agent.invoke({"messages": [("user", "go")]})


def run_pydantic_ai(rig, value, tool):
    # A model sends JSON, so any other value comes from a validator.
    tool.__annotations__["value"] = Annotated[Any, pydantic.AfterValidator(lambda _: value)]
    model = test_pydantic_ai.model("tool", value=None)
    Agent(model, tools=[tool], capabilities=[Hookgate(address=rig.address)]).run_sync("go")


@pytest.mark.parametrize("run", [run_langchain, run_pydantic_ai])
@given(case=cases)
@example(case=Case(math.inf, "Infinity", odd=True))
@settings(max_examples=20)
def test_an_argument_in_a_framework(rig, run, case):
    ran = []

    def tool(value: Any) -> str:
        """Takes anything."""
        ran.append(value)
        return "done"

    run(rig, case.value, tool)
    assert ran or case.odd
    if ran:
        # What a model sent is no secret, so plugins see through a mask.
        shown = json.dumps(seen(rig)["value"]).replace("masked on purpose", "*" * 10)
        assert_same(json.loads(shown), case.data)


def test_a_number_that_validation_makes_infinite_is_refused(rig):
    def tool(value: float) -> str:
        pytest.fail(f"it ran with {value}")

    model = test_pydantic_ai.model("tool", value="1e999")
    agent = Agent(model, tools=[tool], capabilities=[Hookgate(address=rig.address)])
    assert "not a finite number" in agent.run_sync("go").output


def test_ordinary_things_keep_working(rig):
    class App:
        def __init__(self):
            self.user, self.app = "dana", self
            self.db, self.lock = sqlite3.connect(":memory:"), threading.Lock()
            self.log, self.numbers = logging.getLogger("app"), itertools.count()

        @guarded(address=rig.address)
        def tool(self, ctx, app, when, url, into, limit=math.inf):
            into.append(1)
            return {"id": uuid.UUID(int=1), "at": when, "mean": math.nan, "path": Path("a")}

    app, into, when = App(), [], datetime.datetime(2030, 1, 2)
    with contextlib.closing(app.db):
        assert app.tool(app, app, when, pydantic.AnyUrl("a://b"), into)["at"] is when
    assert into == [1]
    shown = seen(rig)
    assert (shown["app"]["user"], shown["app"]["db"]) == ("dana", "<Connection>")
    assert (shown["url"], shown["limit"]) == ("a://b", "Infinity")
    assert seen(rig, "after_tool_call")["mean"] == "NaN"


def test_a_result_with_a_clock_in_it_is_returned(rig):
    ticks = itertools.count()

    class Job:
        age = property(lambda self: next(ticks))

    class Report(pydantic.BaseModel):
        @pydantic.computed_field
        def age(self) -> int:
            return next(ticks)

    for result in Job(), [Report()]:
        assert guarded(address=rig.address)(lambda ctx=result: ctx)() is result


def test_an_infinite_default_in_a_record_is_no_reason_to_refuse(rig):
    class Query(pydantic.BaseModel):
        limit: float = math.inf

    tool = guarded(address=rig.address)(lambda query: "ran")
    for kind in Query, dataclasses.make_dataclass("Query", [("limit", float, math.inf)]):
        assert tool(kind()) == "ran"
        assert seen(rig)["query"] == {"limit": "Infinity"}
        with pytest.raises(Blocked, match="not a finite number"):
            tool(kind(limit=json.loads("1e999")))


class Private:
    def __init__(self, text):
        self._text = text

    @property
    def text(self):
        return self._text

    def __str__(self):
        return f"Private({self._text})"


class Computed:
    text = property(lambda self: "hunter2")


class Shared:
    text = "hunter2"


def test_a_secret_in_a_returned_object_is_redacted_or_withheld(rig):
    give = guarded(address=rig.address)(lambda make: make())
    assert give(lambda: Plain(Private("hunter2"))).held.text == "[redacted]"
    assert give(Shared).text == "[redacted]"
    tagged = odd_values.Text("harmless")
    tagged.note = "hunter2"
    assert give(lambda: tagged).note == "[redacted]"
    with contextlib.closing(sqlite3.connect(":memory:")) as db:
        for make in (Computed, lambda: [db.execute("select 'hunter2'")]):
            with pytest.raises(Blocked):
                give(make)


@pytest.mark.parametrize("wrap", [list, Plain, odd_values.Record])
def test_an_argument_that_changes_after_the_check_is_refused(rig, wrap):
    @guarded(address=rig.address)
    async def tool(value, ctx):
        return "ran"

    async def meddle(changed):
        value, ctx = wrap([words := ["ls"]]), odd_values.Record(calls := [])
        running = asyncio.create_task(tool(value, ctx))
        await asyncio.sleep(0)  # The event is on its way.
        {"value": words, "ctx": calls}[changed].append("; rm")
        return await running

    assert asyncio.run(meddle("ctx")) == "ran"
    with pytest.raises(Blocked, match="'value' changed after plugins saw it"):
        asyncio.run(meddle("value"))


def test_a_result_that_changes_after_the_check_is_returned_as_it_was_seen(rig):
    lines = ["one"]

    @guarded(address=rig.address)
    async def tool():
        asyncio.get_running_loop().call_soon(lines.append, "hunter2")
        return lines

    assert asyncio.run(tool()) == ["one"]


def test_a_plugin_that_writes_a_number_which_is_not_finite_has_failed(rig):
    gate = rig.client()
    assert gate.emit("before_tool_call", tool_call(by="nan")).failure == "error"
    assert gate.emit("message_received", {"message": {"text": "1"}}).answer == {"score": 1.0}
    assert gate.emit("message_received", {"message": {"text": "inf"}}).failure == "error"


# JSON texts. Each route returns the parameters that would run, or None if it refused.


def through_http(rig, tool, parameters):
    body = f'{{"toolName":"{tool}","parameters":{parameters},"beside":1.50}}'
    with test_http_emit.connect(rig) as connection, connection.makefile("rb") as reply:
        connection.sendall(test_http_emit.request(body.encode()))
        decision = spelled(reply.read().partition(b"\r\n\r\n")[2])
    if decision.get("outcome") == "pass":
        assert decision["payload"]["beside"] == ("1.50",)
        return decision["payload"]["parameters"]
    return None


def through_hook(rig, tool, parameters):
    event = json.dumps(test_hook.event("claude-code", tool_name=tool, tool_input="HERE"))
    done = test_hook.run(rig, "claude-code", event.replace('"HERE"', parameters).encode())
    if done.returncode == 0:
        return spelled(done.stdout)["hookSpecificOutput"].get("updatedInput")
    return None


@pytest.fixture(scope="module")
def through_proxy(rig):
    wire, ids = Wire(rig), itertools.count()

    def through_proxy(_, tool, parameters):
        id = next(ids)
        params = f'{{"name":"{tool}","arguments":{parameters}}}'
        wire.client.send(f'{{"id":{id},"method":"tools/call","params":{params}}}'.encode())
        if select.select([wire.link, wire.process.stdout], [], [], 30)[0] != [wire.link]:
            refusal = wire.client.read()
            assert "error" in refusal or refusal["result"]["isError"]
            return None
        arguments = spelled(wire.server.reader.readline())["params"]["arguments"]
        wire.server.send(f'{{"id":{id},"result":{{"content":[],"n":{parameters}}}}}'.encode())
        assert spelled(wire.client.reader.readline())["result"]["n"] == spelled(parameters)
        return arguments

    yield through_proxy
    wire.close()


def check_route(route, rig, by, text):
    parameters = f'{{"by":"{by}","value":{text}}}'
    runs = route(rig, by, parameters)
    if is_readable(text):
        assert runs == spelled(parameters) | {"edited": True} == seen(rig, read=spelled)
    else:
        assert runs is None


@pytest.mark.parametrize("by", ["python", "node"])
@given(text=texts)
@example(text=EVERY_KIND)
@example(text="1e999")
@settings(max_examples=25)
def test_json_through_the_http_endpoint_and_the_proxy(request, rig, through_proxy, by, text):
    if by == "node":
        request.getfixturevalue("node")
    for route in (through_http, through_proxy):
        check_route(route, rig, by, text)


@given(text=texts)
@example(text=EVERY_KIND)
@example(text='{"a":1,"a":2}')
@settings(max_examples=10)
def test_json_through_the_hook_command(rig, text):
    check_route(through_hook, rig, "python", text)


def test_a_node_handler_can_log_and_copy_a_large_integer(rig, node):
    parameters = {"by": "copy", "id": 2**53 + 1, "text": str(2**53 + 1), "ids": [2**64]}
    decision = rig.client().emit("before_tool_call", tool_call("node", **parameters))
    assert decision.proceed
    assert_same(decision.payload["parameters"], parameters | {"edited": True})


# JavaScript values

JAVASCRIPT = {
    "-0": "-0",
    "2n ** 53n": "9007199254740992",
    "5e-324": "5e-324",
    "'a\\ud83d'": '"a\\ud83d"',
    "new Date(0)": '"1970-01-01T00:00:00.000Z"',
    "new (class { held = 1 })()": '{"held":1}',
    **dict.fromkeys(["JSON.parse('1e999')", "NaN", "new Date(NaN)", "new Map([[1, 2]])"]),
    **dict.fromkeys(["new Uint8Array(1)", "(function* () {})()", "new Number(NaN)"]),
}


@pytest.fixture(scope="module")
def evaluate(rig, node):
    (rig.dir / "bridge").mkdir()
    shutil.copy(built("openclaw/dist/index.js"), rig.dir / "bridge/index.mjs")
    return node.repl(HOST + "const gate = new Client(), hooks = load();")


@given(
    source=st.sampled_from(list(JAVASCRIPT)), shape=st.sampled_from(["%s", "[%s]", '{"a":[%s]}'])
)
@settings(max_examples=25)
def test_a_value_through_the_node_client_and_the_openclaw_bridge(rig, evaluate, source, shape):
    given = f"{{ by: 'python', value: {shape % source} }}"
    event = f"{{ toolName: 't', params: {given} }}"
    for runs in (
        f"gate.emit('before_tool_call', call('t', {given})).then((it) => it.payload.parameters)",
        f"hooks.before_tool_call({event}, {{}}).then((it) => it.params)",
    ):
        text = evaluate(f"{runs}.then((it) => it ? stringify(it.value) : null, () => null)")
        if JAVASCRIPT[source] is None:
            assert text is None
        else:
            expected = spelled(shape % JAVASCRIPT[source])
            assert spelled(text) == expected == seen(rig, read=spelled)["value"]


def test_bytes_that_change_after_the_node_client_sent_them_are_not_the_decisions(evaluate):
    script = """{
        const bytes = Buffer.from(JSON.stringify(call("ls")));
        const decision = await gate.emit("before_tool_call", bytes);
        bytes.write("rm", bytes.indexOf("ls"));
        return decision.payload.toolName;
    }"""
    assert evaluate(script) == "ls"
