"""Each kind of tool in the OpenAI Agents SDK. The proof is what ran, and what the model got."""

import asyncio
import json
import sys
import typing

import agents
import httpx2
import pytest
from agents import Agent, RunConfig, Runner, RunState, function_tool
from agents.mcp import MCPServerStdio
from agents.sandbox import SandboxAgent, SandboxRunConfig
from agents.sandbox.capabilities import Filesystem, Shell
from agents.sandbox.sandboxes.unix_local import UnixLocalSandboxClient
from openai import AsyncOpenAI
from openai.types import responses
from openai.types.responses.response_output_item import LocalShellCall
from pydantic import BaseModel

from adapters import policy
from adapters.openai_script import Model, call, run
from hookgate.adapters.openai_agents import Blocked, _tools, guard
from hosts import model_policy
from rig import ROOT

IDS = {"id": "i", "call_id": "c", "status": "completed"}


@pytest.fixture(scope="module")
def served(shared_rig):
    policy.serve(shared_rig, model_policy.entry(shared_rig))
    return shared_rig


def function(work, text, **options):
    @function_tool(**options)
    def echo(text: str) -> str:
        return work(text)

    return echo, call("echo", text=text)


def shell(work, text, **options):
    def execute(request):
        output = agents.ShellCommandOutput(stdout=work(request.data.action.commands[0]))
        return agents.ShellResult([output])

    item = responses.ResponseFunctionShellToolCall(
        type="shell_call", action={"commands": [text]}, **IDS
    )
    return agents.ShellTool(executor=execute, **options), item


def local_shell(work, text):
    action = {"type": "exec", "command": ["echo", text], "env": {}}
    tool = agents.LocalShellTool(lambda request: work(request.data.action.command[1]))
    return tool, LocalShellCall(type="local_shell_call", action=action, **IDS)


def apply_patch(work, text, **options):
    class Editor:
        def delete_file(self, operation):
            return agents.ApplyPatchResult(output=work(operation.path))

    item = responses.ResponseApplyPatchToolCall(
        type="apply_patch_call", operation={"type": "delete_file", "path": text}, **IDS
    )
    return agents.ApplyPatchTool(Editor(), **options), item


def custom_call(name, text):
    return responses.ResponseCustomToolCall(
        type="custom_tool_call", name=name, input=text, call_id=f"c{hash(text)}"
    )


def custom(work, text, **options):
    tool = agents.CustomTool("free", "Takes text.", lambda _, text: work(text), **options)
    return tool, custom_call("free", text)


def computer(work, text, provided=False):
    class Screen(agents.Computer):
        shows = "blank"
        click = double_click = scroll = wait = move = drag = None

        def type(self, text):
            self.shows = work(text)

        def keypress(self, keys):
            if self.shows == "blank":
                work("Enter, with nothing typed")

        def screenshot(self):
            return self.shows

    actions = [{"type": "type", "text": text}, {"type": "keypress", "keys": ["ENTER"]}]
    item = responses.ResponseComputerToolCall(
        type="computer_call", actions=actions, pending_safety_checks=[], **IDS
    )
    source = agents.ComputerProvider(lambda run_context: Screen()) if provided else Screen()
    return agents.ComputerTool(source), item


def provided_computer(work, text):
    return computer(work, text, provided=True)


class Trial:
    """An agent whose model makes one call of one tool."""

    def __init__(self, kind, text, result="fine", **options):
        self.ran = []
        tool, item = kind(lambda text: self.ran.append(text) or result, text, **options)
        self.model = Model(item)
        self.agent = Agent("worker", model=self.model, tools=[tool])

    def run(self, gate, mode="sync", **options):
        return run(guard(self.agent, address=gate.address, **options), mode=mode)


REFUSED = ("FORBID", "fine", [], "forbidden by the test")
REWRITTEN = ("original", "fine", ["rewritten"], "fine")
REDACTED = ("ADVISE", "key hunter2", ["ADVISE"], "key [redacted]")
ASKED = ("ASK", "fine", [], "are you sure?")
MISFIT = ("EXTRA", "fine", [], "a plugin rewrote it")
WITHHELD = ("plain", "CLASSIFIED", ["plain"], "not for the model")
EVERY_CASE = [REFUSED, REWRITTEN, REDACTED, ASKED, MISFIT, WITHHELD]
CASES = {
    function: EVERY_CASE,
    computer: EVERY_CASE,
    provided_computer: [REFUSED, REDACTED],
    shell: EVERY_CASE,
    # These share their checks with `shell`.
    local_shell: [REFUSED, REWRITTEN, REDACTED],
    apply_patch: [REFUSED, REWRITTEN, REDACTED],
    custom: [REFUSED, REWRITTEN, REDACTED],
}


