"""The store's tables, as the migrations that make them.

To change the schema, add a migration at the end. Never edit one that has been released. Brokers of
two releases share a database during an upgrade, so a migration only adds.
"""

from importlib.metadata import version

from hookgate_broker.store.database import Connection, StoreError

# Times are seconds since 1970. Ids are digests (see state/keys.py). SQLite takes PostgreSQL's names
# for types, and PostgreSQL is not given "WITHOUT ROWID".
MIGRATIONS: tuple[tuple[str, ...], ...] = (
    (
        # One row. `probed` is only there to be written, to see whether an outage is over.
        """CREATE TABLE hookgate_schema (
            version BIGINT NOT NULL,
            written_by TEXT NOT NULL,
            probed BIGINT NOT NULL
        )""",
        "INSERT INTO hookgate_schema VALUES (0, '', 0)",
        """CREATE TABLE hookgate_labels (
            id BYTEA PRIMARY KEY,
            names BYTEA NOT NULL,
            expires DOUBLE PRECISION NOT NULL
        ) WITHOUT ROWID""",
        "CREATE INDEX hookgate_labels_expires ON hookgate_labels (expires)",
        """CREATE TABLE hookgate_values (
            id BYTEA PRIMARY KEY,
            owner BYTEA NOT NULL,
            value BYTEA NOT NULL,
            expires DOUBLE PRECISION NOT NULL
        )""",
        "CREATE INDEX hookgate_values_owner ON hookgate_values (owner, expires)",
        "CREATE INDEX hookgate_values_expires ON hookgate_values (expires)",
        """CREATE TABLE hookgate_counters (
            id BYTEA PRIMARY KEY,
            total BIGINT NOT NULL,
            expires DOUBLE PRECISION NOT NULL
        ) WITHOUT ROWID""",
        "CREATE INDEX hookgate_counters_expires ON hookgate_counters (expires)",
        """CREATE TABLE hookgate_hits (
            counter BYTEA NOT NULL,
            expires DOUBLE PRECISION NOT NULL,
            event TEXT NOT NULL,
            PRIMARY KEY (counter, expires, event)
        ) WITHOUT ROWID""",
        # approvals/tables.py explains these. `due` is when a row expires, or else is deleted.
        """CREATE TABLE hookgate_approvals (
            id TEXT PRIMARY KEY,
            number BIGINT NOT NULL,
            changed BIGINT NOT NULL,
            caller TEXT NOT NULL,
            conversation BYTEA NOT NULL,
            call_key BYTEA NOT NULL,
            state TEXT NOT NULL,
            size BIGINT NOT NULL,
            due DOUBLE PRECISION NOT NULL,
            data BYTEA NOT NULL
        )""",
        "CREATE INDEX hookgate_approvals_changed ON hookgate_approvals (changed)",
        "CREATE INDEX hookgate_approvals_call ON hookgate_approvals (call_key, number)",
        "CREATE INDEX hookgate_approvals_due ON hookgate_approvals (due)",
        "CREATE INDEX hookgate_approvals_state"
        " ON hookgate_approvals (state, caller, due, conversation, size)",
        """CREATE TABLE hookgate_approval_payloads (
            id TEXT PRIMARY KEY,
            expires DOUBLE PRECISION NOT NULL,
            payload BYTEA NOT NULL,
            original BYTEA NOT NULL
        )""",
        "CREATE INDEX hookgate_approval_payloads_expires ON hookgate_approval_payloads (expires)",
        "CREATE TABLE hookgate_approval_changes (latest BIGINT NOT NULL)",
        "INSERT INTO hookgate_approval_changes VALUES (0)",
        """CREATE TABLE hookgate_grants (
            id TEXT PRIMARY KEY,
            conversation BYTEA NOT NULL,
            expires DOUBLE PRECISION NOT NULL,
            data BYTEA NOT NULL
        )""",
        "CREATE INDEX hookgate_grants_conversation ON hookgate_grants (conversation)",
        "CREATE INDEX hookgate_grants_expires ON hookgate_grants (expires)",
        # The history. history/rows.py explains its columns.
        """CREATE TABLE hookgate_history (
            id BIGINT PRIMARY KEY,
            time DOUBLE PRECISION NOT NULL,
            outcome TEXT NOT NULL,
            hook TEXT NOT NULL,
            caller TEXT NOT NULL,
            host TEXT NOT NULL,
            tool TEXT NOT NULL,
            actors TEXT NOT NULL,
            words TEXT NOT NULL,
            conversation TEXT NOT NULL,
            event TEXT NOT NULL,
            record BYTEA NOT NULL
        )""",
        "CREATE INDEX hookgate_history_event ON hookgate_history (event)",
        "CREATE INDEX hookgate_history_conversation ON hookgate_history (conversation, id)",
        "CREATE INDEX hookgate_history_acted ON hookgate_history (id) WHERE actors <> ''",
        "CREATE INDEX hookgate_history_stops ON hookgate_history (id) WHERE outcome <> 'pass'",
        "CREATE TABLE hookgate_history_words (block BIGINT PRIMARY KEY, words TEXT NOT NULL)",
        # One row. `writes` counts the batches, so that a broker sees when another has written.
        """CREATE TABLE hookgate_history_state (
            last_id BIGINT NOT NULL,
            writes BIGINT NOT NULL,
            dropped BIGINT NOT NULL
        )""",
        "INSERT INTO hookgate_history_state VALUES (0, 0, 0)",
        # The latest batch of each run of a broker, so that none is written twice.
        """CREATE TABLE hookgate_history_writers (
            writer TEXT PRIMARY KEY,
            batch BIGINT NOT NULL,
            hour BIGINT NOT NULL
        )""",
        # How an ask ended. `ask` is its approval's id, or for a host's own prompt its event's.
        """CREATE TABLE hookgate_history_endings (
            ask TEXT PRIMARY KEY,
            hour BIGINT NOT NULL,
            ending TEXT NOT NULL
        )""",
        "CREATE INDEX hookgate_history_endings_hour ON hookgate_history_endings (hour)",
        # Hours are numbered from 1970.
        """CREATE TABLE hookgate_history_hours (
            hour BIGINT PRIMARY KEY,
            decisions BIGINT NOT NULL,
            stopped BIGINT NOT NULL,
            first_id BIGINT NOT NULL,
            last_id BIGINT NOT NULL
        )""",
        """CREATE TABLE hookgate_history_tallies (
            hour BIGINT NOT NULL,
            plugin TEXT NOT NULL,
            rule TEXT NOT NULL,
            figure TEXT NOT NULL,
            total BIGINT NOT NULL,
            event TEXT NOT NULL,
            PRIMARY KEY (hour, plugin, rule, figure)
        ) WITHOUT ROWID""",
    ),
)


