"""Typed settings, and the errors that an operator can put right."""

from typing import Annotated, Any, TypeVar

import msgspec

T = TypeVar("T")
Text = Annotated[str, msgspec.Meta(pattern=r"\S")]


class SetupError(Exception):
    """The guard cannot start. The message says what to change."""


class Table(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A table of settings, in which a misspelt key is an error."""


def parse(settings: dict[str, Any], kind: type[T]) -> T:
    try:
        return msgspec.convert(settings, kind)
    except msgspec.ValidationError as error:
        problem, _, key = str(error).partition(" - at `$")
        problem = problem.replace("Object contains unknown field", "unknown key")
        problem = problem.replace("Object missing required field", "missing key")
        problem = problem.replace("enum value", "value").replace("`object`", "`table`")
        raise SetupError(f"settings{key.rstrip('`')}: {problem[0].lower()}{problem[1:]}") from None


def missing(what: str, extra: str = "shell") -> SetupError:
    """Each guard has an extra of its own name. That of `shell` serves `paths` too."""
    return SetupError(
        f'this guard needs {what}. In a clone of hookgate, run: pip install ".[{extra}]" '
        '(with pipx or uv tool, install ".[guards]" again)'
    )
