"""Words that handlers leave for the model: their bounds, and which of them count."""

from collections.abc import Iterable, Sequence

from hookgate._protocol import wire
from hookgate._protocol.decision import Note
from hookgate_broker.chain.handlers import Handler, Stage

MAX_IN_DECISION = 64
WERE_CUT = (
    f"some of its notes were cut: a handler may leave {wire.MAX_NOTES} notes, "
    f"of {wire.MAX_NOTE:,} characters each"
)
_CUT_MARK = " [cut]"


def are_within_bounds(texts: Sequence[str]) -> bool:
    return len(texts) <= wire.MAX_NOTES and all(len(text) <= wire.MAX_NOTE for text in texts)


def bounded(texts: Sequence[str]) -> tuple[str, ...]:
    """One reply's notes, without blank ones. Too much is cut, since a note never fails a call."""
    return tuple(_shortened(text) for text in texts[: wire.MAX_NOTES] if text.strip())


def _shortened(text: str) -> str:
    if len(text) <= wire.MAX_NOTE:
        return text
    return text[: wire.MAX_NOTE - len(_CUT_MARK)] + _CUT_MARK


class Notes:
    """The notes on one event. A reply's notes count when its verdict does, and not before."""

    def __init__(self) -> None:
        self._offered: dict[Handler, tuple[str, ...]] = {}
        self._counted: dict[Handler, tuple[str, ...]] = {}

    def offer(self, handler: Handler, texts: tuple[str, ...]) -> None:
        self._offered[handler] = texts

    def count(self, handler: Handler) -> None:
        """Replaces a handler's notes with those of its latest call, which may have left none."""
        self._counted[handler] = self._offered.pop(handler, ())

    def in_order(self, stages: Iterable[Stage]) -> tuple[Note, ...]:
        notes = [
            Note(handler.plugin, text)
            for stage in stages
            for handler in stage
            for text in self._counted.get(handler, ())
        ]
        return tuple(notes[:MAX_IN_DECISION])
