"""The queries for labels. A conversation has one row, with all of its labels as a JSON array."""

from collections.abc import Set

import msgspec

from hookgate._protocol.wire import MAX_LABELS
from hookgate_broker.state import expiry
from hookgate_broker.state.expiry import Lifetime
from hookgate_broker.state.limits import OverLimit
from hookgate_broker.store.database import StoreError, Transaction

_NAMES = msgspec.json.Decoder(frozenset[str])


def read(db: Transaction, conversation: bytes, lifetime: Lifetime) -> frozenset[str]:
    rows = db.rows(
        "SELECT names, expires FROM hookgate_labels WHERE id = ? AND expires > ?",
        conversation,
        lifetime.now,
    )
    if not rows:
        return frozenset()
    names, expires = rows[0]
    if lifetime.needs_renewal(expires):
        expiry.renew(db, "hookgate_labels", conversation, lifetime)
    return _decode(names)


def peek(db: Transaction, conversation: bytes, now: float) -> frozenset[str]:
    """Like `read`, for a person. Looking does not count as a use that keeps the labels longer."""
    query = "SELECT names FROM hookgate_labels WHERE id = ? AND expires > ?"
    rows = db.rows(query, conversation, now)
    return _decode(rows[0][0]) if rows else frozenset()


def add(db: Transaction, conversation: bytes, added: Set[str], lifetime: Lifetime) -> None:
    # This locks the row, so that two brokers that add at once do not lose each other's labels.
    [(stored, expires)] = db.rows(
        "INSERT INTO hookgate_labels AS old VALUES (?, ?, 0)"
        " ON CONFLICT (id) DO UPDATE SET names = old.names RETURNING names, expires",
        conversation,
        b"[]",
    )
    names = set(added)
    if expires > lifetime.now:
        names |= _decode(stored)
    if len(names) > MAX_LABELS:
        raise OverLimit(f"a conversation may have at most {MAX_LABELS} labels")
    db.change(
        "UPDATE hookgate_labels SET names = ?, expires = ? WHERE id = ?",
        msgspec.json.encode(sorted(names)),
        lifetime.expires,
        conversation,
    )


def _decode(names: bytes) -> frozenset[str]:
    try:
        return _NAMES.decode(names)
    except (ValueError, TypeError) as error:
        raise StoreError("it is corrupt", f"a row of hookgate_labels: {error}") from None
