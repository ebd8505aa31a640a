"""The error message for a misspelt name, such as one in a plugin's settings."""

import difflib
from collections.abc import Iterable


def unknown(what: str, name: str, known: Iterable[str]) -> str:
    """Says that a name is unknown, and which was probably meant."""
    name = name[:80]
    known = sorted(known)
    completions = [other for other in known if name and other.startswith(name)]
    nearest = completions or difflib.get_close_matches(name, known, n=1)
    if nearest:
        return f"unknown {what} {name!r}; did you mean {nearest[0]!r}?"
    return f"unknown {what} {name!r}; known: {', '.join(known) or 'none'}"
