import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hookgate import InvalidEvent
from hookgate._protocol import fast_json
from hookgate_broker.chain.limits import Limits
from hookgate_broker.chain.payload import parse

texts = st.text(st.sampled_from('ab"\\[]{}:,\n机😀\ud83d'), max_size=6)
scalars = (
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False)
)
values = st.recursive(
    scalars | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
)


def depth(value):
    if not isinstance(value, list | dict):
        return 0
    return 1 + max(map(depth, value.values() if isinstance(value, dict) else value), default=0)


@given(values)
def test_every_spelling_of_a_value_reads_the_same(value):
    for data in (fast_json.encode(value), json.dumps(value, indent=1).encode()):
        assert repr(parse(data, Limits())) == repr(fast_json.decode(data)) == repr(value)


@given(values)
def test_depth_is_measured_exactly_whatever_the_strings_hold(value):
    data, deep = fast_json.encode([[value]]), depth(value) + 2
    assert parse(data, Limits(depth=deep)) == [[value]]
    with pytest.raises(InvalidEvent, match="nested more than"):
        parse(data, Limits(depth=deep - 1))


@given(texts, values, values)
def test_a_duplicate_key_is_refused_however_it_is_spelt(key, first, second):
    members = (
        fast_json.encode(key),
        fast_json.encode(first),
        json.dumps(key).encode(),
        fast_json.encode(second),
    )
    with pytest.raises(InvalidEvent, match="duplicate key"):
        parse(b'[{"x":{%s:%s,%s:%s}}]' % members, Limits())


@pytest.mark.parametrize(
    "data", [b"", b"{", b"{} {}", b"NaN", b"[-Infinity]", b"1e999", b'"\xff"', b'"\n"', b"9" * 5000]
)
def test_what_readers_could_disagree_on_is_refused(data):
    with pytest.raises(InvalidEvent, match="not valid JSON"):
        parse(data, Limits())


def test_an_integer_that_is_too_long_is_refused_with_the_limit():
    with pytest.raises(InvalidEvent, match=r"an integer has more than 4,300 digits$"):
        parse(b"[%s]" % (b"9" * 5000), Limits())


def test_a_million_brackets_are_refused_without_recursion():
    with pytest.raises(InvalidEvent, match=r"limits\.depth"):
        parse(b"[" * 1_000_000, Limits())


@pytest.mark.parametrize("count", [499, 501, 1000, 1001])
def test_brackets_that_never_close_are_invalid_however_many(count):
    with pytest.raises(InvalidEvent):
        parse(b"[" * count, Limits(depth=500))
