"""The queries for the values of `event.state`. As in the proto, empty bytes mean "no value"."""

from typing import NamedTuple

from hookgate_broker.state import expiry
from hookgate_broker.state.expiry import Lifetime
from hookgate_broker.store.database import Transaction

_FOR_EVER = 1e12  # Seconds.


class Slot(NamedTuple):
    """The place of one value: its row, and the plugin and scope whose keys it counts against."""

    id: bytes
    owner: bytes
    expires: bool = True


def read(db: Transaction, slot: Slot, lifetime: Lifetime) -> bytes:
    rows = db.rows(
        "SELECT value, expires FROM hookgate_values WHERE id = ? AND expires > ?",
        slot.id,
        lifetime.now,
    )
    if not rows:
        return b""
    value, expires = rows[0]
    lifetime = _lifetime_of(slot, lifetime)
    if lifetime.needs_renewal(expires):
        expiry.renew(db, "hookgate_values", slot.id, lifetime)
    return bytes(value)


def neighbours(db: Transaction, slot: Slot, now: float) -> set[bytes]:
    """The ids of the owner's values. They are not looked up if this slot is among them."""
    if db.rows("SELECT 1 FROM hookgate_values WHERE id = ? AND expires > ?", slot.id, now):
        return {slot.id}
    query = "SELECT id FROM hookgate_values WHERE owner = ? AND expires > ?"
    return {row[0] for row in db.rows(query, slot.owner, now)}


def write(db: Transaction, slot: Slot, value: bytes, lifetime: Lifetime) -> None:
    if not value:
        db.change("DELETE FROM hookgate_values WHERE id = ?", slot.id)
        return
    db.change(
        "INSERT INTO hookgate_values VALUES (?, ?, ?, ?)"
        " ON CONFLICT (id) DO UPDATE SET value = excluded.value, expires = excluded.expires",
        slot.id,
        slot.owner,
        value,
        _lifetime_of(slot, lifetime).expires,
    )


def _lifetime_of(slot: Slot, usual: Lifetime) -> Lifetime:
    return usual if slot.expires else Lifetime(usual.now, _FOR_EVER)
