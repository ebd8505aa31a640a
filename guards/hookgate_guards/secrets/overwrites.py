"""Stops a call that would write marks in the place of the credentials that they hide.

Nothing is remembered from the read, so this holds across restarts and replicas. A call that holds
marks is judged by each file that it writes:

1. The file holds credentials: the call is blocked if it replaces the whole file, or if a mark
   stands where one of them does.
2. The file holds none, or is new: it may be a copy that will be moved over the original, so a mark
   as the value of a credential's setting is blocked, except in documents and tests.
3. The guard cannot see the file: a mark as any value is blocked. In documents and tests, only a
   mark as a credential's setting counts, and a person is asked.
"""

import enum
import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from hookgate import Verdict, ask, block
from hookgate.events import BeforeToolCall
from hookgate_guards._bash.model import shown
from hookgate_guards._bash.tool_event import absolute, read_command
from hookgate_guards.secrets import files
from hookgate_guards.secrets.marks import MARK, NOTE, redact, strings
from hookgate_guards.secrets.scanner import Scanner

_ADVICE = (
    "A [REDACTED ...] mark only hides a credential from you; the real value is still there. "
    "Change only the lines that you need, with an edit or `sed -i` whose old and new text hold no "
    "mark, or append with `>>`. To copy a credential, copy its file or line with `cp` or `grep`."
)
_ELSEWHERE = ""  # In place of a path: somewhere that the call does not name.
_LEAD = 200

_ABOUT_MARKS = re.compile(
    r"(?i)\.(?:mdx?|rst|adoc|snap|example|sample|template)$|(?:^|/)(?:readme|changelog)[^/]*$"
    r"|(?:^|/)(?:docs?|tests?|__tests__|spec|testdata|fixtures)/(?!(?:.*/)?\.env)"
    r"|(?:^|/)test_[^/]*$|[._](?:test|spec)\.\w+$"
)
_DRAFT_SUFFIX = re.compile(r"[._-](?:new|tmp|temp|updated|fixed)(?=(?:\.\w+)?$)")
_OLD_TEXT_KEY = re.compile(r"(?i)old_?(?:str|string|text)$|^(?:search|find|insert_line)$")
_PATCH = re.compile(r"(?m)^(?:\*\*\* Update File:|@@ |<<<<<<< SEARCH)")
_FILE_NAME = re.compile(r"""["']([\w./~-]{1,200})\\?["']|^\+\+\+ (?:b/)?(\S+)""", re.M)
# These write nothing but what a redirection or `tee` names, which the reader reports.
_PLAIN_PROGRAMS = re.compile(
    r"[:[]|[ef]?grep|rg|ag|awk|sed|cat|cd|echo|printf|tee|head|tail|wc|sort|ls|find|test|mkdir|true"
    r"|diff|jq|pytest"
)

_TALK = re.compile(r"(?i)[=!]==? ?\W*$|\b(?:assert|expect)")
# As in `MARK = ` or `tokenPlaceholder: string = `.
_NAMED_AS_A_MARK = re.compile(
    r"(?:(?i:redact\w*|(?<![a-z])(?:mark|marker|mask|placeholder))|Mark|Marker|Placeholder)"
    r"""(?:: ?\w+)?["' ]*:?[:=][\\"' ]*$"""
)
_VARIABLE = re.compile(r"""^\W*(?:export )?[A-Z][A-Z\d_]+=["']?$""")
_TEMPLATE = re.compile(r"""(?:[=(]|["'],) ?`""")  # JavaScript's strings have backticks too.
_PROSE = re.compile(r"(?i)(?:[a-z#/,] )(?!bearer|basic|token|password)[a-z]+[,.]? [\"'(]?$")
_SETTING = re.compile(
    r"(?i)(?:key|token|secret|pass|pwd|auth|cred|cert|url|uri|dsn|webhook|_pat)[\w.-]*"
    r"""[\\"'\]\s]{0,4}(?:=>|:=|[:=>])[\\"'\s{]*(?:bearer |basic )?$|://[^:/\s]*:$"""
)


class Use(enum.IntEnum):
    """How much a mark looks as if it stood in for a credential."""

    TALK = 0  # In a sentence, a comparison or `code`.
    VALUE = 1
    SETTING = 2  # The value of a name such as API_TOKEN, or a URL's password.


class Written(NamedTuple):
    """A mark, and the text before it on its line."""

    kind: str
    lead: str

    @property
    def use(self) -> Use:
        in_code_span = self.lead.count("`") % 2 == 1 and not _TEMPLATE.search(self.lead)
        if in_code_span or _NAMED_AS_A_MARK.search(self.lead):
            return Use.TALK
        if _VARIABLE.search(self.lead):
            return Use.SETTING
        if _TALK.search(self.lead):
            return Use.TALK
        if _SETTING.search(self.lead) or (self.kind == "private-key" and not self.lead.strip("+ ")):
            return Use.SETTING
        return Use.TALK if _PROSE.search(self.lead) else Use.VALUE

    def stands_for(self, hidden: "Written") -> bool:
        """Whether it is in the same place as a credential of the file, or is a setting like it."""
        if self.kind != hidden.kind:
            return False
        mine, theirs = (re.sub(r"\W", "", mark.lead) for mark in (self, hidden))
        return mine == theirs or bool(theirs and mine.endswith(theirs) and self.use > Use.TALK)


