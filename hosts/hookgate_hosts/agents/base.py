"""A coding agent that runs the hook command, and the events that it sends."""

from __future__ import annotations

import enum
import os
import sys

from hookgate.adapters.base.ruling import Ruling, origin
from hookgate_hosts.agents.host import Host

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Mapping
    from pathlib import Path
    from typing import Any, ClassVar

    from hookgate_hosts.agents.turn import Turn

    Json = dict[str, Any]
    Decide = Callable[[str, Json], Ruling]  # Emits a payload on a hook.

TRIAL_TOOL = "hookgate_doctor"  # The name in the call that `doctor` sends. No such tool exists.


class Form(enum.Enum):
    """How a file holds hooks. Each has a class in the `install` folder."""

    GROUPS = enum.auto()  # JSON, with a list of groups of handlers for each event.
    CODEX = enum.auto()  # GROUPS, and two changes to the config.toml beside them.
    HANDLERS = enum.auto()  # JSON, with a list of handlers for each event.
    PROXIED = enum.auto()  # The same, and the MCP servers in `mcp_file` go behind the proxy.
    TOML = enum.auto()
    PLUGIN = enum.auto()  # A program of ours, which runs the hook.
    LISTED_PLUGIN = enum.auto()  # The same, and the config beside it must list it.


class Managed:
    """The administrator's file, whose hooks the agent runs for every user.

    `form` is given if it is not that of the user's file. `switches` are settings that are fixed
    there, in the table `section`, so that a user cannot get around the hook. `command_key` is a
    second key for the hook's command. `gap` is a way around it that remains, for `doctor`.
    """

    def __init__(
        self,
        path: str,
        macos: str = "",
        form: Form | None = None,
        section: str = "",
        switches: Mapping[str, bool] | None = None,
        command_key: str = "",
        gap: str = "",
    ) -> None:
        self.path = macos if macos and sys.platform == "darwin" else path
        self.form = form
        self.section = section
        self.switches = switches or {}
        self.command_key = command_key
        self.gap = gap


class Layout:
    """Where an agent keeps its hooks, and how it writes them.

    The file is `file` in the folder that the environment's `variable` names, or else in `folder`.
    `fail_closed` goes into the handlers whose failure must refuse, and `extra` into all of ours.
    `manual_step` is what only the user can do.
    `signs` are folders that show that a user has the agent, if the file's own folder does not.
    """

    def __init__(
        self,
        variable: str,
        folder: str,
        file: str,
        fail_closed: Mapping[str, object],
        extra: Mapping[str, object] | None = None,
        timeout_units_per_second: int = 1,
        allows_comments: bool = False,
        manual_step: str = "",
        form: Form = Form.GROUPS,
        managed: Managed | None = None,
        signs: tuple[str, ...] = (),
        mcp_file: str = "",
    ) -> None:
        self.variable = variable
        self.folder = folder
        self.file = file
        self.fail_closed = fail_closed
        self.extra = extra or {}
        self.timeout_units_per_second = timeout_units_per_second
        self.allows_comments = allows_comments
        self.manual_step = manual_step
        self.form = form
        self.managed = managed
        self.signs = signs
        self.mcp_file = mcp_file

    def user_folder(self) -> str:
        return os.environ.get(self.variable) or os.path.expanduser(self.folder)


