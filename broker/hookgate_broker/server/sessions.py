"""Identifies peers, over gRPC and HTTP alike, and ends the streams that lose their credential."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from hookgate_broker.config.credentials import Authenticator, Identity, Presented, Role
from hookgate_broker.errors import Refusal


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

    def identify(self, presented: Presented, role: Role | None) -> Identity:
        """The peer's identity in `role`, or in any role if that is None. Raises Refusal."""
        return self._authenticator.identify(presented, role)

    def name(self, presented: Presented, role: Role) -> str:
        """What the decision log calls a host or an admin. Raises Refusal."""
        identity = self.identify(presented, role)
        return "local" if identity.is_anonymous else identity.name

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
