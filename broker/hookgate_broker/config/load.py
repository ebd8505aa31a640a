"""Finds and reads hookgate.toml, with errors that name the key."""

import os
import re
import tomllib
import typing
import unicodedata
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, TypeVar

import msgspec
from msgspec import Struct

from hookgate._protocol.address import Address, default_directory
from hookgate._protocol.hooks import HOOKS
from hookgate.typos import unknown
from hookgate_broker.chain import hooks
from hookgate_broker.chain.hooks import Hook
from hookgate_broker.chain.limits import Limits
from hookgate_broker.config.model import (
    NAME,
    NAME_RULE,
    ApprovalsTable,
    ApproverTable,
    BrokerTable,
    Config,
    ConsoleTable,
    HookTable,
    LiteLlmTable,
    LogTable,
    Peer,
    PluginTable,
    StoreTable,
    TlsTable,
)
from hookgate_broker.errors import ConfigError
from hookgate_hosts.tools.describe import Tool

_FILE_NAME = "hookgate.toml"
_SECTIONS = (
    "version",
    "broker",
    "limits",
    "tls",
    "log",
    "store",
    "console",
    "litellm",
    "hooks",
    "tools",
    "plugins",
    "hosts",
    "admins",
    "approvers",
    "approvals",
)

# Plain HTTP is for a tunnel or a container's published port, which ends on the reader's machine.
_CONSOLE_URL = re.compile(
    r"(https://([A-Za-z0-9._-]+|\[[0-9a-f:]+\])|http://(localhost|127\.0\.0\.1|\[::1\]))(:[0-9]+)?/?"
)

T = TypeVar("T", bound=Struct)


class NoConfig(ConfigError):
    """No config was named, and there is none in the usual places."""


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


def differs_from_file(config: Config) -> bool:
    """Whether a config's file has been edited, or has gone, since it was loaded."""
    if config.path is None or config.text is None:
        return False
    try:
        return not config.path.is_file() or _read(config.path) != config.text
    except (OSError, UnicodeDecodeError):
        return True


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
    """Builds a config from parsed TOML. `path` is where its relative paths start from."""
    for key in tables:
        if key not in _SECTIONS:
            raise ConfigError(unknown("table", key, _SECTIONS))
    if tables.get("version", 1) != 1:
        raise ConfigError("version: this hookgate reads version 1 of the config")
    custom = {name: _hook(name, table) for name, table in _each(tables, "hooks", HookTable).items()}
    config = Config(
        path=path,
        broker=_table(tables.get("broker", {}), BrokerTable, "broker"),
        limits=_table(tables.get("limits", {}), Limits, "limits"),
        tls=_table(tables["tls"], TlsTable, "tls") if "tls" in tables else None,
        log=_table(tables["log"], LogTable, "log") if "log" in tables else None,
        store=_table(tables.get("store", {}), StoreTable, "store"),
        console=_console(tables["console"], "tls" in tables) if "console" in tables else None,
        litellm=_litellm(tables["litellm"], "tls" in tables) if "litellm" in tables else None,
        hooks=hooks.BUILT_IN | custom,
        tools=_each(tables, "tools", Tool),
        plugins=_each(tables, "plugins", PluginTable),
        hosts=_each(tables, "hosts", Peer),
        admins=_each(tables, "admins", Peer),
        approvers=_each(tables, "approvers", ApproverTable),
        approvals=_table(tables.get("approvals", {}), ApprovalsTable, "approvals"),
    )
    for name, plugin in config.plugins.items():
        _check_plugin(f"plugins.{name}", plugin, config)
    return config


def _table(table: object, kind: type[T], where: str) -> T:
    if not isinstance(table, dict):
        raise ConfigError(f"{where}: expected a table")
    keys = set(kind.__struct_fields__) - {"revision"}  # Only the broker sets that field.
    for key in table:
        if key not in keys:
            raise ConfigError(f"{where}: {unknown('key', key, keys)}")
    try:
        return msgspec.convert(table, kind)
    except msgspec.ValidationError as error:
        raise ConfigError(where + _in_toml_words(error, kind)) from None


def _in_toml_words(error: msgspec.ValidationError, kind: type[Struct]) -> str:
    """Turns "Expected `object | null` - at `$.env`" into ".env: expected `table`"."""
    problem, _, key = str(error).partition(" - at `$")
    key = key.rstrip("`")
    for field in msgspec.structs.fields(kind):
        if key == f".{field.name}" and typing.get_origin(field.type) is Literal:
            problem = f"it must be {' or '.join(map(repr, typing.get_args(field.type)))}"
    problem = problem.replace(" | null", "").replace("`object`", "`table`")
    return f"{key}: {problem[0].lower()}{problem[1:]}"


def _each(tables: Mapping[str, Any], section: str, kind: type[T]) -> dict[str, T]:
    """Reads a section that has a table for each name, such as [plugins.NAME]."""
    entries = tables.get(section, {})
    if not isinstance(entries, dict):
        raise ConfigError(f"{section}: write each entry as [{section}.NAME]")
    for name in entries:
        # A tool's name is the host's to choose, and may be a glob.
        if kind is not Tool and not NAME.fullmatch(name):
            raise ConfigError(f"{section}.{name!r}: {NAME_RULE}")
    return {name: _table(table, kind, f"{section}.{name}") for name, table in entries.items()}


def _http_address(key: str, listen: str, example: str, has_tls: bool) -> Address:
    try:
        address = Address(listen)
    except ValueError:
        address = None
    if address is None or address.path:
        raise ConfigError(f'{key}: write HOST:PORT, as in "{example}"')
    if not address.local and not has_tls:
        raise ConfigError(f"{key}: {address} is beyond loopback, so it needs a [tls] table")
    return address


def _litellm(written: object, has_tls: bool) -> LiteLlmTable:
    table = _table(written, LiteLlmTable, "litellm")
    _http_address("litellm.listen", table.listen, LiteLlmTable().listen, has_tls)
    return table


def _console(written: object, has_tls: bool) -> ConsoleTable:
    table = _table(written, ConsoleTable, "console")
    address = _http_address("console.listen", table.listen, ConsoleTable().listen, has_tls)
    if address.host in ("0.0.0.0", "::") and not table.url:
        raise ConfigError(f"console.listen: {address} names no host, so console.url must name one")
    if table.url and not _CONSOLE_URL.fullmatch(table.url):
        raise ConfigError('console.url: write "https://HOST" or "https://HOST:PORT", with no path')
    return table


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
    for hook in plugin.hooks or ():
        if hook not in config.hooks:
            raise ConfigError(f"{where}.hooks: {unknown('hook', hook, config.hooks)}")
