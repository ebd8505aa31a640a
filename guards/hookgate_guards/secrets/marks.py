"""Puts marks in the place of the credentials in a JSON value."""

import bisect
import itertools
import re
from collections.abc import Iterator
from typing import Any

from hookgate_guards.secrets.scanner import Found, Scanner
from hookgate_guards.secrets.surroundings import BETWEEN

# With the backslashes that sed and regular expressions need, too.
MARK = re.compile(r"\\?\[REDACTED ([a-z\d][\w.-]*)\\?\]")
# It has no quotes or line breaks, so that it can stand inside a JSON string.
NOTE = (
    "[hookgate: each REDACTED mark here hides a credential. The source still has the real value, "
    "so it differs from this text. Never write the marks back: edit only the other lines.]"
)
_WRAPPED = 60  # Strings of a list that are this long, and equally so, may be lines of Base64.


def kinds(scanner: Scanner, value: Any) -> list[str]:
    """The kinds of credential in a value, its keys included."""
    return sorted({found.kind for spans in _search(scanner, value).values() for found in spans})


def redact(scanner: Scanner, value: Any, *, with_note: bool = False) -> Any:
    """A copy with each credential replaced, or the value itself if it holds none.

    The note goes into a string that changes anyway, so the value keeps its shape.
    """
    clean = {text: _cut_out(text, spans) for text, spans in _search(scanner, value).items()}
    if not clean:
        return value
    if with_note:
        # A host may show the model only the largest part of a result, such as a file's content.
        longest = max(clean, key=len)
        clean[longest] = _noted(clean[longest])
    return _replace(value, clean)


def strings(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    """Each string of a value, keys included, with the key that it stands under."""
    if isinstance(value, str):
        yield key, value
    elif isinstance(value, list):
        width = 0
        for item in value:
            length = len(item) if isinstance(item, str) else 0
            yield from strings(item, "" if _WRAPPED <= width >= length > 0 else key)
            width = length if length >= _WRAPPED and " " not in item else 0
    elif isinstance(value, dict):
        for name, item in value.items():
            yield "", name
            yield from strings(item, name[-64:])


def _search(scanner: Scanner, value: Any) -> dict[str, list[Found]]:
    """Scans all strings in one pass, each after its key, which some rules need to see."""
    labelled = list(dict.fromkeys(strings(value)))
    pieces = []
    for key, text in labelled:
        pieces += [BETWEEN + (_bytes(f"{key}=") if key else b""), _bytes(text)]
    ends = list(itertools.accumulate(map(len, pieces)))
    result: dict[str, list[Found]] = {}
    for start, end, kind in scanner.find(b"".join(pieces)):
        # The strings are the odd pieces. A key that is split over a list of lines spans several.
        first = bisect.bisect_right(ends, start)
        first_odd = first if first % 2 else first + 1
        for n in range(first_odd, len(pieces), 2):
            offset = ends[n - 1]
            if offset >= end:
                break
            _, text = labelled[n // 2]
            result.setdefault(text, []).append(Found(max(start - offset, 0), end - offset, kind))
    return result


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def _cut_out(text: str, spans: list[Found]) -> str:
    data = _bytes(text)
    parts = []
    done = 0
    for start, end, kind in sorted(spans):
        if start >= done:
            parts += [data[done:start], f"[REDACTED {kind}]".encode()]
        done = max(done, end)
    return b"".join([*parts, data[done:]]).decode(errors="replace")


def _noted(text: str) -> str:
    """JSON must stay JSON, so there the note follows a mark, which is inside a string."""
    if re.match(r"""\s*(?:\{|\[\s*["{\[\d])""", text):
        return MARK.sub(lambda mark: f"{mark[0]} {NOTE}", text, count=1)
    return f"{text}{NOTE}\n" if text.endswith("\n") else f"{text}\n{NOTE}"


def _replace(value: Any, clean: dict[str, str]) -> Any:
    if isinstance(value, str):
        return clean.get(value, value)
    if isinstance(value, dict):
        result: dict[str, Any] = {}
        for n, (key, item) in enumerate(value.items(), 1):
            name: str = clean.get(key) or key  # Two keys may get the same mark.
            result[f"{name} {n}" if name in result else name] = _replace(item, clean)
        return result
    return [_replace(item, clean) for item in value] if isinstance(value, list) else value
