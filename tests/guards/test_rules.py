import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from hookgate._protocol import wire
from hookgate_broker.state import limits
from hookgate_broker.testing import Harness
from hookgate_guards._base.entry import Entry
from hookgate_guards._base.settings import SetupError
from rig import require_guard, tool_call, wait_until

rules = require_guard("rules")


def decide(payload, *table, hook="before_tool_call", hooks=None):
    listed = [{"reason": f"rule {n}", "hook": hook} | rule for n, rule in enumerate(table)]
    config = {"plugins": {"rules": {"settings": {"rules": listed}}}, "hooks": hooks or {}}
    return Harness(rules.build(Entry("rules", tables=config)), config=config).emit(hook, payload)


def test_a_rule_gives_its_verdict_and_reason_only_when_it_holds():
    rule = {"when": 'tool_name == "pay" && parameters.amount > 100', "verdict": "ask"}
    for amount in (101, 100.5):
        decision = decide(tool_call("pay", amount=amount), rule)
        assert (decision.outcome, decision.reason) == ("ask", "rule 0")
    assert decide(tool_call("pay", amount=100), rule).proceed
    assert decide(tool_call("other"), rule).proceed


def test_a_block_wins_over_an_earlier_ask():
    decision = decide(tool_call(), {"when": "true", "verdict": "ask"}, {"when": "true"})
    assert (decision.outcome, decision.reason) == ("block", "rule 1")


@pytest.mark.parametrize(
    "when", ["parameters.missing == 1", "parameters.text", "parameters.text > 1", "command == ''"]
)
def test_an_evaluation_error_is_a_failure_and_never_a_pass(when):
    decision = decide(tool_call(text="a", command=5), {"when": when})
    assert (decision.outcome, decision.failure) == ("block", "error")


@pytest.mark.parametrize("when", ["{'a': true}[parameters.t]", "'a'.matches(parameters.t + '(')"])
def test_an_evaluation_error_logs_none_of_the_events_values(when, caplog):
    decision = decide(tool_call(t="hunter2"), {"when": when})
    assert "cannot be evaluated" in caplog.text
    assert "hunter2" not in caplog.text + decision.reason


def test_an_evaluation_error_names_the_key_that_the_rule_wanted(caplog):
    decide(tool_call(), {"when": "parameters.amount > 1"})
    assert '"amount"' in caplog.text


def test_a_missing_key_can_be_given_a_default():
    assert decide(tool_call(), {"when": "parameters.?amount.orValue(0) > 1"}).proceed


def test_a_rule_sees_all_of_a_text():
    rule = {"when": 'text.lowerAscii().contains("机密 x")'}
    decision = decide({"message": {"text": "a\0b 机密 X"}}, rule, hook="message_sending")
    assert (decision.outcome, decision.failure) == ("block", None)


def test_rules_work_on_the_operators_own_hooks():
    hooks = {"deploy": {"verdicts": ["block"]}}
    rule = {"when": 'payload.env == "prod"'}
    assert decide({"env": "prod"}, rule, hook="deploy", hooks=hooks).reason == "rule 0"
    assert decide({"env": "dev"}, rule, hook="deploy", hooks=hooks).proceed


@pytest.mark.parametrize("odd", ["cut \ud83d", 10**400, -(10**400), {"\udc00": ["\ud83d"]}])
def test_a_value_that_cel_cannot_hold_does_not_keep_a_rule_from_being_evaluated(odd):
    rule = {"when": "parameters.amount > 100"}
    assert decide(tool_call("pay", amount=1, note=odd), rule).proceed
    decision = decide(tool_call("pay", amount=101, note=odd), rule)
    assert (decision.outcome, decision.failure) == ("block", None)


def test_a_huge_integer_compares_as_huge_and_a_cut_text_keeps_its_words():
    rule = {"when": 'parameters.amount > 100 && parameters.note.contains("now")'}
    assert decide(tool_call("pay", amount=10**400, note="\ud83d now"), rule).reason == "rule 0"
    assert decide(tool_call("pay", amount=-(10**400), note="now"), rule).proceed


def gate(*table):
    config = {"plugins": {"rules": {"settings": {"rules": list(table)}}}}
    return Harness(rules.build(Entry("rules", tables=config)), config=config)


def test_a_rule_sees_the_caller_the_addresses_and_a_failure():
    when = 'caller == "ci" && failed && urls.exists(u, u.startsWith("http:"))'
    harness = gate({"hook": "after_tool_call", "when": when, "note": "Use https."})
    call = tool_call("WebFetch", url="http://example.com")

    def notes(payload, caller):
        return [note.text for note in harness.emit("after_tool_call", payload, caller=caller).notes]

    assert notes(call | {"error": "refused"}, "ci") == ["Use https."]
    assert notes(call | {"error": "refused"}, "dana") == []
    assert notes(call | {"result": "ok"}, "ci") == []


def test_one_rule_labels_a_conversation_and_another_reads_it():
    harness = gate(
        {"hook": "after_tool_call", "when": 'paths.exists(p, p.endsWith(".csv"))', "label": "pii"},
        {"when": '"pii" in labels', "reason": "no", "name": "private"},
    )
    harness.emit("after_tool_call", tool_call("Read", "one", file_path="a.csv"))
    assert harness.emit("before_tool_call", tool_call("mail", "one")).rule == "private"
    assert harness.emit("before_tool_call", tool_call("mail", "two")).proceed


