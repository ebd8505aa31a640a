import pytest

from hookgate_broker.testing import Harness
from hookgate_guards import rules
from hookgate_guards._base.entry import Entry
from rig import tool_call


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
