"""Runs the programs in framework_agents/ as if they were coding agents."""

import json
import sys

from hosts.drivers.base import HOOK_TIMEOUT, RUN_TIMEOUT, Driver
from hosts.model_protocols import OpenAiChat
from hosts.python_programs import install
from hosts.scripted_api import PROMPT, Call
from rig import ROOT


class Framework(Driver):
    """The adapter is part of the program, so there is nothing to install."""

    protocol = OpenAiChat()
    script: str
    timeout = HOOK_TIMEOUT
    shows_error_details = False  # Only Microsoft Agent Framework reads this.

    def python(self):
        return sys.executable

    def configure(self):
        self.servers = {}
        self.rig.env |= {"PYTHONPATH": str(ROOT / "sdk/python"), "DO_NOT_TRACK": "1"}

    def add_mcp_server(self, name, command):
        self.servers[name] = command

    def shell(self, command):
        return Call("shell", {"command": command})

    def read(self, path):
        return Call("read_file", {"path": str(path)})

    def write(self, path, text):
        return Call("write_file", {"path": str(path), "text": text})

    def mcp(self, server, tool):
        return Call(tool, {})

    def subagent(self, task):
        return Call("delegate", {"input": task})

    def run(self, *calls, subagent_calls=(), prompt=PROMPT):
        self.api.load(calls, subagent_calls)
        settings = {
            "url": self.api.url,
            "address": self.broker_rig.address,
            "timeout": self.timeout,
            "details": self.shows_error_details,
            "servers": self.servers,
            "prompt": prompt,
        }
        script = ROOT / "tests/hosts/framework_agents" / self.script
        done = self.rig.run(self.python(), script, json.dumps(settings), timeout=RUN_TIMEOUT)
        assert done.returncode == 0, done.stderr
        self.output = done.stdout
        return "\n".join(self.api.requests)


class OpenAiAgents(Framework):
    script = "on_openai_agents.py"


class AgentFramework(Framework):
    script = "on_agent_framework.py"

    def python(self):
        """It needs an older msgspec than the other tests use."""
        venv = ROOT / ".tools/hosts/agent-framework-1.26.0"
        framework = ["agent-framework-core==1.26.0", "agent-framework-openai==1.18.2"]
        ours = ["grpcio", "protobuf", "uvloop"]
        install(venv, *framework, "agent-hooks-sdk==0.1.0b3", "mcp", "tenacity", *ours)
        return venv / "bin/python"


FRAMEWORKS = {"openai-agents": OpenAiAgents, "agent-framework": AgentFramework}
