"""Finds the plain ways in which inline Python, JavaScript, Perl and the like do harm.

This is pattern matching on code whose strings have been set aside, and not a parser.
"""

import functools
import re
import shlex
from collections.abc import Iterable, Iterator

from hookgate_guards._bash.model import (
    FETCHED,
    STDIN,
    UNKNOWN,
    Access,
    Call,
    Concern,
    Kind,
    Launch,
    Script,
    ScriptFile,
)
from hookgate_guards._bash.options import Options
from hookgate_guards._bash.words import unescape

# Each language's options that hold code, and its other options that take a value.
_LANGUAGES = {
    "python": ("-c", "-m -W -X"),
    "node": ("-e --eval -p --print", "-r --require --import"),
    "perl": ("-e -E", "-I -M -m"),
    "ruby": ("-e", "-I -r"),
    "php": ("-r", "-d -S"),
    "lua": ("-e", "-l"),
    "rscript": ("-e", ""),
    "osascript": ("-e", "-l"),
    "awk": ("-e", "-F -v -f"),
}
_SAME_AS = {
    "py": "python", "pypy": "python", "nodejs": "node", "bun": "node", "deno": "node",
    "tsx": "node", "gawk": "awk", "mawk": "awk", "luajit": "lua",
}  # fmt: skip
# Tools that are started through their interpreter, as in `python manage.py` and `php artisan`.
_TOOL_MODULES = re.compile(
    r"alembic|django|dotenv|flask|hatch|hookgate_broker|pdm|pip|pipenv|pipx|poetry|prisma|uv"
)
_MODULE_OPTION = re.compile(r"-[bBdEiIOPqsSuvx]*m(.*)")
_TOOL_SCRIPTS = re.compile(
    r"([\w./-]*/)?(manage\.py|artisan|console|rails|rake|ace|yii|spark|\.bin/[\w-]+)"
)
STRING = re.compile(
    # The lookahead is for speed.
    r"""(?s)(?=[rbfuq%'"`]|^)(?:(?:\b[rbfu]{1,2})?(?:('{3}|"{3})(.*?)(?:\1|\Z)|(['"`])((?:\\.|(?!\3)[^\\])*+)\3?)"""
    r"|\bq[qx]?[({]([^(){}]*)[)}]|%x[({]([^(){}]*)[)}]|^[ \t]*(?:#|//)[^\n]*)",
    re.MULTILINE,
)
_ARGUMENTS = r"\b\s{0,9}\(?((?:[^();\n]|\((?:[^()]|\([^()]{0,99}\)){0,99}\)){0,300})"
_DELETES_TREE = re.compile(
    r"\b(?:rmtree|remove_tree|rm_rf|rm_r|remove_dir|remove_entry\w*|rimraf|rmSync|rmdirSync"
    rf"|removeSync|emptyDirSync|(?<=Deno\.)remove|(?<=fs\.)rm|(?<=[)s]\.)rm(?:dir)?(?=\(§)){_ARGUMENTS}"
)
_DELETES = re.compile(rf"\b(?:unlink|unlinkSync|(?<=os\.)remove|(?<=File\.)delete){_ARGUMENTS}")
_OPENS = re.compile(
    r"\b(f?open|Path|(?:read|write|append)File(?:Sync)?|file_(?:get|put)_contents"
    rf"|File\.(?:read|write)){_ARGUMENTS}(?=(\)\.\w+)?)"
)
_COPIES = re.compile(
    r"\b(?:(?<=shutil\.)(?:copy\w*|(move))|(?<=os\.)(rename|replace)|copyFileSync|(renameSync))"
    rf"{_ARGUMENTS}"
)
_RUNS = re.compile(
    r"\b(?:system|[pP]open|exec(?:File)?Sync|spawnSync|shell_exec|passthru|getoutput|check_output"
    r"|check_call|do shell script|(?<=os\.)exec\w*|(?<=subprocess\.)(?:run|call)"
    rf"|(?<=\)\.)(?:run|call|exec|spawn)|(?<![.\w])(?:exec|spawn)|(?<=cp\.)exec|(?<=os\.)execute){_ARGUMENTS}"
)
_EVALUATES = re.compile(r"(?<![.\w])(?:exec|eval|Function|instance_eval|loadstring)\b")
# A search is slow, so it is made only in code that has one of the pattern's signs.
_SIGNS = {
    _DELETES_TREE: ("rmtree", "rm_r", "rmSync", "rmdir", ".rm", "remove", "rimraf", "emptyDir"),
    _DELETES: ("unlink", "remove", "delete"),
    _OPENS: ("open", "Path", "File", "_contents"),
    _COPIES: ("shutil.", "os.re", "Sync"),
    _RUNS: ("system", "open", "exec", "spawn", "passthru", "output", "call", "run", "do shell"),
    _EVALUATES: ("exec", "eval", "Function", "loadstring"),
}
_FETCHES = re.compile(r"urlopen|requests\.get|httpx\.get|\bfetch\(|HTTP|LWP|URI\.open|https?\.get")
_DECODES = re.compile(r"b64decode|b32decode|fromhex|decompress|\batob\b|decode64|base64|unhexlify")
_FORKS = re.compile(
    r"\bfork\b(?:\(\))? +(?:while|for)|\b(?:while|loop)\b[^\n]{0,20}\s{0,9}\S*fork\b"
)
_ATTACHES_A_SHELL = ("dup2", "pty.spawn", "/bin/sh -i", "/bin/bash -i")
_IMPORT = re.compile(r"\b(?:from (\w{1,20}) )?import (\w{1,20})\b(?: as (\w+))?")
_LISTS = re.compile(rf"\b(?:walk|listdir|scandir|readdirSync|(?<!\)\.)i?glob){_ARGUMENTS}")
_HOME = re.compile(r"\bhome(?:dir)?\b|\bHOME\b|^~", re.IGNORECASE)


