import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hookgate_hosts.install.jsonc import Document

text = st.text('a/*"\\,:]}é\n', max_size=5)
values = st.recursive(
    st.none() | st.integers() | text,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(text, inner, max_size=3),
    max_leaves=6,
)
gaps = st.sampled_from(["", " ", "\n  ", "\r\n", ' /* ], " */ ', ' // }, "\n', " // x \r\n\t"])


@st.composite
def arrays(draw):
    """A list, and its text with comments in every gap."""
    items = draw(st.lists(values, max_size=4))
    body = ",".join(draw(gaps) + json.dumps(item) + draw(gaps) for item in items)
    return items, f"{draw(gaps)}[{body}{draw(gaps)}]{draw(gaps)}"


def comments(text):
    return [text.count(comment) for comment in ('/* ], " */', '// }, "', "// x")]


@given(arrays(), values)
def test_adding_keeps_every_value_and_comment(array, value):
    items, text = array
    document = Document(text, comments=True)
    document.add((), value)
    assert (document.value, comments(document.text)) == ([*items, value], comments(text))


@given(arrays())
def test_removing_keeps_every_other_value_and_comment(array):
    items, text = array
    for index in range(len(items)):
        document = Document(text, comments=True)
        document.remove((index,))
        assert document.value == items[:index] + items[index + 1 :]
        assert comments(document.text) == comments(text)


@given(st.dictionaries(text, values), values, st.sampled_from([None, 2, 4, "\t"]))
def test_removing_what_was_added_gives_the_same_text(members, value, indent):
    text = json.dumps(members, indent=indent)
    document = Document(text, comments=True)
    document.add((), value, "new")
    assert document.value == members | {"new": value}
    document.remove(("new",))
    assert document.text == text


def test_a_comment_that_never_ends_is_an_error():
    with pytest.raises(ValueError, match="Extra data"):
        Document("{} /* open", comments=True)


@given(arrays(), st.lists(text, min_size=1, max_size=3))
def test_what_is_put_first_can_be_taken_out_again_exactly(array, words):
    items, original = array
    document = Document(original, comments=True)
    document.prepend((), words)
    assert document.value == [*words, *items]
    document.remove_first((), len(words))
    assert document.text == original


def test_text_in_any_script_comes_back_as_it_was_written():
    text = '{"command": "/home/josé/工具"}'
    document = Document(text, comments=False)
    document.replace(("command",), "proxy")
    document.replace(("command",), "/home/josé/工具")
    assert document.text == text
