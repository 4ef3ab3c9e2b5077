"""Transactions on SQLite or PostgreSQL. All that differs between the two is here."""

import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from sqlalchemy import (
    URL,
    Connection,
    Double,
    Engine,
    create_engine,
    event,
    exc,
    literal_column,
    make_url,
)

from calibration_store.errors import StoreUnavailable, UnusableStore

SQLITE_FILE = "howsure.sqlite3"
CONNECT_SECONDS = 3
STATEMENT_SECONDS = 10
_CREATION_LOCK = threading.Lock()
_WRITE_LOCK = int.from_bytes(b"howsure")
_READ_ONLY_TRANSACTION = "25006"
# Wide, so that a mistyped URL never becomes a folder with the password in its name.
_URL_LIKE = re.compile(r"^\s*[\w+]{2,}:(/|[^/\\]*@)|://|password=")


class Database:
    """Writers take turns, across threads and processes, so each sees all that the last one did."""

    def __init__(self, location: str | Path) -> None:
        self._postgres = bool(_URL_LIKE.search(str(location)))
        if self._postgres:
            self._engine = _postgres_engine(str(location))
            url = self._engine.url
            self.location = url.set(drivername="postgresql", query={}).render_as_string()
            now = "CAST(extract(epoch FROM clock_timestamp()) AS float8)"
        else:
            folder = Path(location).expanduser().absolute()
            self._engine = _sqlite_engine(folder)
            self.location = str(folder)
            now = "((julianday('now') - 2440587.5) * 86400)"
        # The database's clock, because replicas' clocks may disagree.
        self.now = literal_column(now, Double)

    @contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[Connection]:
        try:
            with self._engine.begin() as connection:
                for statement in self._opening(write):
                    connection.exec_driver_sql(statement)
                yield connection
        except (exc.OperationalError, exc.InterfaceError, exc.InternalError) as error:
            if not _is_read_only(error):
                raise self._unavailable(_cause(error)) from None
            # A connection stays read-only after the file is made writable, or a standby replaced.
            self._engine.dispose()
            raise StoreUnavailable(
                f"The store at {self.location} is read-only ({_cause(error)}). "
                "Allow writing to it, or use another store."
            ) from None
        except exc.TimeoutError:
            raise self._unavailable("every connection is busy") from None
        except exc.DatabaseError as error:
            raise UnusableStore(
                f"The store at {self.location} cannot be used ({_cause(error)}). "
                "Check its location and permissions, or restore it from a backup."
            ) from None

    def close(self) -> None:
        self._engine.dispose()

    def _opening(self, write: bool) -> list[str]:
        if not self._postgres:
            # What is deleted would otherwise stay in the file's free pages.
            return ["PRAGMA secure_delete = ON", "BEGIN IMMEDIATE"] if write else ["BEGIN"]
        # Set for each transaction, as poolers refuse start-up options. The second limit frees
        # the lock when the replica that holds it freezes.
        limits = (
            f"SET LOCAL statement_timeout = {STATEMENT_SECONDS * 1000}; "
            f"SET LOCAL idle_in_transaction_session_timeout = {STATEMENT_SECONDS * 1000}"
        )
        return [limits, f"SELECT pg_advisory_xact_lock({_WRITE_LOCK})"] if write else [limits]

    def _unavailable(self, cause: str) -> StoreUnavailable:
        return StoreUnavailable(
            f"The store at {self.location} is unavailable ({cause}). Check it, and try again."
        )


def _cause(error: exc.DBAPIError) -> str:
    return str(error.orig).partition("\n")[0]


def _is_read_only(error: exc.DBAPIError) -> bool:
    """An outage all the same: a failover passes through it, and a job's scores are worth a wait."""
    sqlite = getattr(error.orig, "sqlite_errorname", "").startswith("SQLITE_READONLY")
    return sqlite or getattr(error.orig, "sqlstate", None) == _READ_ONLY_TRANSACTION


def _sqlite_engine(folder: Path) -> Engine:
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise UnusableStore(
            f"Cannot make the store's folder {folder} ({error.strerror}). "
            "Name a folder that can be written."
        ) from None
    _make_private(folder)
    return create_engine(
        URL.create("sqlite", database=str(folder / SQLITE_FILE)),
        # We send BEGIN ourselves: the driver's own leaves out reads and changes of schema.
        connect_args={"isolation_level": None, "timeout": STATEMENT_SECONDS},
        pool_timeout=STATEMENT_SECONDS,
    )


def _make_private(directory: Path) -> None:
    """Restrict the store to its owner. SQLite gives a journal the mode of its database.

    A store that is read-only or another user's is opened as it is, or SQLite reports why not.
    """
    # Closing any descriptor of a file releases all of the process's locks on that file.
    with _CREATION_LOCK, suppress(OSError):
        (directory / SQLITE_FILE).touch(0o600, exist_ok=False)
    with suppress(OSError):
        paths = list(directory.glob(f"{SQLITE_FILE}*"))
        # A directory with other files in it, such as a home directory, is not only the store's.
        if len(paths) == len(list(directory.iterdir())):
            paths.append(directory)
        for path in paths:
            with suppress(OSError):
                status = path.stat()
                if status.st_mode & 0o077 and os.name == "posix" and status.st_uid == os.geteuid():
                    path.chmod(status.st_mode & 0o700)


def _postgres_engine(location: str) -> Engine:
    malformed = UnusableStore(
        "The store must be a folder, or a URL like postgresql://user:password@host:5432/database. "
        "In a password, write @ as %40, / as %2F and ? as %3F."
    )
    # After a stray @, part of the password would be taken for the host, which messages show.
    if not re.fullmatch(r"postgres(ql)?(\+psycopg)?://([^@/?]*@)?[^@]*", location):
        raise malformed
    try:
        url = make_url(location).set(drivername="postgresql+psycopg")
    except (ValueError, exc.ArgumentError):
        raise malformed from None
    limits = {
        "connect_timeout": str(CONNECT_SECONDS),
        "keepalives_idle": str(CONNECT_SECONDS),
        "keepalives_interval": "1",
        "tcp_user_timeout": str(STATEMENT_SECONDS * 1000),
    }
    try:
        from calibration_store.deadline import DeadlineConnection
    except ImportError:
        raise UnusableStore(
            "A PostgreSQL store needs psycopg. Install it with: pip install 'howsure[postgres]'"
        ) from None
    try:
        engine = create_engine(
            url.set(query=limits | dict(url.query)),
            # A stricter level would take its snapshot before the write lock is granted.
            isolation_level="READ COMMITTED",
            pool_pre_ping=True,
            pool_timeout=CONNECT_SECONDS,
        )
    except exc.ArgumentError:
        raise malformed from None

    @event.listens_for(engine, "do_connect")
    def connect(_dialect: object, _record: object, args: Any, options: Any) -> DeadlineConnection:
        # Nothing is prepared, as a pooler may hand each transaction to another server process.
        return DeadlineConnection.connect(*args, **options, prepare_threshold=None)

    return engine
