"""Carrying plugins' edits back to a host's own messages."""

import copy

from hypothesis import given
from hypothesis import strategies as st

from hookgate.adapters.base import messages
from hookgate_hosts.litellm import chat

TEXT = st.text("ab\n", max_size=4)
IMAGE = st.builds(lambda n: {"type": "image_url", "image_url": {"url": str(n)}}, st.integers(0, 2))
BLOCK = IMAGE | st.builds(lambda text: {"type": "text", "text": text}, TEXT.filter(bool))
CONTENT = TEXT | st.lists(BLOCK, max_size=4)
CALL = st.builds(
    lambda text: {"id": "c", "function": {"name": "t", "arguments": f'{{"n": {len(text)}}}'}}, TEXT
)
ROW = st.one_of(
    st.fixed_dictionaries({"role": st.sampled_from(["system", "user"]), "content": CONTENT}),
    st.fixed_dictionaries(
        {"role": st.just("assistant"), "content": CONTENT, "tool_calls": st.lists(CALL, max_size=2)}
    ),
    st.fixed_dictionaries({"role": st.just("tool"), "content": TEXT, "tool_call_id": st.just("c")}),
)
ROWS = st.lists(ROW, max_size=5)


def show(rows):
    return copy.deepcopy([chat.show_message(row) for row in rows])


def without_empty_text(shown):
    return [{key: value for key, value in one.items() if value != ""} for one in shown]


@given(ROWS, ROWS)
def test_the_host_gets_exactly_what_plugins_left(rows, wanted):
    before = copy.deepcopy(rows)
    rebuilt = messages.rebuilt(rows, show(rows), show(wanted), chat.build_message)
    assert without_empty_text(show(rebuilt)) == without_empty_text(show(wanted))
    assert rows == before


@given(ROWS, st.data())
def test_a_message_that_was_not_edited_is_the_same_object(rows, data):
    rows = [{"role": "user", "content": "first", "name": "kept"}, *rows]
    edited = show(rows)
    edited[0]["text"] = "new"
    kept = data.draw(st.integers(1, len(rows)))
    first, *others = messages.rebuilt(rows, show(rows), edited[:kept], chat.build_message)
    assert first == {"role": "user", "content": "new", "name": "kept"}
    assert list(map(id, others)) == list(map(id, rows[1:kept]))


def test_texts_around_an_edit_keep_their_places():
    assert messages.spread(["a", "b\nc", "d"], "a\nB\nc\nd") == ["a", "B\nc", "d"]
    assert messages.spread(["a", "b", "c"], "x") == ["x", "", ""]
