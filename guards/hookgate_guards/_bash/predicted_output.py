"""What a program would print or save, as far as that can be told without running it."""

import base64
import contextlib
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence

from hookgate_guards._bash import find
from hookgate_guards._bash.model import (
    CRONTAB,
    FETCHED,
    RESERVED,
    SOME,
    UNKNOWN,
    Call,
    Unreadable,
    is_known,
    resolve,
)
from hookgate_guards._bash.options import Options, tar_options, without_dashes
from hookgate_guards._bash.words import unescape

_FETCHES = re.compile(r"curl|wget2?|fetch|https?|xh|aria2c|lynx|w3m|nc|ncat|netcat|socat|telnet")
_STORES = ("aws", "gsutil", "gcloud")
_URL = re.compile("(s3|gs)://")
_SILENT = re.compile(r"[:[]|cd|chmod|exit|false|mkdir|popd|pushd|return|rm|set|sleep|test|true")
# Their documented use is `eval "$(...)"`, and they print settings for the shell.
_SETS_UP = re.compile(
    r"(ssh-agent|gpg-agent|keychain|dircolors|lesspipe|dbus-launch|register-python-argcomplete"
    r"|\w+env (init|virtualenv-init)|direnv (hook|export)|brew shellenv|(conda|\w*mamba) shell\S*"
    r"|(starship|zoxide|atuin) init|mise (activate|env)|(fnm|opam|docker-machine|go) env"
    r"|minikube( -p \S+)? docker-env|poetry env activate|pixi shell-hook|luarocks path"
    r"|[\w-]+ (shell-)?completions?|fzf --(ba|z)sh|aws configure export-credentials)( .*)?"
)
_CURL_VALUED = "-o --output --output-dir -H -d -X -u -A -e -F -T -w -m -b -c -x -K -E -C -D"
_WGET_VALUED = "-O --output-document -P --directory-prefix -o -a -U -T -t -e -i"
_FORMAT = re.compile(r"%[-+ #0-9.]*[a-zA-Z%]")
_MAX_PRINTED = 1 << 20
# What git lists as changed is never its own folder, nor an ignored file such as .env.
_CHANGED_FILES = f"{SOME}/[!.]*"


def printed(call: Call, files: Mapping[str, str]) -> str:
    program = call.program
    args = call.args
    options = Options(call.args)
    operands = options.operands
    stdin = UNKNOWN if call.stdin is None else call.stdin
    if _FETCHES.fullmatch(program) or (program in _STORES and any(map(_URL.match, operands[-2:]))):
        return FETCHED
    if _SILENT.fullmatch(program) or _SETS_UP.fullmatch(" ".join((program, *args[:4]))):
        return ""
    if program in find.PROGRAMS:
        return _lines([path for s in find.selections(call) if not s.command for path in s.paths])
    if program in ("cat", "base64", "xxd", "rev") and operands:
        stdin = "".join(
            stdin if name == "-" else files.get(resolve(name, call.cwd), UNKNOWN)
            for name in operands
        )
    match program:
        case "echo":
            words = list(args)
            while words and re.fullmatch("-[neE]+", words[0]):
                del words[0]
            return unescape(" ".join(words)) + "\n"  # As sh's echo does, even without -e.
        case "printf":
            return printf(args)
        case "cat" | "tee" | "sort" | "uniq" | "tac" | "pv":
            return stdin
        case "head" | "tail" | "grep" | "egrep" if call.stdin and stdin.endswith("*\n"):
            keeps_most = options.has("-v --invert-match") and "grep" in program
            return stdin if keeps_most else stdin.replace("*\n", f"{SOME}\n")
        case "head" | "tail" | "grep" | "egrep" if SOME in stdin:
            return stdin
        case "base64" | "xxd" | "rev" | "tr" if not RESERVED.search(stdin):
            return _decoded(program, options, stdin)
        case "crontab" if options.has("-l"):
            return _lines([UNKNOWN + CRONTAB])
        case "pwd":
            return _lines([call.cwd])
        case "git" if args[:2] == ("rev-parse", "--show-toplevel"):
            return _lines([call.cwd])
        case "git" if args[:1] == ("ls-files",):
            is_selection = options.has("-o --others -m --modified")
            unnamed = _CHANGED_FILES if is_selection else "*"
            return _lines([f"{SOME}/{name}" for name in operands[1:]] or [unnamed])
        case "git" if _lists_changed_files(args, options):
            return _lines([_CHANGED_FILES])
        case "awk" | "cut" | "sed" if stdin == _lines([_CHANGED_FILES]):  # It picks out the names.
            return stdin
        case "ls":
            whole = options.has("-d")
            return _lines([p if whole or "*" in p else f"{p}/*" for p in operands] or ["*"])
        case "dirname":
            return _lines([_parent(path) for path in operands])
        case "basename":
            return _lines([posixpath.basename(path.rstrip("/")) for path in operands[:1]])
        case "realpath" | "readlink":
            return _lines([resolve(path, call.cwd) for path in operands])
        case "which" | "command" | "type" if program == "which" or options.has("-v -p -P"):
            return _lines([posixpath.join("/usr/bin", name) for name in operands])
        case "mktemp":
            return f"/tmp/tmp.{len(files)}\n"
        case "date" | "seq" if formats := _formats(program, args):
            return _lines([re.sub(r"%[-_^#.\d:]*[a-zA-Z]", "0", formats[-1])])
        case "date" | "nproc" | "seq" | "uname" | "uuidgen" | "wc" | "id" | "hostname":
            return "0\n"
    inputs = stdin
    if files:
        inputs += "".join([files.get(resolve(name, call.cwd), "") for name in operands])
    if FETCHED in inputs:
        return FETCHED
    return _lines([UNKNOWN + CRONTAB]) if CRONTAB in inputs else UNKNOWN


