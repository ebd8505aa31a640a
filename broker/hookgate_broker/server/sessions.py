"""Identifies peers, over gRPC and HTTP alike, and ends the streams that lose their credential."""

import asyncio
import base64
import contextlib
import logging
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from hookgate_broker.config import passphrases
from hookgate_broker.config.credentials import Authenticator, Identity, Presented, Role, person
from hookgate_broker.errors import Refusal

_log = logging.getLogger("hookgate")

_WRONG = "the name or the passphrase is wrong"


@dataclass(frozen=True, eq=False)
class _Session:
    """An open stream: what its peer showed, who that made it, and how to end it."""

    presented: Presented
    identity: Identity
    dismiss: Callable[[], object]


class Sessions:
    """The credentials in force, and the streams that were opened with them."""

    def __init__(self, authenticator: Authenticator) -> None:
        self._authenticator = authenticator
        self._open: set[_Session] = set()
        # By the passphrase's hash, and by whether they came over the Unix socket. So an agent's
        # guesses do not close the console, nor a stranger's the terminal.
        self._attempts: dict[tuple[str, bool], passphrases.Attempts] = {}
        self._checking = asyncio.Lock()  # Each check of a passphrase takes 64 MiB.

    def identify(self, presented: Presented, role: Role | None) -> Identity:
        """The peer's identity in `role`, or in any role if that is None. Raises Refusal."""
        return self._authenticator.identify(presented, role)

    def name(self, presented: Presented, role: Role) -> str:
        """What the decision log calls a host or an admin. Raises Refusal."""
        identity = self.identify(presented, role)
        return "local" if identity.is_anonymous else identity.name

    async def log_in(self, name: str, secret: str) -> Identity:
        """An approver by name and passphrase; or with no name, an approver or an admin by token."""
        if name:
            return await self._by_passphrase(name, secret, local=False)
        return self._approver_or_admin(Presented(local=False, authorization=f"Bearer {secret}"))

    async def approver_or_admin(self, presented: Presented) -> Identity:
        """As `log_in`, for what came with a request. A person uses HTTP's Basic scheme."""
        scheme, _, encoded = (presented.authorization or "").partition(" ")
        if scheme.lower() != "basic":
            return self._approver_or_admin(presented)
        try:
            name, _, passphrase = base64.b64decode(encoded).decode().partition(":")
        except ValueError:
            raise Refusal("UNAUTHENTICATED", _WRONG) from None
        return await self._by_passphrase(name, passphrase, presented.local)

    def is_current(self, identity: Identity) -> bool:
        """For one who has logged in: false once a reload has removed or changed that credential."""
        return self._authenticator.is_current(identity)

    def _approver_or_admin(self, presented: Presented) -> Identity:
        try:
            identity = self.identify(presented, "approver")
        except Refusal as refusal:
            try:
                identity = self.identify(presented, "admin")
            except Refusal:
                raise refusal from None
        return self._authenticator.with_proof(identity, presented)

    async def _by_passphrase(self, name: str, passphrase: str, local: bool) -> Identity:
        hashed = self._authenticator.passphrase_hash(name)
        if hashed is None:
            raise Refusal("UNAUTHENTICATED", _WRONG)
        # A peer that hangs up must neither free the lock early nor keep its guess from counting.
        check = asyncio.create_task(self._check(name, hashed, passphrase, local))
        refusal = await asyncio.shield(check)
        if refusal:
            raise refusal
        identity = person(name, hashed)
        if not self.is_current(identity):
            raise Refusal("UNAUTHENTICATED", _WRONG)
        return identity

    async def _check(self, name: str, hashed: str, passphrase: str, local: bool) -> Refusal | None:
        attempts = self._attempts.setdefault((hashed, local), passphrases.Attempts(time.monotonic))
        async with self._checking:
            seconds = math.ceil(attempts.seconds_to_wait)
            if seconds:
                problem = f"too many wrong passphrases: try again in {seconds} s"
                return Refusal("RESOURCE_EXHAUSTED", problem)
            if await asyncio.to_thread(passphrases.matches, hashed, passphrase):
                attempts.reset()
                return None
            attempts.count_as_wrong()
            _log.warning("a wrong passphrase was given for approver %r", name)
            return Refusal("UNAUTHENTICATED", _WRONG)

    @contextlib.contextmanager
    def hold(
        self, presented: Presented, role: Role, dismiss: Callable[[], object]
    ) -> Iterator[None]:
        """Has `dismiss` called if a reload takes away the credential of this open stream."""
        session = _Session(presented, self.identify(presented, role), dismiss)
        self._open.add(session)
        try:
            yield
        finally:
            self._open.remove(session)

    def configure(self, authenticator: Authenticator) -> None:
        self._authenticator = authenticator
        for session in list(self._open):
            if not self._is_valid(session):
                session.dismiss()

    def _is_valid(self, session: _Session) -> bool:
        try:
            return self.identify(session.presented, session.identity.role) == session.identity
        except Refusal:
            return False
