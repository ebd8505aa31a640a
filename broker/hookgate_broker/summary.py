"""One line that says what a tool call does, for the log, the history and notifications."""

from hookgate.v1 import event_pb2
from hookgate_broker.masking import masked
from hookgate_broker.safe_text import printable

MAX_CHARACTERS = 200
_MAX_READ = 300  # More than is shown, since a mask is shorter than what it hides.
_MAX_TARGETS = 20
_MORE = "…"


def summarize(event: event_pb2.Event) -> str:
    """The call's command, paths or addresses, without credentials. Empty if it has none."""
    tool = event.tool
    text = tool.command or " ".join(tool.paths[:_MAX_TARGETS] or tool.urls[:_MAX_TARGETS])
    if not text:
        return ""
    is_cut = len(text) > _MAX_READ
    if is_cut:
        # The start of a token may be too short to look like one, so the last word goes whole.
        start = text[:_MAX_READ]
        text = start[: max(map(start.rfind, " \t\n=?")) + 1]
    line = masked(text)
    if not line.isprintable():
        line = printable(" ".join(line.replace("\n", " ↵ ").split()))
    if is_cut or len(line) > MAX_CHARACTERS:
        return line[: MAX_CHARACTERS - 1] + _MORE
    return line
