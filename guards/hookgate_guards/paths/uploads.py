"""Finds the `.env` files that a command would send to another machine."""

import os
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

from hookgate_guards.commands.model import UNKNOWN, Call, Reading, resolve
from hookgate_guards.commands.options import Options
from hookgate_guards.paths.defaults import ENV_FILES, ENV_SAMPLES

_CURL_BODY = "-d --data --data-binary --data-ascii --data-urlencode --data-raw --json -F --form"
_CURL_FILE = "-T --upload-file"
_WGET_FILE = "--post-file --body-file"
_STREAMS = ("nc", "ncat", "netcat", "socat", "mail", "sendmail")
_COPIERS = ("scp", "rsync", "aws", "gsutil", "rclone")
_PRINTERS = ("cat", "base64", "head", "tail", "gzip", "xxd", "<")
_REMOTE = re.compile(r"[^/]+:")
_INPUT = "-"


def is_env_file(path: str) -> bool:
    name = os.path.basename(path).casefold()
    is_sample = any(fnmatchcase(name, glob) for glob in ENV_SAMPLES)
    return not is_sample and any(fnmatchcase(name, glob) for glob in ENV_FILES)


def env_files(reading: Reading) -> Iterator[str]:
    for call in reading.calls:
        for name in _sent(call):
            if name == _INPUT:
                yield from filter(is_env_file, _printed(reading))
            elif is_env_file(name):
                yield resolve(name, call.cwd)


def _printed(reading: Reading) -> Iterator[str]:
    """The files whose whole text may flow into another program."""
    for access in reading.accesses:
        if access.kind == "read" and access.by in _PRINTERS:
            yield access.path


def _sent(call: Call) -> list[str]:
    """The files that a call sends. `-` is text that comes from another program."""
    if call.program == "curl":
        options = Options(call.args, f"{_CURL_BODY} {_CURL_FILE} -H --header -o -X -u")
        sent = options.values(_CURL_FILE)
        for body in options.values(_CURL_BODY):
            if file := re.match(r"[\w-]*=?[@<]([^;]+)", body):
                sent.append(file[1])
            elif re.fullmatch(rf"(\w+=)?{UNKNOWN}", body):
                sent.append(_INPUT)
        return sent
    if call.program == "wget":
        return Options(call.args, _WGET_FILE).values(_WGET_FILE)
    if call.program in ("http", "https", "xh"):
        return [arg.partition("@")[2] for arg in call.args] + [_INPUT] * (call.stdin == UNKNOWN)
    if call.program in _STREAMS and call.stdin == UNKNOWN:
        return [_INPUT]
    if call.program == "gh" and call.args[:2] in (("gist", "create"), ("release", "upload")):
        return Options(call.args[2:], "-d --desc -f --filename").operands
    if call.program in _COPIERS:
        operands = Options(call.args, "-e -i -o -P --exclude --include --profile").operands
        if operands and _REMOTE.match(operands[-1]):
            return [source for source in operands[:-1] if not _REMOTE.match(source)]
    return []
