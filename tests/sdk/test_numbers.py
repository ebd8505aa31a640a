"""The numbers in tests/vectors.json, which the Node SDK's tests run too."""

import json

import pytest

from hookgate import _json, _spelling
from rig import ROOT

NUMBERS = json.loads((ROOT / "tests/vectors.json").read_text("utf-8"))["numbers"]
EDITS = {
    "none": lambda value: None,
    "add a field": lambda value: value.update(added=True),
    "add one": lambda value: value.update(n=value["n"] + 1),
    "rename": lambda value: value.update(m=value.pop("n")),
    "drop the first": lambda value: value["n"].pop(0),
    "reverse": lambda value: value["n"].reverse(),
    "write NaN": lambda value: value.update(n=float("nan")),
    "write infinity": lambda value: value.update(n=float("inf")),
}


@pytest.mark.parametrize("case", NUMBERS, ids=lambda case: f"{case['edit']}: {case['before']}")
def test_numbers(case):
    source = case["before"].encode()
    value = _json.decode(source)
    EDITS[case["edit"]](value)
    if "error" in case:
        with pytest.raises(ValueError, match=case["error"]):
            _spelling.rewrite(source, value)
    else:
        assert (_spelling.rewrite(source, value).decode() or None) == case["after"]
