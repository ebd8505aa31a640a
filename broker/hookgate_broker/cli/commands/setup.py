"""hookgate setup"""

import os
import shlex
import sys

import click

from hookgate._protocol import environment
from hookgate._protocol.address import Address, default_directory
from hookgate.v1.admin_pb2 import StatusResponse
from hookgate_broker import preflight
from hookgate_broker.cli import background_control as control
from hookgate_broker.cli import first_config, setup_plan
from hookgate_broker.cli.admin_client import fetch_status
from hookgate_broker.cli.commands import approver, doctor
from hookgate_broker.cli.options import BadInput, say
from hookgate_broker.cli.setup_plan import Plan
from hookgate_broker.config.load import load
from hookgate_broker.config.model import Config
from hookgate_broker.errors import ConfigError
from hookgate_hosts import agents
from hookgate_hosts.background import starter
from hookgate_hosts.background.folder import RunFolder, default_config
from hookgate_hosts.hook import http_client
from hookgate_hosts.install import hook_line
from hookgate_hosts.install.settings_file import Settings, SettingsError


@click.command()
@click.option("-y", "--yes", is_flag=True, help="Make the changes without asking.")
@click.option(
    "--config",
    "config_path",
    metavar="FILE",
    help="A config of your own. Default: $HOOKGATE_CONFIG, or the one that the installed hooks "
    "name, or ~/.hookgate/hookgate.toml.",
)
def setup(yes: bool, config_path: str | None) -> None:
    """Guard every coding agent on this machine.

    It writes a config if there is none, starts the broker, adds the hook to each agent's settings
    and runs `doctor`. Run it again after an upgrade. `hookgate uninstall --all` undoes it.
    """
    folder = RunFolder(_choose_config(config_path))
    environment.forget()  # The background broker and the hooks will not have them either.
    is_new = folder.config == default_config() and not os.path.lexists(folder.config)
    address = control.hook_address(Config() if is_new else load(folder.config))
    is_foreground = _has_foreground_broker(folder, address)
    plan = _plan(folder, address)
    _show(plan, folder, is_new)
    if (is_new or plan.changes) and not yes:
        _confirm()

    if is_new:
        _write_config(folder.config)
    else:
        _warm_guards(load(folder.config))
    # Before the hooks go in: without a broker, they would refuse every call.
    if is_foreground:
        control.save_environment(folder)
        say("The broker that `hookgate serve` runs has this config, and goes on.")
    else:
        _run_broker(folder)
    plan = _plan(folder, address)  # An agent may have changed its settings meanwhile.
    _save(plan)
    is_guarded = _check(plan)
    for title, error in plan.errors.items():
        say(f"{title} is NOT guarded: {error}. Correct that, and run `hookgate setup` again.")
    config = load(folder.config)
    if not config.approvers:
        approver.offer(config, may_ask=not yes)
    sys.exit(0 if is_guarded and not plan.errors else 1)


def _choose_config(given: str | None) -> str:
    """Never ./hookgate.toml: a cloned project must not set the policy for the whole machine."""
    named = given or os.environ.get("HOOKGATE_CONFIG")
    if named:
        return os.path.expanduser(named)
    # The hooks' own config comes first, so that a second `setup` keeps the user's policy.
    chosen = next(filter(os.path.lexists, setup_plan.installed_configs()), default_config())
    if os.path.exists("hookgate.toml") and os.path.abspath("hookgate.toml") != chosen:
        say("./hookgate.toml is not used. To use it, run `hookgate setup --config hookgate.toml`.")
    return chosen


def _has_foreground_broker(folder: RunFolder, address: Address) -> bool:
    """Whether `serve` runs this config. A broker with another policy is an error."""
    if not http_client.is_listening([address]) or control.running_broker(folder):
        return False
    try:
        status = fetch_status(str(address))
    except click.ClickException:
        status = StatusResponse()
    if folder.is_for(status.config):
        return True
    its_config = shlex.quote(status.config or "ITS_CONFIG")
    stop = "Stop it"
    if status.config and control.running_broker(RunFolder(status.config)):
        stop = f"Run {RunFolder(status.config).command('stop')}"
    raise BadInput(
        f"another broker is listening at {address}, so nothing was changed. {stop}, and then "
        f"run this again.\nTo keep its policy, run `hookgate setup --config {its_config}`."
    )


