"""An agent on Microsoft Agent Framework, which streams from a chat API."""

import asyncio

from agent_framework import Agent, MCPStdioTool, create_agent_hooks_middleware
from agent_framework.openai import OpenAIChatCompletionClient
from agent_hooks import InterceptionBlocked
from tools import SETTINGS, TOOLS

from hookgate.adapters.agent_hooks import Hookgate


def new_agent(name, tools):
    client = OpenAIChatCompletionClient(model="scripted", base_url=SETTINGS["url"], api_key="none")
    client.function_invocation_configuration["include_detailed_errors"] = SETTINGS["details"]
    hookgate = Hookgate(address=SETTINGS["address"], timeout=SETTINGS["timeout"], wait=300)
    hooks = create_agent_hooks_middleware([hookgate], timeout=None)
    return Agent(client=client, name=name, tools=tools, middleware=[hooks])


async def main():
    helper = new_agent("helper", TOOLS)
    delegate = helper.as_tool(name="delegate", arg_name="input", stream_callback=lambda _: None)
    servers = [
        MCPStdioTool(name, command, args=arguments, load_prompts=False)
        for name, (command, *arguments) in SETTINGS["servers"].items()
    ]
    async with new_agent("main", [*TOOLS, delegate, *servers]) as agent:
        try:
            async for update in agent.run(SETTINGS["prompt"], stream=True):
                print(update.text, end="")
        except InterceptionBlocked as blocked:
            print(blocked.result.verdict.reason)


asyncio.run(main())
