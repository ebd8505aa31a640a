"""Passwords in URLs and connection strings, and how to tell a throwaway one from a real one."""

import ipaddress
import re
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

# Drivers accept an "@" or a quote that is not escaped, and a list of hosts.
_PASSWORD = (
    rb"""(?P<password>(?:[^/@\s'"`]|(?<=\w)['"](?=\w)){1,256}+"""
    rb"""(?:@[^/@\s'"`?,;:]{1,64}+(?=@)){0,3}+)"""
)
_HOSTS = rb"(?P<host>\[[\w:.%]+\]|[\w.${}-]+(?:(?::\d+)?,[\w.-]+)*)"
# Any scheme, since drivers add their own: postgresql+asyncpg, mssql, clickhouse.
_IN_URL = re.compile(rb"""://(?P<user>[^:/?,\s'"`]{0,128}+):%s@%s""" % (_PASSWORD, _HOSTS))
_GO_MYSQL = re.compile(rb"(?<![\w.%%-])(?P<user>[\w.-]{1,64}+):%s@tcp\(%s" % (_PASSWORD, _HOSTS))
_ORACLE = re.compile(
    rb"jdbc:oracle:\w+:(?P<user>\w+)/(?P<password>[^@\s]{1,256})@/*(?P<host>[\w.-]*)"
)
# These search text in lower case, and start with a literal, which `re` finds quickly.
_VALUE = rb""" ?= ?(?:\{((?:[^}\n]|\}\})+)\}(?=[;"'\s]|\Z)|\\?(["'])([^"'\\\n]+)\\?\2|"""
_FIELDS = [re.compile(name + _VALUE + rb"""([^;\s"'`<\\]+))""") for name in (b"password", b"pwd")]
# The library reports this one only beside a key's id.
_SESSION = re.compile(rb"""session_?token["']? ?[=:] ?["']?([a-z\d+/]{200,}=*)""")
_HOST = re.compile(
    r"(?i)\b(?:server|host|hostname|data source|address|addr|dsn|dbq) ?= ?(?:tcp:)?([\w.()-]+)"
    r"|jdbc:[\w:]+//([\w.-]+)"
)
_USER = re.compile(r"(?i)\b(?:user ?id|uid|user ?name|user) ?= ?([^;&\s\"']+)")
_NEIGHBOUR = re.compile(
    r"(?i)(?:^|[;\"'=>\s])(?:server|host|data source|dsn|driver|database|initial catalog|user id"
    r"|uid|username) ?=[^;\n]*;|;\s*(?:server|host|data source|database|user id|uid) ?="
)
_EXPRESSION = re.compile(r"[a-z_]+(?:\.[a-zA-Z_]+)+|[a-zA-Z_.]{3,}(?:[(\[]|\([\w.]*\))")
_LINE = 400  # The bytes on each side of a password in which its string may go on.

_REFERENCE = re.compile(
    r"\$[A-Za-z_]+\d?|\$\d|\$\{.*|\$\(.*|\$env:.*|%\w+%|%\(\w+\)s|%[sv]|#?\{[^:]*\}|\{\{.*|<.*>"
    r"|\[[^:]*\]|\[REDACTED|(?i:[@:](?:pass\w*|pwd))|__\w+__|\?|\W+|(?i:x+)"
    r"""|["'][+.].+[+.]["']|\d{2,5}[?#]\w+=.*"""  # Joined strings, or a port and a query.
)
_STOCK_WORDS = (
    "a|abc|actual|admin|app|bar|baz|change|changed|database|db|default|demo|dev|dummy|example|fake"
    "|foo|goes|guest|here|insert|invalid|it|key|local|me|mock|mongo|my|mysql|new|not|old|pass|passwd"
    "|password|placeholder|please|postgres|pw|pwd|rabbitmq|real|redacted|redis|replace|root|sample"
    "|secret|secure|some|strong|super|test|testing|the|this|todo|token|user|username|with|wrong|your"
    "|api|access|auth|bearer|jwt"
)
_STOCK = re.compile(
    rf"(?i)(?:(?:{_STOCK_WORDS})[ _.()-]?){{1,6}}(?:1|12|123|1234|12345|123456)?!?"
    r"|your(?:[_-][a-z]{2,12}){1,4}|1234(?:5|56|5678)?"
)
_LOCAL_SUFFIXES = (
    ".localhost", ".test", ".example", ".invalid", ".docker.internal",
    ".example.com", ".example.org", ".example.net",
)  # fmt: skip
_DEPLOYED = re.compile(r"prod(?!uc[et](?!ion))|prd|staging")
_FROM_LEET = str.maketrans("0134$@5", "oieasas")


