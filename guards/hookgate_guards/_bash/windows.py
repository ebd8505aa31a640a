"""Reads cmd.exe and PowerShell commands, as the POSIX commands that do the same.

A path on a drive becomes /c:/users/name. This is a tokenizer, and not a parser of either language.
"""

import base64
import re
from collections.abc import Iterator

from hookgate_guards._bash.model import UNKNOWN, Call, Concern, Launch, Script, ScriptFile, Shell
from hookgate_guards._bash.options import Options

SHELLS = ("cmd", "powershell", "pwsh", "iex", "invoke-expression")
_DELETE = ("del", "erase", "rd", "rmdir", "ri", "rm", "remove-item")
_FETCH = ("invoke-webrequest", "iwr", "invoke-restmethod", "irm")
_LIST = ("get-childitem", "gci", "dir", "ls", "get-item", "gi")
_SAME_AS = {
    "set-location": "cd", "sl": "cd", "chdir": "cd", "get-content": "cat", "gc": "cat",
    "type": "cat", "set-content": "tee", "add-content": "tee", "out-file": "tee",
    "clear-content": "tee", "move-item": "mv", "move": "mv", "copy-item": "cp", "copy": "cp",
    "write-output": "echo", "where-object": "grep", "where": "grep", "?": "grep",
}  # fmt: skip
_OWN = {*_DELETE, *_FETCH, *_LIST, *_SAME_AS, "takeown", "icacls", "robocopy"} - {
    "rm",
    "rmdir",
    "ls",
    "type",
}
_POWERSHELL_OPTIONS = "-executionpolicy -ep -windowstyle -w -file -version"
_PATH = re.compile(r"(?i)(?:^|[\s'\"=])(?:[a-z]:(?:[\\/]|$)|%\w+%|\$env:)")
_DRIVE = re.compile(r"[a-zA-Z]:([\\/*]|$)")
_TOKEN = re.compile(r"""(?:"[^"]*"?|'[^']*'?|[^\s"';|&(){},>])+|\|\||&&|>+|[;|&(){}\n]""")
_VARIABLE = re.compile(r"(?i)%(\w+)%|\$(?:env:)?(\w+)|^~")
_KNOWN = {
    "systemroot": "c:/windows", "windir": "c:/windows", "systemdrive": "c:", "homedrive": "c:",
    "programfiles": "c:/program files", "programdata": "c:/programdata", "temp": "/tmp",
    "tmp": "/tmp", "appdata": "c:/users/user/appdata", "localappdata": "c:/users/user/appdata",
    "true": "true", "false": "false", "null": "/dev/null", "pwd": ".", "cd": ".",
}  # fmt: skip
_FETCHES = re.compile(r"(?i)\b(iwr|irm|invoke-(webrequest|restmethod)|downloadstring|curl|wget)\b")
_EVALUATES = re.compile(r"(?i)\b(iex|invoke-expression)\b|\[scriptblock\]::create")
_DELETES_TREE = re.compile(r"""(?i)directory\]::delete\(""")


def recognizes(call: Call, written: str) -> bool:
    """Whether a command given to a Bash tool was meant for Windows."""
    if written.startswith(".\\"):
        return True
    if call.program in ("rm", "rmdir", "cd", "cmd"):
        return bool(_PATH.search(written)) or "/s" in map(str.lower, call.args[:3])
    return call.program in _OWN or (call.program in ("iex", "invoke-expression") and not call.args)


def resembles(text: str) -> bool:
    return bool(_PATH.search(text) or _EVALUATES.search(text))


def scripts(call: Call) -> Iterator[Launch]:
    """What a Windows shell is told to run."""
    args = list(call.args)
    if call.program in ("iex", "invoke-expression"):
        yield Script(" ".join(args) or call.stdin or "")
        return
    for at, arg in enumerate(map(str.lower, args), 1):
        if re.fullmatch(r"/+[ck]|-c(om\w*)?", arg) and args[at:] != ["-"]:
            yield Script(" ".join(args[at:]))
            return
        if re.fullmatch(r"-e(c|n\w*)?", arg):
            try:
                yield Script(base64.b64decode("".join(args[at : at + 1])).decode("utf-16-le"))
            except ValueError:
                yield Script(UNKNOWN)
            return
    options = Options([arg.lower() for arg in args], _POWERSHELL_OPTIONS, wrapper=True)
    words = args[len(args) - len(options.operands) :]  # The operands, in their own case.
    if not options.has("-file") and words != ["-"]:
        yield Script(" ".join(words) or call.stdin or "")
    else:
        yield from map(ScriptFile, options.values("-file"))
        yield Script(call.stdin or "")


