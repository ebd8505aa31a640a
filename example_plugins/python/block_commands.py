"""A conditional blocker: stops sudo, rm -rf, mkfs, format and del /S.

It reads words, not shell grammar, and a determined model can get round it. For real
protection, use the ready-made guard: builtin = "shell".
"""

import re
import shlex

from hookgate import Plugin, Verdict, block
from hookgate.events import BeforeToolCall

plugin = Plugin("block_commands")

SEPARATORS = ";&|()`\n"
WRAPPERS = {"command", "do", "else", "env", "exec", "nohup", "then", "time", "xargs"}


def danger(command: str | None) -> str | None:
    """Names what is dangerous in a command line, if anything is."""
    if command is None:
        return "a command that cannot be read"
    lexer = shlex.shlex(command, posix=True, punctuation_chars=SEPARATORS)
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    lexer.escape = "" if re.search(r"\b[A-Za-z]:\\", command) else "\\"  # As in C:\Users.
    commands: list[list[str]] = [[]]
    try:
        for word in lexer:
            if word and not word.strip(SEPARATORS):
                commands.append([])
            elif commands[-1] or not (word in WRAPPERS or "=" in word or word.startswith("-")):
                commands[-1].append(word)
    except ValueError:
        return "a command with an unclosed quote"
    return next(filter(None, (_judge(*words) for words in commands if words)), None)


def _judge(program: str, *arguments: str) -> str | None:
    name = program.rpartition("/")[2].lower()
    words = [argument.lower() for argument in arguments]
    short = "".join(word for word in words if re.fullmatch(r"-\w+", word))
    if name in ("sudo", "format") or name.split(".")[0] == "mkfs":
        return name
    recursive, force = "r" in short or "--recursive" in words, "f" in short or "--force" in words
    if name == "rm" and recursive and force:
        return "rm -rf"
    if name == "del" and any(re.fullmatch(r"(/\w)*/s(/\w)*", word) for word in words):
        return "del /S"
    if name in ("bash", "eval", "sh"):
        return next(filter(None, map(danger, arguments)), None)
    return None


@plugin.guard("before_tool_call", priority=100, tool_kinds=["shell"])
def check(event: BeforeToolCall) -> Verdict | None:
    found = danger(event.command)
    return block(f"{found} is not allowed") if found else None


if __name__ == "__main__":
    plugin.run()