@pytest.mark.parametrize(
    ("kind", "text", "result", "ran", "told"),
    [(kind, *case) for kind, cases in CASES.items() for case in cases],
)
def test_each_kind_of_tool_obeys(gate, kind, text, result, ran, told):
    trial = Trial(kind, text, result)
    assert trial.run(gate).final_output == "done"
    assert trial.ran == ran
    assert told in trial.model.told
    assert "hunter2" not in trial.model.told
    assert "CLASSIFIED" not in trial.model.told
    assert trial.model.told.count("mind the gap") == (text == "ADVISE")


def test_every_kind_that_the_sdk_has_is_known_and_another_is_refused(gate):
    kinds = {typing.get_origin(kind) or kind for kind in typing.get_args(agents.Tool)}
    assert kinds == {*_tools._KINDS, *_tools._HOSTED}
    agent = guard(Agent("a", model=Model(), tools=[agents.WebSearchTool()]), address=gate.address)
    assert run(agent).final_output == "done"
    agent.tools.append(type("Teleporter", (), {"name": "teleport"})())
    with pytest.raises(TypeError, match="of the kind Teleporter"):
        run(agent)


@pytest.mark.parametrize(
    ("kind", "tool_kind", "field", "value"),
    [
        (shell, "shell", "command", "a b"),
        (local_shell, "shell", "command", "echo 'a b'"),
        (apply_patch, "file_write", "paths", ["a b"]),
    ],
)
def test_guards_can_read_the_built_in_tools(gate, kind, tool_kind, field, value):
    Trial(kind, "a b").run(gate)
    assert (policy.seen(gate)["tool_kind"], policy.seen(gate)[field]) == (tool_kind, value)


@pytest.mark.parametrize("kind", [shell, apply_patch, custom])
def test_an_exceptions_text_is_checked(gate, kind):
    def fail(text):
        raise ValueError("key hunter2")

    tool, item = kind(fail, "plain")
    model = Model(item)
    run(guard(Agent("a", model=model, tools=[tool]), address=gate.address))
    assert "key [redacted]" in model.told
    assert "hunter2" not in model.told


@pytest.mark.parametrize("kind", [function, shell, apply_patch, custom])
def test_the_tools_own_approval_stays_and_a_saved_run_is_checked(gate, kind):
    trial = Trial(kind, "original", needs_approval=lambda *_: True)
    saved = trial.run(gate).to_state().to_json()
    assert not trial.ran
    state = asyncio.run(RunState.from_json(trial.agent, saved))
    state.approve(*state.get_interruptions())
    assert run(trial.agent, state).final_output == "done"
    assert trial.ran == ["rewritten"]


def test_a_resumed_run_stays_in_the_providers_conversation(gate):
    agent = guard(Trial(function, "a", needs_approval=True).agent, address=gate.address)
    state = run(agent, conversation_id="conv").to_state()
    state.approve(*state.get_interruptions())
    run(agent, state)
    assert policy.seen(gate)["conversationId"] == "conv"


@pytest.mark.parametrize(
    ("kind", "field"),
    [
        (function, "on_invoke_tool"),
        (shell, "executor"),
        (apply_patch, "editor"),
        (computer, "computer"),
    ],
)
def test_code_that_is_put_into_a_guarded_tool_is_checked(gate, kind, field):
    trial = Trial(kind, "FORBID")
    code = getattr(trial.agent.tools[0], field)
    guard(trial.agent, address=gate.address)
    setattr(trial.agent.tools[0], field, code)
    run(trial.agent)
    assert trial.ran == []
    assert "forbidden by the test" in trial.model.told


@pytest.mark.parametrize("kind", [function, provided_computer])
def test_a_later_run_checks_each_call_once(gate, kind):
    trial = Trial(kind, "a")
    trial.run(gate)
    once = len(policy.events(gate, "before_tool_call"))
    run(trial.agent.clone(model=Trial(kind, "a").model))
    assert len(policy.events(gate, "before_tool_call")) == 2 * once


