"""tail, explain, status --watch, and the broker's own log."""

import json
import re
import signal
import subprocess
import sys

import pytest

from hookgate._protocol.decision import Step
from hookgate_broker.cli.commands.status import _bound
from hookgate_broker.cli.render.waterfall import waterfall
from hookgate_broker.journal import records
from hookgate_broker.journal.filter import Filter
from hookgate_broker.plugins.stats import Histogram
from operations.policy import HOSTILE, HOSTILE_SHOWN, config, json_lines, logged
from rig import HOOKGATE, tool_call, wait_until

UNSAFE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]")
TERMINAL = {"FORCE_COLOR": "1", "TERM": "xterm", "COLUMNS": "120"}


@pytest.fixture(scope="module")
def running(shared_rig):
    shared_rig.serve(config(shared_rig, log="payloads = true", shadow=True))
    return shared_rig


def tail(rig, *arguments):
    process = rig.start(*HOOKGATE, "tail", *arguments)
    process.wait_for("following decisions")
    return process


def decided(outcome, *steps):
    return records.DecisionRecord(
        1, None, "e", "h", "", "c", outcome, "", None, None, False, 9, steps
    )


def test_tail_follows_what_fits_its_filters_without_a_log(rig):
    rig.serve(config(rig, log=None))
    filters = "--hook before_tool_call --plugin gate --conversation a --outcome block --outcome ask"
    process, gate = tail(rig, "--json", *filters.split()), rig.client()
    gate.emit("message_received", {"message": {}, "conversationId": "a"})
    gate.emit("before_tool_call", tool_call("search", "a"))
    gate.emit("before_tool_call", tool_call("exec", "b", block="no"))
    wanted = [
        gate.emit("before_tool_call", tool_call("exec", "a", **{verdict: "why"})).event_id
        for verdict in ("block", "ask")
    ]
    wait_until(lambda: len(json_lines(process.log)) >= 2)
    assert [record["event_id"] for record in json_lines(process.log)] == wanted
    assert "parameters" not in process.log
    process.send_signal(signal.SIGINT)
    assert process.wait(30) == 0


@pytest.mark.parametrize(
    ("wanted", "admitted"),
    [
        (Filter(), [True, True, True]),
        (Filter(outcome=("block",)), [False, False, False]),
        (Filter(plugin=("trial",), outcome=("block",)), [True, True, False]),
        (Filter(plugin=("trial",), outcome=("pass",)), [False, False, False]),
        (Filter(plugin=("quiet",)), [False, False, True]),
        (Filter(hook=("other",)), [False, False, False]),
    ],
)
def test_a_shadow_verdict_is_found_whether_it_came_early_or_late(wanted, admitted):
    step = Step("trial", "judge", "block", 1, 0, shadow=True)
    early = decided("pass", step, Step("quiet", "check", "no_opinion", 1, 0))
    late = records.ShadowRecord(1, None, "e", "h", "c", step)
    admin = records.AdminRecord(1, None, "local", "restart", "quiet")
    assert [wanted.admits(record) for record in (early, late, admin)] == admitted


def test_control_characters_and_markup_are_shown_as_text(running):
    text, as_json = tail(running), tail(running, "--json")
    payload = tool_call(HOSTILE, HOSTILE, block=HOSTILE)
    event_id = running.client().emit("before_tool_call", payload).event_id
    text.wait_for(f"gate: {HOSTILE_SHOWN}\n")
    assert wait_until(lambda: json_lines(as_json.log))[0]["reason"] == HOSTILE
    explained = running.cli("explain", event_id).stdout
    assert f"conversation  {HOSTILE_SHOWN}\n" in explained
    record = running.cli("explain", event_id, "--json").stdout
    assert json.loads(record)["payload"] == payload
    for output in (text.log_path.read_bytes().decode(), as_json.log, explained, record):
        assert not UNSAFE.search(output)


def test_a_payload_indented_with_tabs_stays_json(running):
    process, payload = tail(running, "--json"), tool_call(text="a\tb")
    data = json.dumps(payload, indent="\t").encode()
    event_id = running.client().emit("before_tool_call", data).event_id
    assert wait_until(lambda: json_lines(process.log))[0]["payload"] == payload
    assert json.loads(running.cli("explain", event_id, "--json").stdout)["payload"] == payload


def test_tail_finds_a_conversation_whose_id_the_log_cuts(running):
    process = tail(running, "--conversation", name := "c" * 300)
    process.wait_for(running.client().emit("before_tool_call", tool_call("exec", name)).event_id)


def test_tail_shows_rewrites_shadow_verdicts_and_admin_actions(running):
    process = tail(running)
    running.client().emit("before_tool_call", tool_call("search"))
    running.client().emit("before_tool_call", tool_call("risky"))
    running.cli("reload")
    for text in (
        "gate.safe: rewrite",
        "trial.judge: block (shadow) too risky",
        "ADMIN  local: reload",
    ):
        process.wait_for(text)


def test_a_tail_that_stops_reading_holds_nothing_up_and_is_told_what_it_missed(rig):
    broker = rig.serve(config(rig, log="payloads = true"))
    process, gate = tail(rig), rig.client()
    process.send_signal(signal.SIGSTOP)
    for _ in range(40):
        assert gate.emit("before_tool_call", tool_call(text="x" * 2**20)).proceed
    process.send_signal(signal.SIGCONT)

    def accounted_for():
        missed = sum(map(int, re.findall(r"left out (\d+)", process.log)))
        return missed and missed + process.log.count("PASS") == 40

    wait_until(accounted_for)
    broker.terminate()
    assert (broker.wait(30), process.wait(30)) == (0, 1)
    assert "Traceback" not in process.log


