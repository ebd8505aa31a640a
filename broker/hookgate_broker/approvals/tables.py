"""The queries of approvals and grants.

Every write begins with `lock`, so brokers take turns. People answer slowly, so that costs nothing,
and it lets changes be numbered in the order of their commits. A broker learns what the others have
done by reading on from the last number that it saw.
"""

from collections.abc import Collection

import msgspec

from hookgate_broker.approvals.model import Approval, Call, Grant, Page, Usage
from hookgate_broker.store.database import Parameter, Transaction

KEEP_SECONDS = 86_400  # An approval that has ended is listed for this long, without its payload.
_BATCH = 100
_MAX_GRANTS = 1000
_LIVE = "state IN ('open', 'approved')"

_encode = msgspec.json.encode
_approval = msgspec.json.Decoder(Approval).decode
_grant = msgspec.json.Decoder(Grant).decode


def lock(db: Transaction) -> None:
    db.change("UPDATE hookgate_approval_changes SET latest = latest")


def latest_change(db: Transaction) -> int:
    return int(db.rows("SELECT latest FROM hookgate_approval_changes")[0][0])


def changed_between(db: Transaction, after: int, up_to: int) -> list[Approval]:
    return _select(db, "changed > ? AND changed <= ? ORDER BY changed", after, up_to)


def by_id(db: Transaction, approval_id: str) -> Approval | None:
    found = _select(db, "id = ?", approval_id)
    return found[0] if found else None


def latest_for(db: Transaction, call: Call) -> Approval | None:
    found = _select(db, "call_key = ? ORDER BY number DESC LIMIT 1", call.call_key)
    return found[0] if found else None


def payloads(db: Transaction, approval_id: str) -> tuple[bytes, bytes]:
    query = "SELECT payload, original FROM hookgate_approval_payloads WHERE id = ?"
    rows = db.rows(query, approval_id)
    return (rows[0][0], rows[0][1]) if rows else (b"", b"")


def usage(db: Transaction, call: Call, now: float) -> Usage:
    """A replaced approval counts too, or a guard with ever new reasons could fill the store."""
    [row] = db.rows(
        "SELECT COUNT(*) FILTER (WHERE conversation = ?), COUNT(*), COALESCE(SUM(size), 0),"
        " COALESCE(SUM(size) FILTER (WHERE conversation = ?), 0) FROM hookgate_approvals"
        " WHERE caller = ? AND state IN ('open', 'approved', 'replaced') AND due > ?",
        call.conversation_key,
        call.conversation_key,
        call.caller,
        now,
    )
    return Usage(*map(int, row))


def count_open(db: Transaction, now: float) -> int:
    query = "SELECT COUNT(*) FROM hookgate_approvals WHERE state = 'open' AND due > ?"
    return int(db.rows(query, now)[0][0])


def all_open(db: Transaction, now: float) -> list[Approval]:
    return _select(db, "state = 'open' AND due > ? ORDER BY number", now)


def open_page(db: Transaction, now: float, limit: int, offset: int) -> Page:
    """Callers take turns, and within a caller's turns so do its conversations."""
    rows = db.rows(
        """WITH by_conversation AS (
            SELECT id, caller, number,
                ROW_NUMBER() OVER (PARTITION BY conversation ORDER BY number) AS place
            FROM hookgate_approvals WHERE state = 'open' AND due > ?
        ), page AS (
            SELECT id, number,
                ROW_NUMBER() OVER (PARTITION BY caller ORDER BY place, number) AS turn
            FROM by_conversation ORDER BY turn, number LIMIT ? OFFSET ?
        )
        SELECT data FROM page JOIN hookgate_approvals USING (id) ORDER BY turn, page.number""",
        now,
        limit,
        offset,
    )
    return Page([_approval(data) for (data,) in rows], count_open(db, now))


def closed_page(db: Transaction, now: float, limit: int, offset: int) -> Page:
    closed = "(state <> 'open' OR due <= ?)"
    approvals = _select(db, f"{closed} ORDER BY changed DESC LIMIT ? OFFSET ?", now, limit, offset)
    [(total,)] = db.rows(f"SELECT COUNT(*) FROM hookgate_approvals WHERE {closed}", now)
    return Page(approvals, total)