def _plan(folder: RunFolder, address: Address) -> Plan:
    try:
        return setup_plan.make(folder.config, str(address))
    except ValueError as error:
        raise BadInput(error) from None


def _show(plan: Plan, folder: RunFolder, is_new: bool) -> None:
    if is_new:
        say(f"Config: will write {folder.config}, with the ready-made guards")
    else:
        say(f"Config: keeps {folder.config}")
    for settings in plan.found:
        if not settings.is_changed:
            say(f"{settings.agent.title}: the hooks in {settings.path} are up to date")
            continue
        say(f"{settings.agent.title}: will change {settings.path}")
        say(f"  on   {', '.join(settings.agent.events)}")
        command, _fallback = hook_line.halves(hook_line.installed(settings)[0])
        say(f"  run  {command.strip()}")
        _show_other_files(settings)
    for title, error in plan.errors.items():
        say(f"{title}: will be left alone: {error}")
    click.echo()


def _show_other_files(settings: Settings) -> None:
    """Those besides the one with the hooks. Their lines may hold keys, so none is shown."""
    for file in settings.files[1:]:
        if file.is_changed:
            say(f"  and  {file.path}, to check what no hook sees, such as an MCP server's errors")
            say(f"       (`hookgate install {settings.agent.name} --dry-run` shows the lines)")


def _confirm() -> None:
    if not (sys.stdin and sys.stdin.isatty()):
        raise BadInput(
            "there is no terminal to ask on, so nothing was changed. "
            "To make these changes, run `hookgate setup --yes`"
        )
    if not click.confirm("Make these changes?", default=True):
        say("Nothing was changed.")
        sys.exit(1)


def _write_config(path: str) -> None:
    problems = {guard: first_config.prepare(guard) for guard in first_config.GUARDS}
    if all(problems.values()):
        raise BadInput(
            f"no ready-made guard can run, so nothing was changed: {problems['shell']}\n"
            'Install hookgate with its guards, as in `pipx install --force ".[guards]"`, '
            "and run `hookgate setup` again"
        )
    try:
        os.makedirs(default_directory(), mode=0o700, exist_ok=True)
        with open(path, "x", encoding="utf-8") as file:
            file.write(first_config.text(problems))
    except OSError as error:
        raise BadInput(f"cannot write {path}: {error.strerror}") from None
    say(f"Wrote {path}")
    first_config.show_guards(problems, path)


def _warm_guards(config: Config) -> None:
    """An upgrade can outdate a cache. A guard that cannot run is reported by the start."""
    used = {plugin.builtin for plugin in config.plugins.values()}
    for guard in first_config.GUARDS:
        if guard in used:
            first_config.prepare(guard)


def _run_broker(folder: RunFolder) -> None:
    """Leaves a broker running that has the present code, config and environment."""
    config = load(folder.config)
    has_new_environment = control.save_environment(folder)
    state = folder.state()
    has_new_config = os.path.getctime(folder.config) > state.since
    is_stale = has_new_environment or has_new_config or starter.is_outdated(state)
    if is_stale and control.running_broker(folder):
        try:
            preflight.check(config, config.listen())
        except ConfigError as error:
            raise BadInput(f"{error}\nThe running broker was left as it is.") from None
        say("Stopping the broker that runs with older code or settings...")
        control.stop_broker(folder)
    if not control.running_broker(folder):
        say("Starting the broker...")
    control.start_broker(folder, config)
    say("The broker is ready.")


def _save(plan: Plan) -> None:
    for settings in plan.changes:
        try:
            settings.save()
        except SettingsError as error:
            plan.found.remove(settings)
            plan.errors[settings.agent.title] = str(error)
        else:
            say(f"Changed {settings.path}. Restart {settings.agent.title} to load it.")


def _check(plan: Plan) -> bool:
    if plan.found:
        say("")
        return doctor.report([settings.agent.name for settings in plan.found])
    if not plan.errors:
        titles = ", ".join(agent.title for agent in agents.with_hook_command().values())
        say(f"No coding agent is guarded: there is no settings folder of {titles}.")
        say("Start your agent once, so that it makes its folder, and run `hookgate setup` again.")
    return True
