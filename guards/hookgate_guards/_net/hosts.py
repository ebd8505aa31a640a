"""One spelling for each host, and lists of hosts as settings give them."""

import ipaddress
import re
import socket
from collections.abc import Iterable
from typing import NamedTuple

from hookgate_guards._base.settings import SetupError

Address = ipaddress.IPv4Address | ipaddress.IPv6Address
Network = ipaddress.IPv4Network | ipaddress.IPv6Network

_MAX_LENGTH = 1024  # Far more than any name has, even in the longest spelling of each character.
_NAME = re.compile(r"[a-z0-9_-]+(\.[a-z0-9_-]+)*")
_NUMBERS = re.compile(r"(0x[0-9a-f]*|\d+)(\.(0x[0-9a-f]*|\d+)){0,3}")
_NAT64 = ipaddress.IPv6Network("64:ff9b::/96")
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")
_WITH_PORT = re.compile(r"(\[.*\]|[^:]*):(\d{1,5})")
_FORMS = "example.com, *.example.com, example.com:8443, 10.1.2.3 or 10.0.0.0/8"


def canonical(text: str) -> str | None:
    """A name in lower-case ASCII with no last dot, or an IP address in its usual form.

    None if the text is no host.
    """
    if len(text) > _MAX_LENGTH:
        return None
    if ":" in text:
        return _ipv6(text.removeprefix("[").removesuffix("]"))
    name = text.lower() if text.isascii() else _to_ascii(text)
    name = name.removesuffix(".")
    if _NUMBERS.fullmatch(name):
        return _ipv4(name)
    return name if _NAME.fullmatch(name) else None


def _to_ascii(name: str) -> str:
    import idna  # Its tables are large, and few names need them.

    try:
        labels = idna.uts46_remap(name, std3_rules=False).split(".")
    except idna.IDNAError:
        return ""
    return ".".join(
        label if label.isascii() else "xn--" + label.encode("punycode").decode() for label in labels
    )


def _ipv4(text: str) -> str | None:
    """One to four numbers, each in decimal, octal or hexadecimal. This only parses text."""
    try:
        return socket.inet_ntoa(socket.inet_aton(re.sub(r"0x\b", "0", text)))
    except OSError:
        return None


def _ipv6(text: str) -> str | None:
    try:
        address = ipaddress.IPv6Address(text.partition("%")[0])
    except ValueError:
        return None
    if address.ipv4_mapped or address in _NAT64:
        return str(ipaddress.IPv4Address(address.packed[-4:]))
    return str(address)


def _address(host: str) -> Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def is_this_machine(host: str) -> bool:
    address = _address(host)
    if address is None:
        return host == "localhost" or host.endswith(".localhost")
    return address.is_loopback or address.is_unspecified


class _Entry(NamedTuple):
    """One item of a list: a name, the names that have an ending, or a range of addresses."""

    name: str | None = None
    ending: str | None = None
    network: Network | None = None
    port: int | None = None

    def covers(self, host: str, address: Address | None) -> bool:
        if self.network is not None:
            return address is not None and address in self.network
        return host == self.name or (self.ending is not None and host.endswith(self.ending))


class HostList:
    """The hosts that one setting names. `key` is that setting, for an error to name.

    A `wide` list is one that forbids. There a name also covers its subdomains, and an entry with
    a port also covers a connection whose port is not known.
    """

    def __init__(self, texts: Iterable[str], key: str, *, wide: bool = False) -> None:
        self._is_wide = wide
        self._entries = []
        for index, text in enumerate(texts):
            entry = self._parse(text)
            if entry is None:
                raise SetupError(
                    f"settings.{key}[{index}]: {text!r} is not a host. Write it like {_FORMS}"
                )
            self._entries.append(entry)

    def covers(self, host: str, port: int | None) -> bool:
        spellings = (host, *_THIS_MACHINE) if is_this_machine(host) else (host,)
        for spelling in spellings:
            address = _address(spelling)
            for entry in self._entries:
                has_port = entry.port in (None, port) or (port is None and self._is_wide)
                if has_port and entry.covers(spelling, address):
                    return True
        return False

    def _parse(self, text: str) -> _Entry | None:
        if "/" in text:
            try:
                return _Entry(network=ipaddress.ip_network(text))
            except ValueError:
                return None
        port = None
        with_port = _WITH_PORT.fullmatch(text)
        if with_port:
            text = with_port[1]
            port = int(with_port[2])
            if not 0 < port < 1 << 16:
                return None
        if text == "*":
            return _Entry(ending="", port=port)
        host = canonical(text.removeprefix("*."))
        if host is None:
            return None
        is_address = _address(host) is not None
        if text.startswith("*."):
            return None if is_address else _Entry(ending=f".{host}", port=port)
        if is_address:
            return _Entry(network=ipaddress.ip_network(host), port=port)
        return _Entry(name=host, ending=f".{host}" if self._is_wide else None, port=port)
