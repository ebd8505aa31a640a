"""Asks before a call sends a file that holds a credential to another machine."""

import os
import re
from collections.abc import Iterator

from hookgate import Verdict, ask
from hookgate.events import BeforeToolCall
from hookgate_guards._bash.model import UNKNOWN, Call, Reading, shown
from hookgate_guards._bash.tool_event import absolute, read_command
from hookgate_guards._net import addresses, hosts
from hookgate_guards._net.model import Destination, Finding
from hookgate_guards.secrets import files
from hookgate_guards.secrets.marks import kinds, strings
from hookgate_guards.secrets.scanner import Scanner

# Most commands are not parsed at all.
_MAY_SEND = re.compile(r"\b(?:curl|wget|nc|ncat|netcat|gist|xh|https?(?= ))\b")
# The last two are Claude Code's.
_SENDING_TOOL = re.compile(
    r"(?i)upload|attach|send|put_?(?:object|file|blob)|^Artifact$|^Projects$"
)
_SENDING_METHODS = ("POST", "PUT", "PATCH")
_SENT_KEY = re.compile(r"(?i)source|src|document|media|ur[il]")
_SENDERS = {"curl", "wget", "nc", "ncat", "netcat", "http", "https", "xh"}
_FILE_OPTION = re.compile(r"-[a-zA-Z]*T|--(?:upload|post|body)-file")
_ATTACHED = re.compile(r"(?:-[a-zA-Z]*[dF]|--[\w-]+=)?(?:[\w.\[\]-]*:?=?@|[\w.-]+=<)([^;]+)")
# These pass a whole file on. One that picks a value out, as `grep` does, is how a key is used.
_PASSES_ON = {":", "cat", "base64", "head", "tail", "gzip", "tar", "zip", "xxd"}
_DOTENV = re.compile(r"\.env(?:\.(?!example|sample|template)[\w.-]+)?")


def verdict(event: BeforeToolCall, cwd: str, scanner: Scanner) -> Verdict | None:
    if event.command and _MAY_SEND.search(event.command):
        paths = list(_sent(read_command(event, cwd)))
    elif _is_sending_tool(event):
        paths = [absolute(name, cwd) for name in _given_files(event)]
    else:
        return None
    for path in dict.fromkeys(paths):
        text = files.text_of(path, cwd)
        found = kinds(scanner, text) if text else []
        if found:
            holds = f"holds a credential ({', '.join(found)})"
        elif text != "" and _DOTENV.fullmatch(os.path.basename(path)):
            holds = "may hold credentials"
        else:
            continue
        reason = f"This call sends {shown(path)}, which {holds}, to another machine."
        return ask(reason, rule="credential-upload")
    return None


def _is_sending_tool(event: BeforeToolCall) -> bool:
    parameters = event.parameters
    if str(parameters.get("method")).upper() in _SENDING_METHODS:
        found = list(addresses.any_url(str(parameters.get("url"))))
        return not found or not all(map(_is_this_machine, found))
    return "attachments" in parameters or bool(_SENDING_TOOL.search(event.tool_name))


def _given_files(event: BeforeToolCall) -> Iterator[str]:
    """The parameters that may name a file, at any depth, and curl's form `@FILE`."""
    for parameter, value in event.parameters.items():
        for key, text in strings(value, parameter):
            is_named = files.is_named_by(parameter) or files.is_named_by(key)
            if key and (is_named or _SENT_KEY.fullmatch(key) or text.startswith("@")):
                yield text.removeprefix("@").removeprefix("file://")


def _sent(reading: Reading) -> Iterator[str]:
    for call in filter(_sends_away, reading.calls):
        names = list(_named_files(call))
        yield from (absolute(name, call.cwd) for name in names)
        takes_input = "-" in names or call.program not in ("curl", "wget")
        # What a substitution gives, as in -d "$(cat .env)", is not known to the reader.
        has_unknown_body = any(
            re.fullmatch(r"-[a-zA-Z]*[dF]|--(?:data|json|form|post-data).*", option)
            and UNKNOWN in value
            for option, value in zip(call.args, call.args[1:], strict=False)
        )
        if takes_input or has_unknown_body:
            for access in reading.accesses:
                if access.kind == "read" and (access.by in _PASSES_ON or access.by.startswith("<")):
                    yield access.path


def _sends_away(call: Call) -> bool:
    if call.program == "gh":
        return call.args[:2] == ("gist", "create")
    if call.program not in _SENDERS:
        return False
    from hookgate_guards._net import destinations  # Few commands get this far.

    found = list(destinations.PROGRAMS[call.program](call))
    # With no destination, it listens, and gives the file to whoever connects.
    return not found or not all(map(_is_this_machine, found))


def _is_this_machine(found: Finding) -> bool:
    return isinstance(found, Destination) and hosts.is_this_machine(found.host or "")


def _named_files(call: Call) -> Iterator[str]:
    if call.program == "gh":
        yield from call.args[2:]
        return
    for previous, arg in zip(call.argv, call.args, strict=False):
        option, _, value = arg.partition("=")
        if _FILE_OPTION.fullmatch(previous):
            yield arg
        elif _FILE_OPTION.fullmatch(option):
            yield value
        elif previous not in ("-H", "--header"):
            attached = _ATTACHED.match(arg)
            if attached:
                yield attached[1]