class NewerStore(StoreError):
    """A later release has migrated the store, so this one cannot know what its rows mean."""


def current_version(connection: Connection) -> int:
    """0 for an empty database. Raises NewerStore."""
    if not connection.has_table("hookgate_schema"):
        return 0
    rows = connection.rows("SELECT version, written_by FROM hookgate_schema")
    if len(rows) != 1:
        raise StoreError("it is corrupt", "hookgate_schema must have one row")
    found, written_by = rows[0]
    if found > len(MIGRATIONS):
        raise NewerStore(
            "it is from a newer release of hookgate",
            f"hookgate {written_by} wrote schema version {found}, and hookgate "
            f"{version('hookgate')} reads up to version {len(MIGRATIONS)}",
        )
    return int(found)


def migrate(connection: Connection) -> None:
    """Brings the schema up to date, wholly or not at all."""
    if current_version(connection) == len(MIGRATIONS):
        return
    connection.begin()
    connection.lock_schema()
    # Another broker may have migrated while this one waited for the lock.
    for migration in MIGRATIONS[current_version(connection) :]:
        for statement in migration:
            connection.create(statement)
    connection.change(
        "UPDATE hookgate_schema SET version = ?, written_by = ?",
        len(MIGRATIONS),
        version("hookgate"),
    )
    connection.change("COMMIT")
