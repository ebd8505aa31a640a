"""The tables of hookgate.toml, as types. docs/config.md explains each key."""

import os
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from hookgate._protocol.address import Address, addresses
from hookgate_broker.chain import hooks
from hookgate_broker.chain.hooks import Hook
from hookgate_broker.chain.limits import Limits, Positive
from hookgate_broker.errors import ConfigError
from hookgate_hosts.tools.describe import Tool

NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}")
NAME_RULE = 'a name is 1 to 64 ASCII letters, digits, "_", "." or "-"'

Seconds = Annotated[float, Meta(gt=0, le=86_400)]
Text = Annotated[str, Meta(min_length=1, pattern=r"^[^\x00]*$")]


class BrokerTable(Struct, frozen=True):
    """[broker]: where it listens, and how long it waits."""

    listen: Text | tuple[Text, ...] | None = None
    http: Text | None = None
    timeout: Seconds = 5.0
    event_timeout: Seconds = 10.0
    hang_timeout: Seconds = 10.0
    start_timeout: Seconds = 30.0


class TlsTable(Struct, frozen=True):
    """[tls]: the certificate for TCP listeners."""

    cert_file: Text
    key_file: Text
    client_ca_file: Text | None = None


class LogTable(Struct, frozen=True):
    """[log]: the decision log."""

    path: Text
    payloads: bool = False
    summaries: bool | None = None  # By default, they are on if the console is.
    max_bytes: Positive = 100 << 20
    keep: Positive = 5


class StoreTable(Struct, frozen=True):
    """[store]: where labels, counters and state are kept."""

    url: Text | None = None
    url_file: Text | None = None
    url_env: Text | None = None
    expire_after: Annotated[float, Meta(gt=0, le=3660 * 86_400)] = 7 * 86_400
    timeout: Seconds = 2.0


class ConsoleTable(Struct, frozen=True):
    """[console]: the web console, and the history that it shows."""

    listen: Text = "127.0.0.1:7440"
    url: Text | None = None
    keep_days: Annotated[float, Meta(gt=0, le=3660)] = 30
    max_decisions: Annotated[int, Meta(gt=0, le=10**9)] = 1_000_000


class LiteLlmTable(Struct, frozen=True):
    """[litellm]: the endpoint for LiteLLM's guardrail, and how long it waits for an approver."""

    listen: Text = "127.0.0.1:7441"
    wait: Annotated[float, Meta(ge=0, le=3600)] = 120.0


class Peer(Struct, frozen=True):
    """How a host, an admin or a separate service proves that it is this one."""

    token_file: Text | None = None
    token_env: Text | None = None
    certificate: Text | None = None

    @property
    def has_credential(self) -> bool:
        return bool(self.token_file or self.token_env or self.certificate)


class ApproverTable(Peer, frozen=True):
    """[approvers.NAME]: a person with a passphrase, or a program with a credential."""

    groups: tuple[Annotated[str, Meta(pattern=rf"^{NAME.pattern}\Z")], ...] = ()
    passphrase_hash: Text | None = None


class ApprovalsTable(Struct, frozen=True):
    """[approvals]: how long approvals and grants last, and how many approvals may be live."""

    expire_after: Annotated[float, Meta(gt=0, le=30 * 86_400)] = 3600
    grant_for: Annotated[float, Meta(gt=0, le=30 * 86_400)] = 8 * 3600
    per_conversation: Positive = 32
    per_caller: Positive = 256
    bytes_per_caller: Positive = 256 << 20


class PluginTable(Peer, frozen=True):
    """[plugins.NAME]: a plugin's entry. The broker starts it, or it is a separate service."""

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
    on_store_failure: Literal["fail", "forget"] | None = None
    keep_state: bool | None = None
    mode: Literal["enforce", "shadow"] = "enforce"
    settings: dict[str, Any] = {}
    # Not a key of the file. A reload raises it if something outside this entry calls for a restart.
    revision: int = 0

    @property
    def may_forget(self) -> bool:
        """Whether its handlers go on without their state if the store cannot answer."""
        if self.on_store_failure is None:
            return self.builtin == "shell"  # It is made to work with what its process remembers.
        return self.on_store_failure == "forget"

    @property
    def keeps_state(self) -> bool:
        """Whether those of its values that outlast a conversation never expire."""
        if self.keep_state is None:
            return self.builtin == "pins"  # With its pin gone, a changed tool would pass for new.
        return self.keep_state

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
    def openclaw_path(self) -> str | None:
        """The PATH of a command that runs `hookgate-plugin --openclaw PATH`."""
        words = [part for word in self.command or () for part in word.split("=", 1)]
        programs = {os.path.basename(word) for word in words}
        if "--openclaw" in words[:-1] and programs & {"hookgate-plugin", "cli.js"}:
            return words[words.index("--openclaw") + 1]
        return None

    @property
    def restart_key(self) -> str:
        """Equal for two entries if a process started for one can go on under the other."""
        program = self.argv, self.revision
        # As text, since to Python 1 equals true, and the order of a table's keys means nothing.
        return repr(
            (program, self.env, self.replicas, self.hooks, self.settings, self.has_credential)
        )


class HookTable(Struct, frozen=True):
    """[hooks.NAME]: a custom hook."""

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
    store: StoreTable = field(default_factory=StoreTable)
    console: ConsoleTable | None = None
    litellm: LiteLlmTable | None = None
    hooks: Mapping[str, Hook] = field(default_factory=lambda: hooks.BUILT_IN)
    tools: Mapping[str, Tool] = field(default_factory=dict)
    plugins: Mapping[str, PluginTable] = field(default_factory=dict)
    hosts: Mapping[str, Peer] = field(default_factory=dict)
    admins: Mapping[str, Peer] = field(default_factory=dict)
    approvers: Mapping[str, ApproverTable] = field(default_factory=dict)
    approvals: ApprovalsTable = field(default_factory=ApprovalsTable)
    open_registration: bool = False
    text: str | None = None  # Of its file, when that was loaded.
    # For a replay, which leaves out the log and some plugins: the config before it did so.
    as_written: "Config | None" = None
    # For a replay: the plugins whose handlers all decide, even those that subscribe as shadows.
    wholly_enforced: frozenset[str] = frozenset()

    @property
    def directory(self) -> Path:
        return self.path.parent if self.path else Path.cwd()

    @property
    def summaries(self) -> bool:
        """Whether each record has a one-line summary of its call."""
        if self.log and self.log.summaries is not None:
            return self.log.summaries
        return self.console is not None

    @property
    def console_url(self) -> str | None:
        """Where people open the console, with no slash at the end. None if it is off."""
        if self.console is None:
            return None
        if self.console.url:
            return self.console.url.rstrip("/")
        return f"{'https' if self.tls else 'http'}://{self.console.listen}"

    def resolve(self, path: str) -> Path:
        return self.directory / os.path.expanduser(path)

    def listen(self, override: str | list[str] | None = None) -> list[Address]:
        """The addresses to listen on. A relative socket path in the file starts from its folder."""
        try:
            if override:
                return addresses(override)
            return addresses(self.broker.listen, str(self.directory) if self.broker.listen else "")
        except ValueError as error:
            raise ConfigError(f"listen: {error}") from None
