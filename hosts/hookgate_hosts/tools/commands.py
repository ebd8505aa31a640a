"""The command that a shell tool runs, or types into a running command."""

import re
import shlex
from typing import Any

_NAMED_KEY = re.compile(
    r"(?i)\^.|[cm]-.|(?:kp)?enter|return|b?tab|esc(?:ape)?|b(?:ack)?space|up|down|"
    r"left|right|home|end|page(?:up|down)|del(?:ete)?|f\d\d?"
)
_CONTROL = re.compile(r"[\0-\x08\x0b-\x1f\x7f]")


def named_command(parameters: dict[str, Any], keys: tuple[str, ...]) -> str | None:
    """None if two candidates differ. Joined, one could open a quote that hides the other."""
    found = None
    for key in keys:
        value = parameters.get(key)
        if value is None:
            continue
        line = _lines(value) if key == "commands" else _line(value)
        if line is None or found not in (None, line):
            return None
        found = line
    return found


def with_arguments(command: str, parameters: dict[str, Any]) -> str:
    """Whether an unknown tool reads `args` is not known, so guards see its command both ways."""
    arguments = _line(parameters.get("args"))
    return f"{command}\n{command} {arguments}" if arguments else command


def typed_text(parameters: dict[str, Any], keys: tuple[str, ...]) -> str | None:
    """The text that a call types. Enter, or any other key that is not text, ends a line."""
    given = {key: parameters[key] for key in keys if parameters.get(key)}
    pressed = given.pop("keys", [])
    # "literal" is typed before the keys. Any other pair belongs to two different actions.
    actions = len(given) + bool(pressed and "literal" not in given)
    if actions > 1 or "hex" in given or not isinstance(pressed, list):
        return None
    if not all(isinstance(part, str) for part in [*given.values(), *pressed]):
        return None
    return _CONTROL.sub("\n", "".join([*given.values(), *map(_key, pressed)]))


def _key(token: str) -> str:
    token = token.strip()
    if token.lower() == "space":
        return " "
    return "\n" if _NAMED_KEY.fullmatch(token) else token


def _lines(value: object) -> str | None:
    """For a list in which each item is a whole command, and not one word."""
    if isinstance(value, list) and all(isinstance(line, str) for line in value):
        return "\n".join(value)
    return _line(value)


def _line(value: object) -> str | None:
    if isinstance(value, list) and all(isinstance(word, str) for word in value):
        return shlex.join(value)
    return value if isinstance(value, str) else None
