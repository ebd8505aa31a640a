import io
import json
import signal
import subprocess

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hookgate_broker.config.load import from_tables
from hookgate_broker.lifecycle import builtin_guards
from hookgate_broker.replay import cases
from hookgate_broker.replay.isolated_broker import private_config
from operations.policy import HOSTILE, HOSTILE_SHOWN, config, logged, replay
from rig import HOOKGATE, free_port, is_gone, tool_call, wait_until

NEW_GATE = """
    @plugin.guard("before_tool_call", priority=10)
    def check(event):
        if "ask" in event.parameters:
            return ask("other words")

    @plugin.on("before_tool_call", match=["search"])
    def safe(event):
        event.parameters["safe"] = 1

    plugin.on("message_received")(lambda event: answer({"text": "PONG"}))
"""


def case(payload, expected=None, **more):
    line = {"hook": "before_tool_call", "payload": payload, **more}
    return json.dumps(line | ({"expected": expected} if expected else {})) + "\n"


def gist(events):
    return [(e["status"], e["expected"], e["outcome"], *e["plugins"], *e["fields"]) for e in events]


@pytest.fixture(scope="module")
def production(shared_rig):
    """A broker that goes on running, with an address, an HTTP port and a log of its own."""
    rig, broker = shared_rig, f'listen = "unix:gate.sock"\nhttp = "127.0.0.1:{free_port()}"'
    text = config(rig, log="payloads = true", broker=broker, shadow=True)
    rig.serve(text + '[admins.ops]\ntoken_env = "OPS"', env={"OPS": "o" * 20})
    for tool, parameters in [
        ("risky", {}),
        ("exec", {"block": "no"}),
        ("exec", {"ask": "sure?"}),
        ("search", {}),
        ("crash", {}),
    ]:
        rig.client().emit("before_tool_call", tool_call(tool, **parameters))
    rig.client().emit("message_received", {"message": {}})
    return rig


def test_a_replay_opens_no_endpoint_for_litellm(rig):
    rig.write("gateway.token", "g" * 20)
    rig.write("hookgate.toml", '[litellm]\n[hosts.gateway]\ntoken_file = "gateway.token"\n')
    case = {"hook": "before_tool_call", "payload": tool_call("ls"), "expected": "pass"}
    rig.write("cases.jsonl", json.dumps(case))
    result = rig.cli("replay", "cases.jsonl")
    assert result.returncode == 0, result.stderr


def test_a_replay_beside_the_real_broker_takes_nothing_of_its(production):
    before = (production.dir / "decisions.jsonl").read_text().count('"type":"decision"')
    result = production.run(*HOOKGATE, "replay", "decisions.jsonl")
    assert result.returncode == 0, result.stderr
    assert "5 the same" in result.stdout
    assert "--enforce trial" in result.stderr
    assert (production.dir / "decisions.jsonl").read_text().count('"type":"decision"') == before
    assert production.status("gate", env={"HOOKGATE_TOKEN": "o" * 20})["restarts"] == 0
    refused = production.cli("replay", "decisions.jsonl", "--listen", "unix:./gate.sock")
    assert "is the real broker's address" in refused.stderr


def test_enforcing_a_shadow_shows_what_it_would_break(production):
    code, events, summary = replay(production, "decisions.jsonl", "--enforce", "trial")
    assert (code, gist(events)[0]) == (1, ("changed", "pass", "block", "trial"))
    assert summary["changes"] == [
        {"plugins": ["trial"], "expected": "pass", "outcome": "block", "count": 1}
    ]


def test_lifted_blocks_rewrites_and_answers_are_changes_and_outages_are_not(production):
    production.plugin("gate", NEW_GATE, name="new.py")
    production.write("new.toml", '[plugins.gate]\nscript = "new.py"')
    arguments = "decisions.jsonl", "--config", "new.toml", "--jobs", "4"
    code, events, _ = replay(production, *arguments)
    assert code == 1
    assert gist(events) == [
        ("changed", "block", "pass", "gate"),
        ("changed", "pass", "pass", "gate", "parameters.safe"),
        ("outage", "block", "pass", "gate"),
        ("changed", "answer", "answer", "gate", "answer.text"),
    ]
    *_, summary = replay(production, *arguments, "--ignore", "*.safe", "--ignore", "answer")
    assert summary["changed"] == 1


def test_a_rewrite_that_turns_a_guard_shares_the_blame(production):
    production.plugin(
        "strip", 'plugin.on("before_tool_call", priority=50)(lambda e: e.parameters.clear())'
    )
    production.plugin("stamp", 'plugin.on("before_tool_call")(lambda e: e.parameters.update(a=1))')
    names = "gate", "strip", "stamp"
    production.write("more.toml", "".join(f'[plugins.{n}]\nscript = "{n}.py"\n' for n in names))
    _, events, _ = replay(production, "decisions.jsonl", "--config", "more.toml")
    assert gist(events)[:2] == [
        ("changed", "pass", "pass", "stamp", "parameters.a"),
        ("changed", "block", "pass", "gate", "strip"),
    ]


