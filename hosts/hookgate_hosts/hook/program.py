"""hookgate-hook: the command that a coding agent runs for each tool call and prompt.

An agent goes ahead when its hook crashes or hangs, so every path here ends in a reply or in
exit code 2 with a reason. Only a stop and the events of a session fail open.
Without a standby it is loaded anew for each event, so nothing slow is imported.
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
from hookgate_hosts.hook.asking import Asking
from hookgate_hosts.hook.options import TIMEOUT, UsageError, parse_options
from hookgate_hosts.hook.process import REFUSED, Outcome, Process

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_USAGE = """\
usage: hookgate-hook AGENT [--address ADDRESS] [--timeout SECONDS] [--config FILE]
                     [--token-file FILE] [--ca-file FILE] [--cert-file FILE] [--key-file FILE]
                     [--wait SECONDS] [--ask approvers] [--receipts ignore] [--standby FOLDER]
       hookgate-hook start --config FILE [--address ADDRESS] [--timeout SECONDS]

Reads the agent's hook event on standard input, and writes the reply that the agent expects.
`hookgate setup` adds it to each agent's settings. With --config, it starts the broker if none
is running. `start` does only that, for a program that has its own connection to the broker.
--wait is how long a call may wait for an approver. The agent's own timeout must be longer than
--timeout and --wait together. With --ask approvers, an agent's own prompt is not used.
With --receipts ignore, it asks the broker even if another hook has had the event decided.
With --standby, it leaves a process that does its work, and ends after two idle minutes."""


def run(process: Process) -> Outcome:
    if sys.argv[1:2] in (["-h"], ["--help"]):
        return Outcome(0, _usage())
    try:
        with Alarm(process) as alarm:
            if sys.argv[1:2] == ["start"]:
                return _start(parse_options(sys.argv[2:]), alarm)
            return _handle_event(process, alarm)
    except Exception as error:
        return Outcome(REFUSED, f"{UNCHECKED}: {_explain(error)}")


def _handle_event(process: Process, alarm: Alarm) -> Outcome:
    agent, options = parse_arguments(sys.argv[1:])
    timeout = float(options.get("timeout", TIMEOUT))
    # Without --wait, the agent's own timeout leaves no time for a person.
    alarm.begin(timeout, wait=float(options.get("wait", 0)))
    event = _parse_event(agent, process.read_input())
    if event.reads_files():
        process.before_reading_files()
    if not event.waits:
        alarm.begin(event.seconds(timeout))
    asking = Asking(event, options, alarm, is_guest=caller.is_guest(event, agent))
    reply = strict_json.write(_answer(event, asking), ascii_only=True)
    return Outcome(0, reply.decode(), went_well=not (asking.has_failed or alarm.has_rung))


def _answer(event: Event, asking: Asking) -> dict[str, Any]:
    try:
        ruling = event.judge(asking.decide_once())
    except Exception as error:
        asking.has_failed = True
        ruling = Ruling() if event.fails_open else Ruling.unchecked(_explain(error))
    asking.finish(ruling)
    return notes.deliver(event, event.reply(ruling), asking.notes)


def parse_arguments(arguments: list[str]) -> tuple[Agent, dict[str, str]]:
    agent = agents.load(arguments[0]) if arguments and arguments[0] in agents.NAMES else None
    if not isinstance(agent, Agent):
        raise UsageError("name the agent")
    return agent, parse_options(arguments[1:])


def _start(options: dict[str, str], alarm: Alarm) -> Outcome:
    from hookgate_hosts.hook import on_demand

    if "config" not in options:
        raise UsageError("start needs --config")
    alarm.begin(float(options.get("timeout", TIMEOUT)))
    on_demand.start_broker(options["config"], addresses(options.get("address")), alarm.deadline)
    return Outcome(0, "")


def _usage() -> str:
    return _USAGE.replace("AGENT", "|".join(agents.with_hook_command()))


def _parse_event(agent: Agent, data: bytes) -> Event:
    try:
        fields = strict_json.read_spelled(data.removeprefix(codecs.BOM_UTF8))
    except strict_json.Unreadable as error:
        raise ValueError(f"the hook's input is not JSON in UTF-8: {error}") from None
    return caller.event_from(agent, fields)


def _explain(error: Exception) -> str:
    if isinstance(error, UsageError):
        return f"{error}\n{_usage()}"
    return f"the hook's input has no {error}" if isinstance(error, KeyError) else str(error)
