"""The `hookgate` command. Each subcommand's module loads only when it is used."""

import importlib
import sys

import click

from hookgate._transport import process_tuning

_COMMANDS = {
    "setup": "setup",
    "start": "start",
    "stop": "start",
    "logs": "start",
    "demo": "demo",
    "init": "init",
    "serve": "serve",
    "check": "serve",
    "emit": "emit",
    "status": "status",
    "reload": "reload",
    "plugin": "plugin",
    "approver": "approver",
    "approvals": "approvals",
    "approve": "approvals",
    "deny": "approvals",
    "grants": "approvals",
    "console": "console",
    "report": "report",
    "tail": "tail",
    "explain": "explain",
    "replay": "replay",
    "install": "install",
    "uninstall": "install",
    "import": "import_hooks",
    "doctor": "doctor",
    "mcp-proxy": "mcp_proxy",
    "litellm": "litellm",
    "read-command": "read_command",
    "proto": "proto",
    "conformance": "conformance",
}


class _Commands(click.Group):
    """A group that imports a subcommand's module only when that subcommand is needed."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        process_tuning.prepare_grpc()
        module = importlib.import_module(f"{__name__}.commands.{_COMMANDS[cmd_name]}")
        commands = (value for value in vars(module).values() if isinstance(value, click.Command))
        return next(command for command in commands if command.name == cmd_name)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="hookgate")
def main() -> None:
    """A hook broker: plugins in their own processes decide what an agent may do."""
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
