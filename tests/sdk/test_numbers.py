"""The numbers in tests/vectors.json, which the Node SDK's tests run too."""

import json

import pytest

from hookgate.events import Event
from hookgate.v1 import event_pb2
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
    event = Event(event_pb2.Event(payload=case["before"].encode()))
    EDITS[case["edit"]](event.payload)
    if "error" in case:
        with pytest.raises(ValueError, match=case["error"]):
            event._rewrite()
    else:
        assert (event._rewrite().decode() or None) == case["after"]


@pytest.mark.parametrize(
    ("before", "value", "after"),
    [("1", True, "true"), ("1", 1.0, "1.0"), ("0.0", -0.0, "-0.0"), (str(1 << 70), 1, "1")],
)
def test_an_edit_that_is_easy_to_overlook_is_a_rewrite(before, value, after):
    event = Event(event_pb2.Event(payload=f'{{"n":{before}}}'.encode()))
    event.payload["n"] = value
    assert event._rewrite().decode() == f'{{"n":{after}}}'


def test_nan_in_the_place_of_null_is_an_error():
    event = Event(event_pb2.Event(payload=b'{"n":null}'))
    event.payload["n"] = float("nan")
    with pytest.raises(ValueError, match="NaN"):
        event._rewrite()
