"""Where a video's analysis is kept, and where an analysis's video is."""

import os
import shutil
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from platformdirs import user_data_path

from napari_pupil.errors import PupilError
from napari_pupil.saving import replacing
from napari_pupil.storage.database import transaction
from napari_pupil.storage.recording import Recording, VideoFile, fingerprint_of
from napari_pupil.storage.store import Store
from napari_pupil.video import Video, fingerprint
from napari_pupil.video.multi_file import Paired

SUFFIX = ".pupil"


class VideoNotFoundError(PupilError):
    """The video of an analysis is not where it was."""


def data_folder() -> Path:
    return Path(os.environ.get("NAPARI_PUPIL_DATA") or user_data_path("napari-pupil", False))


def is_analysis(path: Path) -> bool:
    return path.suffix.lower() == SUFFIX


def locate_analysis(video: Path, content: str, store: Path | None) -> Path:
    """The `.pupil` file of the video with fingerprint `content`, whether or not it exists yet.

    HumanEdits done so far follows the video: if it lies beside the video, and the analysis is to be
    kept somewhere else, it is copied there.
    """
    plain, unique = f"{video.name}{SUFFIX}", f"{video.name}.{content[:16]}{SUFFIX}"
    beside, fallback = video.with_name(plain), data_folder() / "analyses"
    if store is not None:
        # `header` raises for a damaged or newer file, which must not be passed over in silence.
        if (
            Store(store / plain).exists()
            and Store(store / plain).header()[0].fingerprint == content
        ):
            return store / plain
        if found := next((p for p in _analyses_in(store) if _belongs_to(p, content)), None):
            return found
        # Recorders give many videos the same name.
        target = store / (unique if Store(store / plain).exists() else plain)
    else:
        kept = next(fallback.glob(f"*.{content[:16]}{SUFFIX}"), None)
        if not _can_write(beside):
            target = kept or fallback / unique
        elif not Store(beside).exists():
            return _left_by_renaming(video, content) or kept or beside
        elif (
            kept and _belongs_to(beside, content) and kept.stat().st_mtime > beside.stat().st_mtime
        ):
            return kept
        else:
            return beside
    if not Store(target).exists() and _belongs_to(beside, content):
        _copy(beside, target)
    return target


def stored_elsewhere(store: Path | None) -> Callable[[Path], Path | None]:
    """A quick way to look up many videos' analyses in a store and in the data folder."""
    index: dict[str, Path] = {}
    for folder in filter(None, (data_folder() / "analyses", store)):
        found = {path: _contents_of(path) for path in _analyses_in(folder)}
        for path in sorted(found, key=lambda path: len(found[path])):
            index |= dict.fromkeys(found[path], path)

    def look_up(video: Path) -> Path | None:
        with suppress(PupilError):
            return index.get(fingerprint(video)) if index else None
        return None

    return look_up


def _analyses_in(folder: Path) -> Iterator[Path]:
    return (path for path in sorted(folder.glob(f"*{SUFFIX}")) if path.is_file())


def _belongs_to(path: Path, content: str) -> bool:
    return Store(path).exists() and fingerprint_of(_contents_of(path)) == content


def _contents_of(path: Path) -> list[str]:
    with suppress(PupilError), transaction(path) as database:
        rows = database.execute("SELECT fingerprint FROM files ORDER BY position")
        return [str(row[0]) for row in rows]
    return []


def _left_by_renaming(video: Path, content: str) -> Path | None:
    orphans = (path for path in _analyses_in(video.parent) if not path.with_suffix("").exists())
    return next((path for path in orphans if _belongs_to(path, content)), None)


def _can_write(path: Path) -> bool:
    """By trying, since `os.access` knows nothing of Windows permissions or network shares."""
    # The administrator could write anyway, but a folder was made read-only for a reason.
    if os.name == "posix" and not path.parent.stat().st_mode & 0o222:
        return False
    probe = path.with_name(f".{uuid.uuid4().hex}")
    try:
        probe.touch()
        probe.unlink()
    except OSError:
        return False
    return not path.exists() or os.access(path, os.W_OK)


def _copy(source: Path, target: Path) -> None:
    # The transaction keeps writers out while the bytes are read.
    with replacing(target) as partial, transaction(source):
        shutil.copyfile(source, partial)


def places_of(video: Path, analysis: Path) -> dict[str, Any]:
    """A video's two paths, as they are stored."""
    try:
        relative = Path(os.path.relpath(video, analysis.parent))
    except ValueError:  # On another Windows drive.
        relative = video
    return {"relative_path": relative.as_posix(), "absolute_path": video.absolute().as_posix()}


def describe_video(video: Video, contents: Sequence[str], analysis: Path) -> Recording:
    """`contents` are the fingerprints of its files."""
    files = (
        VideoFile(
            **places_of(part.path, analysis),
            fingerprint=content,
            height=part.shape[0],
            width=part.shape[1],
            lost_frames=part.lost_frames,
            frame_times=part.times.astype("<f8").tobytes(),
        )
        for part, content in zip(video.parts, contents, strict=True)
    )
    return Recording(tuple(files), isinstance(video, Paired))


def locate_video(file: VideoFile, analysis: Path) -> Path:
    """Look by relative path, by absolute path, and beside the analysis."""
    places = (
        analysis.parent / file.relative_path,
        Path(file.absolute_path),
        analysis.with_suffix(""),
        analysis.with_name(file.name),
    )
    for place in places:
        with suppress(PupilError, OSError):
            if fingerprint(place) == file.fingerprint:
                return Path(os.path.normpath(place))
    fault = "is now a different video" if any(p.exists() for p in places) else "has moved"
    raise VideoNotFoundError(f"{analysis}: its video, {file.name}, {fault}")
