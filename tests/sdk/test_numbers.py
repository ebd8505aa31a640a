"""The numbers in tests/vectors.json, which the Node SDK's tests run too."""

import json

import pytest

from hookgate._protocol import fast_json, spelling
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
    value = fast_json.decode(source)
    EDITS[case["edit"]](value)
    if "error" in case:
        with pytest.raises(ValueError, match=case["error"]):
            spelling.rewrite(source, value)
    else:
        assert (spelling.rewrite(source, value).decode() or None) == case["after"]