class Target(NamedTuple):
    """A file that a call writes. `whole` if the call may replace all that it holds."""

    path: str
    whole: bool


def verdict(event: BeforeToolCall, cwd: str, scanner: Scanner) -> Verdict | None:
    if event.tool_kind in ("file_read", "fetch"):
        return None
    texts = [(key, text) for key, text in strings(event.parameters) if "[REDACTED " in text]
    # A program's own `[REDACTED email]` is no mark of this guard.
    written = {m for key, text in texts for m in _marks(text, key) if m.kind in scanner.kinds}
    if not written:
        return None
    has_note = any(NOTE in text for _, text in texts)
    question = None
    targets = list(_targets(event, cwd))
    for target in dict.fromkeys([*targets, *_originals(targets)]):
        objection = _judge(target, written, has_note, cwd, scanner)
        if objection and objection.kind == "block":
            return objection
        question = question or objection
    return question


def _judge(
    target: Target, written: set[Written], has_note: bool, cwd: str, scanner: Scanner
) -> Verdict | None:
    name = shown(target.path) if target.path else "the destination"
    stop = block(
        f"This call would put a mark in the place of a credential in {name}. {_ADVICE}",
        rule="mark-written-back",
    )
    if target.path == _ELSEWHERE:
        return stop if any(mark.use is Use.SETTING for mark in written) else None
    talks_of_marks = _ABOUT_MARKS.search(target.path.removeprefix(cwd))
    text = files.text_of(target.path, cwd)
    if text is None:
        use = Use.SETTING if has_note else max(mark.use for mark in written)
        if not talks_of_marks:
            return stop if use >= Use.VALUE else None
        if use is Use.SETTING:
            return ask(
                f"This call may put a mark in the place of a credential in {name}. {_ADVICE}",
                rule="mark-written-back",
            )
        return None
    present = set(_marks(text))
    hidden = set(_marks(redact(scanner, text))) - present
    if hidden and target.whole and {m.kind for m in hidden} & {m.kind for m in written}:
        return stop
    if any(mark.stands_for(each) for mark in written for each in hidden):
        return stop
    is_copy = any(mark.use is Use.SETTING for mark in written - present)
    return stop if not talks_of_marks and (is_copy or (has_note and NOTE not in text)) else None


def _marks(text: str, key: str = "") -> Iterator[Written]:
    for mark in MARK.finditer(text):
        before = text[max(mark.start() - _LEAD, 0) : mark.start()]
        lead = re.split(r"\n|\\n", before)[-1]
        # A parameter that is nothing but a mark is the value of its key.
        yield Written(mark[1], f"{key}=" if key and mark[0] == text else lead)


def _targets(event: BeforeToolCall, cwd: str) -> Iterator[Target]:
    if event.tool_kind == "shell":
        yield from _command_targets(event, cwd)
        return
    labelled = list(strings(event.parameters))
    is_edit = any(_OLD_TEXT_KEY.search(key) or _PATCH.search(text) for key, text in labelled)
    paths = event.paths or [text for key, text in labelled if files.is_named_by(key)]
    for path in paths:
        yield Target(absolute(path, cwd), whole=not is_edit)
    # An agent's own tools without a path, such as its list of tasks, overwrite nothing.
    if not paths and event.tool_kind in ("file_write", "mcp"):
        yield Target(_ELSEWHERE, whole=True)


def _originals(targets: list[Target]) -> Iterator[Target]:
    """`app.yml.new` is written in order to be moved over `app.yml`."""
    for target in targets:
        original = _DRAFT_SUFFIX.sub("", target.path)
        if original != target.path and os.path.isfile(original):
            yield Target(original, target.whole)


def _command_targets(event: BeforeToolCall, cwd: str) -> Iterator[Target]:
    reading = read_command(event, cwd)
    command = event.command or ""
    for access in reading.accesses:
        if access.kind in ("write", "append") and not access.path.startswith("/dev/"):
            yield Target(access.path, whole=access.kind == "write")
    others = [
        call
        for call in reading.calls
        if not _PLAIN_PROGRAMS.fullmatch(call.program)
        and not (call.program == "git" and not {"apply", "am", "config", "remote"} & {*call.args})
        and not (call.program == "gh" and call.args[:1] in (("pr",), ("issue",)))
    ]
    if not others and not reading.concerns:
        return
    # A script or a patch may write any file that it names.
    patched = re.findall(r"(?m)^\*\*\* (?:Add|Update) File: (.+)", command)
    names = [quoted or header for quoted, header in _FILE_NAME.findall(command)]
    directories = dict.fromkeys([cwd, *(call.cwd for call in others)])
    paths = [absolute(name, directory) for name in names for directory in directories]
    if os.path.isdir(cwd) or "write" not in command.lower():
        paths = [path for path in paths if os.path.isfile(path)]
    else:  # The guard cannot look, so any name with a dot may be a file's.
        paths = [path for path in paths if "." in os.path.basename(path)]
    paths += [absolute(name, cwd) for name in patched]
    for path in paths:
        yield Target(path, whole=not _PATCH.search(command))
    # The marks of a heredoc that is saved as a test are not for the program that then runs it.
    given = " ".join(f"{' '.join(call.argv)} {call.stdin or ''}" for call in others)
    if not paths and (MARK.search(given) or reading.concerns):
        yield Target(_ELSEWHERE, whole=True)
