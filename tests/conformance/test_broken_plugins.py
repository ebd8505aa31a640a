"""Each plugin here is a correct one with one mistake made in its source."""

import asyncio
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from hookgate_broker.conformance import features, suite

HERE = Path(__file__).parent
LOADS = "json.loads(event.payload, parse_float=Decimal)"
DUMPS = "to_json(payload).encode()"
SEND = "outbox.put(pb.AttachRequest(replies=[reply]))"
PING = 'if frame.HasField("ping"):'
RUN = "plugin.run()"


class Mistake(NamedTuple):
    check: str
    right: str
    wrong: str
    problem: str
    source: str = "minimal.py"


def patched_sdk(check, patch, problem):
    wrong = f"from hookgate._plugin import connection, runner\n{patch}\n{RUN}"
    return Mistake(check, RUN, wrong, problem, "on_sdk.py")


MISTAKES = {
    "no token": Mistake("register", ", metadata=metadata", "", 'lacks "authorization: Bearer'),
    "own id": Mistake("register", 'os.environ["HOOKGATE_PLUGIN_ID"]', '"me"', "registered as 'me'"),
    "no kind": Mistake("register", ", kind=pb.KIND_ON", "", "its kind must be on, guard or"),
    "one handler": Mistake("register", ', "message_received"):', ",):", "all of message_received"),
    "pong first": Mistake("register", "register=register", "pong={}", "frame has no `register`"),
    "registers twice": Mistake("no-opinion", "[reply]", "[reply], register=register", "twice"),
    "no verdict": Mistake("no-opinion", "(verdict=pb.VERDICT_NO_OPINION)", "()", "has no verdict"),
    "32-bit ids": Mistake(
        "no-opinion", "reply.id = call_id", "reply.id = call_id % 2**32", "which no call"
    ),
    "replies twice": Mistake("no-opinion", SEND, f"{SEND}; {SEND}", "replied twice"),
    "never blocks": Mistake(
        "block",
        "pb.VERDICT_BLOCK",
        "pb.VERDICT_NO_OPINION",
        'verdict should be "block", but is "no_opinion"',
    ),
    "blocks for ask": Mistake("ask", "_ASK", "_BLOCK", 'verdict should be "ask", but is "block"'),
    "answer is not JSON": Mistake(
        "answer", 'to_json(payload["m', 'str(payload["m', "its answer is not JSON"
    ),
    "fails open": Mistake(
        "error", "error=repr(error)", "verdict=pb.VERDICT_NO_OPINION", "has no `error`"
    ),
    "crashes": Mistake("error", "except Exception", "except KeyError", "exited with 1 before"),
    "sends only parameters": Mistake(
        "rewrite", DUMPS, "json.dumps(parameters).encode()", "rewrite is not a valid payload"
    ),
    "cannot remove": Mistake(
        "rewrite", "parameters.pop(", "parameters.get(", "parameters.drop should not be there"
    ),
    "drops unknown keys": Mistake(
        "unknown-keys",
        DUMPS,
        'json.dumps({"toolName": name, "parameters": parameters}).encode()',
        "only parameters may be rewritten",
    ),
    "folds case": Mistake(
        "key-case",
        'payload["toolName"]',
        '{k.lower(): v for k, v in payload.items()}["toolname"]',
        'verdict should be "block"',
    ),
    "doubles": Mistake(
        "numbers",
        LOADS,
        "json.loads(event.payload, parse_int=lambda text: int(float(text)))",
        "parameters.id should be 9007199254740993, but is 9007199254740992",
    ),
    "fractions as doubles": Mistake(
        "numbers",
        "parse_float=Decimal",
        "parse_float=float",
        "amounts.0 should be 0.12345678901234567890123, but is 0.12345678901234568",
    ),
    "latin-1": Mistake("text", LOADS, 'json.loads(event.payload.decode("latin-1"))', "naÃ¯ve"),
    "mends surrogates": Mistake(
        "half-emoji",
        DUMPS,
        'json.dumps(payload, ensure_ascii=False).encode(errors="replace")',
        'but is "cut here ?"',
    ),
    "room for one payload": Mistake("large", "-1)", "17 << 20)", "before a reply"),
    "never sleeps": Mistake("deadline", "time.sleep(", "abs(", "did not wait on `sleep`"),
    "strict frames": Mistake(
        "unknown-fields",
        PING,
        f"assert frame.ListFields()\n        {PING}",
        "exited with 1 before a reply",
    ),
    "no pong": Mistake("ping", PING, "if False:", "passed without a pong"),
    "always stuck": Mistake("ping", "Pong()", "Pong(stuck=True)", "says `stuck`"),
    "first call only": Mistake(
        "many-calls", "frame.calls:", "frame.calls[:1]:", "without a reply to call 2 of 200"
    ),
    "ping or calls": Mistake(
        "many-calls",
        PING,
        f"{PING[:-1]} and not frame.calls:",
        "without a pong for a ping that came with",
    ),
    "dies on cancel": Mistake(
        "deadline", PING, f"assert not frame.cancelled\n        {PING}", "exited with 1"
    ),
    "accepted or calls": Mistake(
        "first-frame",
        "= frame.accepted",
        "= frame.accepted; continue",
        "passed without a reply",
    ),
    "lingers": Mistake(
        "stream-end",
        "\nserve()",
        "\ntry: serve()\nfinally: time.sleep(100)",
        "without a new stream or an exit",
    ),
    "replies across streams": patched_sdk(
        "stream-end",
        "Runner, runners, send = runner.Runner, [], runner.Runner._send\n"
        "Runner.close = lambda self: None\n"
        "connection.Runner = lambda plugin: runners.append(Runner(plugin)) or runners[-1]\n"
        "Runner._send = lambda _, id, r: send(runners[-1], id, r)",
        "which no call on this stream has",
    ),
    "keeps old settings": patched_sdk(
        "reconnect",
        "configure = plugin._configure\n"
        "plugin._configure = lambda settings: configure(plugin._settings or settings)",
        "parameters.stamp should be",
    ),
    "retries refusals": patched_sdk("refusal", "connection._REFUSALS.clear()", "tried again"),
    "leaves after goodbye": Mistake(
        "shutdown",
        "    options = ",
        "    import signal\n"
        "    last = pb.AttachRequest(goodbye={}), None\n"
        "    signal.signal(signal.SIGTERM, lambda *_: list(map(outbox.put, last)))\n"
        "    options = ",
        "closed the stream before a reply",
    ),
    "no rule": Mistake("rule", "rule=given", "reason=given", "`rule` should be"),
    "sorts notes": Mistake("notes", 'given["notes"]', 'sorted(given["notes"])', "`notes` should"),
    "caller from the payload": Mistake(
        "caller", "call.event.caller", 'json.loads(call.event.payload)["caller"]', "is 'forged'"
    ),
    "unset labels as none": Mistake(
        "labels",
        "yield pb.StoreRequest(get_labels=pb.GetLabels())",
        "call",
        "replied before it had the result of a `get_labels`",
    ),
    "adds no label": Mistake("labels", ", add_labels=added", "", "`add_labels` should be"),
    "one scope": Mistake("count", 'given["scope"].upper()', '"ALL"', "the counter should be"),
    "no call id": Mistake("count", "request.call_id =", "request.id =", "which is no call"),
    "no pong while waiting": Mistake(
        "count", PING, f"{PING[:-1]} and not waiting:", "without a pong while it waits"
    ),
    "rounds values": Mistake(
        "state",
        "value=result.value",
        "value=json.dumps(json.loads(result.value, parse_int=float)).encode()",
        "the value should be",
    ),
    "results in order": Mistake(
        "store-order",
        "resume(result.call_id, waiting.pop(result.call_id), result)",
        "resume(min(waiting), waiting.pop(min(waiting)), result)",
        "passed without a reply",
    ),
    "failure as zero": Mistake(
        "store-error",
        "waiting.pop(call_id, None)",
        "resume(call_id, waiting.pop(call_id), pb.StoreResult())",
        "whose count never came",
    ),
    "trusts an old broker": Mistake(
        "old-broker", "revision < 1", "False", "its `caller` handler gave a verdict"
    ),
}


