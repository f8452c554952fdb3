"""Find a study's analyses, and its videos that have none yet."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile
from pathlib import Path, PureWindowsPath

from napari_pupil.errors import PupilError
from napari_pupil.exams.endpoints import EndpointOptions
from napari_pupil.formats.tables import read_sheet
from napari_pupil.storage.location import is_analysis, stored_elsewhere
from napari_pupil.study.cache import RecordingSummary
from napari_pupil.study.cohort import COHORT, Cohort, CohortMember
from napari_pupil.study.entries import Entry, find_entries
from napari_pupil.study.files import RESULTS, files_under, is_video, own_sheet, result_folders


def find_cohort(
    paths: Sequence[Path],
    counting: EndpointOptions,
    store: Path | None = None,
    progress: Callable[[int, int], None] = lambda *_: None,
) -> Cohort:
    """The analyses and unanalysed videos under folders, or those in a results folder's table."""
    places: dict[Path, Path] = {}
    listed: list[CohortMember] = []
    for path in (path.absolute() for path in paths):
        if not path.exists():
            raise PupilError(f"{path}: no such file or folder")
        files = (
            [f for f in files_under(path) if is_analysis(f) or is_video(f)]
            if path.is_dir()
            else [path]
        )
        if (path / COHORT).is_file() and not any(map(is_analysis, files)):
            listed += _in_table(path / COHORT, counting)
        else:
            places |= {f: f.parent.relative_to(path) if path.is_dir() else Path() for f in files}
    members = {}
    for done, path in enumerate(analyses := [path for path in places if is_analysis(path)], 1):
        members[path] = CohortMember.read(path, Path(), counting)
        progress(done, len(analyses))
    covered = {path.with_suffix("") for path in members}
    covered |= {
        path.with_name(name) for path, m in members.items() if m.summary for name in m.summary.names
    }
    elsewhere = stored_elsewhere(store)
    for video in [path for path in places if path not in members and path not in covered]:
        found = elsewhere(video)
        members[video] = (
            CohortMember.read(found, Path(), counting) if found else CohortMember(video, Path())
        )
    members = _each_once(members)
    if not members and not listed:
        raise PupilError(f"{paths[0]}: there are no videos or analyses here")
    named = {
        path: path.with_name(m.summary.names[0]) if m.summary and "+" in path.name else path
        for path, m in members.items()
    }
    folders = result_folders({named[path]: places[path] for path in members})
    ordered = sorted(members, key=lambda path: folders[named[path]])
    cohort = Cohort(listed + [replace(members[p], folder=folders[named[p]]) for p in ordered])
    if len(paths) == 1 and not listed:
        cohort = _with_failures(paths[0], with_own_sheet(paths[0], cohort))
    return cohort


def with_own_sheet(folder: Path, cohort: Cohort) -> Cohort:
    """Videos without an analysis get their row of the sheet that lies in the study's folder."""
    entries: list[Entry] = []
    # What is wrong with a sheet is for `analyze` to say.
    with suppress(PupilError):
        if (sheet := own_sheet(folder)) is not None:
            entries = [entry for entry in find_entries([folder], sheet) if entry.choices]
    rows = {entry.paths[0]: entry for entry in entries}
    later_parts = {path for entry in entries for path in entry.paths[1:]}
    members, behind = [], False
    for member in cohort.members:
        first = member.path.with_name(member.summary.names[0]) if member.summary else member.path
        entry = rows.get(Path(os.path.abspath(first)))
        if member.summary:
            behind |= entry is not None and not _agrees(member.summary, entry)
            members.append(member)
        elif member.path not in later_parts:
            members.append(replace(member, listed=entry.study) if entry else member)
    return replace(cohort, members=members, behind_sheet=behind)


def _agrees(digest: RecordingSummary, entry: Entry) -> bool:
    settings = digest.settings
    stored = {
        "study": settings.study,
        "eye": settings.side,
        "limbus_mm": settings.scale and settings.scale.source == "limbus" and settings.scale.mm,
    }
    same = (entry.choices.get(name, value) == value for name, value in stored.items())
    return all(same) and len(entry.paths) == len(digest.names)


def _with_failures(folder: Path, cohort: Cohort) -> Cohort:
    """Why a video has no analysis, from the last run into the folder's own results."""
    errors: dict[str, str] = {}
    if any(member.summary is None for member in cohort.members):
        with suppress(PupilError):
            columns = ("recording", "error")
            sheet = read_sheet(folder / RESULTS / COHORT, {c: c for c in columns}, [columns])
            errors = dict(zip(*map(sheet.texts, columns), strict=True))
    members = [
        m if m.summary or m.error else replace(m, error=errors.get(m.folder.as_posix(), ""))
        for m in cohort.members
    ]
    return replace(cohort, members=members)


def _each_once(members: dict[Path, CohortMember]) -> dict[Path, CohortMember]:
    """A file's own analysis does not count beside that of the recording which it is a part of."""
    parts = {
        c
        for m in members.values()
        if m.summary and len(m.summary.contents) > 1
        for c in m.summary.contents
    }
    kept: dict[Path, tuple[Path, CohortMember]] = {}
    for path, member in members.items():
        if not member.summary or member.summary.fingerprint not in parts:
            kept.setdefault(member.path, (path, member))
    return dict(kept.values())


def _in_table(table: Path, counting: EndpointOptions) -> list[CohortMember]:
    columns = ("recording", "analysis", "files", "error")
    sheet = read_sheet(table, {name: name for name in columns}, [columns[:2]], with_others=True)
    # The study sheet's columns stand before ours.
    carried = takewhile(lambda other: other[1] != "status", sheet.others.items())
    study = {header: sheet.texts(name) for name, header in carried}
    members = []
    rows = zip(*map(sheet.texts, columns), strict=True)
    for row, (folder, analysis, files, error) in enumerate(rows):
        parts = PureWindowsPath(folder).parts
        place = Path(*(p for p in parts if p != ".." and not PureWindowsPath(p).anchor))
        listed = {header: cells[row] for header, cells in study.items()}
        members.append(
            CohortMember.read(Path(analysis), place, counting)
            if analysis
            else CohortMember(Path(files), place, None, error, listed)
        )
    return members