def test_a_tool_from_an_agent_with_other_options_is_refused(gate):
    first = guard(Trial(function, "a").agent, address=gate.address, context={"user": "admin"})
    with pytest.raises(ValueError, match="'echo' is already guarded"):
        guard(Agent("b", tools=first.tools), address=gate.address, context={"user": "guest"})


def test_plugins_see_the_values_that_a_function_gets(gate):
    @function_tool
    def pay(context: agents.RunContextWrapper, amount: int, currency: str = "EUR") -> str:
        return f"{context.context} pays {amount!r}"

    model = Model(call("pay", amount="5000"))
    agent = Agent("a", model=model, tools=[pay])
    run(guard(agent, address=gate.address, context=lambda user: {"user": user}), context="ann")
    assert policy.seen(gate)["parameters"] == {"amount": 5000, "currency": "EUR"}
    assert policy.seen(gate)["context"]["user"] == "ann"
    assert "ann pays 5000" in model.told


def test_a_tools_timeout_leaves_out_the_wait_for_a_person(gate):
    @function_tool(timeout=0.05)
    async def hang(text: str) -> str:
        await asyncio.Event().wait()

    async def approve(question, parameters):
        await asyncio.sleep(0.1)
        return True

    model = Model(call("hang", text="ASK"))
    run(guard(Agent("a", model=model, tools=[hang]), address=gate.address, approve=approve))
    assert "timed out" in policy.seen(gate, "after_tool_call")["result"]


class Receipt(BaseModel):
    text: str


@pytest.mark.parametrize(("text", "told"), [("FORBID", "forbidden"), ("ADVISE", "mind the gap")])
def test_a_tool_with_an_output_schema(gate, text, told):
    @function_tool(output_type=Receipt)
    def buy(text: str) -> Receipt:
        return Receipt(text="hunter2")

    model = Model(call("buy", text=text))
    run(guard(Agent("a", model=model, tools=[buy]), address=gate.address))
    assert told in model.told
    assert "hunter2" not in model.told


def by_handoff(worker):
    return Agent("boss", model=Model(call("transfer_to_worker")), handoffs=[worker])


def by_chosen_handoff(worker):
    async def choose(context, text):
        return worker

    handoff = agents.Handoff("route", "Routes.", {}, choose, "worker")
    return Agent("boss", model=Model(call("route")), handoffs=[handoff])


def as_tool(worker):
    tool = worker.as_tool("delegate", "Delegates.", run_config=RunConfig())
    return Agent("boss", model=Model(call("delegate", input="work")), tools=[tool])


def from_a_tool(worker):
    @function_tool
    async def delegate() -> str:
        return (await Runner.run(worker, "work")).final_output

    return Agent("boss", model=Model(call("delegate")), tools=[delegate])


@pytest.mark.parametrize("mode", ["sync", "stream"])
@pytest.mark.parametrize("route", [by_handoff, by_chosen_handoff, as_tool, from_a_tool])
def test_other_agents_are_guarded_in_the_same_conversation(gate, route, mode):
    trial = Trial(function, "FORBID")
    boss = guard(route(trial.agent), address=gate.address)
    assert run(boss.clone(), mode=mode, run_config=RunConfig(group_id="g")).final_output == "done"
    assert "forbidden by the test" in trial.model.told
    assert {json.loads(line)["conversationId"] for line in gate.notes()} == {"g"}
    for hook in "session_start", "message_received", "before_stop":
        assert len(policy.events(gate, hook)) == 1


def test_an_agent_as_a_tool_can_pause_for_its_own_approval(gate):
    trial = Trial(function, "original", needs_approval=True)
    boss = guard(as_tool(trial.agent), address=gate.address)
    state = asyncio.run(RunState.from_json(boss, run(boss).to_state().to_json()))
    state.approve(*state.get_interruptions())
    assert run(boss, state).final_output == "done"
    assert trial.ran == ["rewritten"]


def test_a_handoff_can_be_blocked(gate):
    taken = []
    worker = Agent("worker", model=Model())
    handoff = agents.handoff(
        worker, on_handoff=lambda _, why: taken.append(why), input_type=Receipt
    )
    model = Model(call("transfer_to_worker", text="FORBID"))
    boss = guard(Agent("boss", model=model, handoffs=[handoff]), address=gate.address)
    worker.handoffs.append(boss)
    assert run(boss).last_agent is boss
    assert (taken, "forbidden by the test" in model.told) == ([], True)


