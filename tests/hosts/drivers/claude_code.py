"""Drives Claude Code."""

from hosts.drivers.base import Driver
from hosts.model_protocols import AnthropicMessages
from hosts.scripted_api import Call


class ClaudeCode(Driver):
    name = "claude-code"
    host = "claude-code"
    executable = "claude"
    protocol = AnthropicMessages()
    hook_file = ".claude/settings.json"
    tool_event = "PreToolUse"

    def configure(self):
        self.rig.env |= {
            "ANTHROPIC_BASE_URL": self.api.url,
            "ANTHROPIC_API_KEY": "none",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
        }

    def add_mcp_server(self, name, command):
        server = {"command": command[0], "args": command[1:]}
        self.write_json(".claude.json", {"mcpServers": {name: server}})

    def arguments(self, prompt):
        # The tools are listed, since hookgate refuses every ask in the mode that permits them all.
        return [
            *("--print", prompt, "--permission-mode", "default"),
            *("--allowedTools", "Bash,Read,Write,Agent,Skill,mcp__vault"),
            *("--output-format", "stream-json", "--verbose"),
        ]

    def shell(self, command):
        return Call("Bash", {"command": command})

    def read(self, path):
        return Call("Read", {"file_path": str(path)})

    def write(self, path, text):
        return Call("Write", {"file_path": str(path), "content": text})

    def mcp(self, server, tool):
        return Call(f"mcp__{server}__{tool}", {})

    def subagent(self, task):
        task = {"description": "Side task", "prompt": task, "subagent_type": "general-purpose"}
        return Call("Agent", task)