def _formats(program: str, args: Sequence[str]) -> list[str]:
    """`date` and `seq` print the plain text in a format as it is."""
    if program == "seq":
        return Options(args, "-f --format").values("-f --format")
    return [arg[1:] for arg in Options(args, "-d --date -r -v").operands if arg.startswith("+")]


def _lists_changed_files(args: Sequence[str], options: Options) -> bool:
    if args[:1] == ("status",):
        return options.has("-s --short --porcelain")
    return args[:1] == ("diff",) and options.has("--name-only")


def given(call: Call, files: Mapping[str, str]) -> str | None:
    """A call's input. `crontab FILE` takes the file as `crontab -` takes a pipe."""
    if call.program == "crontab":
        for name in Options(call.args, "-u").operands:
            if name != "-":
                return files.get(resolve(name, call.cwd), UNKNOWN)
    return call.stdin


def saved(call: Call, files: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """The files that a call writes, with their contents."""
    for path in downloads(call):
        yield path, FETCHED
    if call.program == "tee":
        for name in Options(call.args).operands:
            yield resolve(name, call.cwd), call.stdin or UNKNOWN
    elif call.program in ("cp", "mv", "install", "ln"):
        paths = [resolve(name, call.cwd) for name in Options(call.args, "-m -o -g").operands]
        for source in paths[:-1]:
            if re.fullmatch(r"(/usr)?/s?bin/\w+", source):  # The same program, by another name.
                yield paths[-1], f'{posixpath.basename(source)} "$@"'
            elif source in files:
                yield paths[-1], files[source]
                yield f"{paths[-1]}/{posixpath.basename(source)}", files[source]


def unpacked(call: Call, files: Mapping[str, str]) -> Iterator[str]:
    """The directory into which a call unpacks a download."""
    if call.program in ("tar", "bsdtar"):
        tar = tar_options(call.args)
        if not tar.has("-x --extract"):
            return
        archives = tar.values("-f --file")
        directory = tar.value("-C --directory")
    elif call.program == "unzip":
        options = Options(call.args, "-d")
        archives = options.operands[:1]
        directory = options.value("-d")
    else:
        return
    stored = (files.get(resolve(name, call.cwd), "") for name in archives)
    if any(FETCHED in text for text in (call.stdin or "", *stored)):
        yield resolve(directory, call.cwd)


def links(call: Call) -> Iterator[tuple[str, str]]:
    """The symlink that a call makes, with its target."""
    operands = Options(call.args).operands if call.program == "ln" else []
    if len(operands) == 2:
        link = resolve(operands[1], call.cwd)
        if not posixpath.basename(operands[1]).strip("."):
            link = resolve(posixpath.basename(operands[0].rstrip("/")), link)
        yield link, resolve(operands[0], posixpath.dirname(link))


def downloads(call: Call) -> list[str]:
    if call.program == "curl":
        options = Options(call.args, _CURL_VALUED)
        names = options.values("-o --output")
        directory = ""
        if "--output-dir" in dict(options.given):
            directory = dict(options.given)["--output-dir"]
        named_by_url = options.has("-O --remote-name --remote-name-all")
    elif call.program in ("wget", "aria2c"):
        options = Options(call.args, _WGET_VALUED)
        names = options.values("-O --output-document" if call.program == "wget" else "-o")
        directory = options.value("-P --directory-prefix")
        named_by_url = not names
    else:
        return []
    if named_by_url:
        names += (posixpath.basename(re.split("[?#]", url)[0]) for url in options.operands)
    return [resolve(posixpath.join(directory, name), call.cwd) for name in names if name.strip("-")]


def printf(args: Sequence[str]) -> str:
    template, *values = without_dashes(args) or [""]
    if len(template) * len(values) > _MAX_PRINTED:
        raise Unreadable("it is too complex")
    template = unescape(template)
    pieces = []
    values.reverse()

    def fill(match: re.Match[str]) -> str:
        if match[0] == "%%":
            return "%"
        value = values.pop() if values else ""
        return unescape(value) if match[0].endswith("b") else value

    while True:  # The template is used again until the values run out.
        before = len(values)
        pieces.append(_FORMAT.sub(fill, template))
        if len(values) in (0, before):
            return "".join(pieces)


def _lines(lines: list[str]) -> str:
    return "".join(f"{line}\n" for line in lines)


def _parent(path: str) -> str:
    return posixpath.dirname(path.rstrip("/") or "/") or ("." if is_known(path) else UNKNOWN)


def _decoded(program: str, options: Options, text: str) -> str:
    if program == "rev":
        return _lines([line[::-1] for line in text.splitlines()])
    with contextlib.suppress(ValueError):
        if program == "base64" and options.has("-d -D --decode"):
            return RESERVED.sub("", base64.b64decode(text).decode())
        if program == "xxd" and options.has("-r"):
            return RESERVED.sub("", bytes.fromhex(text).decode())
    return UNKNOWN
