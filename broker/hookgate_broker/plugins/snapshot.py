"""Who subscribes to what. A snapshot is built when something changes, and is never changed."""

import fnmatch
import functools
import json
import re
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from msgspec import Struct

from hookgate_broker.chain.handlers import Handler, Stage, stages
from hookgate_broker.chain.hooks import Hook
from hookgate_broker.config.model import Config
from hookgate_broker.plugins.pool import Pool
from hookgate_hosts.tools.describe import Tools

_LONGEST_CACHED_SUBJECT = 255  # A host chooses subjects, and must not fill memory with them.


class Snapshot(Struct, frozen=True):
    """Everything that an event needs, as it stood when the event arrived."""

    config: Config
    tools: Tools
    chains: Mapping[str, "Chain"]
    pools: Mapping[str, Pool]

    def wants(self, hook: str) -> bool:
        """Whether a plugin would see an event on a built-in hook. An absent required one would."""
        chain = self.chains.get(hook)
        return chain is not None and chain.hook.is_built_in and bool(chain.everything.handlers())

    def wanted_hooks(self) -> list[str]:
        return [hook for hook in self.chains if self.wants(hook)]


class Selection(NamedTuple):
    """The handlers for one event: those that decide it, in order, and those that are told."""

    stages: tuple[Stage, ...]
    observers: tuple[Handler, ...]

    def handlers(self) -> list[Handler]:
        deciding = [handler for stage in self.stages for handler in stage]
        return [*deciding, *self.observers]


class Chain:
    """One hook's handlers. `everything` is all of them, whatever they match.

    `on_case_miss` is told when a plugin is left out of an event only because of upper and lower
    case in its globs.
    """

    def __init__(
        self, hook: Hook, handlers: Iterable[Handler], on_case_miss: Callable[[Handler, str], None]
    ) -> None:
        self.hook = hook
        self._on_case_miss = on_case_miss
        # With no globs the pattern is empty, and so matches every subject.
        self._handlers = [
            (handler, re.compile("|".join(map(fnmatch.translate, handler.match))))
            for handler in sorted(handlers, key=lambda handler: (-handler.priority, handler.plugin))
        ]
        self.everything = _order([handler for handler, _ in self._handlers])
        self._cached = functools.lru_cache(maxsize=1024)(self._select)

    def select(self, subject: object, tool_kind: str) -> Selection:
        """The handlers that match an event, given its value of the hook's match field."""
        if not isinstance(subject, str):
            if isinstance(subject, list | dict):
                return self.everything  # No glob can tell, so no guard may be left out.
            subject = "" if subject is None else json.dumps(subject)
        if len(subject) > _LONGEST_CACHED_SUBJECT:
            return self._select(subject, tool_kind)
        return self._cached(subject, tool_kind)

    def _select(self, subject: str, tool_kind: str) -> Selection:
        matched = []
        missed_by_case = []
        for handler, globs in self._handlers:
            if handler.tool_kinds and tool_kind not in handler.tool_kinds:
                continue
            if globs.match(subject):
                matched.append(handler)
            elif any(fnmatch.fnmatchcase(subject.lower(), glob.lower()) for glob in handler.match):
                missed_by_case.append(handler)
        for handler in missed_by_case:
            # A plugin may have a handler for each spelling.
            if not any(other.plugin == handler.plugin and other.match for other in matched):
                self._on_case_miss(handler, subject)
        return _order(matched)


def _order(handlers: list[Handler]) -> Selection:
    return Selection(
        stages(handler for handler in handlers if handler.kind != "observe"),
        tuple(handler for handler in handlers if handler.kind == "observe"),
    )
