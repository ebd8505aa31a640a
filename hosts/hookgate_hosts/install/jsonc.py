"""Edits a JSON file's text in place, so that its comments, layout and numbers stay as written."""

import json
import re
from typing import Any, NamedTuple

Path = tuple[str | int, ...]

# A string or a comment that never ends is taken whole, and left for the JSON parser to reject.
_STRING_OR_COMMENT = re.compile(
    r'"(?:[^"\\]|\\.)*+"?|(?P<comment>//[^\r\n]*|/\*.*?\*/)|/\*.*', re.S
)
_TOKEN = re.compile(r"[^\s:,]")
_decode = json.JSONDecoder().raw_decode


class _Item(NamedTuple):
    """A member or an element. A member's `start` is its key's."""

    key: str | int
    start: int
    value: int
    end: int


class Document:
    """Raises ValueError for text that is not JSON."""

    def __init__(self, text: str, *, comments: bool) -> None:
        self._comments = comments
        self._newline = "\r\n" if "\r\n" in text else "\n"
        indented = re.search(r'^[ \t]+(?=")', text, re.M)
        self._indent = indented[0] if indented else "  "
        self._load(text)

    def _load(self, text: str) -> None:
        self.text = text
        # Comments become blanks of the same length, so positions mean the same in both texts.
        self._bare = _STRING_OR_COMMENT.sub(_blank_comment, text) if self._comments else text
        self.value: Any = json.loads(self._bare)

    def add(self, path: Path, value: object, key: str | None = None) -> None:
        """Appends to the array at `path`, or with a key, to the object."""
        container = self._find(path)
        items, text = self._items(container), self.text
        item = (f"{json.dumps(key)}: " if key else "") + self._format(value, len(path) + 1)
        item = self._margin(len(path) + 1) + item
        at = len(text[: container.end - 1].rstrip())
        if items:
            last = items[-1].end
            self._load(f"{text[:last]},{text[last:at]}{item}{text[at:]}")
        else:
            self._load(text[:at] + item + self._margin(len(path)) + text[container.end - 1 :])

    def prepend(self, path: Path, values: list[str]) -> None:
        """Puts texts at the start of an array, on one line."""
        array = self._find(path)
        items = self._items(array)
        at = items[0].start if items else array.value + 1
        added = ", ".join(json.dumps(value, ensure_ascii=False) for value in values)
        self._load(self.text[:at] + added + (", " if items else "") + self.text[at:])

    def remove_first(self, path: Path, count: int) -> None:
        """Undoes `prepend`."""
        items = self._items(self._find(path))
        end = items[count].start if count < len(items) else items[-1].end
        self._load(self.text[: items[0].start] + self.text[end:])

    def replace(self, path: Path, value: object) -> None:
        item = self._find(path)
        self._load(self.text[: item.value] + self._format(value, len(path)) + self.text[item.end :])

    def remove(self, path: Path) -> None:
        container, item = self._find(path[:-1]), self._find(path)
        before, after = self.text[: item.start], self.text[item.end :]
        items = self._items(container)
        if item != items[-1]:
            comma = self._bare.index(",", item.end) - item.end
            after = after[:comma] + after[comma + 1 :]
        elif item != items[0]:
            comma = self._bare.rindex(",", 0, item.start)
            before = before[:comma] + before[comma + 1 :]
        kept = len(self.text[: item.start].rstrip())
        after_comment = self._bare[kept - 1] == " "
        if len(items) == 1 and not after_comment:
            before, after = before.rstrip(), after.lstrip()
        elif not after_comment or after.startswith(("\r", "\n")):  # Or a // would run on.
            before = before.rstrip()
        self._load(before + after)

    def is_empty(self, path: Path) -> bool:
        """Whether an array or an object holds nothing, not even a comment."""
        item = self._find(path)
        return not self.text[item.value + 1 : item.end - 1].strip()

    def _find(self, path: Path) -> _Item:
        start = self._next(0)
        item = _Item("", start, start, len(self._bare.rstrip()))
        for key in path:
            item = {child.key: child for child in self._items(item)}[key]
        return item

    def _items(self, container: _Item) -> list[_Item]:
        items: list[_Item] = []
        end = container.value + 1
        while (start := self._next(end)) < container.end - 1:
            key: str | int = len(items)
            value = start
            if self._bare[container.value] == "{":
                key, end = _decode(self._bare, start)
                value = self._next(end)
            _, end = _decode(self._bare, value)
            items.append(_Item(key, start, value, end))
        return items

    def _next(self, position: int) -> int:
        token = _TOKEN.search(self._bare, position)
        assert token
        return token.start()

    def _format(self, value: object, depth: int) -> str:
        text = json.dumps(value, indent=self._indent, ensure_ascii=False)
        return text.replace("\n", self._margin(depth))

    def _margin(self, depth: int) -> str:
        return self._newline + self._indent * depth


def _blank_comment(match: re.Match[str]) -> str:
    return re.sub(r"[^\n]", " ", match[0]) if match["comment"] else match[0]