def test_a_plugin_that_was_skipped_when_recorded_has_not_changed_its_policy(rig):
    rig.plugin("flaky", 'plugin.guard("before_tool_call")(lambda e: block(open("rule").read()))')
    entry = '[plugins.flaky]\nscript = "flaky.py"\non_failure = "skip"\n'
    rig.serve(entry + '[log]\npath = "log"\npayloads = true')
    assert rig.client().emit("before_tool_call", tool_call()).proceed
    rig.write("rule", "no")
    assert rig.client().emit("before_tool_call", tool_call()).outcome == "block"
    code, events, _ = replay(rig, "log")
    assert (code, gist(events)) == (0, [("outage", "pass", "block", "flaky")])


def test_a_replay_that_compared_nothing_is_not_a_success(production):
    [outage] = [record for record in logged(production) if record["failure"]]
    code, _, summary = replay(production, "-", input=json.dumps(outage))
    assert (code, summary["outage"]) == (2, 1)


def test_a_record_cut_at_any_byte_is_torn_and_not_bad():
    payload = r'{"n": [-1.5e-7, true, null], "t": "密\\ \ud83d \ud83d\ude00"}'
    line = f'{{"type":"decision","version":1,"payload":{payload}}}'.encode()
    data = b"\n".join(line[:size] for size in range(1, len(line)))
    assert {item.status for item in cases.read(io.BytesIO(data), 10_000)} == {"torn"}


def test_half_an_emoji_in_a_name_is_shown_as_its_escape():
    [read] = cases.read(io.BytesIO(case({}, name="a\ud83d").encode()), 10_000)
    assert read.name == r"a\ud83d"


def test_typed_cases_are_checked_and_a_failure_is_not_the_expected_block(production):
    lines = [
        case(tool_call(block="no"), "block"),
        case(tool_call("risky"), "block", name="only a shadow objects"),
        case(tool_call("crash"), "block"),
        case(tool_call(ask="sure?")),
        case(tool_call()),
    ]
    code, events, summary = replay(production, "-", input="".join(lines))
    assert (code, summary["same"], summary["unchecked"]) == (1, 1, 2)
    assert (events[0]["line"], events[0]["name"]) == (2, "only a shadow objects")
    assert gist(events) == [
        ("changed", "block", "pass"),
        ("failed", "block", "block", "gate"),
        ("unchecked", None, "ask", "gate"),
    ]


def test_an_ask_that_names_approvers_is_shown_and_counted_as_an_ask(rig):
    rig.plugin("g", 'plugin.guard("before_tool_call")(lambda _: ask("sure?", approvers=["ops"]))')
    rig.write("hookgate.toml", '[plugins.g]\nscript = "g.py"')
    lines = [case(tool_call(), expected) for expected in ("ask", "pass", None)]
    _, events, summary = replay(rig, "-", "--all", input="".join(lines))
    assert [event["status"] for event in events] == ["same", "changed", "unchecked"]
    assert {event["outcome"] for event in events} == {"ask"}
    assert summary["outcomes"] == {"ask": 3}


def test_each_bad_line_is_reported_with_its_number_and_the_rest_run(production):
    good = case(tool_call(block=HOSTILE), "pass")
    problems = {
        good[:40].encode(): "it is not one JSON object on one line",
        b"[1]": "it is not a JSON object",
        b'{"payload": {}}': "missing required field `hook`",
        case(tool_call(), expect="block").strip().encode(): "did you mean 'expected'?",
        case(tool_call(), "allow").strip().encode(): "unknown outcome 'allow'",
        b'{"hook": "session_ned", "payload": {}}': "did you mean 'session_end'?",
        case({"parameters": {}}).strip().encode(): "toolName",
        b'{"hook": "session_end", "payload": {"conversationId": "caf\xe9"}}': "not UTF-8",
        b'{"payload": ' + b"[" * 1_000_000: "nested too deep",
        b'{"type": "decision", "version": 1}': "missing required field",
    }
    (production.dir / "bad").write_bytes(b"\n".join([*problems, good.encode()]))
    result = production.cli("replay", "bad")
    assert result.returncode == 2
    reported = [line for line in result.stderr.splitlines() if line.startswith("bad:")]
    for number, (line, problem) in enumerate(zip(reported, problems.values(), strict=True), 1):
        assert line.startswith(f"bad:{number}: ") and problem in line
    assert f"pass -> block  gate: {HOSTILE_SHOWN}\n" in result.stdout
    assert "Could not replay 10:\n       10 with a mistake" in result.stdout


def test_a_log_without_payloads_is_not_a_success(rig):
    rig.serve(config(rig))
    rig.client().emit("before_tool_call", tool_call())
    result = rig.cli("replay", "decisions.jsonl")
    assert result.returncode == 2
    assert "set payloads = true" in result.stdout


