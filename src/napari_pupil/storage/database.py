"""Transactions on a `.pupil` file, and what its failures mean to a user."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from napari_pupil.errors import PupilError

FORMAT_VERSION = 2
_COLUMNS_OF_2 = {
    "predictions": {"scene": "x''"},
    "intervals": {"start_offset_s": "0.0", "end_offset_s": "0.0"},
}
_TABLES_OF_2 = (
    "readings (id TEXT PRIMARY KEY, frame INTEGER NOT NULL, eye INTEGER NOT NULL, "
    "rater TEXT NOT NULL, pupil_px REAL, limbus_px REAL, made_at TEXT NOT NULL)",
    "digests (choices TEXT PRIMARY KEY, state TEXT NOT NULL, json TEXT NOT NULL)",
)
_APPLICATION_ID = int.from_bytes(b"PUPL")
_BUSY_TIMEOUT_S = 15
_CAUSES = {
    sqlite3.SQLITE_FULL: "the disk is full; the last change was not saved, but all before it was",
    sqlite3.SQLITE_IOERR: "the disk failed or is full; the last change was not saved",
    sqlite3.SQLITE_BUSY: "another program is holding the file; try again",
    sqlite3.SQLITE_READONLY: "the file is read-only; nothing was changed",
    sqlite3.SQLITE_CANTOPEN: "the file cannot be opened or written there",
    sqlite3.SQLITE_NOTADB: "this is not a napari-pupil analysis, or it is damaged",
}
_DAMAGED = "the file is damaged and was left as it is; restore it from a backup"


@contextmanager
def transaction(
    path: Path, write: bool = False, create: bool = False
) -> Iterator[sqlite3.Connection]:
    """All or nothing, on a connection of its own.

    Notes
    -----
    Holding no connection lets any thread call this, and lets Windows users move or copy the file
    while it is open. SQLite's default rollback journal stays: WAL is unsafe on network shares.
    """
    if not create and not path.is_file():
        raise PupilError(f"{path}: no such file; it may have been moved or deleted")
    try:
        with closing(sqlite3.connect(path, _BUSY_TIMEOUT_S, isolation_level=None)) as database:
            database.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            if create and not database.execute("SELECT 1 FROM sqlite_master").fetchone():
                _create_tables(database)
            if _format(database, path) == 1:
                _migrate(database) if write else _show_as_migrated(database)
            yield database
            database.execute("COMMIT")
    except sqlite3.Error as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        raise PupilError(f"{path}: {_CAUSES.get(code, _DAMAGED)}") from error


@contextmanager
def parsing(path: Path) -> Iterator[None]:
    """For turning stored values into objects, which fails only if they were damaged."""
    try:
        yield
    except (ValueError, TypeError, LookupError, OSError, ArithmeticError) as error:
        raise PupilError(f"{path}: {_DAMAGED}") from error


def _create_tables(database: sqlite3.Connection) -> None:
    # `executescript` would commit first, and a crash could then leave half a file.
    script = Path(__file__).with_name("schema.sql").read_text(encoding="utf-8")
    for statement in script.split(";\n"):
        database.execute(statement)
    database.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
    database.execute("PRAGMA user_version = 1")


def _format(database: sqlite3.Connection, path: Path) -> int:
    if database.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
        raise PupilError(f"{path}: {_CAUSES[sqlite3.SQLITE_NOTADB]}")
    (version,) = database.execute("PRAGMA user_version").fetchone()
    if version > FORMAT_VERSION:
        raise PupilError(
            f"{path}: made by a newer napari-pupil and left as it is; upgrade to open it"
        )
    return int(version)


def _migrate(database: sqlite3.Connection) -> None:
    for table, columns in _COLUMNS_OF_2.items():
        for name, default in columns.items():
            database.execute(f"ALTER TABLE {table} ADD COLUMN {name} NOT NULL DEFAULT {default}")
    for table in _TABLES_OF_2:
        database.execute(f"CREATE TABLE {table}")
    database.execute("PRAGMA user_version = 2")


def _show_as_migrated(database: sqlite3.Connection) -> None:
    """Reading leaves the file as it is, so a read-only one opens too. Temporary names win."""
    for table, columns in _COLUMNS_OF_2.items():
        more = ", ".join(f"{default} AS {name}" for name, default in columns.items())
        database.execute(f"CREATE TEMP VIEW {table} AS SELECT *, {more} FROM main.{table}")
    for table in _TABLES_OF_2:
        database.execute(f"CREATE TEMP TABLE {table}")
