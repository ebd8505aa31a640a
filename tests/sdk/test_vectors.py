"""The cases in tests/vectors.json, which the Node SDK's tests run too."""

import json

import pytest

from hookgate import Verdict
from hookgate._protocol.address import addresses
from hookgate._protocol.verdicts import to_verdict
from hookgate.state import _count
from rig import ROOT

VECTORS = json.loads((ROOT / "tests/vectors.json").read_text("utf-8"))


@pytest.mark.parametrize("case", VECTORS["verdicts"], ids=lambda case: repr(case["returned"]))
def test_verdicts(case):
    if case["verdict"] == "error":
        with pytest.raises(TypeError, match=f"{case.get('names', '')}.* not a verdict"):
            to_verdict(case["returned"])
    elif case["verdict"] == "no_opinion":
        assert to_verdict(case["returned"]) is None
    else:
        expected = Verdict(
            case["verdict"], case["reason"], case.get("result"), case.get("rule", "")
        )
        assert to_verdict(case["returned"]) == expected


@pytest.mark.parametrize("case", VECTORS["addresses"], ids=lambda case: repr(case["text"]))
def test_addresses(case, monkeypatch):
    monkeypatch.setenv("HOME", "/home/a,b")
    monkeypatch.delenv("HOOKGATE_ADDRESS", raising=False)
    if "error" in case:
        with pytest.raises(ValueError, match=case["error"]):
            addresses(case["text"])
        return
    found = addresses(case["text"])
    assert [str(address) for address in found] == case["reads"]
    if "local" in case:
        assert found[0].local == case["local"]


@pytest.mark.parametrize("case", VECTORS["counts"])
def test_counts(case):
    name = case["name"] * case.get("repeat", 1)
    if "error" in case:
        with pytest.raises(ValueError, match=case["error"]):
            _count(name, case["per"], case["scope"])
        return
    sent = _count(name, case["per"], case["scope"]).count
    assert (sent.name, sent.per, sent.scope) == (name, case["per"], case["sent_scope"])