def test_a_count_is_kept_for_each_value_of_by():
    count = {"over": 2, "per": 60, "by": "command"}
    harness = gate({"name": "loop", "when": "true", "count": count, "reason": "again?"})
    calls = [tool_call(command=command) for command in "aabab"]
    rules_hit = [harness.emit("before_tool_call", call).rule for call in calls]
    assert rules_hit == [None, None, None, "loop", None]


def test_rules_work_when_a_session_starts_and_before_the_agent_stops():
    harness = gate(
        {"hook": "session_start", "when": "true", "note": "Use tabs."},
        {"hook": "before_stop", "when": 'attempt == 1 && !text.contains("ok")', "reason": "Test."},
    )
    assert harness.emit("session_start", {"conversationId": "c"}).notes[0].text == "Use tabs."
    assert harness.emit("before_stop", {"attempt": 1}).reason == "Test."
    assert harness.emit("before_stop", {"attempt": 1, "message": {"text": "ok"}}).proceed


def test_a_rule_in_shadow_mode_changes_nothing_even_if_it_fails():
    shadow = {"mode": "shadow", "reason": "no", "note": "never seen"}
    harness = gate(
        shadow | {"name": "strict", "when": "true"},
        shadow | {"name": "broken", "when": "parameters.missing"},
    )
    decision = harness.emit("before_tool_call", tool_call())
    assert (decision.outcome, decision.notes) == ("pass", [])


LIVE = """
    [log]
    path = "log.jsonl"
    [plugins.policy]
    builtin = "rules"
    [[plugins.policy.settings.rules]]
    name = "mail-rate"
    when = 'tool_name == "mail" && !has(parameters.labels)'
    count = { over = 20, per = 3600, scope = "caller" }
    reason = "20 an hour"
    [[plugins.policy.settings.rules]]
    name = "trial"
    mode = "shadow"
    when = 'tool_name == "pay"'
    reason = "no payments"
"""


def test_a_broker_counts_exactly_records_a_shadow_and_spares_other_hooks(rig):
    rig.serve(LIVE)
    client = rig.client()
    assert client.emit("before_tool_call", tool_call("pay")).proceed
    wait_until(lambda: '"rule":"trial"' in (rig.dir / "log.jsonl").read_text())
    assert rig.cli("status").stdout.count("(shadow)") == 1  # The rule is, and the plugin is not.
    assert client.emit("before_stop", {"attempt": 1}).trace == []
    assert not (rig.dir / "hookgate.db").exists()  # A key named labels is not the variable.

    with ThreadPoolExecutor(25) as pool:
        sent = pool.map(lambda _: client.emit("before_tool_call", tool_call("mail")), range(25))
        assert sorted(str(decision.rule) for decision in sent) == ["None"] * 20 + ["mail-rate"] * 5


@pytest.mark.parametrize("junk", [5, [5], [{"hook": [], "mode": "shadow", "when": "true"}]])
def test_check_names_the_key_of_malformed_rules(rig, junk):
    as_toml = json.dumps(junk).replace('":', '" =')
    rig.write("hookgate.toml", f'[plugins.p]\nbuiltin = "rules"\nsettings.rules = {as_toml}\n')
    result = rig.cli("check")
    assert result.returncode
    assert "plugins.p: settings.rules" in result.stderr


COUNT = {"over": 1, "per": 60}


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"name": "two words"}, "rules[1].name: a name is"),
        ({"name": "first"}, "rules[1].name: an earlier rule"),
        ({"reason": None}, "rules[1]: missing key `reason`, `note` or `label`"),
        ({"reason": None, "verdict": "ask", "note": "n"}, "rules[1]: missing key `reason`"),
        ({"label": "x"}, "rules[1].label: a blocked event"),
        ({"label": "x" * 129, "reason": None}, "rules[1].label: expected"),
        ({"note": " "}, "rules[1].note: expected"),
        ({"note": "x" * 4097}, "rules[1].note: expected"),
        ({"mode": "shadwo"}, "rules[1].mode"),
        ({"mode": "shadow", "name": None}, "rules[1]: missing key `name`"),
        ({"mode": "shadow", "reason": None, "note": "n"}, "rules[1].mode"),
        ({"count": COUNT, "name": None}, "rules[1]: missing key `name`"),
        ({"count": {"over": 1}}, "rules[1].count: missing key `per`"),
        ({"count": COUNT | {"per": 0}}, "rules[1].count.per"),
        ({"count": COUNT | {"scope": "user"}}, "rules[1].count.scope"),
        ({"count": COUNT | {"by": "paths"}}, "rules[1].count.by: it gives a list"),
        ({"when": "failed"}, "rules[1].when"),
        ({"hook": "session_start"}, "rules[1].verdict: session_start does not allow block"),
    ],
)
def test_a_wrong_setting_is_refused_by_its_key(table, message):
    first = {"name": "first", "when": "true", "reason": "no"}
    with pytest.raises(SetupError, match=re.escape(message)):
        rules.check({"rules": [first, first | {"name": "second"} | table]}, Entry("rules"))


def test_the_limits_of_a_rule_are_the_brokers():
    for name in "MAX_RULE", "MAX_APPROVERS", "MAX_NOTE", "MAX_LABEL":
        assert getattr(rules.rule, name) == getattr(wire, name), name
    assert rules.rule.MAX_WINDOW_DAYS == limits.MAX_WINDOW_DAYS
