"""hookgate.toml: its tables as types, and errors that name the key."""

import json
import os
import re
import sys
import tomllib
import typing
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct

from hookgate._protocol.address import Address, addresses, default_directory
from hookgate._protocol.hooks import HOOKS
from hookgate_broker.chain import hooks
from hookgate_broker.chain.hooks import Hook
from hookgate_broker.chain.limits import Limits, Positive
from hookgate_broker.errors import ConfigError, unknown
from hookgate_hosts import agents
from hookgate_hosts.tools.describe import Tool

_FILE_NAME = "hookgate.toml"
NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}")
NAME_RULE = 'a name is 1 to 64 letters, digits, "_", "." or "-"'

Seconds = Annotated[float, Meta(gt=0, le=86_400)]
Text = Annotated[str, Meta(min_length=1, pattern=r"^[^\x00]*$")]
T = TypeVar("T", bound=Struct)


class NoConfig(ConfigError):
    """No config was named, and there is none in the usual places."""


class BrokerTable(Struct, frozen=True):
    listen: Text | tuple[Text, ...] | None = None
    http: Text | None = None
    timeout: Seconds = 5.0
    event_timeout: Seconds = 10.0
    hang_timeout: Seconds = 10.0
    start_timeout: Seconds = 30.0


class TlsTable(Struct, frozen=True):
    cert_file: Text
    key_file: Text
    client_ca_file: Text | None = None


class LogTable(Struct, frozen=True):
    path: Text
    payloads: bool = False
    max_bytes: Positive = 100 << 20
    keep: Positive = 5


class Peer(Struct, frozen=True):
    """How a host, an admin or a separate service proves that it is this one."""

    token_file: Text | None = None
    token_env: Text | None = None
    certificate: Text | None = None

    @property
    def has_credential(self) -> bool:
        return bool(self.token_file or self.token_env or self.certificate)


class PluginTable(Peer, frozen=True):
    script: Text | None = None
    command: Annotated[tuple[Text, ...], Meta(min_length=1)] | None = None
    builtin: Text | None = None
    env: dict[str, str] = {}
    max_memory: Positive | None = None
    replicas: Annotated[int, Meta(gt=0, le=1000)] = 1
    hooks: Annotated[tuple[str, ...], Meta(min_length=1)] | None = None
    priority: Annotated[int, Meta(ge=-(2**31), lt=2**31)] | None = None
    timeout: Seconds | None = None
    on_failure: Literal["block", "skip"] = "block"
    mode: Literal["enforce", "shadow"] = "enforce"
    settings: dict[str, Any] = {}
    revision: int = (
        0  # Not a key of the file. A reload raises it when the plugin's code was edited.
    )

    @property
    def argv(self) -> tuple[str, ...] | None:
        """What the broker runs, in the config's directory. None for a separate service."""
        if self.script:
            return sys.executable, os.path.expanduser(self.script)
        if self.builtin:
            # -P: a file beside the config must not stand in for a module of the guard's.
            return sys.executable, "-P", "-m", "hookgate_guards", self.builtin
        return self.command

    @property
    def restart_key(self) -> str:
        """Equal for two entries if a process started for one can go on under the other."""
        program = self.argv, self.revision
        # As text, since to Python 1 equals true, and the order of a table's keys means nothing.
        return repr(
            (program, self.env, self.replicas, self.hooks, self.settings, self.has_credential)
        )


class HookTable(Struct, frozen=True):
    schema: dict[str, Any] = {}
    rewritable: Text | None = None
    verdicts: frozenset[Literal["block", "cancel", "ask", "answer"]] = frozenset()
    match: Text | None = None


