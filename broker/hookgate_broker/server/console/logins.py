"""Who is logged in to the console.

A browser gets a random token, and sends it in a header. A cookie would also go to every other port
on localhost. Tokens are kept only in memory, so a restart ends them.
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


class _Login(NamedTuple):
    """One browser's login. `ends` is on the wall clock, which goes on while a laptop sleeps."""

    identity: Identity
    ends: float


class Logins:
    """The console's logins. `sessions` knows the credentials that they were made with."""

    def __init__(self, sessions: Sessions) -> None:
        self._sessions = sessions
        self._logins: dict[bytes, _Login] = {}  # By the digest of the token, the oldest first.

    async def log_in(self, name: str, secret: str) -> tuple[str, Identity]:
        """Returns a new token. With no name, `secret` is a program's token. Raises Refusal."""
        identity = await self._sessions.log_in(name, secret)
        same = [key for key, login in self._logins.items() if login.identity == identity]
        if len(same) >= _MAX_FOR_ONE_NAME:
            del self._logins[same[0]]
        token = secrets.token_urlsafe(32)
        self._logins[digest(token)] = _Login(identity, time.time() + _SECONDS)
        return token, identity

    def log_out(self, token: str) -> None:
        self._logins.pop(digest(token), None)

    def identify(self, token: str) -> Identity:
        """Raises Refusal."""
        login = self._logins.get(digest(token))
        if login is None or not self._holds(login):
            raise Refusal("UNAUTHENTICATED", "log in to use the console")
        return login.identity

    def forget_ended(self) -> None:
        """After a reload, so that a credential that comes back later does not revive a login."""
        self._logins = {key: login for key, login in self._logins.items() if self._holds(login)}

    def _holds(self, login: _Login) -> bool:
        return time.time() < login.ends and self._sessions.is_current(login.identity)
