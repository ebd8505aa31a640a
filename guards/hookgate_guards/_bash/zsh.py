"""What zsh, the shell of macOS, adds to Bash's syntax."""

import re

from hookgate_guards._bash.model import SOME, Unreadable

# Forms that shfmt does not know, each with a longer spelling that means the same.
_LONGER = (
    (r"\bforeach (\w+) \(([^()\n]*)\)((?s:.){0,2000}?)\bend\b", r"for \1 in \2; do :\3\ndone"),
    (r"\bfor (\w+) \(((?:[^()\n]|\([^()\n]*\))*+)\);?", r"for \1 in \2;"),
    (r"(\bfor \w+ in [^;\n]*+;) *+(?!do\b)([^;\n{]++|\{[^{}]*+\})", r"\1 do \2; done"),
    (r"\bfor (\w+)(?: (?!in\b)\w+){1,9} in ", r"for \1 in "),
    (r"\} always \{", "}; {"),
)
# These qualifiers choose files by age, size, position or a rare type, and so not all of them.
_NARROWS = re.compile(r"[amcL][a-zA-Z]?[-+]?\d|\[|[@=p%*]|/\^F")


def spelled_out(text: str) -> str:
    for short, longer in _LONGER:
        text = re.sub(short, longer, text)
    return text


def glob(before: str, group: str) -> str:
    """A plain glob for what `before(group)` matches, as in `*.py(N)` and `(a|b).txt`."""
    if re.search(r"\$\(|`|^\([^|]*(e\W|(?<![amcLldk])\+[a-zA-Z_])", group):
        raise Unreadable("a pattern in it runs a command")
    if "|" in group:
        return before + "{" + group[1:-1].replace("|", ",") + "}"
    if before.endswith("*") and _NARROWS.search(group):
        return before.rstrip("*") + SOME
    return before
