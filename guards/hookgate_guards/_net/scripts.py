"""The addresses in inline Python, JavaScript, Perl, Ruby and PHP.

This matches patterns in code whose strings have been set aside, and is not a parser. Code counts
only if it calls something that connects, so an address that is merely printed or parsed does not.
"""

import re
from collections.abc import Iterator

from hookgate_guards._base.pieces import any_piece
from hookgate_guards._bash import interpreters
from hookgate_guards._bash.model import STDIN, UNKNOWN, Call
from hookgate_guards._bash.words import unescape
from hookgate_guards._net import addresses
from hookgate_guards._net.arguments import sending
from hookgate_guards._net.model import UNKNOWN_HOST, Destination, Finding

# Code with none of these, in any case, is not looked at further.
_SIGNS = any_piece((
    "requests", "urllib", "urlopen", "httpx", "aiohttp", "http.client", "httplib", "httpconnection",
    "socket", "smtplib", "ftplib", "telnetlib", "paramiko", "open_connection", "fetch(", "fetch (",
    "axios", "got(", "http'", 'http"', "https'", 'https"', "net'", 'net"', "tls'", 'tls"', "dgram",
    "http.get", "http.request", "https.", "net.connect", "net.create", "tls.connect", "::http",
    "http::", "lwp", "uri.open", "fsockopen", "curl_init", "webclient", "tcpclient", "://",
    "host=", "host:", "host =",
))  # fmt: skip
_VERB = r"(?:get|post|put|patch|delete|head|options|request|stream|ws_connect)"
# Each takes a URL.
_FETCHES = (
    rf"(?:requests|httpx|axios|https?|got|aiohttp|urllib3)\.{_VERB}|urlopen|urlretrieve"
    r"|(?<![\w.])(?:fetch|axios|got|WebSocket|getstore|getprint|curl_init)|globalThis\.fetch"
    r"|Net::HTTP\.(?:get|post)\w*|URI\.open|download\.file"
)
# Each takes a host.
_CONNECTS = (
    r"HTTPS?Connection|create_connection|open_connection|(?:smtplib|ftplib|telnetlib)\.[A-Z]\w+"
    r"|(?<![\w.])(?:SMTP(?:_SSL)?|FTP(?:_TLS)?)|gethostbyname|getaddrinfo|fsockopen"
    r"|(?:net|tls)\.(?:connect|createConnection)|(?:TCPSocket|Net::HTTP)\.(?:new|open|start)"
    r"|IO::Socket::\w+->new|stream_socket_client"
)
_ALIASED = rf"requests|httpx|socket|{_VERB}|{_FETCHES}|{_CONNECTS}"
# These do other things too, so they count only when they are given a URL.
_OPENS = (
    r"file_get_contents|f?open|readfile|read_(?:csv|json|html|parquet|excel|table)|connect"
    r"|MongoClient|from_url|goto|WebSocketApp"
)
# A client of some service, as in Redis(host="..."), and a function that is chosen by its name.
_NAMED_HOST = re.compile(r"(?:[cC]onnect\w{0,9}|Redis|Client)\([^()]{0,200}?\bhost ?[=:] ?(§\d+§)")
_INDIRECT = re.compile(r"getattr\((?:requests|httpx|urllib\.request)\b")
# Each makes an object that has a method for each verb.
_SESSION = r"(?:requests\.[sS]ession|httpx\.\w*Client|ClientSession|PoolManager|axios\.create)\("
# After each of these, the verbs are functions that the code can call by their bare names.
_IMPORTS_VERBS = re.compile(
    r"LWP|HTTP::Tiny|from (?:requests|httpx) import|\} ?= ?(?:https?|axios)\b"
    r"|import \{[^{}]{1,200}\} (?:https?|axios)\b"
)
_SOCKET = re.compile(r"socket\.socket\(|(?<![\w.])socket\(|SSHClient\(|Socket\(|createSocket\(")
_ARGUMENTS = (
    r"\b ?(?:\(|(?=[§$]))((?:[^();\n]|\n(?= )|\((?:[^()]|\([^()]{0,99}\)){0,200}\)){0,400})"
)
_MAX_CALLS = 200
_MAX_ADDRESS = 512  # The host is at the start, so the rest of a string is not kept.
_STRING = re.compile(r"§(\d+)§")
_FILLED_IN = re.compile(r"[$#]?\{[^{}]*\}|%[sd]|\$\w+")
_ROUTES = re.compile(r"(?i)(?:prox(?:y|ies)|base_?url)\W{0,2}[=:] ?(\{[^}]{0,400}|§\d+§)")
_SENDS = re.compile(r"(?i)post|\bput\b|patch|send|\bdata ?=|\bbody\b|smtp|stor|\.write\(")
_METHOD = re.compile(r"(?i)get|post|put|patch|delete|head|options")


