"""What a notification says.

Much of it comes from an agent. Many chat services find mentions, markup and links even in plain
text, and each has its own way to escape them. So the characters that any of them would act on are
replaced by look-alikes. The console has the exact call.
"""

import re
import unicodedata
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, NamedTuple

_MAX_LENGTH = 300  # Of one field.
_ACTIVE = re.compile(
    r"""[@<>\[\]`*~|\\{}#]   # Mentions, tags, links, markup and templates
    | &(?=\w+;)              # An HTML entity
    | (?<![^\W_])_ | _(?![^\W_])  # Emphasis, which no service begins inside a word
    | :(?=//) | :(?=\w+:)    # An address, or an emoji's name
    """,
    re.VERBOSE,
)
_DOT_IN_NAME = re.compile(r"(?<=\w)[.。](?=\w)")  # A service would link to the name, and fetch it.
_FULL_WIDTH = ord("＠") - ord("@")

_HEADINGS = {
    "open": ("Approval needed", "warning"),
    "approved": ("Approved", "success"),
    "denied": ("Denied", "failure"),
    "expired": ("Approval expired", "info"),
}


class Message(NamedTuple):
    """A notification. `kind` is one of Apprise's types."""

    title: str
    body: str
    kind: str


def message(approval: Mapping[str, Any]) -> Message:
    """For the payload of `approval_requested` or `approval_resolved`."""
    heading, kind = _HEADINGS.get(approval["approvalState"], ("Approval ended", "info"))
    subject = approval.get("toolName") or approval["eventHook"]
    fields = {
        "Call": approval["summary"],
        "Reason": approval["reason"],
        "Agent": approval.get("agent"),
        "Caller": approval["host"],
        "For": ", ".join(approval.get("approvers") or ()),
        "Answered by": approval.get("answeredBy"),
        "Comment": approval.get("comment"),
    }
    lines = [f"{label}: {inert(text)}" for label, text in fields.items() if text]
    # The rest is the broker's own text.
    if approval["approvalState"] == "open":
        expiry = datetime.fromtimestamp(approval["expiresAt"], UTC).astimezone()
        lines.append(f"Expires: {expiry:%Y-%m-%d %H:%M %Z}")
        lines.append(f"To answer, run: hookgate approve {approval['approvalId']}")
    else:
        lines.append(f"Approval: {approval['approvalId']}")
    if approval.get("url"):
        lines.insert(0, approval["url"])  # First, since some services cut a long message.
    return Message(f"{heading}: {inert(subject, 60)}", "\n".join(lines), kind)


def inert(text: str, max_length: int = _MAX_LENGTH) -> str:
    """One line that reads like the text, and that no service takes for more than text."""
    line = " ".join(text.split())
    if len(line) > max_length:
        line = f"{line[: max_length - 1]}…"
    line = "".join("\ufffd" if unicodedata.category(each)[0] == "C" else each for each in line)
    line = _DOT_IN_NAME.sub("\N{ONE DOT LEADER}", line)
    return _ACTIVE.sub(lambda match: chr(ord(match[0]) + _FULL_WIDTH), line)
