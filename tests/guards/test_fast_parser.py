"""The fast parser must build the tree that shfmt does, or decline the text. Nothing is run."""

import os
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import event, given, settings
from hypothesis import strategies as st

from hookgate_guards._bash import fast_parser
from hookgate_guards._bash.model import Budget
from hookgate_guards._bash.parser import parse_with_shfmt
from hookgate_guards._bash.reader import read

# What shfmt says besides, and the walker never reads.
UNREAD = {"Pos", "End", "Short", "Until", "Parens"}
UNREAD |= {"Comments", "Last", "CondLast", "ThenLast", "DoLast"}


def essence(node, source):
    """A tree without what is empty or unread, and with the text in place of offsets."""
    if isinstance(node, list):
        items = []
        for item in (essence(item, source) for item in node):
            if items and item.get("Type") == items[-1].get("Type") == "Lit":
                items[-1]["Value"] += item.get("Value", "")
            elif item != {"Type": "Lit"}:
                items.append(item)
        return items
    if not isinstance(node, dict):
        return node
    if "Offset" in node:
        return None
    kept = {key: essence(value, source) for key, value in node.items() if key not in UNREAD}
    if is_quoted_by_the_walker(node):
        kept["text"] = text_of(node, source)
    if kept.get("Type") in ("CallExpr", "DeclClause"):
        kept["words"] = [text_of(word, source) for word in node.get("Args", ()) if "Parts" in word]
    return {key: value for key, value in kept.items() if value}


def is_quoted_by_the_walker(node):
    is_file_redirection = "<" in node.get("Op", "") or ">" in node.get("Op", "")
    if is_file_redirection:
        return node["Op"] != "<<"
    return node.get("Type") in ("CallExpr", "DeclClause")


def text_of(node, source):
    text = source[node["Pos"]["Offset"] : node["End"]["Offset"]]
    return text if isinstance(text, str) else text.decode()


def assert_same_tree(text):
    expected = essence(parse_with_shfmt(text, Budget()), text.encode())
    assert essence(fast_parser.parse(text), text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "cat <<'EOF' > a.sh\nrm $HOME/a `b` \\\n EOF\nEOF \nEOF\n\nsh a.sh\n",
        'sh <<"E" && tee b <<F\nrm a\nE\ntext\nF',
        "cat > empty <<E\nE\nrm E",
        "cat <<E\n$(rm a) \\$b ${c} 'd$'\nE",
        "cd src && \\\n  rm -r \\\n  a\nls",
        'sh -c "rm \\"a b\\" \\$HOME \\w\nls"',
        "sed -i '1i\\\ntext' a.py",
        "# Look first; it's quick\nls -R | grep \":$\" # then\nrm 'é'\\''ü' 合计",
        'PYTHONPATH=. A= python -m x 2>&1 &>log; export B=$A:. C; rm "${B%/*}" ${D:-a}',
        "git commit -m \"$(cat <<'EOF'\nIt's (nearly) done\nEOF\n)\"",
        'for f in *.py $(ls); do\n  if ! grep -q a "$f"; then :; elif b; then c; else d; fi\ndone',
        "find . -name '*.o' -exec rm {} \\; | while read -r f; do (cd a; rm $f) || { b; }; done <c",
        "clean() {\n  local d=$1\n  rm -r $d\n}\nclean a &",
    ],
)
def test_what_agents_often_write_needs_no_shfmt(text):
    assert_same_tree(text)
    fast = read(text, "/app", "/home/me")
    with mock.patch.object(fast_parser, "parse", return_value=None):
        assert fast == read(text, "/app", "/home/me")


@pytest.mark.parametrize(
    "text",
    [
        "cat <<E\nE\\\n\nrm a\nE", "cat <<'E'\nno end", "cat <<E", "cat <<-E\n\tE\nrm a\n-E",
        "r\\\nm a", "a &&\n", "a `rm b`", "a ${b:-$(rm c)}", "a $((b))", "a <(rm b)",
        "a[$(rm b)]=c", "if a; then b", "a; fi", "a ;; b", "$(" * 30 + "a" + ")" * 30,
    ],
)  # fmt: skip
def test_what_is_rare_or_unfinished_is_declined(text):
    assert fast_parser.parse(text) is None


