"""The fast parser must read a command just as shfmt does, or decline it. Nothing is run."""

import os
from unittest import mock

import pytest
from hypothesis import event, given, settings
from hypothesis import strategies as st

from hookgate_guards._bash import fast_parser
from hookgate_guards._bash.reader import read


def assert_read_alike(text):
    fast = read(text, "/app", "/home/me", sees_disk=False)
    with mock.patch.object(fast_parser, "parse", return_value=None):
        assert fast == read(text, "/app", "/home/me", sees_disk=False)


@pytest.mark.parametrize(
    "text",
    [
        "cat <<'EOF' > a.sh\nrm $HOME/a `b` \\\n EOF\nEOF \nEOF\n\nsh a.sh\n",
        'sh <<"E" && tee b <<F\nrm a\nE\ntext\nF',
        "cat > empty <<E\nE\nrm E",
        "cd src && \\\n  rm -r \\\n  a\nls",
        'sh -c "rm \\"a b\\" \\$HOME \\w\nls"',
        "sed -i '1i\\\ntext' a.py",
    ],
)
def test_what_agents_often_write_needs_no_shfmt(text):
    assert fast_parser.parse(text)
    assert_read_alike(text)


@pytest.mark.parametrize(
    "text",
    [
        "cat <<E\n$(rm a)\nE", "cat <<E\nE\\\n\nrm a\nE", "cat <<'E'\nno end", "cat <<E", "a <<<b",
        "cat <<-E\n\tE\nrm a\n-E", "cat <<E &&\nE\nrm a", "r\\\nm a", 'a "\\\\$(rm a)"', "a &&\n",
    ],
)  # fmt: skip
def test_what_expands_or_is_unfinished_is_declined(text):
    assert fast_parser.parse(text) is None


PROGRAMS = st.sampled_from(["cat", "sh", "rm", "echo", "sh -c", "E"])
PIECES = st.sampled_from(["a", " ", "\n", "\\", "\\\\", "\\\n", "E", "\nE\n", "rm b", "$x", '\\"'])
TEXT = st.lists(PIECES, max_size=4).map("".join)
WORDS = st.sampled_from(
    ["a", "~", "> f", "2>&1", "<<E", "<<'E'", '<< "E"', "2<<E", "\\\n", "\\\nb"]
)
WORDS |= TEXT.map("'{}'".format) | TEXT.map('"{}"'.format)
ENDS = st.sampled_from([";", " && ", "|", " || ", "\n", "\n \n"]) | TEXT.map("\n{}\nE\n".format)
COMMANDS = st.builds(
    lambda program, words, end: " ".join([program, *words]) + end,
    PROGRAMS,
    st.lists(WORDS, max_size=3),
    ENDS,
)


@settings(max_examples=int(os.environ.get("PARSER_EXAMPLES", 150)), deadline=None, derandomize=True)
@given(st.lists(COMMANDS, min_size=1, max_size=3).map("".join))
def test_a_command_is_read_alike_or_declined(text):
    is_taken = bool(fast_parser.parse(text))
    event(f"taken: {is_taken}")
    if is_taken:
        assert_read_alike(text)
