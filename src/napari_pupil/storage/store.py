"""Read and write the tables of a `.pupil` file."""

import json
import sqlite3
from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from napari_pupil.errors import PupilError
from napari_pupil.storage.database import FORMAT_VERSION, parsing, transaction
from napari_pupil.storage.measures import Chunk
from napari_pupil.storage.recording import Recording, VideoFile
from napari_pupil.storage.records import RECORD_TYPES, Change, Record
from napari_pupil.storage.settings import Run, Settings
from napari_pupil.video.limits import MAX_PIXELS


class ConflictError(PupilError):
    """Another viewer or program changed the same thing first."""


class NameTakenError(PupilError):
    """Another video's analysis has just been made under the name that this one was to have."""


@dataclass(frozen=True)
class StoreChanges:
    """The file's state, less what the reader already has."""

    settings: Settings
    recording: Recording
    chunks: list[Chunk]
    """Without their outlines."""
    start_over: bool
    """The reader's chunks are gone from the file, and `chunks` is all there is."""
    revision: int
    records: list[Record] | None


def _columns(kind: type) -> list[str]:
    return [field.name for field in fields(kind)]


def _matching(kind: type, key: Sequence[Any]) -> str:
    return "WHERE " + " AND ".join(f"{name} = ?" for name in _columns(kind)[: len(key)])


def _select(database: sqlite3.Connection, kind: type, table: str, *where: Any) -> list[Any]:
    """Rows as dataclasses; `where` are values for the first fields."""
    names = _columns(kind)
    condition = _matching(kind, where) if where else "ORDER BY position" * (kind is VideoFile)
    rows = database.execute(f"SELECT {', '.join(names)} FROM {table} {condition}", where)
    # SQLite lets any column hold any type, so each value is checked.
    return [_checker(kind).validate_python(dict(zip(names, row, strict=True))) for row in rows]


@cache
def _checker(kind: type) -> TypeAdapter:
    return TypeAdapter(kind)


def _put(database: sqlite3.Connection, table: str, value: Any, **more: Any) -> None:
    row = {name: getattr(value, name) for name in _columns(type(value))} | more
    marks = ", ".join("?" * len(row))
    database.execute(f"REPLACE INTO {table} ({', '.join(row)}) VALUES ({marks})", [*row.values()])


def _settings(database: sqlite3.Connection) -> Settings:
    rows = database.execute("SELECT name, json FROM settings")
    return Settings(**{name: json.loads(value) for name, value in rows})


def _header(database: sqlite3.Connection) -> tuple[Recording, Settings]:
    settings = _settings(database)
    recording = Recording(tuple(_select(database, VideoFile, "files")), settings.reading.paired)
    times, (height, width) = recording.times, recording.shape
    if not (np.isfinite(times).all() and (np.diff(times) > 0).all() and len(times)):
        raise ValueError("no recording has such times")
    if not (height > 0 and 0 < height * width <= 2 * MAX_PIXELS):
        raise ValueError("no recording has such a size")
    return recording, settings


