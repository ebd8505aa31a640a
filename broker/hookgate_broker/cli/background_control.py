"""Starts and stops the background broker, for the commands that a person runs."""

import contextlib
import os
import time

import click
import psutil

from hookgate._protocol.address import Address
from hookgate_broker.cli.admin_client import fetch_status
from hookgate_broker.cli.options import BadInput
from hookgate_broker.config.load import load
from hookgate_broker.config.model import Config
from hookgate_broker.errors import ConfigError
from hookgate_broker.safe_text import printable
from hookgate_hosts import agents
from hookgate_hosts.background import starter
from hookgate_hosts.background.folder import Phase, RunFolder

# What the broker keeps of the person's environment, also for the starts that hooks make later.
_KEPT = ("PATH", "HOME", "USER", "LANG", "LC_ALL", "LC_CTYPE", "TZ")
_START_MARGIN = 70  # Seconds beyond start_timeout: the check of a failed guard may take 60.
_STOP_MARGIN = 10  # Seconds beyond event_timeout, for the plugins to end.


def hook_address(config: Config) -> Address:
    """The socket at which a hook finds the broker that it starts."""
    sockets = [address for address in config.listen() if address.path]
    if not sockets:
        raise BadInput(f"{config.path}: broker.listen needs a unix: address for the hooks")
    return sockets[0]


def running_broker(folder: RunFolder) -> psutil.Process | None:
    """After a reboot, the recorded id may belong to any program. So its command is checked."""
    pid = folder.state().pid
    if pid is None:
        return None
    try:
        process = psutil.Process(pid)
        *_, module, config = process.cmdline()
        is_ours = module == starter.MODULE and os.path.samefile(RunFolder(config).path, folder.path)
    except (psutil.Error, OSError, ValueError):
        return None
    return process if is_ours else None


def save_environment(folder: RunFolder) -> bool:
    """Returns whether it changed. Variables that the user added to the file stay."""
    try:
        old = folder.environment()
    except (OSError, ValueError):
        old = {}
    names = [*_KEPT, *(name for host in agents.hosts() for name in host.protected.moved)]
    new = old | {name: os.environ[name] for name in names if name in os.environ}
    # A relative entry would find programs beside the config.
    new["PATH"] = os.pathsep.join(filter(os.path.isabs, os.get_exec_path(new)))
    try:
        folder.create()
        folder.save_environment(new)
    except OSError as error:
        raise BadInput(
            f"cannot write in {folder.path}: {error.strerror}. "
            "A config in a read-only folder needs `hookgate serve`"
        ) from None
    return new != old


def start_broker(folder: RunFolder, config: Config) -> None:
    """Returns once the broker is ready, or raises an error with the cause."""

    def serves() -> bool:
        return folder.state().phase is Phase.SERVING and running_broker(folder) is not None

    deadline = time.monotonic() + config.broker.start_timeout + _START_MARGIN
    try:
        starter.ensure(folder, serves, deadline, retry_now=True)
    except starter.StartError as error:
        raise BadInput(error) from None
    _require_ready(folder)


def _require_ready(folder: RunFolder) -> None:
    """A broker goes on when a plugin of the user's fails, since its other events can pass."""
    local = [address for address in folder.state().addresses if address.startswith("unix:")]
    if not local:
        return  # Only an admin may ask over TCP.
    try:
        status = fetch_status(local[0])
    except click.ClickException:
        return  # The config has admins, and this user is not one.
    if status.ready:
        return
    lines = [f"the broker runs, but is not ready: {'; '.join(status.problems)}"]
    for plugin in status.plugins:
        if plugin.state != "up":
            lines += [f"[{plugin.id}] {line}" for line in plugin.last_output]
    lines.append(f"Run {folder.command('logs')} for more")
    raise click.ClickException("\n".join(map(printable, lines)))


def stop_broker(folder: RunFolder) -> bool:
    """Returns whether one was running. The events in flight are decided first."""
    process = running_broker(folder)
    if process is None:
        return False
    config = Config()
    with contextlib.suppress(ConfigError):  # A broken config must not keep a broker running.
        config = load(folder.config)
    with contextlib.suppress(psutil.NoSuchProcess):
        process.terminate()
        if not _has_ended(process, config.broker.event_timeout + _STOP_MARGIN):
            process.kill()
            _has_ended(process, _STOP_MARGIN)
    return True


def _has_ended(process: psutil.Process, seconds: float) -> bool:
    """Not `process.wait`: in a container with no init, an orphan stays a zombie for ever."""
    deadline = time.monotonic() + seconds
    while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
        if time.monotonic() >= deadline:
            return False
        time.sleep(0.02)
    return True
