"""Runs the code that docs/hosts.md, docs/python-agents.md and docs/mcp.md show."""

import importlib
import json
import re
import subprocess

import pytest

from adapters import policy
from rig import ROOT, require, tool_call

PAGE = (ROOT / "docs/hosts.md").read_text(encoding="utf-8")


def blocks(language, page=PAGE):
    return re.findall(rf"^```{language}\n(.*?)^```", page, re.M | re.S)


def test_the_commands_and_the_config(rig):
    require("curl")
    del rig.env["HOOKGATE_ADDRESS"]
    policy.serve(rig, *blocks("toml"))
    done = rig.run("sh", "-ec", "".join(blocks("sh")))
    assert done.returncode == 0, done.stdout + done.stderr
    assert json.loads(done.stdout.splitlines()[-1])["outcome"] == "pass"
    client = rig.client(f"unix:{rig.dir}/.hookgate/gate.sock")
    call = tool_call("run_script", script=policy.FORBIDDEN)
    assert client.emit("before_tool_call", call).plugin == "block_commands"


def test_the_mcp_config(gate):
    page = (ROOT / "docs/mcp.md").read_text(encoding="utf-8")
    [config] = map(json.loads, blocks("json", page))
    server = config["mcpServers"]["files"]
    gate.write("bin/mcp-server-filesystem", "#!/bin/sh\ncat > got").chmod(0o755)
    params = {"name": "write_file", "arguments": {"path": "original"}}
    gate.run(
        *(server["command"], *server["args"]),
        input=json.dumps({"id": 1, "method": "tools/call", "params": params}),
        env={"PATH": f"{gate.dir}/bin:{gate.env['PATH']}"},
    )
    assert policy.seen(gate)["toolName"] == "mcp__files__write_file"
    assert json.loads((gate.dir / "got").read_text())["params"]["arguments"]["path"] == "rewritten"


@pytest.mark.parametrize("approved", [True, False])
@pytest.mark.parametrize("adapter", ["langchain", "pydantic_ai", "openai_agents", "function"])
def test_each_python_example_asks_and_obeys(gate, monkeypatch, adapter, approved):
    page = (ROOT / "docs/python-agents.md").read_text(encoding="utf-8")
    [code] = [code for code in blocks("python", page) if f"hookgate.adapters.{adapter} " in code]
    monkeypatch.setenv("HOOKGATE_ADDRESS", gate.address)
    monkeypatch.chdir(gate.dir)
    asked = []

    def shell(command: str) -> str:
        """Runs a command."""
        return subprocess.getoutput(command)

    def confirm(question, parameters):
        asked.append(parameters)
        return approved

    names = {"tools": [shell], "confirm": confirm, "command": "touch ASK"}
    if adapter == "openai_agents":
        script = importlib.import_module("adapters.openai_script")
        names["model"] = script.Model(script.call("shell", command="touch ASK"))
        names["tools"] = [script.agents.function_tool(shell)]
    elif adapter != "function":
        tests = importlib.import_module(f"adapters.test_{adapter}")
        names["model"] = tests.model("shell", command="touch ASK")
    exec(code, names)
    assert asked == [{"command": "touch ASK"}]
    assert policy.made(gate) == ({"ASK"} if approved else set())
