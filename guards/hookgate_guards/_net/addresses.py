"""Finds the host in an address. Programs differ in how they do that, and so do these functions."""

import re
from collections.abc import Iterator
from urllib.parse import unquote

from hookgate_guards._bash.model import RESERVED
from hookgate_guards._net import hosts
from hookgate_guards._net.model import Destination

SCHEME = re.compile(r"(?i)([a-z][a-z0-9+.:-]{0,40}?):/{1,3}")
_URL = re.compile(r"(?i)[a-z][a-z0-9+.:-]{0,40}://")
_PORTS = {
    "http": 80, "https": 443, "ws": 80, "wss": 443, "ftp": 21, "ftps": 990, "ssh": 22, "scp": 22,
    "sftp": 22, "git": 9418, "rsync": 873, "telnet": 23, "smtp": 25, "smtps": 465,
}  # fmt: skip
_LOCAL_SCHEME = re.compile(r"file|unix|npipe|fd|sqlite\d?|duckdb|about|data|chrome")
_HOST_AND_PORT = re.compile(r"(?s)(\[[^\]]*\]|[^:]*)(?::(.*))?")
_BROWSER_SCHEME = re.compile(r"(?i)(?:view-source:|blob:)*(https?|wss?|ftp):/*")
_SPACE_AND_CONTROLS = "".join(map(chr, range(33)))
_REMOTE_PATH = re.compile(r"((?:[^/:\[]*@)?\[[^\]/]*\]|[^/:]+):")


def is_url(text: str) -> bool:
    return bool(_URL.match(text))


def port_number(text: str) -> int | None:
    return int(text) if re.fullmatch(r"0{0,9}[0-9]{1,5}", text) else None


def endpoint(text: str, port: int | None = None) -> Iterator[Destination]:
    """Reads `[USER@]HOST[:PORT]`. `port` applies if the text gives none."""
    if not text:
        return
    if RESERVED.search(text):
        # A value that is not known may hold a `/` or an `@`, and so name any other host.
        yield Destination(None, address=text)
    place = text.rpartition("@")[2]
    host = hosts.canonical(place)  # This finds an IPv6 address that has no brackets.
    parts = _HOST_AND_PORT.fullmatch(place)
    if host is None and parts:
        host = hosts.canonical(parts[1])
        port = port_number(parts[2]) if parts[2] else port
    yield Destination(host, port, text)


def url(text: str, default_scheme: str = "http") -> Iterator[Destination]:
    """As curl and most tools read a URL. A backslash is an ordinary character."""
    scheme, rest = _split_scheme(text, default_scheme)
    if _LOCAL_SCHEME.fullmatch(scheme):
        return
    user, at, place = _authority(rest).rpartition("@")
    for found in endpoint(user + at + unquote(place).replace("@", "%40"), _PORTS.get(scheme)):
        yield found._replace(address=text)


def ssh_url(text: str) -> Iterator[Destination]:
    """As git, ssh and rsync read their own URLs. Only a `/` ends the host."""
    scheme, rest = _split_scheme(text, "ssh")
    for spelling in (rest, unquote(rest)):  # Git decodes before it splits, and the others after.
        for found in endpoint(unquote(spelling.partition("/")[0]), _PORTS.get(scheme)):
            yield found._replace(address=text)


def any_url(text: str) -> Iterator[Destination]:
    """For a program that may read a URL as curl does, or as a browser does. Both hosts count."""
    cleaned = re.sub("[\t\r\n]", "", text.strip(_SPACE_AND_CONTROLS))
    shared = re.match(r"(?i)file:[/\\]{2}(?!localhost/)([\w-]+\.[^/\\]+)", cleaned)
    if shared:  # Windows looks for such a file on that machine.
        yield from endpoint(shared[1], 445)
    if _LOCAL_SCHEME.fullmatch(cleaned.partition(":")[0].lower()) and not _has_user(cleaned):
        return
    slashed = cleaned.replace("\\", "/")
    scheme = _BROWSER_SCHEME.match(slashed)
    as_browser = f"{scheme[1]}://{slashed[scheme.end() :]}" if scheme else slashed.lstrip("/")
    found = list(url(as_browser, "https"))
    if "\\" in cleaned:
        found += (other for other in url(cleaned, "https") if other.host)
    for destination in found:
        yield destination._replace(address=text)


def remote_path(text: str, port: int | None = 22) -> Iterator[Destination]:
    """Reads `[USER@]HOST:PATH`, as scp, rsync and git do. Any other text is a local path."""
    if is_url(text):
        yield from ssh_url(text)
        return
    remote = _REMOTE_PATH.match(text)
    if remote is None:
        if RESERVED.search(text.partition("/")[0]):
            yield Destination(None, address=text)
        return
    place = remote[1]
    if place.startswith("[") and hosts.canonical(place) is None:
        place = place[1:-1]  # As in git's [USER@HOST:PORT]:PATH.
    yield from endpoint(place, port)


def known_domain(text: str) -> str | None:
    """The domain at the end of a name whose start is not known, as in `$NAME.example.com`."""
    place = _authority(_split_scheme(text, "")[1])
    _, *after_unknown = RESERVED.split(place.rpartition("@")[2].partition(":")[0])
    return hosts.canonical(after_unknown[-1].partition(".")[2]) if after_unknown else None


def holds_whole_host(start: str) -> bool:
    """Whether the start of a URL goes on past the host."""
    _, rest = _split_scheme(start, "")
    return _authority(rest) != rest


def _authority(rest: str) -> str:
    """`[USER@]HOST[:PORT]`, from what follows a URL's scheme."""
    return re.split("[/?#]", rest, maxsplit=1)[0]


def _has_user(text: str) -> bool:
    """Whether `data:x@example.com` might be a user and a host, with the scheme left out."""
    return "@" in text.partition("/")[0]


def _split_scheme(text: str, default: str) -> tuple[str, str]:
    scheme = SCHEME.match(text)
    if scheme is None:
        return default, text
    # The last part says how it connects, as in git+https and jdbc:sqlite.
    return re.split("[+:]", scheme[1].lower())[-1], text[scheme.end() :]