def may_connect(code: str) -> bool:
    return bool(_SIGNS.search(code.lower()))


def interpreter(call: Call) -> Iterator[Finding]:
    language = interpreters.language_of(call.program)
    options = interpreters.own_options(call)
    operands = options.operands
    code = "\n".join(options.values(interpreters.code_options(language)))
    if language == "awk" or operands[:1] == ["eval"]:
        code = code or " ".join(operands[:2])
    elif not code and (not operands or operands[0] in STDIN):
        code = call.stdin or ""
    if language == "python" and options.value("-m") in ("ftplib", "telnetlib", "poplib", "imaplib"):
        yield from sending(addresses.endpoint("".join(operands[:1])))
    elif language == "awk":
        for host, port in re.findall(r"/inet[46]?/(?:tcp|udp)/\w+/([^/]+)/(\w*)", code):
            yield from sending(addresses.endpoint(host, addresses.port_number(port)))
    elif may_connect(code) or any(arg.startswith(("-MLWP", "-MHTTP")) for arg in call.args):
        yield from _Code(code, " ".join(call.args) if language == "perl" else "").destinations()


class _Code:
    """`_text` is the code with each string replaced by §N§, where N is its index.

    `preamble` names the libraries that the command line loads.
    """

    def __init__(self, code: str, preamble: str) -> None:
        self._strings: list[str] = []
        text = interpreters.STRING.sub(self._set_aside, code.replace("§", ""))
        text = re.sub(r"[ \t](?:#|//) .*", "", text)
        text = re.sub(r"(?:(?:require|__import__|import)\(|from )§(\d+)§\)?", self._module, text)
        text = _without_aliases(text)
        self._text = text
        self._uses_format = ".format" in text
        self._has_verbs = bool(_IMPORTS_VERBS.search(f"{preamble} {text}"))
        self._assigned: dict[str, list[str]] = {}
        for name, operator, value in re.findall(r"\b(\w{1,40}) ?(\+?=) ?([^;\n=][^;\n]*)", text):
            self._assigned.setdefault(name, []).append(value[:400] if operator == "=" else "")
        # A loop's variable and a function's parameter may hold anything.
        for names in re.findall(
            r"\bfor\b(.{1,99}?) (?:in|of) |\b(?:def|function) \w*(.{1,200})", text
        ):
            for name in re.findall(r"\w+", "".join(names).partition(")")[0]):
                self._assigned[name] = []

    def _set_aside(self, match: re.Match[str]) -> str:
        text = match[2] or match[4] or match[5] or match[6] or ""
        self._strings.append(unescape(text)[:_MAX_ADDRESS] + UNKNOWN * (len(text) > _MAX_ADDRESS))
        return f"§{len(self._strings) - 1}§"

    def _module(self, match: re.Match[str]) -> str:
        name = self._strings[int(match[1])]
        if addresses.is_url(name):
            return f"fetch(§{match[1]}§)"
        return re.sub(r"^node:|\W", "", name)[:40]

    def destinations(self) -> Iterator[Finding]:
        found = list(self._found())
        if found or re.search(_SESSION, self._text):
            for routes in _ROUTES.findall(self._text):
                for text in filter(addresses.is_url, self._literals(routes)):
                    found += addresses.any_url(_FILLED_IN.sub(UNKNOWN, text))
        yield from sending(found, bool(_SENDS.search(self._text)))

    def _found(self) -> Iterator[Destination]:
        for host in self._literals("".join(_NAMED_HOST.findall(self._text))):
            yield from addresses.url(_FILLED_IN.sub(UNKNOWN, host), "tcp")
        if _INDIRECT.search(self._text):
            yield UNKNOWN_HOST
        connects = _CONNECTS
        if _SOCKET.search(self._text):
            connects += r"|\.connect(?:_ex)?|\.sendto"
        if self._has_verbs:
            connects += rf"|(?<![\w.])(?:{_VERB}|mirror)"
        if re.search(_SESSION, self._text):
            connects += rf"|{_SESSION}[^()]{{0,200}}\)\.{_VERB}|requests\.send"
        for values in self._calls(f"{_FETCHES}|{connects}"):
            for value in values:
                if not re.match(r"/\w", value):  # A path goes to the client's base URL.
                    yield from addresses.any_url(value)
        # A session may be passed around, so any verb that is given a URL counts.
        has_session = re.search(f"{_SESSION}|build_opener", self._text)
        for values in self._calls(rf"{_OPENS}|\.{_VERB}" if has_session else _OPENS):
            for value in filter(addresses.is_url, values):
                yield from addresses.any_url(value)

    def _calls(self, names: str) -> Iterator[list[str]]:
        """For each call of these functions, the values that its address may have."""
        pattern = f"(?<!def )(?<!function )({names}){_ARGUMENTS}"
        for count, match in enumerate(re.finditer(pattern, self._text)):
            if count == _MAX_CALLS:
                yield [f"http://{UNKNOWN}"]
                return
            arguments = match[2]
            if match[1].endswith("sendto"):
                arguments = arguments.rpartition("(")[2] or arguments.rpartition(",")[2]
            yield self._values(arguments, depth=3)

    def _values(self, expression: str, depth: int) -> list[str]:
        """The first argument as text, with a mark for each part that cannot be known."""
        named = re.search(
            r"\b(?:url|host|hostname|PeerAddr|PeerHost) ?(?:=>|[=:]) ?(.*)", expression
        )
        if named and not re.match(r"\s*§", expression):
            expression = named[1]
        # These only wrap the address.
        expression = re.sub(
            r"^(?:\s|\(|new |[\w.]*(?:Request|URI|URL|URI\.parse)\()+", "", expression
        )
        first, _, rest = expression.partition(",")
        first = first.strip(" \n)}")
        string = _STRING.match(first)
        if string:
            text = self._strings[int(string[1])]
            if _METHOD.fullmatch(text) and rest and depth:
                return self._values(rest, depth - 1)
            text = _FILLED_IN.sub(self._filled_in, text)
            return [text if string.end() == len(first) else text + UNKNOWN]
        if first.isdecimal() and rest and depth:  # Node takes the port first.
            return self._values(rest, depth - 1)
        name, plus, _ = first.lstrip("$").partition("+")
        assigned = self._assigned.get(name.strip(), [])
        if not depth or not 0 < len(assigned) <= 4:
            return [UNKNOWN]
        ending = "".join(self._literals(first)[:1]) + UNKNOWN if plus else ""
        return [text + ending for value in assigned for text in self._values(value, depth - 1)]

    def _filled_in(self, field: re.Match[str]) -> str:
        """A field such as {base} is known if it names a variable that is set once, to a string."""
        assigned = self._assigned.get(field[0].strip("$#{}"), [])
        string = _STRING.fullmatch(assigned[0].strip()) if len(assigned) == 1 else None
        if string is None or self._uses_format:
            return UNKNOWN
        return _FILLED_IN.sub(UNKNOWN, self._strings[int(string[1])])

    def _literals(self, expression: str) -> list[str]:
        return [self._strings[int(index)] for index in _STRING.findall(expression)]


def _without_aliases(text: str) -> str:
    """Puts the real names of libraries and functions in place of those that the code gives them."""
    aliases = re.findall(r"\b(\w{1,40}) as (\w{1,40})\b", text)
    aliases = [(name, alias) for name, alias in aliases if re.fullmatch(_ALIASED, name)]
    for alias, module in re.findall(r"\b(\w{1,40}) ?= ?(https?|net|tls|requests)\b(?!\.)", text):
        aliases.append((module, alias))
    sessions = re.findall(rf"\b(\w{{1,40}}) ?= ?[\w.]{{0,20}}{_SESSION}", text)
    sessions += re.findall(rf"{_SESSION}.{{0,200}}?\) as (\w{{1,40}})", text)
    aliases += (("requests", session) for session in sessions)
    for name, alias in list(dict.fromkeys(aliases))[:20]:
        text = re.sub(rf"(?<![\w.]){alias}(?=[.(])", name, text)
    return text
