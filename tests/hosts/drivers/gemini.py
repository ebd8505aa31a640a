"""Drives Gemini CLI."""

import json

from hosts.drivers.base import Driver
from hosts.model_protocols import GoogleGenerateContent
from hosts.scripted_api import Call

SETTINGS = {
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    "privacy": {"usageStatisticsEnabled": False},
    "security": {"auth": {"selectedType": "gemini-api-key"}},
}


class Gemini(Driver):
    name = "gemini"
    host = "gemini"
    executable = "gemini"
    protocol = GoogleGenerateContent()
    hook_file = ".gemini/settings.json"
    tool_event = "BeforeTool"

    def configure(self):
        self.rig.env |= {
            "GEMINI_API_KEY": "none",
            "GOOGLE_GEMINI_BASE_URL": self.api.url,
            "GEMINI_CLI_NO_RELAUNCH": "true",  # Or it starts a second time, with a larger heap.
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
        }
        # With a byte order mark and a comment, as a user's editor may save it.
        self.rig.write(self.home / self.hook_file, f"\ufeff// Mine\n{json.dumps(SETTINGS)}")

    def add_mcp_server(self, name, command):
        server = {"command": command[0], "args": command[1:]}
        self.rig.write(".gemini/settings.json", json.dumps({"mcpServers": {name: server}}))

    def arguments(self, prompt):
        return ["--model", "gemini-2.5-flash", "--yolo", "--skip-trust", "--prompt", prompt]

    def shell(self, command):
        return Call("run_shell_command", {"command": command})

    def read(self, path):
        return Call("read_file", {"file_path": str(path)})

    def write(self, path, text):
        return Call("write_file", {"file_path": str(path), "content": text})

    def mcp(self, server, tool):
        return Call(f"mcp_{server}_{tool}", {})

    def subagent(self, task):
        return Call("invoke_agent", {"agent_name": "generalist", "prompt": task})