@dataclass(frozen=True)
class Config:
    """What a hookgate.toml says.

    `open_registration` is the development mode, which has no file: any local plugin may join.
    """

    path: Path | None = None
    broker: BrokerTable = field(default_factory=BrokerTable)
    limits: Limits = field(default_factory=Limits)
    tls: TlsTable | None = None
    log: LogTable | None = None
    hooks: Mapping[str, Hook] = field(default_factory=lambda: hooks.BUILT_IN)
    tools: Mapping[str, Tool] = field(default_factory=dict)
    plugins: Mapping[str, PluginTable] = field(default_factory=dict)
    hosts: Mapping[str, Peer] = field(default_factory=dict)
    admins: Mapping[str, Peer] = field(default_factory=dict)
    open_registration: bool = False
    text: str | None = None  # Of its file, when that was loaded.

    def differs_from_file(self) -> bool:
        if self.path is None or self.text is None:
            return False
        try:
            return not self.path.is_file() or _read(self.path) != self.text
        except (OSError, UnicodeDecodeError):
            return True

    @property
    def directory(self) -> Path:
        return self.path.parent if self.path else Path.cwd()

    def resolve(self, path: str) -> Path:
        return self.directory / os.path.expanduser(path)

    def listen(self, override: str | list[str] | None = None) -> list[Address]:
        try:
            if override:
                return addresses(override)
            return addresses(self.broker.listen, str(self.directory) if self.broker.listen else "")
        except ValueError as error:
            raise ConfigError(f"listen: {error}") from None


def find(given: str | None) -> str:
    """The path of the config that a command uses. `given` is its --config option.

    A file that was named, or a link to nowhere, is chosen even though it cannot be read. That is
    then an error, where going on to the next place would put another policy in force.
    """
    if given is not None:
        return given
    if os.environ.get("HOOKGATE_CONFIG"):
        return os.path.expanduser(os.environ["HOOKGATE_CONFIG"])
    in_home = os.path.join(default_directory(), _FILE_NAME)
    for path in _FILE_NAME, in_home:
        if os.path.lexists(path):
            return path
    raise NoConfig(
        f"there is no {_FILE_NAME} in this directory, and no {in_home}. "
        "Run `hookgate init` to write one, or name one with --config or HOOKGATE_CONFIG"
    )


def load(path: str | os.PathLike[str]) -> Config:
    try:
        text = _read(Path(path))
        return replace(from_tables(tomllib.loads(text), Path(path).absolute()), text=text)
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not UTF-8 text: save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{path}: {error}{_pasted_character(text, error)}") from None
    except ConfigError as error:
        raise ConfigError(f"{path}: {error}") from None


def _pasted_character(text: str, error: tomllib.TOMLDecodeError) -> str:
    """Names the character at a syntax error, if it is one that comes with text from a web page."""
    place = re.search(r"line (\d+), column (\d+)", str(error))
    if not place:
        return ""
    line = text.split("\n")[int(place[1]) - 1]
    character = line[int(place[2]) - 1 :][:1]
    if character.isascii() and character != "`":
        return ""
    return f": there is a {unicodedata.name(character, 'special character')} there"


