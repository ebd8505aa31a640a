"""Odd Python values and odd JSON texts, each with the data that a guard must see of it."""

import collections
import dataclasses
import datetime
import decimal
import enum
import json
import math
import pathlib
import types
import uuid
from typing import Any, NamedTuple

import msgspec
import pydantic
from hypothesis import strategies as st


class Case(NamedTuple):
    """`data` is what guards must see of `value`. Only an `odd` one may be refused."""

    value: Any
    data: Any
    odd: bool = False


class Text(str):
    pass


class Masked(str):
    def __str__(self):
        return "***"


class Count(int):
    def __str__(self):
        return "some"


class Ratio(float):
    pass


class Table(dict):
    pass


class Size(enum.IntEnum):
    LARGE = 900


class Mode(enum.Enum):
    WIPE = "wipe"


@dataclasses.dataclass
class Record:
    held: Any


class Model(pydantic.BaseModel):
    held: Any


class Struct(msgspec.Struct):
    held: Any


class Plain:
    def __init__(self, held):
        self.held = held


class Slotted:
    __slots__ = ("held",)

    def __init__(self, held):
        self.held = held


ID = uuid.UUID(int=7)
LEAVES = [
    *(Case(value, value) for value in (None, True, 2**70, -0.0, 5e-324, 1e308, "é", "a\ud83d")),
    Case(Text("rm"), "rm"),
    Case(Count(900), 900),
    Case(Ratio(0.5), 0.5),
    Case(Size.LARGE, 900),
    Case(Mode.WIPE, "wipe"),
    Case(b"rm -r", "rm -r"),
    Case(bytearray(b"rm"), "rm"),
    Case(decimal.Decimal("100.000000000000000000001"), "100.000000000000000000001"),
    Case(datetime.date(2030, 1, 2), "2030-01-02"),
    Case(pathlib.PurePosixPath("/a/b"), "/a/b"),
    Case(ID, str(ID)),
    Case(pydantic.SecretStr("masked on purpose"), "**********"),
    Case({900}, [900]),
    Case(Masked("rm"), "rm", odd=True),
    Case(math.inf, "Infinity", odd=True),
    Case(Ratio("nan"), "NaN", odd=True),
    Case(decimal.Decimal("-Infinity"), "-Infinity", odd=True),
    Case({1: "a", "1": "b"}, "nothing could show both", odd=True),
]


def _wrappers(case):
    value, data, odd = case
    lists = [[value], (value,), collections.deque([value])]
    objects = [{"held": value}, Table(held=value), types.MappingProxyType({"held": value})]
    objects += [Record(value), Model(held=value), Plain(value), Slotted(value)]
    objects += [types.SimpleNamespace(held=value), Struct(value)]
    return st.sampled_from(
        [
            *(Case(wrapper, [data], odd) for wrapper in lists),
            *(Case(wrapper, {"held": data}, odd) for wrapper in objects),
            Case({7: value}, {"7": data}, odd),
            Case((item for item in [value]), [data], odd=True),
            Case(iter([value]), [data], odd=True),
        ]
    )


# Not `sampled_from(LEAVES)`, whose label would hash and print them.
_leaves = st.integers(0, len(LEAVES) - 1).map(LEAVES.__getitem__)
cases = _leaves | _leaves.flatmap(_wrappers) | _leaves.flatmap(_wrappers).flatmap(_wrappers)

NUMBERS = [
    "1",
    "1.0",
    "1.50",
    "-0",
    "-0.0",
    "1E2",
    "1e-400",
    "0.1000000000000000000001",
    "9007199254740993",
]
UNREADABLE = ["1e999", "-1e999", "9" * 5000, "NaN", '{"a":1,"a":2}']
_scalars = st.sampled_from([*NUMBERS, "null", '"\\ud83d"', '"é"', '"1.0"'] * 2 + UNREADABLE)
texts = st.recursive(
    _scalars,
    lambda inner: (
        st.lists(inner, max_size=3).map(lambda items: f"[{','.join(items)}]")
        | st.tuples(inner, inner).map(lambda pair: '{{"a":{},"b":{}}}'.format(*pair))
    ),
    max_leaves=4,
)


def is_readable(text):
    return not any(part in text for part in UNREADABLE)


def spelled(text):
    """Reads JSON without the code under test, with each number as a tuple of its spelling."""
    return json.loads(text, parse_float=lambda word: (word,), parse_int=lambda word: (word,))