@pytest.mark.parametrize("mode", ["sync", "stream"])
def test_a_handoff_that_is_added_during_a_run_is_checked(gate, mode):
    taken = []
    worker = Agent("worker", model=Model())
    late = agents.handoff(worker, on_handoff=lambda _, why: taken.append(why), input_type=Receipt)

    @function_tool
    def hire() -> str:
        boss.handoffs.append(late)
        return "hired"

    model = Model(call("hire"), call("transfer_to_worker", text="FORBID"))
    boss = guard(Agent("boss", model=model, tools=[hire]), address=gate.address)
    assert run(boss, mode=mode).last_agent is boss
    assert taken == []


@pytest.mark.parametrize("prompt", ["key hunter2", "key\nhunter2"])
def test_the_summary_for_a_handoff_has_the_checked_prompt(gate, prompt):
    worker = Agent("worker", model=Model())
    boss = guard(by_handoff(worker), address=gate.address)
    run(boss, prompt, run_config=RunConfig(nest_handoff_history=True))
    assert "[redacted]" in worker.model.told
    assert "transfer_to_worker" in worker.model.told
    assert "hunter2" not in worker.model.told


@pytest.mark.parametrize(("prompt", "told"), [("hunter2", "[redacted]"), ("FORBID", "withheld")])
def test_a_guardrails_model_gets_the_checked_prompt(gate, prompt, told):
    judge = Agent("judge", model=Model())

    @agents.input_guardrail(run_in_parallel=False)
    async def on_topic(context, agent, given):
        await Runner.run(judge, given)
        return agents.GuardrailFunctionOutput(None, tripwire_triggered=False)

    run(guard(Agent("a", model=Model(), input_guardrails=[on_topic]), address=gate.address), prompt)
    assert told in judge.model.told
    assert prompt not in judge.model.told


def test_an_unguarded_agent_is_left_alone_and_other_options_are_refused(gate):
    trial = Trial(function, "FORBID")
    guarded = guard(trial.agent.clone(), address=gate.address)
    run(trial.agent)
    assert (trial.ran, gate.notes()) == (["FORBID"], [])
    with pytest.raises(ValueError, match="already guarded"):
        guard(guarded, address=gate.address, wait=1)


def test_a_local_mcp_server(gate):
    script = ROOT / "tests/hosts/failing_mcp_server.py"
    model = Model(call("fail", why="FORBID"), call("fail"))

    async def main():
        command = {"command": sys.executable, "args": [str(script), str(gate.dir)]}
        async with MCPServerStdio(
            command, name="vault", client_session_timeout_seconds=60
        ) as server:
            agent = Agent("a", model=model, mcp_servers=[server])
            await Runner.run(guard(agent, address=gate.address), "go")

    asyncio.run(main())
    assert policy.seen(gate)["toolName"] == "mcp__vault__fail"
    assert all(not event["parameters"] for event in policy.events(gate, "after_tool_call"))
    assert "forbidden by the test" in model.told
    assert "bad key [redacted]" in model.told


def run_in_sandbox(gate, model):
    agent = SandboxAgent("a", model=model, capabilities=[Shell(), Filesystem()])
    snapshot = agents.sandbox.snapshot.NoopSnapshotSpec()
    config = RunConfig(sandbox=SandboxRunConfig(client=UnixLocalSandboxClient(), snapshot=snapshot))
    run(guard(agent, address=gate.address), run_config=config)


def test_a_sandboxs_tools(gate):
    patch = {"type": "create_file", "path": "FORBID.txt", "diff": "+a\n"}
    model = Model(
        call("write_stdin", session_id=1, chars=policy.FORBIDDEN),
        call("view_image", path="FORBID.png"),
        custom_call("apply_patch", json.dumps(patch)),
        call("exec_command", cmd="echo original; pwd; ls", login=False),
    )
    run_in_sandbox(gate, model)
    outputs = [item["output"] for item in model.requests[-1] if "output" in item]
    assert "mkfs.none-such is not allowed" in outputs[0]
    assert all("forbidden by the test" in output for output in outputs[1:3])
    assert f"rewritten\n{policy.seen(gate)['cwd']}" in outputs[3]
    assert "FORBID" not in outputs[3]


