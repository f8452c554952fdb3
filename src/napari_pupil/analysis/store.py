"""Read and write the tables of a `.pupil` file."""

import json
import sqlite3
from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from napari_pupil.analysis.database import parsing, transaction
from napari_pupil.analysis.measures import Chunk
from napari_pupil.analysis.records import RECORD_TYPES, Change, Record
from napari_pupil.analysis.settings import Run, Settings, VideoFile
from napari_pupil.errors import PupilError


class ConflictError(PupilError):
    """Another viewer or program changed the same thing first."""


@dataclass(frozen=True)
class News:
    """The file's state, less what the reader already has."""

    settings: Settings
    file: VideoFile
    chunks: list[Chunk]
    """Without their outlines."""
    start_over: bool
    """The reader's chunks are gone from the file, and `chunks` is all there is."""
    revision: int
    records: list[Record] | None


def _columns(kind: type) -> list[str]:
    return [field.name for field in fields(kind)]


def _select(database: sqlite3.Connection, kind: type, table: str, *where: Any) -> list[Any]:
    """Rows as dataclasses; `where` is a value for the first field."""
    names = _columns(kind)
    condition = f"WHERE {names[0]} = ?" if where else ""
    rows = database.execute(f"SELECT {', '.join(names)} FROM {table} {condition}", where)
    flags = {field.name for field in fields(kind) if field.type is bool}
    return [
        kind(**{n: bool(v) if n in flags else v for n, v in zip(names, row, strict=True)})
        for row in rows
    ]


def _put(database: sqlite3.Connection, table: str, value: Any, **more: Any) -> None:
    row = {name: getattr(value, name) for name in _columns(type(value))} | more
    marks = ", ".join("?" * len(row))
    database.execute(f"REPLACE INTO {table} ({', '.join(row)}) VALUES ({marks})", [*row.values()])


def _settings(database: sqlite3.Connection) -> Settings:
    rows = database.execute("SELECT name, json FROM settings")
    return Settings(**{name: json.loads(value) for name, value in rows})


def _put_settings(database: sqlite3.Connection, settings: Settings, names: Collection[str]) -> None:
    values = settings.model_dump(mode="json", include=set(names))
    rows = [(name, json.dumps(value)) for name, value in values.items()]
    database.executemany("REPLACE INTO settings VALUES (?, ?)", rows)


@dataclass(frozen=True)
class Store:
    path: Path

    def exists(self) -> bool:
        # A crash while the file was being made leaves it empty.
        return self.path.is_file() and self.path.stat().st_size > 0

    def create(self, file: VideoFile, settings: Settings) -> None:
        """Make the file, unless another program has just made it for the same video."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with transaction(self.path, write=True, create=True) as database:
            known = _select(database, VideoFile, "files")
            if not known:
                _put(database, "files", file, position=0)
                _put_settings(database, settings, Settings.model_fields)
            elif known[0].fingerprint != file.fingerprint:
                raise PupilError(f"{self.path}: this is the analysis of a different video")

    def verify(self) -> None:
        """Refuse a damaged file before anything is written to it."""
        with transaction(self.path) as database, parsing(self.path):
            if database.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
                raise ValueError("the integrity check failed")

    def header(self) -> tuple[VideoFile, Settings]:
        with transaction(self.path) as database, parsing(self.path):
            return _select(database, VideoFile, "files")[0], _settings(database)

    def news(self, run: Run | None, chunks: Collection[int], revision: int) -> News:
        """What a reader lacks who has these chunks of this run, and edits up to this revision."""
        with transaction(self.path) as database, parsing(self.path):
            settings = _settings(database)
            stored = {first for (first,) in database.execute("SELECT first_frame FROM predictions")}
            start_over = settings.run != run or not stored.issuperset(chunks)
            query = (
                "SELECT first_frame, unreadable, measures, x'' FROM predictions "
                "WHERE first_frame = :first"
            )
            new = [
                Chunk(*database.execute(query, {"first": first}).fetchone())
                for first in (stored if start_over else stored.difference(chunks))
            ]
            (latest,) = database.execute("SELECT edits FROM revision").fetchone()
            records = None
            if latest != revision:
                records = [r for kind in RECORD_TYPES for r in _select(database, kind, kind.TABLE)]
            file = _select(database, VideoFile, "files")[0]
            return News(settings, file, new, start_over, latest, records)

    def chunk(self, first_frame: int) -> Chunk | None:
        with transaction(self.path) as database:
            return next(iter(_select(database, Chunk, "predictions", first_frame)), None)

    def save_settings(self, settings: Settings, *names: str, file: VideoFile | None = None) -> None:
        """Store the named settings. Naming `run` discards the predictions of the one before."""
        with transaction(self.path, write=True) as database:
            _put_settings(database, settings, names)
            if "run" in names:
                database.execute("DELETE FROM predictions")
            if file is not None:
                _put(database, "files", file, position=0)

    def add_chunk(self, run: Run, chunk: Chunk) -> None:
        with transaction(self.path, write=True) as database:
            if not run.continues(_settings(database).run):
                raise ConflictError(f"{self.path}: it is being analysed with other settings")
            _put(database, "predictions", chunk)

    def apply(self, changes: Sequence[Change]) -> int:
        """Make all the changes, or none if any record is not as expected. Gives the revision."""
        with transaction(self.path, write=True) as database:
            for change in changes:
                kind, key = type(change.record), change.record.key
                if next(iter(_select(database, kind, kind.TABLE, key)), None) != change.before:
                    raise ConflictError(
                        f"{self.path}: someone changed this in another window first. Their version "
                        "is kept and now shown; make your change again if it is still needed"
                    )
                if change.after is None:
                    database.execute(
                        f"DELETE FROM {kind.TABLE} WHERE {_columns(kind)[0]} = ?", (key,)
                    )
                else:
                    _put(database, kind.TABLE, change.after)
            database.execute("UPDATE revision SET edits = edits + 1")
            return int(database.execute("SELECT edits FROM revision").fetchone()[0])