def insert(db: Transaction, approval: Approval, payload: bytes, original: bytes) -> None:
    number = _next_change(db)
    db.change(
        "INSERT INTO hookgate_approvals VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        approval.id,
        number,
        number,
        approval.caller,
        approval.conversation_key,
        approval.call_key,
        approval.state,
        approval.size,
        approval.expires_at,
        _encode(approval),
    )
    db.change(
        "INSERT INTO hookgate_approval_payloads VALUES (?, ?, ?, ?)",
        approval.id,
        approval.expires_at,
        payload,
        original,
    )


def update(db: Transaction, approval: Approval, now: float) -> None:
    """An approval that has ended loses its payload in the same transaction."""
    counts_towards_bounds = approval.is_live or approval.state == "replaced"
    db.change(
        "UPDATE hookgate_approvals SET changed = ?, state = ?, size = ?, due = ?, data = ?"
        " WHERE id = ?",
        _next_change(db),
        approval.state,
        approval.size if approval.is_live else 0,
        approval.expires_at if counts_towards_bounds else now + KEEP_SECONDS,
        _encode(approval),
        approval.id,
    )
    if approval.is_live:
        query = "UPDATE hookgate_approval_payloads SET expires = ? WHERE id = ?"
        db.change(query, approval.expires_at, approval.id)
    else:
        db.change("DELETE FROM hookgate_approval_payloads WHERE id = ?", approval.id)


def is_anything_due(db: Transaction, now: float) -> bool:
    return bool(db.rows("SELECT 1 FROM hookgate_approvals WHERE due <= ? LIMIT 1", now))


def overdue(db: Transaction, now: float) -> list[Approval]:
    return _select(db, f"{_LIVE} AND due <= ? LIMIT ?", now, _BATCH)


def forget_old(db: Transaction, now: float) -> None:
    db.change(
        "DELETE FROM hookgate_approvals WHERE id IN ("
        f" SELECT id FROM hookgate_approvals WHERE NOT {_LIVE} AND due <= ? LIMIT ?)",
        now,
        _BATCH,
    )


def grants_in(db: Transaction, conversation_key: bytes) -> list[Grant]:
    rows = db.rows("SELECT data FROM hookgate_grants WHERE conversation = ?", conversation_key)
    return [_grant(data) for (data,) in rows]


def grants(db: Transaction, now: float) -> list[Grant]:
    query = "SELECT data FROM hookgate_grants WHERE expires > ? ORDER BY expires DESC LIMIT ?"
    return [_grant(data) for (data,) in db.rows(query, now, _MAX_GRANTS)]


def save_grant(db: Transaction, grant: Grant) -> None:
    db.change(
        "INSERT INTO hookgate_grants VALUES (?, ?, ?, ?)"
        " ON CONFLICT (id) DO UPDATE SET expires = excluded.expires, data = excluded.data",
        grant.id,
        grant.conversation_key,
        grant.expires_at,
        _encode(grant),
    )


def delete_grants_of(db: Transaction, approvers: Collection[str]) -> None:
    for (data,) in db.rows("SELECT data FROM hookgate_grants"):
        grant = _grant(data)
        if grant.approver in approvers:
            delete_grant(db, grant.id)


def delete_grant(db: Transaction, grant_id: str) -> Grant | None:
    rows = db.rows("DELETE FROM hookgate_grants WHERE id = ? RETURNING data", grant_id)
    if not rows:
        return None
    _next_change(db)
    return _grant(rows[0][0])


def _next_change(db: Transaction) -> int:
    query = "UPDATE hookgate_approval_changes SET latest = latest + 1 RETURNING latest"
    return int(db.rows(query)[0][0])


def _select(db: Transaction, where: str, *parameters: Parameter) -> list[Approval]:
    rows = db.rows(f"SELECT data FROM hookgate_approvals WHERE {where}", *parameters)
    return [_approval(data) for (data,) in rows]