def concerns(text: str) -> Iterator[Concern]:
    evaluates = _EVALUATES.search(text)
    if evaluates and _FETCHES.search(text):
        yield Concern("run-download", f"downloaded text, with {evaluates[0]}")
    elif evaluates and re.search(r"(?i)frombase64|(iex|expression)\s{0,9}[($]", text):
        yield Concern("unresolved", evaluates[0])
    if "%0|%0" in text.replace(" ", ""):
        yield Concern("fork-bomb", "%0|%0")


def commands(text: str, shell: Shell) -> Iterator[tuple[tuple[str, ...], bool]]:
    """Each command's words, and whether a pipe feeds it."""
    words: list[str] = []
    is_piped = starts = True
    variables = _KNOWN | dict.fromkeys(("", "home", "userprofile", "homepath"), shell.get("HOME"))
    text = re.sub(r"[`^]\n?", "", _DELETES_TREE.sub("; rd /s ", text))
    for token in [*_TOKEN.findall(text), "\n"]:
        if token == "(" and words and words[0].lower() in _DELETE:
            words.append(UNKNOWN)
        if token[0] not in ";|&(){}\n>":
            # A variable or a string on its own is an expression, and not a program.
            if not words and token.startswith((*"$'\"[", f"{UNKNOWN}.")) and starts:
                words.append("echo")
            words.append(_word(token, variables))
            continue
        if "=" in words[:3] and words[0] == "echo":
            words = words[words.index("=") + 1 :]
        if words:
            yield tuple(words), is_piped
        words = ["tee"] if token[0] == ">" else []
        is_piped = token == "|"
        starts = token != "&"


def _word(token: str, variables: dict[str, str]) -> str:
    word = token.replace('"', "").replace("'", "")
    if "://" not in word:  # In a URL, a backslash means different things to different programs.
        word = word.replace("\\", "/")
    word = _VARIABLE.sub(lambda m: variables.get((m[1] or m[2] or "").lower(), UNKNOWN), word)
    return path(word)


def path(text: str) -> str:
    if _DRIVE.match(text):
        return f"/{text[:2]}/{text[2:]}".lower().replace("\\", "/").replace("//", "/")
    return text


def translate(call: Call) -> Iterator[Launch]:
    program = call.program
    switches, operands, named = _arguments(call.args)
    recursive = "/s" in switches or any("-recurse".startswith(s) or s == "-rf" for s in switches)
    narrowed = named.get("-filter") or named.get("-include")
    if narrowed:
        operands = [f"{operand}/{narrowed}" for operand in operands or ["."]]
    if "-whatif" in switches:
        return
    argv: list[str]
    if program in _DELETE:
        targets = operands or (call.stdin or UNKNOWN).splitlines()
        flags = ["-r"] if recursive or not operands else []
        argv = ["rm", *flags, "--", *targets]
    elif program in _LIST:
        argv = ["ls", "--", *operands]
    elif program in _FETCH:
        argv = ["curl", "-o", named.get("-outfile", "-")]
    elif program in ("takeown", "icacls") and {"/r", "/t"} & set(switches):
        argv = ["chown", "-R", "owner", *operands[:1]]
    elif program == "robocopy" and {"/mir", "/purge"} & set(map(str.lower, operands)):
        argv = ["rm", "-r", *operands[1:2]]
    elif program in _SAME_AS:
        argv = [_SAME_AS[program], *operands]
    elif program in ("start", "start-process", "call") and operands:
        argv = [word for operand in operands for word in operand.split()] or [":"]
        if named.get("-verb", "").lower() == "runas":
            argv.insert(0, "sudo")
    else:
        argv = list(call.argv)
    yield Call(tuple(argv), call.cwd, call.stdin, windows_argv=call.argv)


def _arguments(args: tuple[str, ...]) -> tuple[list[str], list[str], dict[str, str]]:
    """The switches, the operands, and the options that have a value."""
    switches = []
    operands = []
    named = {}
    rest = iter(args)
    for arg in rest:
        lower = arg.lower()
        if re.fullmatch("-(filter|include|exclude|outfile|erroraction|ea|verb|value)", lower):
            named[lower] = next(rest, "")
        elif re.fullmatch(r"(/[a-z?](:-?\w+)?)+", lower):
            switches += re.findall("/.", lower)
        elif len(arg) > 1 and arg.startswith("-"):
            switches.append(lower.partition(":")[0])
        else:
            operands.append(arg)
    return switches, operands, named
