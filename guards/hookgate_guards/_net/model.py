"""What reading a call's addresses yields."""

from typing import NamedTuple

from hookgate_guards._bash.model import Script


class Destination(NamedTuple):
    """A machine that a call would connect to, or would tell later calls to connect to.

    `host` is in the form that `hosts.canonical` gives, and is None if it cannot be told.
    """

    host: str | None
    port: int | None = None
    address: str = ""  # As the call gives it. It may hold a password, so no reason quotes it.
    program: str = ""
    sends: bool = False  # Whether the call is made to carry data there, as an upload is.
    is_configured: bool = False  # Whether settings name it, as they do a git remote.

    @property
    def is_unknown(self) -> bool:
        return self.host is None and not self.is_configured


UNKNOWN_HOST = Destination(None)
CONFIGURED_HOST = Destination(None, is_configured=True)

# A script is a command that makes the connection for a program, such as ssh's ProxyCommand.
Finding = Destination | Script
