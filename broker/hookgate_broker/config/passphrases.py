"""Approvers' passphrases: their hashes, and the limit on wrong attempts.

argon2 is imported where it is needed, so that a broker without approvers does not load it.
"""

import unicodedata
from collections.abc import Callable

MIN_CHARACTERS = 8

_FREE_ATTEMPTS = 5
_FIRST_PAUSE_SECONDS = 15.0
_LONGEST_PAUSE_SECONDS = 900.0


def hash_passphrase(passphrase: str) -> str:
    """The value for an approver's `passphrase_hash`. Raises ValueError for a short one."""
    import argon2

    if len(passphrase) < MIN_CHARACTERS:
        raise ValueError(f"a passphrase needs at least {MIN_CHARACTERS} characters")
    return argon2.PasswordHasher().hash(_normalized(passphrase))


def check_hash(hashed: str) -> None:
    """Raises ValueError, which does not quote it: it may be the passphrase itself."""
    import argon2

    try:
        argon2.extract_parameters(hashed)
    except argon2.exceptions.InvalidHashError:
        raise ValueError(
            "passphrase_hash is not an argon2 hash: `hookgate approver add` writes one"
        ) from None


def matches(hashed: str, passphrase: str) -> bool:
    """It is slow on purpose, so call it in a thread."""
    import argon2

    try:
        return argon2.PasswordHasher().verify(hashed, _normalized(passphrase))
    except (argon2.exceptions.VerificationError, ValueError):
        return False


def _normalized(passphrase: str) -> bytes:
    """A phone and a terminal may spell the same accented letter in different ways."""
    return unicodedata.normalize("NFKC", passphrase).encode(errors="surrogatepass")


class Attempts:
    """The wrong passphrases in a row for one name. After five, each brings a longer pause."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._failures = 0
        self._paused_until = 0.0

    @property
    def seconds_to_wait(self) -> float:
        return max(0.0, self._paused_until - self._clock())

    def count_as_wrong(self) -> None:
        self._failures += 1
        if self._failures >= _FREE_ATTEMPTS:
            doublings = min(self._failures - _FREE_ATTEMPTS, 16)
            pause = min(_FIRST_PAUSE_SECONDS * 2**doublings, _LONGEST_PAUSE_SECONDS)
            self._paused_until = self._clock() + pause

    def reset(self) -> None:
        self._failures = 0
        self._paused_until = 0.0