async def failures(command, mistake):
    # Silence is the only mistake that costs the whole timeout. Any other ends the wait at once.
    timeout = 5 if "without" in mistake.problem else 60
    checks = [suite.CHECKS[name] for name in dict.fromkeys(["register", mistake.check])]
    return [result async for result in suite.run(command, checks, timeout) if result.problem]


@pytest.fixture(scope="module")
def reports(shared_rig):
    """All in one process, since starting the command would cost more than most checks do."""
    commands = {}
    for name, mistake in MISTAKES.items():
        source = (HERE / mistake.source).read_text()
        assert source.count(mistake.right) == 1, name
        path = shared_rig.write(f"{name}.py", source.replace(mistake.right, mistake.wrong))
        commands[name] = sys.executable, str(path)

    async def run_all():
        turns = asyncio.Semaphore(4)

        async def run(name):
            async with turns:
                return name, await failures(commands[name], MISTAKES[name])

        # Those that wait in silence go first, so that the others run meanwhile.
        names = sorted(MISTAKES, key=lambda name: "without" not in MISTAKES[name].problem)
        found = dict(await asyncio.gather(*map(run, names)))
        await suite.await_other_tasks(30)
        return found

    return asyncio.run(run_all())


@pytest.mark.timeout(300)  # The first test waits for them all.
@pytest.mark.parametrize("name", MISTAKES)
def test_a_broken_plugin_fails_for_the_right_reason(reports, name):
    [failure] = reports[name]
    assert failure.check.name == MISTAKES[name].check, failure
    assert MISTAKES[name].problem in failure.problem


def test_each_optional_check_has_a_plugin_that_fails_it():
    assert set(features.CHECKLIST.checks) <= {mistake.check for mistake in MISTAKES.values()}