def test_explain_finds_an_event_just_after_the_log_was_moved_aside(running, rig):
    event_id = running.client().emit("before_tool_call", tool_call()).event_id
    rig.write("moved.1", (running.dir / "decisions.jsonl").read_text())
    assert f"event {event_id}" in rig.cli("explain", event_id, "--log", "moved").stdout


def test_explain_draws_each_step_and_the_rewrite(running):
    decision = running.client().emit("before_tool_call", tool_call("search"))
    output = running.cli("explain", decision.event_id).stdout
    assert re.findall(r"gate\.(\w+) +(.+?) +[\d.]+ m?s +\|[ █]{24}\|", output) == [
        ("check", "no opinion"),
        ("safe", "rewrite"),
        ("check", "no opinion (second look)"),
    ]
    assert 'rewritten to  {"toolName":"search","parameters":{"safe":true}}' in output
    assert logged(running)[-1]["event_id"] == decision.event_id


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        ("explain nothing", 1, "there is no event 'nothing'"),
        ("explain x --log gone.jsonl", 2, "gone.jsonl: No such file"),
        ("explain x --config gone.toml", 2, "--log"),
        ("tail --hook before_toolcall", 2, "did you mean 'before_tool_call'"),
        ("tail --address unix:gone.sock", 1, "no broker answers"),
        ("status --watch --address unix:gone.sock", 1, "no broker answers"),
    ],
)
def test_a_mistake_is_named(running, arguments, code, message):
    result = running.cli(*arguments.split())
    assert (result.returncode, message in result.stderr) == (code, True), result.stderr


def test_the_waterfall_lines_up_wide_names():
    steps = Step("p", "检查", "no_opinion", 1, 0), Step("p", "abcd", "no_opinion", 1, 0)
    _, wide, narrow = waterfall("h", decided("pass", *steps)).splitlines()
    assert wide.replace("检查", "abcd") == narrow


@pytest.mark.parametrize(("microseconds", "shown"), [(210, "≤0.30 ms"), (90_000_000, ">20.00 s")])
def test_status_shows_a_quantile_as_a_bound_that_holds(microseconds, shown):
    (histogram := Histogram()).add(microseconds)
    assert _bound(histogram.quantile(0.5)) == shown


def test_a_watch_keeps_up_and_outlasts_the_broker(rig):
    broker = rig.serve(config(rig))
    table = rig.start(*HOOKGATE, "status", "--watch", env=TERMINAL)
    lines = rig.start(*HOOKGATE, "status", "--watch", "--json")
    for parameters in {}, {}, {"block": "no"}:
        rig.client().emit("before_tool_call", tool_call(**parameters))
    row = r"gate +up +1 +0 +3 +1 +0 +≤[\d.]+ m?s +≤[\d.]+ m?s +\d+ s ago"
    wait_until(lambda: re.search(row, re.sub("\x1b\\[[0-9;]*m", "", table.log)))
    wait_until(lambda: any(s["plugins"][0]["calls"] == 3 for s in json_lines(lines.log)))
    broker.terminate()
    table.wait_for("no broker answers")
    lines.wait_for('{"error":')
    assert "\x1b[2K" in table.log, "the table is redrawn in place"
    table.send_signal(signal.SIGINT)
    assert table.wait(30) == 0


def test_the_brokers_log_is_json_on_request(rig):
    rig.plugin("loud", f'plugin.on("session_end")(lambda _: plugin.logger.warning({HOSTILE!r}))')
    broker = rig.serve('[plugins.loud]\nscript = "loud.py"', "--log-format", "json", wait='"ready"')
    rig.client().emit("session_end", {"conversationId": "c"})
    broker.wait_for("forged")
    line = [json.loads(line) for line in broker.log.splitlines()][-1]
    assert (line["level"], line["plugin"]) == ("warning", "loud")
    assert not UNSAFE.search(line["message"])


def test_a_tail_ends_when_a_reload_takes_its_credential(rig):
    old, token = "o" * 20, rig.write("token", "o" * 20)
    broker = rig.serve('[admins.ops]\ntoken_file = "token"')
    process = rig.start(*HOOKGATE, "tail", env={"HOOKGATE_TOKEN": old})
    process.wait_for("following decisions")
    token.write_text("n" * 20)
    broker.send_signal(signal.SIGHUP)
    assert process.wait(30) == 1
    assert "does not know this token" in process.log
    assert "reload" not in process.log


def test_a_narrow_terminal_gets_every_column_unbroken(running):
    output = running.cli("status", env=TERMINAL | {"COLUMNS": "70"}).stdout
    for word in "replicas", "restarts", "failures", "last call":
        assert word in output


def test_log_lines_that_nobody_reads_are_dropped_and_counted(rig):
    program = """
        import logging, select, sys
        from hookgate_broker.cli import log_setup

        with log_setup.to_stderr("text"):
            for _ in range(20_000):
                logging.warning("x" * 100)
            print("not held up", flush=True)
            while not select.select([sys.stdin], [], [], 0.05)[0]:
                logging.warning("later")
    """
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([sys.executable, rig.write("log.py", program)], **pipes) as process:
        assert process.stdout.readline() == b"not held up\n"
        assert any(re.search(rb"left out \d+ lines", line) for line in process.stderr)
        process.communicate()
