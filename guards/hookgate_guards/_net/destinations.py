"""Every machine that a command, or a call of another tool, would connect to."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace

from hookgate.events import ToolEvent
from hookgate_guards._bash import interpreters, launches
from hookgate_guards._bash.model import Call, Reading, Script
from hookgate_guards._bash.reader import read
from hookgate_guards._bash.tool_event import home
from hookgate_guards._net import (
    addresses,
    clients,
    environment,
    git,
    others,
    powershell,
    registries,
    scripts,
    ssh,
    web,
)
from hookgate_guards._net.arguments import sending
from hookgate_guards._net.model import UNKNOWN_HOST, Destination, Finding

PROGRAMS: dict[str, Callable[[Call], Iterator[Finding]]] = {
    **web.PROGRAMS,
    **ssh.PROGRAMS,
    **registries.PROGRAMS,
    **clients.PROGRAMS,
    "gh": git.gh,
}
# These never connect, so an address that they are given is only text.
_OFFLINE = frozenset({
    ":", "[", "ack", "ag", "alias", "awk", "base64", "basename", "cat", "cd", "chmod", "cmp",
    "column", "comm", "cp", "cut", "date", "diff", "dirname", "echo", "egrep", "env", "eval",
    "exit", "expr", "false", "fd", "fgrep", "file", "find", "findstr", "gawk", "grep", "gsed",
    "head", "jq", "less", "ln", "ls", "man", "mkdir", "more", "mv", "notify-send",
    "pbcopy", "printenv", "printf", "pwd", "qrencode", "read", "return", "rg", "rm", "say", "sd",
    "sed", "select-string", "set", "sha256sum", "sleep", "sls", "sort", "sqlite3", "stat", "tail",
    "tee", "test", "touch", "tr", "true", "type", "uniq", "unset", "wc", "which", "write-error",
    "write-host", "write-warning", "xargs", "yq", "zgrep", "new-item", "set-variable",
    "set-clipboard", "write-verbose", "write-debug", "write-information", "convertto-json",
    "cowsay", "figlet", "ugrep", "pcregrep", "bat", "nl", "fold", "rev", "paste", "yes", "md5sum",
    "realpath", "xclip", "wl-copy", "strings", "hexdump", "xxd", "od",
})  # fmt: skip
_VERSION = re.compile(r"\d(\.\d+)?$")  # As in pip3.12.
_DEFAULT_VALUE = re.compile(r"\$\{\w+:?[-=]([^}]{1,2048})")
_URL_PARAMETERS = ("url", "urls", "uri", "endpoint", "webhook", "webhook_url", "webhookUrl")
_MAX_DEPTH = 3  # Of commands that make the connection for another.


def of_command(reading: Reading, *, sees_disk: bool = True) -> list[Destination]:
    """With `sees_disk`, the names of git's remotes are looked up in the repository."""
    found = list(dict.fromkeys(_of_reading(reading, sees_disk, _MAX_DEPTH)))
    if found:
        # The reader took ${URL:-DEFAULT} to be its default, but the variable may be set.
        defaults = " ".join(_DEFAULT_VALUE.findall(reading.command)).lower()
        found += [one._replace(host=None) for one in found if one.host and one.host in defaults]
        if environment.changes_settings(reading):
            found.append(Destination(None, program=found[0].program))
    written = environment.of_written_settings(reading)
    return found + [one._replace(program="the shell") for one in written]


def of_tool(event: ToolEvent) -> list[Destination]:
    """The addresses of a fetch tool, and the URLs that a tool of no known kind is given."""
    texts = event.urls
    if event.tool_kind in ("mcp", "other"):
        for key in _URL_PARAMETERS:
            value = event.parameters.get(key)
            items = value if isinstance(value, list) else [value]
            texts += (item for item in items if isinstance(item, str) and "://" in item)
    found = (one for text in texts for one in addresses.any_url(text))
    return list(dict.fromkeys(one._replace(program=event.tool_name) for one in found))


def doubts(reading: Reading) -> list[str]:
    """Why parts of the command could not be read. Such a part may connect to anything."""
    reasons = []
    for concern in reading.concerns:
        if concern.rule == "unreadable":
            reasons.append(concern.part)
        elif concern.rule == "unresolved":
            reasons.append("it runs a program or code that is not known")
    return list(dict.fromkeys(reasons))


def _of_reading(reading: Reading, sees_disk: bool, depth: int) -> Iterator[Destination]:
    for call in reading.calls:
        # A script on disk has many branches, and its values are seldom known.
        may_not_run = call.source is not None and call.source.is_conditional
        for found in _of_call(call, reading, sees_disk):
            if isinstance(found, Destination):
                if not (may_not_run and found.is_unknown):
                    name = call.windows_argv[0].lower() if call.windows_argv else call.program
                    yield found._replace(program=name)
            elif depth:
                inner = read(found.text, call.cwd, home())
                yield from _of_reading(inner, sees_disk, depth - 1)
                yield from (UNKNOWN_HOST for _ in doubts(inner))
            else:
                yield UNKNOWN_HOST
    for found in _of_shell(reading):
        if isinstance(found, Destination):
            yield found._replace(program="the shell")


def _of_shell(reading: Reading) -> Iterator[Finding]:
    for path in reading.sockets:
        _, _, _, host, port, *_ = f"{path}/".split("/")
        yield from sending(addresses.endpoint(host, addresses.port_number(port)))
    yield from environment.of_variables(reading.exported)
    for script in reading.windows_scripts:
        yield from powershell.dot_net(script)
        yield from environment.of_variables(powershell.variables(script))


def _of_call(call: Call, reading: Reading, sees_disk: bool) -> Iterator[Finding]:
    program = call.program
    yield from powershell.shared_folders(call)
    if program in _OFFLINE and not interpreters.is_interpreter(program):  # awk has sockets.
        return
    call = _without_version(call)
    reader = PROGRAMS.get(call.program)
    if powershell.is_web_cmdlet(call):
        yield from powershell.cmdlet(call)
    elif program == "git":
        found = list(git.git(call, sees_disk=sees_disk))
        if not found:
            return
        yield from found
    elif interpreters.is_interpreter(program):
        yield from scripts.interpreter(call)
        yield from reader(call) if reader else _of_other_program(call, reading)
    elif reader:
        yield from reader(call)
        if reader is registries.manager:
            yield from registries.written_lists(call, reading.written)
    else:
        yield from _of_other_program(call, reading)
    yield from environment.of_call(call)


def _without_version(call: Call) -> Call:
    """A reader knows its programs only by their names in `PROGRAMS`."""
    name = _VERSION.sub("", call.program)
    if call.program in PROGRAMS or name not in PROGRAMS:
        return call
    return replace(call, argv=(name, *call.args))


def _of_other_program(call: Call, reading: Reading) -> Iterator[Destination]:
    """A program that is given an address, as a whole argument, is taken to connect to it."""
    found = list(others.of_arguments(call))
    if not found or call.program in _OFFLINE:
        return
    if any(isinstance(launch, Call | Script) for launch in launches.launches(call)):
        return  # It passes them on to a command that is read by itself.
    if f"{call.argv[0]}()" in reading.command.replace(" ", ""):
        return  # So does a function.
    if interpreters.is_interpreter(call.program):
        language = interpreters.language_of(call.program)
        if interpreters.own_options(call).has(interpreters.code_options(language)):
            return  # Its code has been read.
    yield from found
