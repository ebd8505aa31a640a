"""Who is logged in to the console.

A browser gets a random token, and sends it in a header. A cookie would also go to every other port
on localhost. Tokens are kept only in memory, so a restart ends them.

What a page saves, its browser writes to disk, where an agent with the user's shell can read it. So
a login has a second token, which can only read. That is the one that the page saves.
"""

import secrets
import time
from typing import NamedTuple

from hookgate_broker.config.credentials import Identity, digest
from hookgate_broker.config.model import Config
from hookgate_broker.errors import Refusal
from hookgate_broker.server.sessions import Sessions

_SECONDS = 12 * 3600
_MAX_FOR_ONE_NAME = 32  # A further login ends that name's oldest.


class LoginKinds(NamedTuple):
    """The ways to log in that a config has."""

    passphrase: bool
    token: bool


def login_kinds(config: Config) -> LoginKinds:
    peers = [*config.approvers.values(), *config.admins.values()]
    return LoginKinds(
        passphrase=any(approver.passphrase_hash for approver in config.approvers.values()),
        token=any(peer.token_file or peer.token_env for peer in peers),
    )


class Tokens(NamedTuple):
    """The two tokens of one login."""

    session: str
    read_only: str


class _Login(NamedTuple):
    """One browser's login. `ends` is on the wall clock, which goes on while a laptop sleeps."""

    identity: Identity
    read_only: bytes  # The digest of that token.
    ends: float


class Logins:
    """The console's logins. `sessions` knows the credentials that they were made with."""

    def __init__(self, sessions: Sessions) -> None:
        self._sessions = sessions
        self._logins: dict[bytes, _Login] = {}  # By the session's digest, the oldest first.

    async def log_in(self, name: str, secret: str) -> Tokens:
        """With no name, `secret` is a program's token. Raises Refusal."""
        identity = await self._sessions.log_in(name, secret)
        same = [key for key, login in self._logins.items() if login.identity == identity]
        if len(same) >= _MAX_FOR_ONE_NAME:
            del self._logins[same[0]]
        tokens = Tokens(secrets.token_urlsafe(32), secrets.token_urlsafe(32))
        login = _Login(identity, digest(tokens.read_only), time.time() + _SECONDS)
        self._logins[digest(tokens.session)] = login
        return tokens

    def log_out(self, token: str) -> None:
        del self._logins[self._key(token)]

    def identify(self, token: str) -> Identity:
        """Takes either token of a login. Raises Refusal."""
        return self._logins[self._key(token)].identity

    def is_read_only(self, token: str) -> bool:
        return digest(token) not in self._logins

    def _key(self, token: str) -> bytes:
        given = digest(token)
        for key, login in self._logins.items():
            if given in (key, login.read_only) and self._holds(login):
                return key
        raise Refusal("UNAUTHENTICATED", "log in to use the console")

    def forget_ended(self) -> None:
        """After a reload, so that a credential that comes back later does not revive a login."""
        self._logins = {key: login for key, login in self._logins.items() if self._holds(login)}

    def _holds(self, login: _Login) -> bool:
        return time.time() < login.ends and self._sessions.is_current(login.identity)
