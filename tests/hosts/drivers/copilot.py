"""Drives GitHub Copilot CLI."""

from hosts.drivers.base import Driver
from hosts.model_protocols import OpenAiChat
from hosts.npm_programs import program
from hosts.scripted_api import Call


class Copilot(Driver):
    name = "copilot"
    host = "copilot"
    executable = "copilot"
    protocol = OpenAiChat()
    hook_file = ".copilot/hooks/hookgate.json"
    tool_event = "PreToolUse"

    def configure(self):
        self.rig.env |= {
            "COPILOT_OFFLINE": "true",
            "COPILOT_AUTO_UPDATE": "false",
            "COPILOT_PROVIDER_BASE_URL": f"{self.api.url}/v1",
            "COPILOT_MODEL": "scripted",
            # The executable unpacks itself into its cache, which is too slow to do for each run.
            "XDG_CACHE_HOME": str(program(self.executable).with_name("cache")),
        }

    def add_mcp_server(self, name, command):
        server = {"type": "local", "command": command[0], "args": command[1:], "tools": ["*"]}
        self.write_json(".copilot/mcp-config.json", {"mcpServers": {name: server}})

    def arguments(self, prompt):
        return ["--allow-all", "--no-auto-update", "--prompt", prompt]

    def shell(self, command):
        return Call("bash", {"command": command, "description": "Run it"})

    def read(self, path):
        return Call("view", {"path": str(path)})

    def write(self, path, text):
        return Call("create", {"path": str(path), "file_text": text})

    def mcp(self, server, tool):
        return Call(f"{server}-{tool}", {})

    def subagent(self, task):
        names = {"name": "side", "description": "Side task", "agent_type": "general-purpose"}
        return Call("task", {"prompt": task, **names})
