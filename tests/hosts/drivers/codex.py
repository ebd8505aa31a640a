"""Drives Codex CLI, with plain tool calls and in code mode."""

import json
import shlex

from hosts.drivers.base import Driver
from hosts.model_protocols import OpenAiResponses
from hosts.scripted_api import Call


class Codex(Driver):
    name = "codex"
    host = "codex"
    executable = "codex"
    protocol = OpenAiResponses()
    hook_file = ".codex/hooks.json"
    tool_event = "PreToolUse"
    model_setting = 'model = "gpt-5.5"'  # The one bundled model that calls its tools directly

    def configure(self):
        self.rig.write(
            self.home / ".codex/config.toml",
            f"""
            {self.model_setting}
            model_provider = "scripted"
            check_for_update_on_startup = false
            analytics.enabled = false
            feedback.enabled = false
            features = {{ apps = false, daemon_updates = false, plugins = false }}
            model_providers.scripted = {{ name = "scripted", base_url = "{self.api.url}/v1" }}
            """,
        )

    def add_mcp_server(self, name, command):
        with (self.home / ".codex/config.toml").open("a") as config:
            print(f"[mcp_servers.{name}]", file=config)
            print(f"command = {json.dumps(command[0])}", file=config)
            print(f"args = {json.dumps(command[1:])}", file=config)
            print('default_tools_approval_mode = "approve"', file=config)
            print("required = true", file=config)  # The first turn then waits for the server.

    def arguments(self, prompt):
        # The first flag stands for the user's step in /hooks. The sandbox fails in containers.
        return [
            *("exec", "--dangerously-bypass-hook-trust"),
            *("--sandbox", "danger-full-access", "--skip-git-repo-check", prompt),
        ]

    def call(self, name, input, namespace=None):
        return Call(name, input, namespace)

    def shell(self, command, **options):
        # Codex answers the model after this long even if the command has not ended.
        return self.call("exec_command", {"cmd": command, "yield_time_ms": 30_000, **options})

    def read(self, path):
        """Codex has no tool that reads a text file."""
        return self.shell(f"cat {shlex.quote(str(path))}")

    def write(self, path, text):
        lines = "".join(f"+{line}\n" for line in text.splitlines())
        patch = f"*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch\n"
        return self.call("apply_patch", patch)

    def mcp(self, server, tool):
        return self.call(tool, {}, f"mcp__{server}")

    def subagent(self, task):
        return Call("spawn_agent", {"message": task}, "multi_agent_v1")


class CodexCodeMode(Codex):
    """The default model writes JavaScript that calls the tools."""

    name = "codex-code-mode"
    model_setting = ""

    def call(self, name, input, namespace=None):
        function = f"{namespace}__{name}" if namespace else name
        script = f"""// @exec: {{"yield_time_ms": 120000}}
            const result = await tools.{function}({json.dumps(input)});
            text(JSON.stringify(result));
            text("The script " + "went on.");
        """
        return Call("exec", script)

    def script_failed(self, told):
        return "The script went on." not in told

    def subagent(self, task):
        task = {"task_name": "side", "message": task, "fork_turns": "none"}
        return Call("spawn_agent", task, "collaboration")
