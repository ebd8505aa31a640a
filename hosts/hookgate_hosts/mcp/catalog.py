"""Which of a server's tools the plugins on tools_listed let a client see, and so call.

Every page that a client lists is checked and remembered. If a call names a tool that has not been
checked lately, the proxy lists the server's tools itself first. So the answer does not depend on
what the client has listed.
"""

import asyncio
import math
import time
from collections import Counter
from typing import NamedTuple, TypeGuard

from hookgate import AsyncClient
from hookgate.adapters.base.ruling import Ruling
from hookgate_hosts.mcp import messages
from hookgate_hosts.mcp.conversation import Conversation
from hookgate_hosts.mcp.link import Failed, Link
from hookgate_hosts.mcp.messages import Json, field
from hookgate_hosts.mcp.rulings import Withheld, emit, ruling_of, unchecked

_HOOK = "tools_listed"
_FRESH_SECONDS = 60.0  # A plugin, or a server, can change its mind and tell nobody.
_WANTED_SECONDS = 1.0  # For how long the broker's word that no plugin subscribes is good.
_MAX_PAGES = 1000
_MAX_TOOLS = 100_000
_NEVER = -math.inf


class Listed(NamedTuple):
    """A tool as the server defined it, when it was asked, and what plugins made of it."""

    definition: Json
    asked_at: float
    removed: bool
    rewritten: bool


