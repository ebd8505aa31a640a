"""Shows a person how a tool's definition has changed."""

import json
from collections.abc import Iterator
from typing import Any

from hookgate_guards.pins.shelf import Definition

_LIMIT = 3400  # Characters. The broker cuts a reason at 4,096.


def difference(old: Definition, new: Definition) -> str:
    """A line for each value that has come (+) or gone (-), under its path.

    What has come is first, so that it is the last to be cut.
    """
    before = dict.fromkeys(_lines(old, ""))
    after = dict.fromkeys(_lines(new, ""))
    lines = [f"+ {line}" for line in after if line not in before]
    lines += [f"- {line}" for line in before if line not in after]
    if not lines and old != new:  # Lines have only moved.
        lines = [f"~ {line}" for line in _lines(new, "")]
    text = "\n".join(lines)
    if len(text) <= _LIMIT:
        return text
    return f"{text[:_LIMIT]}\n... and {len(text) - _LIMIT:,} more characters, which are NOT SHOWN"


def _lines(value: Any, path: str) -> Iterator[str]:
    if isinstance(value, dict) and value:
        for key, item in value.items():
            yield from _lines(item, f"{path}.{key}" if path else key)
    elif isinstance(value, str) and "\n" in value:
        for line in value.split("\n"):
            yield from _lines(line, path)
    elif path:
        yield _visible(f"{path}: {json.dumps(value, ensure_ascii=False)}")


def _visible(text: str) -> str:
    """Characters that a person cannot see can still instruct a model."""
    return "".join(
        character
        if character.isprintable() and not _is_selector(character)
        else ascii(character)[1:-1]
        for character in text
    )


def _is_selector(character: str) -> bool:
    return "\ufe00" <= character <= "\ufe0f" or "\U000e0100" <= character <= "\U000e01ef"
