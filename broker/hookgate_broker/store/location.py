"""Finds the database that a config's [store] names, and checks it."""

import contextlib
import os
import threading
from pathlib import Path

from hookgate_broker.config.model import Config
from hookgate_broker.errors import ConfigError
from hookgate_broker.store import schema
from hookgate_broker.store.database import Database, StoreError
from hookgate_broker.store.sqlite import Sqlite

IN_MEMORY = "sqlite::memory:"
_DEFAULT = "sqlite:hookgate.db"


def locate(config: Config) -> Database:
    """Opens nothing. No error quotes the URL, since it may hold a password."""
    url = _url(config)
    if url == IN_MEMORY:
        return Sqlite(None)
    if url.startswith("sqlite:"):
        return Sqlite(_sqlite_path(url.removeprefix("sqlite:"), config))
    if not url.startswith(("postgresql://", "postgres://")):
        raise ConfigError('store: the URL must start with "sqlite:" or "postgresql://"')
    try:
        from hookgate_broker.store.postgres import Postgres
    except ImportError:
        raise ConfigError(
            'store: PostgreSQL needs a driver. In a clone of hookgate: pip install ".[postgres]"'
        ) from None
    try:
        return Postgres(url, config.store.timeout)
    except ValueError as error:
        raise ConfigError(f"store: {error}") from None


def files(config: Config) -> list[str]:
    """The files that hold the store."""
    try:
        database = locate(config)
    except ConfigError:
        return []  # Only a replay gets this far, and it has a store of its own.
    if not isinstance(database, Sqlite) or database.path is None:
        return []
    target = os.path.realpath(database.path)  # SQLite puts its side files beside a link's target.
    side_files = [f"{target}-{suffix}" for suffix in ("wal", "shm", "journal")]
    return [os.path.abspath(database.path), *side_files]


def check(config: Config) -> list[str]:
    """Raises ConfigError for a store that can never work. An outage is only a warning."""
    database = locate(config)
    if not database.exists():
        return []
    try:
        with contextlib.closing(database.connect()) as connection:
            timer = threading.Timer(config.store.timeout, connection.interrupt)
            timer.start()
            try:
                schema.current_version(connection)
            finally:
                timer.cancel()
    except schema.NewerStore as error:
        raise ConfigError(f"store: cannot use {database.url}: {error}") from None
    except StoreError as error:
        return [f"handlers that use the store {database.url} will fail: {error}"]
    return []


def _url_in(file: Path) -> str:
    try:
        lines = [line.strip() for line in file.read_text(encoding="utf-8-sig").splitlines()]
    except OSError as error:
        raise ConfigError(f"store.url_file: cannot read the file: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ConfigError("store.url_file: the file is not UTF-8 text") from None
    urls = [line for line in lines if line and not line.startswith("#")]
    if len(urls) != 1:
        raise ConfigError(f"store.url_file: the file must hold one URL, but has {len(urls)}")
    return urls[0]


def _url(config: Config) -> str:
    table = config.store
    if sum(map(bool, (table.url, table.url_file, table.url_env))) > 1:
        raise ConfigError("store: give only one of url, url_file and url_env")
    if table.url_file:
        return _url_in(config.resolve(table.url_file))
    if table.url_env:
        if table.url_env not in os.environ:
            raise ConfigError("store.url_env: the environment variable that it names is not set")
        return os.environ[table.url_env].strip()
    if table.url:
        return table.url
    return _DEFAULT if config.path else IN_MEMORY


def _sqlite_path(written: str, config: Config) -> Path:
    # Other programs disagree on whether sqlite:///x is a relative path or an absolute one.
    if not written or written.startswith("//") or "\0" in written:
        raise ConfigError("store: write sqlite:PATH, as in sqlite:/var/lib/hookgate/hookgate.db")
    path = config.resolve(written)
    if os.path.isdir(path):
        raise ConfigError(f"store: {path} is a directory: name a file in it")
    if not os.path.isdir(path.parent):
        raise ConfigError(f"store: there is no directory for {path}")
    return path
