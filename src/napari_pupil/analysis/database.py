"""Transactions on a `.pupil` file, and what its failures mean to a user."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from napari_pupil.errors import PupilError

FORMAT_VERSION = 1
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
            _check_format(database, path)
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
    except (ValueError, TypeError, IndexError, OSError, ZeroDivisionError) as error:
        raise PupilError(f"{path}: {_DAMAGED}") from error


def _create_tables(database: sqlite3.Connection) -> None:
    # `executescript` would commit first, and a crash could then leave half a file.
    script = Path(__file__).with_name("schema.sql").read_text(encoding="utf-8")
    for statement in script.split(";\n"):
        database.execute(statement)
    database.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
    database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")


def _check_format(database: sqlite3.Connection, path: Path) -> None:
    if database.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
        raise PupilError(f"{path}: {_CAUSES[sqlite3.SQLITE_NOTADB]}")
    if database.execute("PRAGMA user_version").fetchone()[0] > FORMAT_VERSION:
        raise PupilError(
            f"{path}: made by a newer napari-pupil and left as it is; upgrade to open it"
        )
