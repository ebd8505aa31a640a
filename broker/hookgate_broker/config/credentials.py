"""Who a peer is, and which service it may use."""

import hashlib
import hmac
import os
from collections.abc import Mapping
from typing import Literal, NamedTuple

from hookgate._protocol.credentials import read_tokens, split_tokens
from hookgate_broker.config import passphrases
from hookgate_broker.config.model import ApproverTable, Config, Peer
from hookgate_broker.errors import ConfigError, Refusal

Role = Literal["host", "plugin", "admin", "approver"]

_MIN_TOKEN = 16


class Identity(NamedTuple):
    """Who a peer has proved to be."""

    role: Role
    name: str = ""  # Of its entry in the config.
    launch: int | None = None  # The supervisor numbers each process that it starts.
    proof: bytes = b""  # Stands for the credential that it showed, if that is in the config.

    @property
    def is_anonymous(self) -> bool:
        """It showed no credential, and is let in because it can open the Unix socket."""
        return not self.name

    @property
    def is_supervised(self) -> bool:
        return self.launch is not None


class Presented(NamedTuple):
    """What a peer showed: an Authorization header, and the names in its verified certificate."""

    local: bool
    authorization: str | None = None
    certificate_names: tuple[str, ...] = ()


def digest(token: str) -> bytes:
    return hashlib.sha256(token.encode(errors="replace")).digest()


def _token_digest(authorization: str) -> bytes:
    scheme, _, token = authorization.partition(" ")
    return digest(token.strip() if scheme.lower() == "bearer" else "")


def person(name: str, passphrase_hash: str) -> Identity:
    """An approver who has given the passphrase that has this hash."""
    return Identity("approver", name, proof=digest(passphrase_hash))


class Authenticator:
    """Tells who a peer is, from the credentials that a config names.

    `launched` holds the tokens of supervised processes, by digest. The supervisor keeps it current.
    """

    def __init__(self, config: Config, launched: Mapping[bytes, Identity] | None = None) -> None:
        self._launched = {} if launched is None else launched
        self._tokens: dict[bytes, Identity] = {}
        self._certificates: dict[str, Identity] = {}
        self._passphrase_hashes: dict[str, str] = {}  # By the approver's name.
        self._proven: set[Identity] = set()  # One for each credential, with its proof.
        self._open_locally = {
            "plugin": True,
            "host": not config.hosts,
            "admin": not config.admins,
            "approver": False,  # An agent can open the socket too.
        }
        sections: dict[Role, Mapping[str, Peer]] = {
            "host": config.hosts,
            "plugin": config.plugins,
            "admin": config.admins,
            "approver": config.approvers,
        }
        for role, peers in sections.items():
            for name, peer in peers.items():
                try:
                    self._add(Identity(role, name), peer, config)
                except OSError as error:
                    problem = f"cannot read {error.filename}: {error.strerror}"
                    raise ConfigError(f"{role}s.{name}.token_file: {problem}") from None
                except ValueError as error:
                    raise ConfigError(f"{role}s.{name}: {error}") from None
        self.has_credentials = bool(self._proven)

    def _add(self, identity: Identity, peer: Peer, config: Config) -> None:
        if isinstance(peer, ApproverTable) and peer.passphrase_hash:
            passphrases.check_hash(peer.passphrase_hash)
            self._passphrase_hashes[identity.name] = peer.passphrase_hash
            self._proven.add(person(identity.name, peer.passphrase_hash))
        elif identity.role == "approver" and not peer.has_credential:
            raise ValueError(
                f"give it a token_file, or run `hookgate approver add {identity.name}`"
            )
        elif identity.role != "plugin" and not peer.has_credential:
            raise ValueError("give it a token_file, a token_env or a certificate")
        tokens = read_tokens(config.resolve(peer.token_file)) if peer.token_file else []
        if peer.token_env:
            # The errors leave out the variable's name, in case a token was written in its place.
            source = "the environment variable that token_env names"
            if peer.token_env not in os.environ:
                raise ValueError(f"{source} is not set")
            tokens += split_tokens(os.environ[peer.token_env], source)
        for token in tokens:
            if len(token) < _MIN_TOKEN:
                raise ValueError(f"a token needs at least {_MIN_TOKEN} characters")
            other = self._tokens.setdefault(digest(token), identity)
            if other != identity:
                raise ValueError(f"it has the same token as {other.role}s.{other.name}")
            self._proven.add(identity._replace(proof=digest(token)))
        if peer.certificate:
            if not (config.tls and config.tls.client_ca_file):
                raise ValueError("certificate needs tls.client_ca_file")
            other = self._certificates.setdefault(peer.certificate, identity)
            if other != identity:
                raise ValueError(f"it has the same certificate as {other.role}s.{other.name}")
            self._proven.add(identity._replace(proof=digest(peer.certificate)))

    def identify(self, peer: Presented, role: Role | None) -> Identity:
        """The peer's identity in `role`, or in any role if that is None. Raises Refusal."""
        if peer.authorization is not None:
            found = self._by_token(peer.authorization)
        else:
            names = peer.certificate_names
            found = [self._certificates[name] for name in names if name in self._certificates]
        if not found:
            if peer.local and (role is None or self._open_locally[role]):
                return Identity(role or "host")
            raise Refusal(
                "UNAUTHENTICATED",
                "the broker needs a token (HOOKGATE_TOKEN_FILE) or a certificate that it knows",
            )
        for identity in found:
            if role in (None, identity.role):
                return identity
        raise Refusal(
            "PERMISSION_DENIED", f"{found[0].role} {found[0].name!r} may not use the {role} service"
        )

    def passphrase_hash(self, approver: str) -> str | None:
        return self._passphrase_hashes.get(approver)

    def approver_fingerprints(self) -> dict[str, str]:
        """For each approver, a text that changes with their credentials and reveals none."""
        joined: dict[str, bytes] = {}
        for identity in sorted(self._proven):
            if identity.role == "approver":
                joined[identity.name] = joined.get(identity.name, b"") + identity.proof
        return {name: hashlib.sha256(proof).hexdigest() for name, proof in joined.items()}

    def with_proof(self, identity: Identity, peer: Presented) -> Identity:
        """Adds what `is_current` needs, to an identity that `identify` has given for this peer."""
        if peer.authorization is not None:
            return identity._replace(proof=_token_digest(peer.authorization))
        for name in peer.certificate_names:
            if self._certificates.get(name) == identity:
                return identity._replace(proof=digest(name))
        return identity

    def is_current(self, identity: Identity) -> bool:
        """Whether the credential that gave this identity, under any config, is in this one."""
        if identity.is_anonymous:
            return self._open_locally[identity.role]
        return identity in self._proven

    def _by_token(self, authorization: str) -> list[Identity]:
        """A token that is not known is refused, even on the Unix socket."""
        shown = _token_digest(authorization)
        found = [
            identity
            for tokens in (self._tokens, self._launched)
            for known, identity in tokens.items()
            if hmac.compare_digest(known, shown)
        ]
        if not found:
            raise Refusal("UNAUTHENTICATED", "the broker does not know this token")
        return found