def _put_files(database: sqlite3.Connection, recording: Recording) -> None:
    for position, file in enumerate(recording.files):
        _put(database, "files", file, position=position)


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

    def create(self, recording: Recording, settings: Settings) -> None:
        """Make the file, unless another program has just made it for the same video."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with transaction(self.path, write=True, create=True) as database:
            known = _select(database, VideoFile, "files")
            if not known:
                _put_files(database, recording)
                _put_settings(database, settings, Settings.model_fields)
            elif Recording(tuple(known)).fingerprint != recording.fingerprint:
                raise NameTakenError(f"{self.path}: this is the analysis of a different video")

    def verify(self) -> None:
        """Refuse a damaged file before anything is written to it."""
        with transaction(self.path) as database, parsing(self.path):
            if database.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
                raise ValueError("the integrity check failed")

    def header(self) -> tuple[Recording, Settings]:
        with transaction(self.path) as database, parsing(self.path):
            return _header(database)

    def news(self, run: Run | None, chunks: Collection[int], revision: int) -> StoreChanges:
        """What a reader lacks who has these chunks of this run, and edits up to this revision."""
        with transaction(self.path) as database, parsing(self.path):
            recording, settings = _header(database)
            stored = {first for (first,) in database.execute("SELECT first_frame FROM predictions")}
            start_over = settings.run != run or not stored.issuperset(chunks)
            query = (
                "SELECT first_frame, eye, unreadable, measures, x'', scene FROM predictions "
                "WHERE first_frame = ?"
            )
            new = [
                Chunk(*row)
                for first in (stored if start_over else stored.difference(chunks))
                for row in database.execute(query, (first,))
            ]
            (latest,) = database.execute("SELECT edits FROM revision").fetchone()
            records = None
            if latest != revision:
                records = [r for kind in RECORD_TYPES for r in _select(database, kind, kind.TABLE)]
            return StoreChanges(settings, recording, new, start_over, latest, records)

    def state(self) -> list[Any]:
        """Cheap to read, and different after any change that results depend on."""
        queries = (
            "SELECT edits FROM revision",
            "SELECT name, json FROM settings ORDER BY name",
            "SELECT count(*) FROM predictions",
            "SELECT fingerprint, absolute_path FROM files ORDER BY position",
            # Two copies of a file may each have had as many edits.
            *(f"SELECT count(*), max(made_at) FROM {kind.TABLE}" for kind in RECORD_TYPES),
        )
        with transaction(self.path) as database:
            return [database.execute(query).fetchall() for query in queries]

    def digest(self, choices: str, state: str) -> str | None:
        with transaction(self.path) as database:
            query = "SELECT json FROM digests WHERE choices = ? AND state = ?"
            return next((str(row[0]) for row in database.execute(query, (choices, state))), None)

    def keep_digest(self, choices: str, state: str, text: str) -> None:
        """Not in a file of an older format: looking at one must not lock out an older program."""
        with transaction(self.path) as database:
            current = database.execute("PRAGMA user_version").fetchone()[0] == FORMAT_VERSION
        if current:
            with transaction(self.path, write=True) as database:
                database.execute("REPLACE INTO digests VALUES (?, ?, ?)", (choices, state, text))

    def chunk(self, first_frame: int, eye: int) -> Chunk | None:
        with transaction(self.path) as database, parsing(self.path):
            return next(iter(_select(database, Chunk, "predictions", first_frame, eye)), None)

    def save_settings(
        self, settings: Settings, *names: str, recording: Recording | None = None
    ) -> None:
        """Store the named settings. A `run` that predicts otherwise discards the predictions."""
        with transaction(self.path, write=True) as database:
            if "run" in names and not (
                settings.run and settings.run.continues(_settings(database).run)
            ):
                database.execute("DELETE FROM predictions")
            _put_settings(database, settings, names)
            if recording is not None:
                _put_files(database, recording)

    def add_chunks(self, run: Run, chunks: Sequence[Chunk]) -> None:
        """Both eyes' chunks of the same frames are stored together."""
        with transaction(self.path, write=True) as database:
            if not run.continues(_settings(database).run):
                raise ConflictError(f"{self.path}: it is being analysed with other settings")
            for chunk in chunks:
                _put(database, "predictions", chunk)

    def apply(self, changes: Sequence[Change]) -> int:
        """Make all the changes, or none if any record is not as expected. Gives the revision."""
        with transaction(self.path, write=True) as database, parsing(self.path):
            for change in changes:
                kind, key = type(change.record), change.record.key
                where = key if isinstance(key, tuple) else (key,)
                if next(iter(_select(database, kind, kind.TABLE, *where)), None) != change.before:
                    raise ConflictError(
                        f"{self.path}: someone changed this in another window first. Their version "
                        "is kept and now shown; make your change again if it is still needed"
                    )
                if change.after is None:
                    database.execute(f"DELETE FROM {kind.TABLE} {_matching(kind, where)}", where)
                else:
                    _put(database, kind.TABLE, change.after)
            database.execute("UPDATE revision SET edits = edits + 1")
            return int(database.execute("SELECT edits FROM revision").fetchone()[0])
