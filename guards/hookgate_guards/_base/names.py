"""The words in the name of a tool or a parameter."""

import re

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


def words_in(name: str) -> set[str]:
    """In lower case, whether the name is written as `filePath` or as `file_path`."""
    return {word.lower() for word in _WORD.findall(name)}