def language_of(program: str) -> str:
    name = program.rstrip("0123456789.")
    return _SAME_AS.get(name, name)


def is_interpreter(program: str) -> bool:
    return language_of(program) in _LANGUAGES


def own_options(call: Call) -> Options:
    inline, valued = _LANGUAGES[language_of(call.program)]
    return Options(call.args, f"{inline} {valued}", wrapper=True)


def code_options(language: str) -> str:
    return _LANGUAGES[language][0]


def _module_and_arguments(call: Call) -> tuple[str, ...]:
    """What follows Python's -m, which may be joined to other words, as in `-Impip`."""
    for at, arg in enumerate(call.args):
        option = _MODULE_OPTION.fullmatch(arg)
        if option:
            rest = call.args[at + 1 :]
            return (option[1], *rest) if option[1] else rest
    return ()


def launches(call: Call) -> Iterator[Launch]:
    language = language_of(call.program)
    inline = code_options(language)
    options = own_options(call)
    operands = options.operands
    code = "\n".join(options.values(inline))
    module = _module_and_arguments(call) if language == "python" else ()
    if module and _TOOL_MODULES.fullmatch(module[0]):
        yield Call(module, call.cwd, call.stdin)
    elif operands and not code and _TOOL_SCRIPTS.fullmatch(operands[0]):
        yield Call(tuple(operands), call.cwd, call.stdin)
    if language == "awk" and not options.has("-f -e"):
        code = "".join(operands[:1])
    elif operands[:1] == ["eval"]:
        code = " ".join(operands[1:])
    elif not code and not options.has("-m" if language == "python" else "-f -S"):
        if call.program == "deno" and any(re.match("https?://", word) for word in operands):
            code = FETCHED
        elif operands and operands[0] not in STDIN:
            yield ScriptFile(operands[0])
        else:
            code = call.stdin or ""
    if code.strip() == FETCHED:
        yield Concern("run-download", f"downloaded text, with {call.program}")
    elif code.strip() == UNKNOWN:
        yield Concern("unresolved", f"{call.program} {UNKNOWN}")
    elif code:
        yield from _Code(code, language, call).launches()


