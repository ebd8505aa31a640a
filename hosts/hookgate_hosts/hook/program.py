"""hookgate-hook: the command that a coding agent runs for each tool call and prompt.

An agent goes ahead when its hook crashes or hangs, so every path here ends in a reply or in
exit code 2 with a reason. Only a stop and the events of a session fail open.
A process starts per call, so nothing slow is imported.
"""

from __future__ import annotations

import codecs
import sys

from hookgate._protocol import strict_json
from hookgate._protocol.address import addresses
from hookgate.adapters.base.ruling import UNCHECKED, Ruling
from hookgate_hosts import agents
from hookgate_hosts.agents.base import Agent, Event
from hookgate_hosts.hook import caller, notes
from hookgate_hosts.hook.alarm import Alarm
from hookgate_hosts.hook.asking import CREDENTIAL_FILES, Asking

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

TIMEOUT = 20.0
_OPTIONS = ("address", "timeout", "wait", "ask", "config", "receipts", *CREDENTIAL_FILES)

_USAGE = """\
usage: hookgate-hook AGENT [--address ADDRESS] [--timeout SECONDS] [--config FILE]
                     [--token-file FILE] [--ca-file FILE] [--cert-file FILE] [--key-file FILE]
                     [--wait SECONDS] [--ask approvers] [--receipts ignore]
       hookgate-hook start --config FILE [--address ADDRESS] [--timeout SECONDS]

Reads the agent's hook event on standard input, and writes the reply that the agent expects.
`hookgate setup` adds it to each agent's settings. With --config, it starts the broker if none
is running. `start` does only that, for a program that has its own connection to the broker.
--wait is how long a call may wait for an approver. The agent's own timeout must be longer than
--timeout and --wait together. With --ask approvers, an agent's own prompt is not used.
With --receipts ignore, it asks the broker even if another hook has had the event decided."""


def run() -> int:
    """Returns the exit code. Whatever it prints must be flushed by then."""
    if sys.argv[1:2] in (["-h"], ["--help"]):
        print(_usage(), flush=True)
        return 0
    try:
        if sys.argv[1:2] == ["start"]:
            return _start(_parse_options(sys.argv[2:]))
        agent, options = parse_arguments(sys.argv[1:])
        timeout = float(options.get("timeout", TIMEOUT))
        # Without --wait, the agent's own timeout leaves no time for a person.
        wait = float(options.get("wait", 0))
        alarm = Alarm(timeout, wait)
        event = _read(agent)
        if not event.waits:
            alarm = Alarm(event.seconds(timeout))
        asking = Asking(event, options, alarm, is_guest=caller.is_guest(event, agent))
        reply = strict_json.write(_answer(event, asking), ascii_only=True)
        print(reply.decode(), flush=True)
    except Exception as error:
        # The one refusal that every agent takes, whatever the event.
        print(f"{UNCHECKED}: {_explain(error)}", file=sys.stderr, flush=True)
        return 2
    return 0


def _answer(event: Event, asking: Asking) -> dict[str, Any]:
    try:
        ruling = event.judge(asking.decide_once())
    except Exception as error:
        ruling = Ruling() if event.fails_open else Ruling.unchecked(_explain(error))
    asking.finish(ruling)
    return notes.deliver(event, event.reply(ruling), asking.notes)


def parse_arguments(arguments: list[str]) -> tuple[Agent, dict[str, str]]:
    agent = agents.load(arguments[0]) if arguments and arguments[0] in agents.NAMES else None
    if not isinstance(agent, Agent):
        raise ValueError(f"name the agent\n{_usage()}")
    return agent, _parse_options(arguments[1:])


def _parse_options(arguments: list[str]) -> dict[str, str]:
    options = {}
    words = iter(arguments)
    for word in words:
        flag, _, value = word.partition("=")
        name = flag.removeprefix("--").replace("-", "_")
        value = value or next(words, "")
        if name not in _OPTIONS or flag[:2] != "--" or not value:
            raise ValueError(f"{flag} is not an option, or has no value\n{_usage()}")
        options[name] = value
    if options.get("ask", "approvers") != "approvers":
        raise ValueError(f"--ask takes only the value approvers\n{_usage()}")
    return options


def _start(options: dict[str, str]) -> int:
    from hookgate_hosts.hook import on_demand

    if "config" not in options:
        raise ValueError(f"start needs --config\n{_usage()}")
    deadline = Alarm(float(options.get("timeout", TIMEOUT))).deadline
    on_demand.start_broker(options["config"], addresses(options.get("address")), deadline)
    return 0


def _usage() -> str:
    return _USAGE.replace("AGENT", "|".join(agents.with_hook_command()))


def _read(agent: Agent) -> Event:
    try:
        fields = strict_json.read_spelled(sys.stdin.buffer.read().removeprefix(codecs.BOM_UTF8))
    except strict_json.Unreadable as error:
        raise ValueError(f"the hook's input is not JSON in UTF-8: {error}") from None
    return caller.event_from(agent, fields)


def _explain(error: Exception) -> str:
    return f"the hook's input has no {error}" if isinstance(error, KeyError) else str(error)
