"""A user's machine: a throwaway HOME with coding agents' folders, and no HOOKGATE_ variables."""

import contextlib
import json
import subprocess

import psutil

from rig import Rig, is_gone, wait_until

# A policy that starts quickly. It notes each start of its process.
POLICY = """
    note("started")

    @plugin.guard("before_tool_call")
    def check(event):
        if event.command == "forbidden":
            return block("not this one")
"""
CONFIG = '[plugins.policy]\nscript = "../policy.py"\n'


class Machine(Rig):
    def __init__(self):
        super().__init__()
        del self.env["HOOKGATE_ADDRESS"]
        self.config = self.dir / ".hookgate/hookgate.toml"
        self.run_folder = self.dir / ".hookgate/hookgate.run"
        self.settings = self.dir / ".claude/settings.json"
        self.settings.parent.mkdir()

    def configure(self, text=CONFIG):
        self.plugin("policy", POLICY)
        self.write(self.config, text)

    def set_up(self, *arguments, **options):
        result = self.cli("setup", "--yes", *arguments, **options)
        assert result.returncode == 0, result.stdout + result.stderr
        return result

    @property
    def hook_line(self):
        [group] = json.loads(self.settings.read_text())["hooks"]["PreToolUse"]
        return group["hooks"][0]["command"]

    def begin_call(self, command="ls", line=None, tool="Bash", given=None, env=None, **options):
        """Runs the installed hook as Claude Code does."""
        event = {
            "hook_event_name": "PreToolUse",
            "session_id": "1",
            "cwd": str(self.dir / "project"),
            "tool_name": tool,
            "tool_input": given or {"command": command},
        }
        path = self.write(f"event-{len(list(self.dir.glob('event-*')))}", json.dumps(event))
        with path.open() as stdin:
            return subprocess.Popen(
                ["/bin/sh", "-c", line or self.hook_line],
                env=self.env | (env or {}),
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
                **{"cwd": self.dir} | options,
            )

    def call(self, command="ls", **options):
        return refusal(self.begin_call(command, **options))

    def background_brokers(self):
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                *_, module, config = ["", "", *process.cmdline()]
                if module.endswith("cli.background") and config.startswith(f"{self.dir}/"):
                    found.append(process)
        return found

    @property
    def broker(self):
        [process] = self.background_brokers()
        return process

    def kill_brokers(self):
        """As a power cut would: their sockets and files stay behind."""
        for process in self.background_brokers():
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
            wait_until(lambda pid=process.pid: is_gone(pid))

    def close(self):
        self.kill_brokers()
        super().close()


def refusal(hook):
    """Why the hook stopped the call, or "". It returns only once the hook's pipes have closed."""
    output, errors = hook.communicate(timeout=90)
    if hook.returncode:
        assert hook.returncode == 2
        return errors
    return json.loads(output).get("hookSpecificOutput", {}).get("permissionDecisionReason", "")