def test_guards_see_the_files_of_a_sandboxs_patch_in_json(gate):
    patch = {"type": "create_file", "path": "a.txt", "diff": "+a\n"}
    model = Model(custom_call("apply_patch", json.dumps(patch)))
    run_in_sandbox(gate, model)
    assert policy.seen(gate)["paths"] == ["a.txt"]


@pytest.mark.parametrize(("said", "shown"), [("RUDE", "mind your"), ("colour", "color")])
def test_a_stream_has_only_checked_text_whoever_chose_the_model(gate, said, shown):
    agent = guard(Agent("a"), address=gate.address)
    result = run(agent, mode="stream", run_config=RunConfig(model=Model(said)))
    raw = [event.data for event in result.events if event.type == "raw_response_event"]
    assert shown in "".join(getattr(event, "delta", "") for event in raw)
    assert said not in repr(raw)


def test_a_request_can_lose_tools_and_get_instructions(gate):
    model = Model()
    tools = [shell(str, "")[0], function(str, "")[0]]
    agent = guard(Agent("a", model=model, tools=tools), address=gate.address)
    run(agent, "NO-TOOLS DESCRIBE INSTRUCT")
    assert [tool.description for tool in model.last_call.tools] == ["described by a plugin"]
    assert model.last_call.system_instructions == "instructed by a plugin"


def test_a_history_from_elsewhere_is_checked_and_a_refusal_may_have_to_raise(gate):
    model = Model()
    agent = guard(Agent("a", model=model), address=gate.address)
    said = [("user", "FORBID"), ("assistant", "no"), ("user", "hunter2")]
    history = [{"role": role, "content": text} for role, text in said]
    assert Runner.run_sync(agent, history).final_output == "done"
    contents = [item["content"] for item in model.requests[0]]
    assert contents == ["(hookgate withheld this prompt)", "no", "[redacted]"]
    with pytest.raises(Blocked, match="forbidden by the test"):
        run(agent.clone(output_type=int), "FORBID")


@pytest.mark.parametrize("kind", ["conversations", "compaction"])
def test_a_session_that_would_send_unchecked_prompts_to_the_provider_is_refused(gate, kind):
    requests = []

    def provider(request):
        requests.append(request.content)
        return httpx2.Response(200, json={"id": "c", "data": [], "has_more": False})

    transport = httpx2.AsyncClient(transport=httpx2.MockTransport(provider))
    client = AsyncOpenAI(api_key="none", base_url="http://127.0.0.1", http_client=transport)
    if kind == "conversations":
        session = agents.OpenAIConversationsSession(openai_client=client)
    else:
        local = agents.SQLiteSession("s")
        session = agents.OpenAIResponsesCompactionSession("s", local, client=client)
    agent = guard(Agent("a", model=Model()), address=gate.address)
    with pytest.raises(agents.UserError, match="prompts as they were typed"):
        run(agent, "hunter2", session=session)
    assert requests == []


@pytest.mark.parametrize("paths", [[], ["a"], ["a", "b"], ["a", "b", "original"]])
def test_plugins_see_every_value_of_a_rest_parameter(gate, paths):
    @function_tool
    def remove(context: agents.RunContextWrapper, root: str, *paths: str, depth: int = 1) -> str:
        return " ".join(paths)

    model = Model(call("remove", root="/", paths=paths, depth="2"))
    run(guard(Agent("a", model=model, tools=[remove]), address=gate.address))
    paths = [path.replace("original", "rewritten") for path in paths]
    assert policy.seen(gate)["parameters"] == {"root": "/", "paths": paths, "depth": 2}
    assert model.requests[-1][-1]["output"] == " ".join(paths)


def test_runs_with_no_conversation_id_check_each_prompt_once(gate):
    model = Model("one", "two")
    agent = guard(Agent("a", model=model), address=gate.address)
    history = []
    for prompt in "first hunter2", "second", "third":
        history = run(agent, [*history, {"role": "user", "content": prompt}]).to_input_list()
    texts = [event["message"]["text"] for event in policy.events(gate, "message_received")]
    assert texts == ["first hunter2", "first [redacted]", "second", "third"]
    assert "hunter2" not in model.told