def test_a_separate_service_connects_to_the_replay_or_is_left_out_by_name(rig):
    rig.write("hookgate.toml", '[plugins.far]\ntoken_file = "absent.token"')
    rig.write("cases", case(tool_call(), "block"))
    result = rig.cli("replay", "cases")
    assert (result.returncode, "'far' is a separate service" in result.stderr) == (2, True)
    assert replay(rig, "cases", "--without", "far")[0] == 1
    script = rig.plugin("far", 'plugin.guard("before_tool_call")(lambda event: block("no"))')
    rig.service(script, env={"HOOKGATE_ADDRESS": "unix:replay.sock"}, wait=False)
    assert replay(rig, "cases", "--listen", "unix:replay.sock")[0] == 0


def test_a_plugin_that_cannot_start_is_shown_with_its_output(rig):
    rig.write("broken.py", "raise SystemExit('no rules file')")
    rig.write("hookgate.toml", '[plugins.broken]\nscript = "broken.py"')
    result = rig.cli("replay", "-", input=case(tool_call(), "block"))
    assert result.returncode == 2
    assert "plugin 'broken' exits with 1:\n    no rules file" in result.stderr


def test_a_terminal_gets_a_progress_bar_and_sigterm_cleans_up(rig):
    rig.write("hookgate.toml", config(rig, shadow=True))
    rig.write("cases", case(tool_call()) + case(tool_call(hold=True)))
    env = {"FORCE_COLOR": "1", "TERM": "xterm", "TMPDIR": str(rig.dir)}
    process = rig.start(*HOOKGATE, "replay", "cases", "--enforce", "trial", env=env)
    process.wait_for("line 1")
    children = psutil.Process(process.pid).children()
    process.send_signal(signal.SIGTERM)
    assert process.wait(30) == 1
    wait_until(lambda: all(is_gone(child.pid) for child in children))
    assert not list(rig.dir.glob("hookgate-*"))
    assert "Traceback" not in process.log


def test_memory_stays_flat(rig):
    rig.write("hookgate.toml", "")
    line = case(tool_call(text="x" * 2000), "block").encode()
    command = [*HOOKGATE, "replay", "-", "--jobs", "50"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL}
    with subprocess.Popen(command, cwd=rig.dir, env=rig.env, **pipes) as process:
        resident = []
        for count in 2_000, 20_000:
            process.stdin.writelines([line] * count)
            resident.append(psutil.Process(process.pid).memory_info().rss)
    assert process.returncode == 1
    assert resident[1] - resident[0] < 4 << 20


@given(
    st.lists(st.text(), min_size=1, max_size=5),
    st.sampled_from(["\n", "\r\n", "\r", " \n\n"]),
    st.sampled_from(["utf-8", "utf-8-sig"]),
)
def test_files_read_the_same_however_they_were_saved(texts, ending, encoding):
    lines = [{"hook": "h", "payload": {"t": text}, "expected": "Cancel"} for text in texts]
    data = ending.join(json.dumps(line, ensure_ascii=False) for line in lines).encode(encoding)
    read = list(cases.read(io.BytesIO(data), 10_000))
    assert [json.loads(case.payload)["t"] for case in read] == texts
    assert {case.expected for case in read} == {"block"}


@given(st.lists(st.sampled_from(["\ud83d", "\ude00", "\\", "ud83d", "\ud7ff", '"'])).map("".join))
def test_half_an_emoji_reaches_the_broker_byte_for_byte(text):
    [read] = cases.read(io.BytesIO(case({"t": text}, name="😀").encode()), 10_000)
    assert (read.payload, read.name) == (json.dumps({"t": text}).encode(), "😀")


def test_an_overlong_line_is_refused_alone():
    data = "x" * 1000 + "\n" + case(tool_call())
    long, good = cases.read(io.BytesIO(data.encode()), 200)
    assert (long.line, long.status, good.line) == (1, "bad", 2)


def test_a_typed_file_may_have_comments_and_a_null_name_and_an_array_is_named():
    case = b'{"hook": "h", "payload": {}, "name": null}\n'
    items = list(cases.read(io.BytesIO(b"# why\n// " + case + case + b"[\n"), 1000))
    assert items[0] == cases.Case(3, "", "h", b"{}", None)
    assert "JSON array" in items[1].problem


def test_a_replayed_guard_protects_the_files_that_the_replay_leaves_out():
    plugins = {"paths": {"builtin": "paths"}, "trial": {"script": "trial.py", "mode": "shadow"}}
    whole = from_tables({"log": {"path": "decisions.jsonl"}, "plugins": plugins})
    told = builtin_guards.variables("paths", private_config(whole, (), (), None))
    assert told == builtin_guards.variables("paths", whole)
    assert "decisions.jsonl" in told["HOOKGATE_TABLES"]
    assert "trial.py" in told["HOOKGATE_TABLES"]