class _Code:
    """`_text` is the code with each string replaced by §N§, where N is its index."""

    def __init__(self, code: str, language: str, call: Call) -> None:
        self._code = code
        self._language = language
        self._call = call
        self._strings: list[str] = []
        self._commands: list[str] = []
        self._text = STRING.sub(self._set_aside, code.replace("§", ""))
        imports = _IMPORT.findall(self._text) if "import " in self._text else []
        for module, name, alias in imports[:20]:
            if module in ("", "os", "shutil", "subprocess"):
                full = f"{module}.{name}" if module else name
                self._text = re.sub(rf"(?<![\w.]){alias or name}(?=[.(])", full, self._text)

    @functools.cached_property
    def _assigned(self) -> dict[str, str]:
        return dict(re.findall(r"(?<![\w.])(\w{1,40}) ?= ?([^;\n=]{1,200})", self._text))

    def _calls(self, pattern: re.Pattern[str]) -> Iterable[re.Match[str]]:
        has_sign = any(sign in self._text for sign in _SIGNS[pattern])
        return pattern.finditer(self._text) if has_sign else ()

    def _set_aside(self, match: re.Match[str]) -> str:
        text = unescape(match[2] or match[4] or match[5] or match[6] or "")
        if match[0].startswith(("`", "qx", "%x")) and self._language in ("perl", "ruby", "php"):
            self._commands.append(text)
        self._strings.append(text)
        return f"§{len(self._strings) - 1}§"

    def launches(self) -> Iterator[Launch]:
        text = self._text
        call = self._call
        yield from map(Script, self._commands)
        for pattern in (_DELETES_TREE, _DELETES):
            for match in self._calls(pattern):
                if match[1].strip() and not text.endswith("import ", 0, match.start()):
                    tree = pattern is _DELETES_TREE or "recursive" in match[1]
                    yield from self._access("delete", match[1], tree=tree)
        if any("§" not in match[1] for match in self._calls(_DELETES)):
            # Deleting a loop's variable: the listing says what goes.
            for match in _LISTS.finditer(text):
                if re.match(r"/|~", "".join(self._literals(match[1]))) or _HOME.search(match[1]):
                    yield from self._access("delete", match[1], tree=True)
        for match in self._calls(_OPENS):
            name = match[1] + (match[3] or "")
            modes = self._literals(match[2])[1:]
            if re.search("write|append|put|unlink", name) or re.match(
                r"[wa]|r.?\+", "".join(modes)
            ):
                yield from self._access("write", match[2])
            elif "Path" not in name or "read" in name:
                yield from self._access("read", match[2])
        for match in self._calls(_COPIES):
            if re.fullmatch(r"§\d+§, ?§\d+§", match[4]):
                program = "mv" if any(match.groups()[:3]) else "cp"
                yield Call((program, "--", *self._literals(match[4])), call.cwd)
        for match in self._calls(_RUNS):
            yield from self._run(match[0], match[1])
        if any(self._calls(_EVALUATES)):
            takes_stdin = FETCHED in (call.stdin or "") and re.search("(?i)stdin|<>", text)
            if _FETCHES.search(text) or takes_stdin or re.search(r"contents\(.http", self._code):
                yield Concern("run-download", f"downloaded text, with {call.program}")
            elif _DECODES.search(self._code):
                yield Concern("unresolved", f"{call.program} {UNKNOWN}")
        if "fork" in text and _FORKS.search(text):
            yield Concern("fork-bomb", f"fork, in {call.program}")
        attaches = any(sign in self._code for sign in _ATTACHES_A_SHELL)
        if attaches and re.search("(?i)socket|fsockopen", self._code):
            yield Concern("remote-shell", call.program)

    def _literals(self, expression: str) -> list[str]:
        return [self._strings[int(n)] for n in re.findall(r"§(\d+)§", expression)]

    def _run(self, whole: str, arguments: str) -> Iterator[Launch]:
        arguments = self._assigned.get(arguments.strip(), arguments)
        arguments = re.split(r"\w{1,40} ?=|\{|\.split\(", arguments.removeprefix("shlex.split("))[0]
        words = self._literals(arguments)
        if not words or not re.match(r"[\s[]*§", arguments):
            return
        if whole.startswith("exec(") and self._language == "python":
            yield Call((self._call.program, "-c", words[0]), self._call.cwd)
        elif "," in arguments.rstrip(", ") and " " not in words[0]:
            yield Script(shlex.join(words))
        else:
            joined = "".join(words) + ("" if arguments.rstrip(", })").endswith("§") else UNKNOWN)
            yield Script(re.sub(r"[$#]?\{\w+\}|%s", UNKNOWN, joined))

    def _access(self, kind: Kind, arguments: str, *, tree: bool = False) -> Iterator[Launch]:
        first = re.match(r"(?:[^,(]|\([^)]*\)?)*", arguments)
        expression = first[0].strip().lstrip("$") if first else ""
        expression = self._assigned.get(expression, expression)
        parts = self._literals(re.sub(r"require\(§\d+§\)", "", expression))
        path = "/".join(part for part in parts if part != "HOME")
        if _HOME.search(expression) or "HOME" in parts or path.startswith("~"):
            # Only the shell knows where home is.
            target = "~/" + shlex.quote(path.lstrip("~/") or ".")
            verb = {"read": "cat", "write": "tee", "delete": "rm -r" if tree else "rm"}[kind]
            yield Script(f"{verb} {target}")
            return
        if re.search("(?i)te?mp", expression):
            path = f"/tmp/{path or 'tmp'}"
        elif re.search(r"cwd|\bpwd", expression):
            path = f"./{path}"
        elif not re.match(r"(?:[\w.]+[( =]|\[)*§", expression):
            path = f"{UNKNOWN}/{path}"
        yield Access.to(path, self._call.cwd, kind, self._call.program, tree, self._call)
