"""The addresses in the arguments of a program that has no reader of its own.

Only a form that could be nothing else counts. A bare word such as `a.sh` may well be a file.
"""

import re
from collections.abc import Iterator

from hookgate_guards._bash.model import Call
from hookgate_guards._net import addresses, hosts
from hookgate_guards._net.model import Destination

_HOST_OPTION = re.compile(
    r"--?(?:host|(?:key|bootstrap-)?servers?|server-addr|endpoints?|brokers?|proxy|registry)"
)
# A command with none of these has no address that is found here, other than a URL.
SIGNS = ("-host", "server", "-endpoint", "-broker", "-proxy", "-registry", "@")

_URL = re.compile(
    r"(?i)(?:--?[\w-]+=)?((?:\w+[+:])?(?:https?|wss?|s?ftps?|ssh|git|rsync|rt[ms]ps?|tcp|udp|smb"
    r"|postgres(?:ql)?|mysql|mongodb(?:\+srv)?|rediss?|amqps?|ldaps?|socks\w*|scp|hkps?|grpcs?"
    r"|mqtts?|nats|smtps?|imaps?|telnet)://\S+)"
)
_NAME = r"(?:[\w-]+\.)+[a-zA-Z][\w-]*|\d+(?:\.\d+){3}"
_HOST = re.compile(rf"(?:{_NAME})(?::\d+)?")
_FILE_ENDING = re.compile(r"\.(?:py|[cm]?[jt]s|rb|sh|json|ya?ml|toml|conf|cfg|ini|txt|xml)$")
_REMOTE_PATH = re.compile(rf"(?::?\w+:)?[\w.-]+@({_NAME}):\S*")
_TEST_RUNNERS = frozenset({"pytest", "jest", "vitest", "mocha", "playwright"})
_SELECTS_TESTS = ("-k", "-t", "-g", "--grep", "--testNamePattern")


def of_arguments(call: Call) -> Iterator[Destination]:
    runs_tests = not _TEST_RUNNERS.isdisjoint((call.program, *call.args[:2]))
    for before, arg in zip(("", *call.argv), call.argv, strict=False):
        if runs_tests and before in _SELECTS_TESTS:
            continue
        option, equals, value = arg.partition("=")
        url = _URL.fullmatch(arg)
        remote = _REMOTE_PATH.fullmatch(arg)
        if url:
            yield from addresses.any_url(url[1])
        elif remote:
            yield from addresses.endpoint(remote[1])
        elif equals and _HOST_OPTION.fullmatch(option):
            yield from _listed_hosts(value)
        elif _HOST_OPTION.fullmatch(before):
            yield from _listed_hosts(arg)


def _listed_hosts(value: str) -> Iterator[Destination]:
    """This machine does not count, since a server is given the address to listen on this way."""
    for text in value.split(","):
        if _HOST.fullmatch(text) and not _FILE_ENDING.search(text):
            for found in addresses.endpoint(text):
                if found.host and not hosts.is_this_machine(found.host):
                    yield found