def test_the_labelled_commands_are_parsed_alike_or_declined():
    lines = Path(__file__).with_name("commands.txt").read_text("utf-8").splitlines()
    commands = [line.replace("⏎", "\n") for line in lines if "<<" not in line]
    taken = [command for command in commands if fast_parser.parse(command)]
    assert len(taken) > len(commands) / 2
    assert_same_tree("\n".join(taken))  # As one script, so that shfmt starts once.


@pytest.mark.parametrize(
    ("text", "deletes"),
    [
        ("echo a # b \\\nrm -rf /etc", True),
        ("echo é \\\n # b \\\n # c \\\nrm -rf /etc `d`", True),
        ("echo $(echo # b \\\nrm -rf /etc)", True),
        ("echo a#b \\\nrm -rf /etc", False),
        ("echo ' # b' `c` \\\nrm -rf /etc", False),
    ],
)
def test_a_comment_ends_with_its_line_even_after_a_backslash(text, deletes):
    accesses = [access[:2] for access in read(text, "/app", "/home/me").accesses]
    assert (("delete", "/etc") in accesses) == deletes


@pytest.mark.parametrize(
    ("text", "is_readable"),
    [
        ("a=$(cat <<'E'\nErm -rf /etc)\nE\n)", False),
        ('echo "$(cat <<E\nE)"; rm -rf /etc; echo "$(\nE\n)"', False),
        ("cat <(cat <<-\\E\n\tErm -rf /etc $(a)\nE\n)", False),
        ("a=$(f() { cat <<E\nE}; rm -rf /etc)\nE\n})", False),
        ("a=$(cat <<'E'\nError: none\n Error (one)\nE\n)", True),
        ("a=$(b); cat <<E\nError (one)\nE", True),
    ],
)
def test_bash_ends_a_here_document_early_in_a_substitution(text, is_readable):
    """It does so at a line that starts with the delimiter and holds ")", and runs the rest."""
    concerns = [concern.rule for concern in read(text, "/app", "/home/me").concerns]
    assert ("unreadable" not in concerns) == is_readable


ODD = [*" \n\t\\$'\"#(){};&|<>=![]*?@`-2aEé", "\\\n", "\\\\", "\nE\n", "$x", "$(", "fi", "do"]
TEXT = st.lists(st.sampled_from(ODD), max_size=3).map("".join)
WORDS = st.sampled_from([
    "a", "~", "> f", "2>&1", "&>f", "<<E", "<<'E'", '<< "E"', "2<<E", "<<<a", "\\\n", "\\\nb", "$x",
    "${x:-a}", "${x##*/}", "$1", "a=b", "{}", "\\;", "# a",
])  # fmt: skip
WORDS |= TEXT.map("'{}'".format) | TEXT.map('"{}"'.format)
PROGRAMS = st.sampled_from(["cat", "sh", "a=1", "a+=$b c", "export", "local -r", "! a", "[", "E"])
SIMPLE = st.builds("{} {}".format, PROGRAMS, st.lists(WORDS, max_size=3).map(" ".join))
FORMS = st.sampled_from([
    "{}; {}", "{} && {}", "{} ||\n{}", "{} | {}", "{} & {}", "{}\n{}", "{}\n{}\nE\n", "({}) >f; {}",
    "a $({}) {}", 'a "$({}\n)"; {}', "{{ {}; }} | {}", "if {}; then {}; fi", "f() {{ {}; }}; {}",
    "if a\nthen {}\nelif b; then c; else {}; fi", "for a in b {}; do {}; done",
    "while {}; do {}\ndone <f",
])  # fmt: skip
SCRIPTS = st.recursive(SIMPLE, lambda part: st.builds(str.format, FORMS, part, part), max_leaves=4)


@settings(max_examples=int(os.environ.get("PARSER_EXAMPLES", 200)), deadline=None, derandomize=True)
@given(SCRIPTS, TEXT, st.integers(0, 60))
def test_a_script_with_stray_characters_is_parsed_alike_or_declined(script, stray, at):
    text = script[:at] + stray + script[at:]
    is_taken = bool(fast_parser.parse(text))
    event(f"taken: {is_taken}")
    if is_taken:
        assert_same_tree(text)
