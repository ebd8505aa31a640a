"""Checks a config against the machine, before `serve` or a reload acts on it."""

import os
import shutil
import subprocess

from hookgate._protocol import fast_json
from hookgate._protocol.address import Address
from hookgate_broker.chain.hooks import BUILT_IN
from hookgate_broker.config.credentials import Authenticator
from hookgate_broker.config.model import Config, PluginTable
from hookgate_broker.errors import ConfigError
from hookgate_broker.lifecycle.process import environment
from hookgate_broker.plugins import globs
from hookgate_broker.server.tls import read_certificate
from hookgate_broker.store import location

_CHECK_SECONDS = 60


def check(config: Config, listen: list[Address], *, guards: bool = True) -> list[str]:
    """Raises ConfigError for what cannot work. Returns warnings about likely mistakes.

    `guards` includes `check_guard` for each built-in guard, which takes most of the time.
    """
    authenticator = Authenticator(config)
    if config.tls:
        read_certificate(config)
    for address in listen:
        if address.path:
            continue
        if not authenticator.has_credentials:
            raise ConfigError(
                f"listening on {address} needs a config with credentials: give [hosts.NAME] "
                "a token_file, a token_env or a certificate"
            )
        if not address.local and not config.tls:
            raise ConfigError(f"listening on {address}, beyond loopback, needs a [tls] table")
    if config.litellm and not any(h.token_file or h.token_env for h in config.hosts.values()):
        raise ConfigError("litellm: the gateway needs a token: give [hosts.NAME] a token_file")
    if config.broker.http:
        try:
            if Address(config.broker.http).path:
                raise ValueError("write HOST:PORT")
        except ValueError as error:
            raise ConfigError(f"broker.http: {error}") from None
    if config.log and not os.path.isdir(config.resolve(config.log.path).parent):
        raise ConfigError(f"log.path: there is no directory for {config.resolve(config.log.path)}")
    warnings = location.check(config)
    if not config.plugins and not config.open_registration:
        warnings.append("the config names no plugins, so every event will pass")
    for name, plugin in config.plugins.items():
        _check_program(name, plugin, config)
        if guards:
            check_guard(name, plugin, config)
        if plugin.timeout and plugin.timeout > config.broker.event_timeout:
            warnings.append(
                f"plugins.{name}.timeout is {plugin.timeout:g} s, but broker.event_timeout ends "
                f"every event after {config.broker.event_timeout:g} s"
            )
        if not (plugin.argv or plugin.has_credential or any(address.path for address in listen)):
            raise ConfigError(f"plugins.{name}: it needs a credential to connect over TCP")
    for name, hook in config.hooks.items():
        if name in BUILT_IN and not hook.is_built_in:
            warnings.append(
                f"hooks.{name}: hookgate now has a hook of this name. This config's definition "
                "stays in force; remove it to use the built-in one"
            )
    for name in config.tools:
        problem = globs.foreign_syntax(name)
        if problem:
            warnings.append(f"tools: the name {name!r} {problem}")
    return warnings + _crowded(config)


def _crowded(config: Config) -> list[str]:
    """Finds the hooks on which skippable plugins can use up the time of required ones."""
    plugins = [plugin for plugin in config.plugins.values() if plugin.mode == "enforce"]
    crowded = []
    for hook in config.hooks.values():
        here = [plugin for plugin in plugins if hook.name in (plugin.hooks or config.hooks)]
        skippable = [plugin for plugin in here if plugin.on_failure == "skip"]
        total = sum(plugin.timeout or config.broker.timeout for plugin in skippable)
        if (
            hook.on_failure == "block"
            and len(skippable) < len(here)
            and total >= config.broker.event_timeout
        ):
            crowded.append(hook.name)
    if not crowded:
        return []
    return [
        f'the timeouts of plugins with on_failure = "skip" can use up broker.event_timeout on '
        f"{', '.join(crowded)}; the event is then blocked, since a required plugin was not asked"
    ]


def _check_program(name: str, plugin: PluginTable, config: Config) -> None:
    if plugin.script and not os.path.isfile(config.resolve(plugin.script)):
        raise ConfigError(
            f"plugins.{name}.script: there is no file {config.resolve(plugin.script)}"
        )
    env = environment(name, plugin, config)
    if plugin.command:
        program = plugin.command[0]
        located = os.path.join(config.directory, program) if "/" in program else program
        if not shutil.which(located, path=env.get("PATH")):
            raise ConfigError(f"plugins.{name}.command: cannot find or run {program!r}")


def check_guard(name: str, plugin: PluginTable, config: Config) -> None:
    """Raises ConfigError if a built-in guard or an OpenClaw plugin could not start as it is set."""
    if (plugin.builtin or plugin.openclaw_path) and plugin.argv:
        # In a process of its own, so that the guard's libraries stay out of the broker.
        try:
            result = subprocess.run(
                [*plugin.argv, "--check"],
                input=fast_json.encode(plugin.settings),
                capture_output=True,
                cwd=config.directory,
                env=environment(name, plugin, config),
                timeout=_CHECK_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise ConfigError(
                f"plugins.{name}: checking its settings took over {_CHECK_SECONDS} s"
            ) from None
        if result.returncode:
            raise ConfigError(f"plugins.{name}: {result.stderr.decode(errors='replace').strip()}")