class Catalog:
    """One session's checked tools. `is_watched` says whether a plugin sees its lists.

    With `errors_only`, none does, and the tools are kept only for their schemas.
    """

    def __init__(
        self, gate: AsyncClient, conversation: Conversation, link: Link, *, errors_only: bool
    ) -> None:
        self.is_watched = False
        self._gate = gate
        self._conversation = conversation
        self._link = link
        self._errors_only = errors_only
        self._tools: dict[str, Listed] = {}
        self._changed_at = _NEVER
        self._refreshed_at = _NEVER
        self._emitted_at = _NEVER
        self._first_page_at = _NEVER
        self._is_wanted = False
        self._wanted_at = _NEVER
        self._refreshing = asyncio.Lock()

    def changed(self) -> None:
        """What has been checked so far no longer counts."""
        self._changed_at = time.monotonic()

    async def check_page(self, params: object, page: object, asked_at: float) -> Json:
        """The result of tools/list as the client may have it. Raises Withheld."""
        if field(params, "cursor") is None:
            self._first_page_at = asked_at
        try:
            return await self._check_page(page, asked_at)
        except Withheld:
            self.changed()  # Its tools may have passed before.
            raise

    async def _check_page(self, page: object, asked_at: float) -> Json:
        tools = field(page, "tools")
        if not isinstance(page, dict) or not _are_tools(tools):
            raise unchecked("the server's list of tools is not valid")
        ruling = Ruling()
        if await self._ask_if_wanted():
            ruling = await self._emit(tools, lastPage=not page.get("nextCursor"))
        if ruling.refusal:
            raise Withheld(ruling.refusal)
        shown = ruling.value if ruling.rewritten else tools
        self._remember(tools, shown, asked_at)
        checked = {key: value for key, value in page.items() if key.casefold() != "tools"}
        if ruling.rewritten and "ttlMs" in page:  # No cache may keep one caller's version.
            checked |= {"ttlMs": 0, "cacheScope": "private"}
        return checked | {"tools": shown}

    async def admit(self, call: Json) -> Listed | None:
        """The tool that a call names, if it is known. Raises Withheld if it may not be called."""
        name = call["params"]["name"]
        if self._wanted_at < time.monotonic() - _WANTED_SECONDS:
            await self._ask_if_wanted()
        since = max(self._changed_at, time.monotonic() - _FRESH_SECONDS)
        if not self._knows(name, since):
            async with self._refreshing:
                await self._refresh(call, since)
        tool = self._tools.get(name)
        if not self.is_watched:
            return tool
        if tool is not None and tool.asked_at > since:
            is_refused = tool.removed
        else:
            # The server may take another spelling of a removed tool's name.
            is_refused = any(other.removed for other in self._tools.values())
        if is_refused:
            raise Withheld(f"hookgate blocked this call: {name!r:.200} is not in the list of tools")
        return tool

    async def _ask_if_wanted(self) -> bool:
        """Whether any plugin subscribes. What passed before one did has not been checked."""
        if self._errors_only:
            return False
        # A late answer counts as a yes.
        is_wanted = await self._gate.wants(_HOOK, timeout=_WANTED_SECONDS / 2)
        if is_wanted != self._is_wanted:
            self._tools.clear()
            self._refreshed_at = _NEVER
            self._emitted_at = _NEVER
            self.is_watched = False
        self._is_wanted = is_wanted
        self._wanted_at = time.monotonic()
        return is_wanted

    def _knows(self, name: str, since: float) -> bool:
        tool = self._tools.get(name)
        return self._refreshed_at > since or (tool is not None and tool.asked_at > since)

    async def _refresh(self, call: Json, since: float) -> None:
        name = call["params"]["name"]
        if self._knows(name, since):  # Another call has done it meanwhile.
            return
        started = time.monotonic()
        if self._is_wanted and not self.is_watched and self._emitted_at <= since:
            # An empty list shows whether a plugin matches this server, and that the broker is up.
            ruling = await self._emit([], lastPage=False)
            if ruling.refusal and not self.is_watched:
                raise Withheld(ruling.refusal)
        needs_schema = self._link.server.mirrors_arguments and messages.stateless(call)
        try:
            if self.is_watched or needs_schema:
                await self._list_all(call)
        except Withheld:
            # A later page that is withheld says nothing against this tool.
            if self.is_watched and not self._is_listed_since(name, started):
                raise
            if self.is_watched:
                return
        self._refreshed_at = started

    def _is_listed_since(self, name: str, moment: float) -> bool:
        return name in self._tools and self._tools[name].asked_at >= moment

    async def _list_all(self, call: Json) -> None:
        params: Json = {}
        if messages.stateless(call):
            keys = "protocolVersion", "clientCapabilities", "clientInfo"
            meta = call["params"]["_meta"]
            names = [messages.META + key for key in keys]
            params["_meta"] = {name: meta[name] for name in names if name in meta}
        for _ in range(_MAX_PAGES):
            asked_at = time.monotonic()
            try:
                response = await self._link.ask("tools/list", params)
            except Failed as error:
                raise unchecked(str(error)) from None
            if "error" in response:
                raise unchecked("the server would not list its tools")
            page = await self.check_page(params, response["result"], asked_at)
            if not page.get("nextCursor"):
                return
            params = params | {"cursor": page["nextCursor"]}
        raise unchecked(f"the server's list of tools has over {_MAX_PAGES:,} pages")

    async def _emit(self, tools: list[Json], **context: object) -> Ruling:
        conversation = self._conversation
        payload = conversation.payload(
            {"server": conversation.server_name, "tools": tools}, **context
        )
        started = time.monotonic()
        decision = await emit(self._gate, _HOOK, payload)
        if not decision.failure:
            self.is_watched = bool(decision.trace)
            self._emitted_at = started
        return ruling_of(_HOOK, decision)

    def _remember(self, tools: list[Json], shown: list[Json], asked_at: float) -> None:
        if len(self._tools) + len(tools) > _MAX_TOOLS:
            raise unchecked(f"the server has listed over {_MAX_TOOLS:,} tools")
        # If two tools share a name and one is removed, a call could reach either.
        removed = Counter(tool["name"] for tool in tools) - Counter(tool["name"] for tool in shown)
        versions = {tool["name"]: tool for tool in shown}
        for tool in tools:
            name = tool["name"]
            on_earlier_page = self._is_listed_since(name, self._first_page_at)
            stays_removed = on_earlier_page and self._tools[name].removed
            if not stays_removed and not self._is_listed_since(name, asked_at):
                rewritten = versions.get(name) != tool
                self._tools[name] = Listed(tool, asked_at, name in removed, rewritten)


def _are_tools(value: object) -> TypeGuard[list[Json]]:
    return isinstance(value, list) and all(isinstance(field(tool, "name"), str) for tool in value)