class Agent(Host):
    """A host that runs a command for each event. The defaults are those that most agents share."""

    events: ClassVar[Mapping[str, type[Event]]]  # By the agent's own names.
    # Those that cost too much to install for everyone. A user may add the hook to them by hand.
    extra_events: ClassVar[Mapping[str, type[Event]]] = {}
    layout: ClassVar[Layout]
    shell_tool: ClassVar[str]
    # Whether some notes must wait for a later event, and only a prompt shows that a turn is new.
    needs_memory: ClassVar[bool] = False
    has_prompt: ClassVar[bool] = False  # Whether a hook can have it ask its user about a call.

    def event_name(self, fields: Json) -> object:
        return fields.get("hook_event_name")

    def check_sender(self, fields: Json) -> None:
        """Raises ValueError if the event is plainly from an agent that reads replies otherwise.

        One field that a new release adds or drops must never be enough for that.
        """

    def sent(self, fields: Json) -> bool:
        """Whether this agent sent an event to a hook that was installed for another. See GUESTS."""
        return False

    def stamp(self, fields: Json) -> object:
        """What tells an event from an earlier one with the same content, or None."""
        keys = ("timestamp", "tool_use_id", "prompt_id", "turn_id", "agent_id", "source", "reason")
        stamps = [fields.get(key) for key in keys]
        return stamps if any(stamps) else None

    def no_objection(self) -> Json:
        """The reply to an event that we do not know, and that is not about a tool."""
        return {}

    def refusal_of_any_event(self, reason: str) -> Json | None:
        """The reply when the hook cannot start, if exit code 2 does not refuse every event."""
        return None

    def project(self, fields: Json) -> str | None:
        """The root of the session's project, where the event's `cwd` may have moved from it."""
        return None

    def origin(self, fields: Json) -> Json:
        """The part of a payload that says where the event comes from."""
        return origin(
            self.name,
            fields.get("session_id"),
            fields.get("cwd"),
            projectDir=self.project(fields),
            permissionMode=fields.get("permission_mode"),
            agentType=fields.get("agent_type"),
            agentId=fields.get("agent_id"),
        )

    def trial_call(self, event_name: str, cwd: str) -> Json:
        """A harmless tool call as the agent would send it, for `doctor`."""
        return {
            "hook_event_name": event_name,
            "session_id": "hookgate-doctor",
            "cwd": cwd,
            "tool_name": TRIAL_TOOL,
            "tool_input": {},
        }

    def refusal_in(self, reply: object) -> str:
        """The reason in the reply to a trial call. It is empty if the call would run."""
        match reply:
            case {"hookSpecificOutput": {"permissionDecisionReason": str(reason)}}:
                return reason
            case {"reason": str(reason)}:
                return reason
        return ""

    def gaps(self, path: Path, settings: Json) -> Iterable[str]:
        """What the agent lets no hook check, and what the user can do about it, for `doctor`."""
        return ()

    def switched_off(self, path: Path, settings: Json) -> Iterable[str]:
        """Each setting that turns hooks off, in the settings file or near it, for `doctor`."""
        return ()


class Event:
    """One event from an agent. Each subclass maps one kind to a payload and to a reply.

    No reply is safe on all agents. "allow" only marks a rewrite on Codex, and skips the user's
    prompt on Claude Code. "ask" prompts on Claude Code, runs the tool on Codex, and overrides a
    policy's denial on Gemini CLI. An empty reply is no opinion on each of them.
    """

    hook: ClassVar[str]
    fails_open: ClassVar[bool] = False  # Whether the agent goes on if the event cannot be checked.
    needs_broker: ClassVar[bool] = True  # Whether to start a broker for it, or to wait for one.
    is_optional: ClassVar[bool] = False  # Whether to send it only if a plugin would see it.
    waits: ClassVar[bool] = False  # Whether it may wait for an approver, on top of its `seconds`.
    spare_seconds: ClassVar[float] = 10  # How much longer than the hook the agent is told to wait.

    @classmethod
    def seconds(cls, timeout: float) -> float:
        """How long the hook waits for a decision, given its --timeout."""
        return timeout

    def __init__(self, agent: Agent, fields: Json) -> None:
        self.agent = agent
        self.fields = fields

    def can_ask(self) -> bool:
        """Whether the agent can put a plugin's question about this event to its own user."""
        return False

    def reads_files(self) -> bool:
        """Whether `judge` may read what the agent is about to read, such as a mentioned file."""
        return False

    def payload(self) -> Json:
        """The hook's own fields. The agent adds where they come from."""
        raise NotImplementedError

    def judge(self, decide: Decide) -> Ruling:
        """Asks the broker. An event that stands for several actions may ask several times."""
        return decide(self.hook, self.payload() | self.agent.origin(self.fields))

    def reply(self, ruling: Ruling) -> Json:
        raise NotImplementedError

    def takes_notes(self, reply: Json) -> bool:
        """Whether `add_notes` can make this reply bring words to the model."""
        return False

    def add_notes(self, reply: Json, text: str) -> Json:
        own = reply.get("hookSpecificOutput", {})
        return reply | self.specific(**own, additionalContext=text)

    def turn(self) -> Turn:
        from hookgate_hosts.agents.turn import Turn  # Most events need none.

        conversation = self.agent.origin(self.fields)["conversationId"]
        return Turn(conversation, self.fields.get("agent_id"))

    def refuse(self, reason: str) -> Json:
        # Half an emoji would make the whole reply unreadable to Codex.
        return self.refusal(reason.encode(errors="replace").decode())

    def refusal(self, reason: str) -> Json:
        return {"decision": "block", "reason": reason}

    def specific(self, **fields: Any) -> Json:
        """A reply whose fields belong to this one kind of event."""
        name = self.agent.event_name(self.fields)
        return {"hookSpecificOutput": {"hookEventName": name, **fields}}
