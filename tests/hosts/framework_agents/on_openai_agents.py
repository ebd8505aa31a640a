"""An agent on the OpenAI Agents SDK, which streams from a chat API."""

import asyncio
import contextlib

import agents
from agents.mcp import MCPServerStdio
from openai import AsyncOpenAI
from tools import SETTINGS, TOOLS

from hookgate.adapters.openai_agents import guard


async def main():
    agents.set_tracing_disabled(True)
    agents.set_default_openai_api("chat_completions")
    client = AsyncOpenAI(base_url=SETTINGS["url"], api_key="none")
    agents.set_default_openai_client(client, use_for_tracing=False)
    tools = [agents.function_tool(tool) for tool in TOOLS]
    helper = agents.Agent("helper", model="scripted", tools=tools)
    delegate = helper.as_tool("delegate", "Delegates.", on_stream=lambda event: None)
    async with contextlib.AsyncExitStack() as stack:
        agent = agents.Agent("main", model="scripted", tools=[*tools, delegate])
        for name, (command, *arguments) in SETTINGS["servers"].items():
            params = {"command": command, "args": arguments}
            server = MCPServerStdio(params, name=name, client_session_timeout_seconds=60)
            agent.mcp_servers.append(await stack.enter_async_context(server))
        guard(agent, address=SETTINGS["address"], timeout=SETTINGS["timeout"])
        result = agents.Runner.run_streamed(agent, SETTINGS["prompt"])
        async for _ in result.stream_events():
            pass
        print(result.final_output)


asyncio.run(main())
