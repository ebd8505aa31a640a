"""Where a broker is: `unix:PATH` or `HOST:PORT`.

The hook command loads this on every tool call, so it imports nothing that is slow to load.
"""

from __future__ import annotations

import os
import re

# The size of sun_path on macOS, the smaller of the two systems, less its NUL and the suffix of
# the broker's HTTP socket.
_MAX_SOCKET_PATH = 103 - len(".http")
# A comma separates two addresses, unless it is in a directory's name. Then a slash follows it
# before any colon does.
_SEPARATOR = r",(?![^:]*/)"


def default_directory() -> str:
    return os.path.expanduser("~/.hookgate")


def addresses(given: str | list[str] | tuple[str, ...] | None, base: str = "") -> list[Address]:
    """The given addresses, or else those in the environment, or else the default socket."""
    given = given or os.environ.get("HOOKGATE_ADDRESS") or [f"unix:{default_directory()}/gate.sock"]
    texts = _split(given) if isinstance(given, str) else given
    return [Address(text.strip(), base) for text in texts]


def _split(text: str) -> list[str]:
    # Compiling the pattern would slow every run of the hook command.
    return re.split(_SEPARATOR, text) if "," in text else [text]


def is_plain_path(path: str) -> bool:
    """Whether `unix:PATH` needs no escapes. gRPC libraries read an address as a URI."""
    return re.fullmatch(r"[A-Za-z0-9/._-]+", path) is not None


class Address:
    """A socket's absolute `path`, or else a `host` and a `port`."""

    def __init__(self, text: str, base: str = "") -> None:
        self.path = ""
        self.host = ""
        self.port = 0
        if text.startswith("unix:") and text not in ("unix:", "unix://") and "\0" not in text:
            written = os.path.expanduser(text.removeprefix("unix:").removeprefix("//"))
            self.path = os.path.abspath(os.path.join(base, written))
            if len(os.fsencode(self.path)) > _MAX_SOCKET_PATH:
                raise ValueError(
                    f"the socket path {self.path} is over the limit of {_MAX_SOCKET_PATH} bytes"
                )
            return
        host, _, port = text.rpartition(":")
        is_number = port.isascii() and port.isdecimal() and len(port) <= 5
        if not _is_host(host) or not is_number or not 0 < int(port) < 65536:
            raise ValueError(f"{text!r} is not an address: write unix:PATH or HOST:PORT")
        self.host = host.strip("[]")
        self.port = int(port)

    @property
    def local(self) -> bool:
        """Whether traffic to it stays on this machine."""
        if self.path or self.host == "localhost":
            return True
        import ipaddress

        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return False

    @property
    def http_path(self) -> str:
        """The HTTP socket that the broker keeps beside this one."""
        return f"{self.path}.http"

    def __str__(self) -> str:
        if self.path:
            return f"unix:{self.path}"
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def _is_host(text: str) -> bool:
    """A name, an IPv4 address, or an IPv6 address in brackets."""
    if text.startswith("[") and text.endswith("]"):
        import ipaddress

        try:
            ipaddress.IPv6Address(text[1:-1])
        except ValueError:
            return False
        return True
    try:
        labels = text.encode("idna").removesuffix(b".").split(b".")
    except UnicodeError:
        return False
    return all(label.replace(b"-", b"a").replace(b"_", b"a").isalnum() for label in labels)
