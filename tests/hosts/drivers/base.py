"""What every driver of a coding agent has in common."""

import json
import os
import sys
from pathlib import Path

from hookgate_hosts.install.fallback import NO_OBJECTION
from hosts.npm_programs import program
from hosts.scripted_api import PROMPT
from rig import require

RUN_TIMEOUT = 300  # Seconds
HOOK_TIMEOUT = 90


class Driver:
    """Runs one real coding agent in a rig's directory, which is its project, on a scripted model.

    A subclass sets the attributes below, and says how to start its agent and call each tool.
    """

    name: str  # Its column in the table of scenarios
    host: str  # What `hookgate install` calls it
    executable: str  # Its key in npm_programs.py
    protocol: object  # One of model_protocols.py
    hook_file: str  # What `hookgate install` writes, from the home directory
    tool_event: str  # The event in that file that comes before a tool call
    launcher = ()  # A command that starts the agent

    def __init__(self, rig, api, broker_rig):
        self.rig = rig
        self.api = api
        self.broker_rig = broker_rig
        self.home = rig.dir / "home"
        self.home.mkdir()
        self.output = ""
        self._installed = False
        # The agent gets none of our variables, and of our own PATH only Node.
        (self.home / "bin").mkdir()
        (self.home / "bin/node").symlink_to(require("node"))
        rig.env = {
            "PATH": f"{self.home}/bin{os.pathsep}{os.defpath}",
            "HOME": str(self.home),
            "TMPDIR": str(self.home),
            "LANG": "C.UTF-8",
            "SHELL": "/bin/bash",
            "HTTP_PROXY": api.url,
            "HTTPS_PROXY": api.url,
            "NO_PROXY": "127.0.0.1",
        }
        self.configure()

    def configure(self):
        """Writes the settings that point the agent at the scripted model."""
        raise NotImplementedError

    def add_mcp_server(self, name, command):
        raise NotImplementedError

    def arguments(self, prompt):
        """They run one prompt, with every tool permitted, so that only a hook can stop a call."""
        raise NotImplementedError

    def shell(self, command):
        raise NotImplementedError

    def read(self, path):
        raise NotImplementedError

    def write(self, path, text):
        raise NotImplementedError

    def mcp(self, server, tool):
        raise NotImplementedError

    def subagent(self, task):
        raise NotImplementedError

    def script_failed(self, told):
        """Whether a result ended the model's own script, where the model writes one."""
        return False

    def write_json(self, name, value):
        self.rig.write(self.home / name, json.dumps(value))

    def add_failing_mcp_server(self, name):
        script = Path(__file__).parent.parent / "failing_mcp_server.py"
        self.add_mcp_server(name, [sys.executable, str(script), str(self.rig.dir)])

    def install(self, *more_options):
        """Runs `hookgate install`, once. It is left until needed, so that it sees all settings."""
        if self._installed:
            return
        self._installed = True
        options = ["--address", self.broker_rig.address, "--timeout", HOOK_TIMEOUT]
        done = self.rig.cli("install", self.host, *options, *more_options)
        assert done.returncode == 0, done.stderr

    def break_tool_hook(self, old, new):
        """Only that hook, or the prompt would be refused before the model could call a tool."""
        self.install()
        path = self.home / self.hook_file
        head, event, rest = path.read_text().partition(f'"{self.tool_event}"')
        assert old in rest
        path.write_text(head + event + rest.replace(old, new, 1))

    def break_stop_hooks(self, old, new):
        """Those of a stop and of a session, which have a command line of their own."""
        self.install()
        path = self.home / self.hook_file
        lines = path.read_text().splitlines(keepends=True)
        broken = [line.replace(old, new) if NO_OBJECTION in line else line for line in lines]
        path.write_text("".join(broken))

    def run(self, *calls, subagent_calls=(), prompt=PROMPT):
        """Has the model make these calls in turn. Returns all that the model was sent."""
        self.install()
        self.api.load(calls, subagent_calls)
        argv = [*self.launcher, program(self.executable), *self.arguments(prompt)]
        done = self.rig.run(*argv, timeout=RUN_TIMEOUT)
        self.output = done.stdout + done.stderr
        print(self.output)
        return "\n".join(self.api.requests)
