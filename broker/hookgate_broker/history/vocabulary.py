"""Lets a search for a text or a name skip the rows that cannot have it.

For each block of ids, one row lists the distinct words of the block's texts and names. That is far
less to read than the rows themselves. Blocks are listed when the broker has little to do, and one
that is not listed yet is simply searched.
"""

import re

from hookgate_broker.store.database import Transaction

BLOCK = 2000  # Ids. Stored rows depend on this number, so it must never change.
CONTAINS = "words LIKE ? ESCAPE '!'"
_MAX_WORDS = 8


def pattern(text: str) -> str:
    """The parameter of CONTAINS."""
    return "%" + re.sub("[!%_]", r"!\g<0>", text) + "%"


def list_next_block(db: Transaction) -> bool:
    """Lists the oldest block that is full and not yet listed. Returns whether there was one."""
    [(first_id, last_id, last_block)] = db.rows(
        "SELECT (SELECT MIN(id) FROM hookgate_history), last_id,"
        " (SELECT COALESCE(MAX(block), -1) FROM hookgate_history_words) FROM hookgate_history_state"
    )
    if first_id is None:
        return False
    block = max(first_id // BLOCK, last_block + 1)
    end = (block + 1) * BLOCK - 1
    if end > last_id:
        return False
    found = db.rows(
        "SELECT words || ' ' || hook || ' ' || caller || ' ' || host || ' ' || tool"
        " FROM hookgate_history WHERE id BETWEEN ? AND ?",
        block * BLOCK,
        end,
    )
    words = {word for (text,) in found for word in text.split()}
    query = "INSERT INTO hookgate_history_words VALUES (?, ?) ON CONFLICT (block) DO NOTHING"
    db.change(query, block, " ".join(words))
    return True


def worth_reading(db: Transaction, text: str, lowest: int, highest: int) -> list[range]:
    """The runs of ids between these two that may have each word of `text`, the newest first."""
    words = sorted(text.split(), key=len)[-_MAX_WORDS:]
    if not words:
        return [range(lowest, highest + 1)]
    lacking = db.rows(
        "SELECT block FROM hookgate_history_words WHERE block BETWEEN ? AND ?"
        f" AND NOT ({' AND '.join([CONTAINS] * len(words))}) ORDER BY block DESC",
        lowest // BLOCK,
        highest // BLOCK,
        *map(pattern, reversed(words)),
    )
    runs = []
    end = highest + 1
    for (block,) in lacking:
        runs.append(range((block + 1) * BLOCK, end))
        end = block * BLOCK
    runs.append(range(lowest, end))
    return [run for run in runs if run]


def delete_before(db: Transaction, first_id: int) -> None:
    db.change("DELETE FROM hookgate_history_words WHERE block < ?", first_id // BLOCK)
