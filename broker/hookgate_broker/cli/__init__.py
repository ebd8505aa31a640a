"""The `hookgate` command. Each subcommand's module loads only when it is used."""

import importlib
import sys

import click

from hookgate._transport import process_tuning
from hookgate_broker.cli.options import BadInput
from hookgate_broker.errors import ConfigError

# The subcommands by job, as `--help` lists them, each with its module in `commands`.
_JOBS = {
    "Get started": {"demo": "demo", "setup": "setup", "init": "init"},
    "Run the broker": {
        "serve": "serve",
        "start": "start",
        "stop": "start",
        "check": "serve",
        "reload": "reload",
        "plugin": "plugin",
    },
    "Connect agents": {
        "install": "install",
        "uninstall": "install",
        "doctor": "doctor",
        "import": "import_hooks",
        "mcp-proxy": "mcp_proxy",
        "litellm": "litellm",
    },
    "Answer requests for approval": {
        "approvals": "approvals",
        "approve": "approvals",
        "deny": "approvals",
        "grants": "approvals",
        "approver": "approver",
    },
    "See what happens": {
        "console": "console",
        "status": "status",
        "tail": "tail",
        "explain": "explain",
        "report": "report",
        "logs": "start",
    },
    "Write and test plugins": {
        "emit": "emit",
        "replay": "replay",
        "read-command": "read_command",
        "proto": "proto",
        "conformance": "conformance",
    },
}
_COMMANDS = {name: module for modules in _JOBS.values() for name, module in modules.items()}
_WHOLE_SENTENCE = 200  # Click would otherwise cut a command's summary at the end of the line.


class _Commands(click.Group):
    """A group that imports a subcommand's module only when that subcommand is needed."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        with process_tuning.loading():
            process_tuning.prepare_grpc()
            module = importlib.import_module(f"{__name__}.commands.{_COMMANDS[cmd_name]}")
        commands = (value for value in vars(module).values() if isinstance(value, click.Command))
        return next(command for command in commands if command.name == cmd_name)

    def invoke(self, ctx: click.Context) -> object:
        """A mistake in the config is bad input, whichever subcommand finds it."""
        try:
            return super().invoke(ctx)
        except ConfigError as error:
            raise BadInput(error) from None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, _COMMANDS))
        for job, names in _JOBS.items():
            rows = []
            for name in names:
                command = self.get_command(ctx, name)
                assert command
                rows.append((name.ljust(width), command.get_short_help_str(_WHOLE_SENTENCE)))
            with formatter.section(job):
                formatter.write_dl(rows)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="hookgate")
def main() -> None:
    """A hook broker: plugins in their own processes decide what an agent may do."""
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