class Login(NamedTuple):
    """A password, where it stands, and the account that it is for, as far as that is known."""

    start: int
    end: int
    kind: str
    user: str
    password: str
    host: str


def in_urls(data: bytes) -> Iterator[Login]:
    """Every password that stands before an "@" and a host, real or not."""
    patterns = [_IN_URL, _ORACLE]
    if b"@tcp(" in data:  # Its pattern starts with no literal, and so is slow.
        patterns.append(_GO_MYSQL)
    for pattern in patterns:
        for match in pattern.finditer(data):
            user, password, host = map(_text, match.group("user", "password", "host"))
            kind = "generic-credential-uri"
            yield Login(*match.span("password"), kind, user, unquote(password), host)


def in_fields(data: bytes) -> Iterator[Login]:
    """Every password that follows the name of its field, real or not."""
    lower = data.lower()
    for match in _SESSION.finditer(lower):
        yield Login(*match.span(1), "aws-session-token", "", _text(match[1]), "")
    for field in _FIELDS:
        for match in field.finditer(lower):
            login = _in_connection_string(data, match)
            if login:
                yield login


def _in_connection_string(data: bytes, field: re.Match[bytes]) -> Login | None:
    """`password=` is common in code too, so it counts only among a connection's other fields."""
    start, end = field.span(field.lastindex or 0)
    before = _text(data[max(field.start() - _LINE, 0) : field.start()].rpartition(b"\n")[2])
    after = _text(data[end : end + _LINE].partition(b"\n")[0])
    line = f"{before} {after}"
    is_quoted = field.lastindex != 4
    if re.search(r"(?i)(?:jdbc:|://)\S*[?&]$", before):
        end = start + len(data[start:end].partition(b"&")[0])
        line = f"{before} {_text(data[end : end + _LINE])}".replace("://", ":jdbc:x://", 1)
    elif not _is_among_fields(before, line):
        return None
    password = _text(data[start:end])
    if is_quoted and re.fullmatch(r"\s*[+.&].*[+.&]\s*|;.*", password):  # "Pwd=" + name + ";"
        return None
    if field.lastindex == 1 and re.fullmatch(r"[A-Za-z_.]+\d?|\d|[\w.]+[(\[].*", password):
        return None  # Braces quote a value in ODBC, but this is a template's field.
    if not is_quoted and _EXPRESSION.fullmatch(password):
        return None
    host = _HOST.search(line)
    user = _USER.search(line)
    return Login(
        start,
        end,
        "connection-string-password",
        user[1] if user else "",
        password,
        host[1] or host[2] if host else "",
    )


def _is_among_fields(before: str, line: str) -> bool:
    """`line` is the password's line without it, and `before` is the part that precedes it."""
    if re.search(r"(?i)jdbc:\S*[;:]$", before):
        return True
    # libpq parts its fields by spaces, where a function's arguments have commas.
    is_libpq = re.search(r"\bhost=\S+ ", line) and re.search(r"\b(?:dbname|user)=\S", line)
    if is_libpq and "," not in line:
        return True
    return bool(_NEIGHBOUR.search(line) and re.search(r"""(?:^|[;"'=>]|: ) ?$""", before))


def is_placeholder(value: str) -> bool:
    """A reference to a variable, or a stock value such as `change-me`."""
    return len(value) < 300 and bool(_REFERENCE.fullmatch(value) or _STOCK.fullmatch(value))


def is_throwaway(user: str, password: str, host: str) -> bool:
    """A placeholder on any host, or a password made of words on a developer's own."""
    if not password or password == user or is_placeholder(password):
        return True
    return all(map(_is_local, re.split(r"(?::\d+)?,", host))) and not _is_strong(password)


def _is_local(host: str) -> bool:
    """This machine, a container's name, or a name reserved for examples."""
    host = host.lower().strip("[]")
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        is_one_name = bool(host) and "." not in host.strip(".") and "$" not in host
        is_container = is_one_name and not _DEPLOYED.search(host)
        return is_container or f".{host}".endswith(_LOCAL_SUFFIXES)
    return address.is_loopback or address.is_unspecified


def _is_strong(password: str) -> bool:
    """Generated passwords break into many short pieces, or into one that is no word."""
    if len(password) < 10 or re.search("password|secret", password.lower().translate(_FROM_LEET)):
        return False
    if re.fullmatch(r"(?:[a-z]{2,12}[_-])+[a-z]{2,12}[_-]?\d{0,4}", password):
        return False
    pieces = re.findall(r"[A-Z]?[a-z]+|[A-Z]+|\d+", password)
    return sum(map(len, pieces)) < 3.3 * len(pieces) or max(map(len, pieces), default=0) > 15


def _text(data: bytes) -> str:
    return data.decode(errors="replace")
