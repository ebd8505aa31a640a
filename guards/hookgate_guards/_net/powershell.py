"""The addresses in PowerShell: its cmdlets, .NET's clients and shared folders."""

import re
from collections.abc import Iterator

from hookgate_guards._bash.model import UNKNOWN, Call
from hookgate_guards._net import addresses
from hookgate_guards._net.arguments import sending
from hookgate_guards._net.model import Finding

WEB_CMDLETS = (
    "invoke-webrequest", "iwr", "invoke-restmethod", "irm", "start-bitstransfer",
    "test-netconnection", "tnc", "test-connection", "resolve-dnsname", "send-mailmessage",
    "enter-pssession", "new-pssession", "invoke-command",
)  # fmt: skip
_ADDRESS_PARAMETERS = ("uri", "proxy", "source", "computername", "hostname", "smtpserver", "name",
    "server", "targetname", "connectionuri")  # fmt: skip
_SWITCH = re.compile(
    r"use(b|d).*|skip.*|allow.*|no.*|disable.*|pass.*|resume|verbose|debug|quiet|async.*|usessl"
    r"|preserve.*|proxyuse.*|traceroute"
)
_DOT_NET = re.compile(
    r"(?i)(?:\.(?:(?:download|upload)(?:string|file|data|values)|open(?:read|write))\w{0,9}"
    r"|\.(?:get|post|put)\w{0,9}async|webrequest\]::create\w{0,4}|(?:tcp|udp)client(?:\]::new)?"
    r"|\.connect)(?:\s{0,9}\(| +(?:-argumentlist +)?(?=['\"$]))\s{0,9}"
    r"""(?:(['"])(.{0,2048}?)\1(\s*\+)?)?"""
)
_WINDOWS_VARIABLE = re.compile(r"""(?i)(?:\$env:|\bsetx? +"?)(\w+) *= *['"]?([^\s'";&]*)""")


def is_web_cmdlet(call: Call) -> bool:
    """In Windows PowerShell, `curl` and `wget` are other names of Invoke-WebRequest."""
    name, *args = [word.lower() for word in call.windows_argv or call.argv]
    return name in WEB_CMDLETS or (name in ("curl", "wget") and "-uri" in args)


def cmdlet(call: Call) -> Iterator[Finding]:
    """A parameter's name may be shortened, and may have its value after a colon."""
    texts = []
    operands = []
    sends = False
    rest = iter((call.windows_argv or call.argv)[1:])
    for arg in rest:
        name, colon, value = arg[1:].partition(":")
        name = name.lower()
        if not arg.startswith("-"):
            operands.append(arg)
        elif not _SWITCH.fullmatch(name):
            value = value if colon else next(rest, "")
            sends |= name in ("body", "infile", "form", "attachments")
            if name and any(whole.startswith(name) for whole in _ADDRESS_PARAMETERS):
                texts.append(value or UNKNOWN)  # An expression in brackets is not among the words.
            if name == "proxy":
                texts += operands[:1]
    has_address = len(texts) > sum(arg.lower() == "-proxy" for arg in call.windows_argv)
    if not has_address and call.program != "invoke-command":
        texts += operands[:1] or [UNKNOWN]
    texts += filter(addresses.is_url, operands)
    yield from sending((one for text in texts for one in addresses.any_url(text)), sends)


def dot_net(script: str) -> Iterator[Finding]:
    """The calls of .NET's own clients in a PowerShell script."""
    if not re.search(r"(?i)net\.|(web|http|tcp|udp)client|\.(down|up)load", script):
        return
    for match in _DOT_NET.finditer(script):
        text = re.sub(r"\$[\w:({]+", UNKNOWN, match[2] or UNKNOWN) + (UNKNOWN if match[3] else "")
        is_download = bool(re.search("(?i)download|read|get", match[0][:12]))
        yield from sending(addresses.any_url(text), not is_download)


def variables(script: str) -> Iterator[tuple[str, str]]:
    for name, value in _WINDOWS_VARIABLE.findall(script):
        yield name, re.sub(r"\$[\w:({]+|%\w+%", UNKNOWN, value)


def shared_folders(call: Call) -> Iterator[Finding]:
    """The machines in paths such as \\\\HOST\\share, which the reader spells with slashes."""
    if call.windows_argv and call.program not in ("echo", "write-host", "select-string"):
        for word in call.windows_argv:
            share = re.match(r"//(?![.?]/|wsl)([^/@]+)[/@]", word)
            if share:
                yield from sending(addresses.endpoint(share[1], 445))
