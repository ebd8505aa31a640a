"""What each Python adapter adds to an agent's run, with the guards that `init` turns on.

In a run, a scripted model calls one shell tool and then answers. The tool runs nothing: it
returns a text that the guards have not seen before. Runs with and without the adapter take turns.
"""

import asyncio
import json
import random
import statistics
import subprocess
import tempfile
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

import agent_hooks
import agents
import pydantic_ai
from agents.testing import ScriptedModel, assistant_message, function_call
from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from benchmarks import deployment, traffic
from hookgate.adapters import agent_hooks as agent_hooks_adapter
from hookgate.adapters import function, langchain, openai_agents
from hookgate.adapters import pydantic_ai as pydantic_adapter

ROUNDS = 15
_RESULT_BYTES = 300, 10**6
_ARGUMENTS = {"command": "grep -rn TODO src | head"}

Tool = Callable[[str], Awaitable[str]]
Run = Callable[[], Awaitable[object]]  # It returns the tool's result, as the model would get it.


def _function(tool: Tool, address: str | None) -> Run:
    called = function.guarded(address=address)(tool) if address else tool
    return lambda: called(**_ARGUMENTS)


class _LangChainModel(GenericFakeChatModel):
    def bind_tools(self, tools: object, **options: object) -> "_LangChainModel":
        return self


def _langchain(tool: Tool, address: str | None) -> Run:
    model = _LangChainModel(messages=iter([]))
    middleware = [langchain.HookgateMiddleware(address=address)] if address else []
    agent = create_agent(model, [tool], middleware=middleware)

    async def run() -> object:
        call = AIMessage("", tool_calls=[{"name": "shell", "args": _ARGUMENTS, "id": "1"}])
        model.messages = iter([call, AIMessage("done")])
        state = await agent.ainvoke({"messages": [("user", "go")]})
        return state["messages"][-2].content

    return run


def _pydantic_ai(tool: Tool, address: str | None) -> Run:
    async def respond(messages: list[object], info: object) -> ModelResponse:
        is_first = len(messages) == 1
        return ModelResponse([ToolCallPart("shell", _ARGUMENTS) if is_first else TextPart("done")])

    capabilities = [pydantic_adapter.Hookgate(address=address)] if address else []
    agent = pydantic_ai.Agent(FunctionModel(respond), tools=[tool], capabilities=capabilities)

    async def run() -> object:
        result = await agent.run("go")
        return result.all_messages()[-2].parts[0].content

    return run


def _openai_agents(tool: Tool, address: str | None) -> Run:
    agents.set_tracing_disabled(True)
    model = ScriptedModel([])
    agent = agents.Agent("bench", model=model, tools=[agents.function_tool(tool)])
    if address:
        openai_agents.guard(agent, address=address)

    async def run() -> object:
        model.extend([[function_call("shell", _ARGUMENTS, call_id="1")], [assistant_message("ok")]])
        result = await agents.Runner.run(agent, "go")
        return result.new_items[1].output

    return run


class _Allow:
    """The emitter of agent-hooks needs at least one interceptor."""

    def intercept(self, context: object) -> agent_hooks.Verdict:
        return agent_hooks.Verdict.allow()


def _agent_hooks(tool: Tool, address: str | None) -> Run:
    builder = agent_hooks.AgentContextBuilder(agent_id="bench", framework="bench", session_id="1")
    emitter = agent_hooks.InterceptionEmitter(timeout=None)
    emitter.register(agent_hooks_adapter.Hookgate(address=address) if address else _Allow())
    call = {"call_id": "1", "name": "shell", "args": _ARGUMENTS}

    async def run() -> object:
        await emitter.emit(builder.pre_tool_call(**call))
        value = await tool(**_ARGUMENTS)
        return (await emitter.emit(builder.post_tool_call(**call, value=value))).target

    return run


_ADAPTERS = {
    "A plain function": _function,
    "LangChain": _langchain,
    "Pydantic AI": _pydantic_ai,
    "OpenAI Agents SDK": _openai_agents,
    "agent-hooks (the tool call alone)": _agent_hooks,
}


async def _measure(adapter: Callable[[Tool, str | None], Run], address: str, rounds: int) -> str:
    """The cells of the adapter's row."""
    rng = random.Random(adapter.__name__)  # `secrets` remembers the texts that it found clean.
    output = ""

    async def shell(command: str) -> str:
        """Runs a command."""
        return output

    runs = adapter(shell, None), adapter(shell, address)
    cells = []
    for size in _RESULT_BYTES:
        times: dict[Run, list[float]] = {run: [] for run in runs}
        for _ in range(rounds):
            output = traffic.text("source code", rng, size)
            for run in runs:
                began = time.perf_counter()
                told = await run()
                times[run].append(time.perf_counter() - began)
                if told != output:
                    raise RuntimeError(f"the result did not pass: {json.dumps(told)[:500]}")
        cells += [f"{statistics.median(times[run]) * 1000:.1f}" for run in runs]
    return " | ".join(cells)


def run(rounds: int = ROUNDS) -> None:
    heads = [f"{size:,} bytes, {way}" for size in _RESULT_BYTES for way in ("without", "with")]
    print(f"| p50 (ms) of a run | {' | '.join(heads)} |\n| ---{' | ---:' * len(heads)} |")
    with tempfile.TemporaryDirectory(prefix="hookgate-", dir="/tmp") as folder:
        subprocess.run([deployment.HOOKGATE, "init"], cwd=folder, check=True, capture_output=True)
        address = f"unix:{folder}/gate.sock"
        with deployment.serve(Path(folder, "hookgate.toml"), address):
            for name, adapter in _ADAPTERS.items():
                print(f"| {name} | {asyncio.run(_measure(adapter, address, rounds))} |", flush=True)
