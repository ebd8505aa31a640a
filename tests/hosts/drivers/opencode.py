"""Drives OpenCode."""

import json

from hosts.drivers.base import Driver
from hosts.model_protocols import OpenAiChat
from hosts.scripted_api import Call

CONFIG = ".config/opencode/opencode.json"


class OpenCode(Driver):
    name = "opencode"
    host = "opencode"
    executable = "opencode"
    protocol = OpenAiChat()
    hook_file = ".config/opencode/plugins/hookgate.js"

    def configure(self):
        for feature in ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD"):
            self.rig.env[f"OPENCODE_DISABLE_{feature}"] = "true"
        # It installs its plugin package into each settings folder, and would retry for a minute.
        self.rig.env["npm_config_offline"] = "true"
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{self.api.url}/v1", "apiKey": "none"},
            "models": {"scripted": {}},
        }
        self.config = {
            "provider": {"scripted": provider},
            "model": "scripted/scripted",
            "permission": "allow",
            "share": "disabled",
            "snapshot": False,
        }
        self.write_json(CONFIG, self.config)

    def add_mcp_server(self, name, command):
        self.write_json(
            CONFIG, self.config | {"mcp": {name: {"type": "local", "command": command}}}
        )

    def break_tool_hook(self, old, new):
        """The plugin has one line for all events, so a wrapper gives tool calls the broken one."""
        self.install()
        path = self.home / self.hook_file
        broken = f"HOOK.command.replace({json.dumps(old)}, {json.dumps(new)})"
        choice = f'event.hook_event_name === "call" ? {broken} : HOOK.command'
        path.write_text(path.read_text().replace('"-c", HOOK.command', f'"-c", {choice}'))

    def arguments(self, prompt):
        return ["run", prompt]

    def shell(self, command):
        return Call("bash", {"command": command, "description": "Run it"})

    def read(self, path):
        return Call("read", {"filePath": str(path)})

    def write(self, path, text):
        return Call("write", {"filePath": str(path), "content": text})

    def mcp(self, server, tool):
        return Call(f"{server}_{tool}", {})

    def subagent(self, task):
        return Call(
            "task", {"description": "Side task", "prompt": task, "subagent_type": "general"}
        )