def _read(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig")


def from_tables(tables: Mapping[str, Any], path: Path | None = None) -> Config:
    known = "version broker limits tls log hooks tools plugins hosts admins".split()  # noqa: SIM905
    for key in tables.keys() - known:
        raise ConfigError(unknown("table", key, known))
    if tables.get("version", 1) != 1:
        raise ConfigError("version: this hookgate reads version 1 of the config")
    custom = {name: _hook(name, table) for name, table in _each(tables, "hooks", HookTable).items()}
    config = Config(
        path=path,
        broker=_table(tables.get("broker", {}), BrokerTable, "broker"),
        limits=_table(tables.get("limits", {}), Limits, "limits"),
        tls=_table(tables["tls"], TlsTable, "tls") if "tls" in tables else None,
        log=_table(tables["log"], LogTable, "log") if "log" in tables else None,
        hooks=hooks.BUILT_IN | custom,
        tools=_each(tables, "tools", Tool),
        plugins=(plugins := _each(tables, "plugins", PluginTable)),
        hosts=_each(tables, "hosts", Peer),
        admins=_each(tables, "admins", Peer),
    )
    for name, plugin in plugins.items():
        _check_plugin(f"plugins.{name}", plugin, config)
        if plugin.builtin:
            env = plugin.env | {"HOOKGATE_TABLES": json.dumps(_for_guard(name, plugin, config))}
            plugins[name] = msgspec.structs.replace(plugin, env=env)
    return config


def _for_guard(name: str, plugin: PluginTable, config: Config) -> dict[str, Any]:
    """What a built-in guard needs of the config, whose file may have been edited when it starts.

    It goes in the guard's `env`, so a reload that changes it restarts the guard.
    """
    custom = [hook for hook in config.hooks.values() if not hook.is_built_in]
    tables: dict[str, Any] = {
        "broker": {"start_timeout": config.broker.start_timeout},
        "hooks": {hook.name: {"verdicts": sorted(hook.verdicts)} for hook in custom},
        "plugins": {name: {"hooks": plugin.hooks}},
    }
    if plugin.builtin == "paths":
        tables["log"] = {"path": config.log and config.log.path}
        tables["tools"] = list(config.tools)
        tables["agents"] = agents.protected_paths()
        moved = filter(os.environ.get, tables["agents"]["moved"])
        tables["agent_folders"] = {variable: os.environ[variable] for variable in moved}
        for other, entry in config.plugins.items():
            if entry.script or entry.command:
                tables["plugins"][other] = {"script": entry.script, "command": entry.command}
    return tables


def _table(table: object, kind: type[T], where: str) -> T:
    if not isinstance(table, dict):
        raise ConfigError(f"{where}: expected a table")
    keys = set(kind.__struct_fields__) - {"revision"}
    for key in table:
        if key not in keys:
            raise ConfigError(f"{where}: {unknown('key', key, keys)}")
    try:
        return msgspec.convert(table, kind)
    except msgspec.ValidationError as error:
        problem, _, key = str(error).partition(" - at `$")
        field = next((f for f in msgspec.structs.fields(kind) if key == f".{f.name}`"), None)
        if field and typing.get_origin(field.type) is Literal:
            problem = f"it must be {' or '.join(map(repr, typing.get_args(field.type)))}"
        problem = problem.replace(" | null", "").replace("`object`", "`table`")
        raise ConfigError(f"{where}{key.rstrip('`')}: {problem[0].lower()}{problem[1:]}") from None


def _each(tables: Mapping[str, Any], section: str, kind: type[T]) -> dict[str, T]:
    entries = tables.get(section, {})
    if not isinstance(entries, dict):
        raise ConfigError(f"{section}: write each entry as [{section}.NAME]")
    for name in entries:
        if kind is not Tool and not NAME.fullmatch(name):
            raise ConfigError(f"{section}.{name!r}: {NAME_RULE}")
    return {name: _table(table, kind, f"{section}.{name}") for name, table in entries.items()}


def _hook(name: str, table: HookTable) -> Hook:
    where = f"hooks.{name}"
    verdicts = frozenset("block" if verdict == "cancel" else verdict for verdict in table.verdicts)
    if name in HOOKS and HOOKS[name].reserved:
        raise ConfigError(f"{where}: this hook is built in")
    if {"ask", "answer"} <= verdicts:
        raise ConfigError(f"{where}.verdicts: a hook cannot allow both ask and answer")
    if table.match and table.match == table.rewritable:
        raise ConfigError(
            f"{where}.match: it cannot be rewritable, or a rewrite could dodge a guard"
        )
    try:
        return Hook(
            name,
            table.schema,
            rewritable=table.rewritable,
            verdicts=verdicts,
            match=table.match,
            on_failure="block" if verdicts else "skip",
        )
    except Exception as error:  # The compiler raises many kinds for a malformed schema.
        raise ConfigError(f"{where}.schema: not a JSON Schema that can be used: {error}") from None


def _check_plugin(where: str, plugin: PluginTable, config: Config) -> None:
    if sum(map(bool, (plugin.script, plugin.command, plugin.builtin))) > 1:
        raise ConfigError(f"{where}: give only one of script, command and builtin")
    if plugin.argv and plugin.has_credential:
        raise ConfigError(f"{where}: a plugin that the broker starts gets its own credential")
    if not plugin.argv and (plugin.env or plugin.max_memory):
        raise ConfigError(f"{where}: env and max_memory need a script, a command or a builtin")
    for name, value in plugin.env.items():
        if not name or "=" in name or "\0" in name + value:
            raise ConfigError(f"{where}.env: {name!r} cannot be set in an environment")
    for hook in set(plugin.hooks or ()) - config.hooks.keys():
        raise ConfigError(f"{where}.hooks: {unknown('hook', hook, config.hooks)}")
