"""A bug in the broker blocks the event that meets it, and no other."""

import pytest

from hookgate import Plugin
from hookgate_broker.chain.run import Run
from hookgate_broker.dispatch import encode
from hookgate_broker.journal.journal import Journal
from hookgate_broker.testing import Harness
from rig import tool_call

HOOK = "before_tool_call"


@pytest.mark.parametrize("on_failure", ["block", "skip"])
@pytest.mark.parametrize(
    ("owner", "method"), [(Run, "advance"), (Run, "take"), (encode, "decision_record")]
)
def test_an_exception_in_the_broker_is_a_block(monkeypatch, owner, method, on_failure):
    plugin = Plugin("p")
    plugin.guard(HOOK)(lambda event: None)
    harness = Harness(plugin, config={"plugins": {"p": {"on_failure": on_failure}}})
    assert harness.emit(HOOK, tool_call()).proceed

    def broken(*_, **__):
        raise RuntimeError("a bug")

    def followed(journal, original=Journal.__init__):
        """Records are made only if something reads them."""
        original(journal)
        journal.followers = [object()]
        journal.add = lambda record: None

    monkeypatch.setattr(Journal, "__init__", followed)
    monkeypatch.setattr(owner, method, broken)
    decision = harness.emit(HOOK, tool_call())
    assert (decision.outcome, decision.failure) == ("block", "error")
