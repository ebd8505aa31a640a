"""hookgate-hook: the command that a coding agent runs for each tool call and prompt.

An agent goes ahead when its hook crashes or hangs, so every path here ends in a reply or in
exit code 2 with a reason. Only a stop and the events of a session fail open.
A process starts per call, so nothing slow is imported.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]  # `signal` would load `enum`.
import codecs
import gc
import os
import sys
import time

from hookgate._protocol import strict_json
from hookgate._protocol.address import addresses
from hookgate._protocol.credentials import Credentials
from hookgate.adapters.base.ruling import UNCHECKED, Ruling
from hookgate_hosts import agents
from hookgate_hosts.agents.base import Agent, Event
from hookgate_hosts.hook import caller, http_client, notes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from hookgate_hosts.agents.base import Decide

TIMEOUT = 20.0
CREDENTIAL_FILES = ("token_file", "ca_file", "cert_file", "key_file")
_OPTIONS = ("address", "timeout", "config", "receipts", *CREDENTIAL_FILES)

_USAGE = """\
usage: hookgate-hook AGENT [--address ADDRESS] [--timeout SECONDS] [--config FILE]
                     [--token-file FILE] [--ca-file FILE] [--cert-file FILE] [--key-file FILE]
                     [--receipts ignore]
       hookgate-hook start --config FILE [--address ADDRESS] [--timeout SECONDS]

Reads the agent's hook event on standard input, and writes the reply that the agent expects.
`hookgate setup` adds it to each agent's settings. With --config, it starts the broker if none
is running. `start` does only that, for a program that has its own connection to the broker.
With --receipts ignore, it asks the broker even if another hook has had the event decided."""


class _OutOfTime(Exception):
    """Not a TimeoutError, which code that handles OSError would swallow."""


def main() -> int:
    gc.freeze()  # Or Python would search all that it has loaded for garbage as it exits.
    if sys.argv[1:2] in (["-h"], ["--help"]):
        print(_usage())
        return 0
    try:
        if sys.argv[1:2] == ["start"]:
            return _start(_parse_options(sys.argv[2:]))
        agent, options = parse_arguments(sys.argv[1:])
        timeout = float(options.pop("timeout", TIMEOUT))
        deadline = _set_alarm(timeout)
        event = _read(agent)
        if event.seconds(timeout) != timeout:
            deadline = _set_alarm(event.seconds(timeout))
        reply = strict_json.write(_answer(event, options, deadline), ascii_only=True)
        print(reply.decode(), flush=True)
    except Exception as error:
        # The one refusal that every agent takes, whatever the event.
        print(f"{UNCHECKED}: {_explain(error)}", file=sys.stderr)
        return 2
    return 0


def _answer(event: Event, options: dict[str, str], deadline: float) -> dict[str, Any]:
    all_notes: list[str] = []  # One event may take several decisions.

    def decide(hook: str, payload: dict[str, Any]) -> Ruling:
        ruling = _decide(options, hook, strict_json.write(payload), deadline, event.needs_broker)
        all_notes.extend(ruling.notes)
        return ruling

    try:
        ruling = event.judge(_once(event, options, decide))
    except Exception as error:
        ruling = Ruling() if event.fails_open else Ruling.unchecked(_explain(error))
    _signal.setitimer(_signal.ITIMER_REAL, 0)
    return notes.deliver(event, event.reply(ruling), all_notes)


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
    return options


def _start(options: dict[str, str]) -> int:
    from hookgate_hosts.hook import on_demand

    if "config" not in options:
        raise ValueError(f"start needs --config\n{_usage()}")
    deadline = _set_alarm(float(options.get("timeout", TIMEOUT)))
    on_demand.start_broker(options["config"], addresses(options.get("address")), deadline)
    return 0


def _usage() -> str:
    return _USAGE.replace("AGENT", "|".join(agents.with_hook_command()))


def _set_alarm(timeout: float) -> float:
    """Returns the broker's deadline: earlier, so that its reason can name the slow plugin."""
    if not 0 < timeout <= 86_400:
        raise ValueError("--timeout must be a positive number of seconds, a day at most")

    def expire(*_: object) -> None:
        raise _OutOfTime(f"there was no decision within {timeout:g} s")

    _signal.signal(_signal.SIGALRM, expire)
    _signal.setitimer(_signal.ITIMER_REAL, timeout)
    return time.monotonic() + max(timeout - 1, timeout * 0.75)


def _read(agent: Agent) -> Event:
    try:
        fields = strict_json.read_spelled(sys.stdin.buffer.read().removeprefix(codecs.BOM_UTF8))
    except strict_json.Unreadable as error:
        raise ValueError(f"the hook's input is not JSON in UTF-8: {error}") from None
    return caller.event_from(agent, fields)


def _once(event: Event, options: dict[str, str], decide: Decide) -> Decide:
    """`decide`, by way of receipts where the agent may run a second hook of ours."""
    stamp = event.agent.stamp(event.fields)
    if stamp is None or not caller.may_have_second_hook(event):
        return decide
    from hookgate_hosts.hook.receipts import Receipts

    brokers = [str(broker) for broker in addresses(options.get("address"))]
    may_repeat = options.get("receipts") != "ignore"
    return Receipts([brokers, stamp], " ".join(sys.argv), decide, may_repeat).decide


def _decide(
    options: dict[str, str], hook: str, payload: bytes, deadline: float, needs_broker: bool
) -> Ruling:
    """A refusal that is no plugin's decision also says what the user should run."""
    problem: Exception | str
    try:
        decision = emit(options, hook, payload, deadline, needs_broker)
    except (OSError, ValueError, _OutOfTime) as error:
        problem = error
        ruling = Ruling()
    else:
        ruling = Ruling.of(hook, decision)
        if not (ruling.refusal and decision["failure"]):
            return ruling
        problem = decision["reason"]
    from hookgate_hosts.hook import on_demand

    unchecked = Ruling.unchecked(on_demand.with_remedy(problem, options.get("config")))
    unchecked.notes = ruling.notes
    return unchecked


def emit(
    options: dict[str, str], hook: str, payload: bytes, deadline: float, needs_broker: bool = True
) -> dict[str, Any]:
    address = options.get("address")
    brokers = addresses(address)
    credentials = Credentials(**{name: options.get(name) for name in CREDENTIAL_FILES})
    if all(broker.path for broker in brokers):
        if "config" in options or not needs_broker:
            try:
                return http_client.emit(
                    brokers, credentials, hook, payload, deadline, connect_seconds=0
                )
            except http_client.NoBroker:
                if not needs_broker:
                    raise
                from hookgate_hosts.hook import on_demand

                on_demand.start_broker(options["config"], brokers, deadline)
        return http_client.emit(brokers, credentials, hook, payload, deadline)
    # Only a Unix socket has the HTTP endpoint beside it.
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    from hookgate import Client

    with Client(address, credentials=credentials) as client:
        left = max(deadline - time.monotonic(), 0.001)
        return client.emit(hook, payload, timeout=left)._to_spelled_dict()


def _explain(error: Exception) -> str:
    return f"the hook's input has no {error}" if isinstance(error, KeyError) else str(error)
