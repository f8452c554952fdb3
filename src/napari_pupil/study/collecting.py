"""Collect a cohort from the analyses that a study has so far. None of them is changed."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import takewhile
from pathlib import Path, PureWindowsPath

from pydantic import BaseModel, ValidationError

from napari_pupil.errors import Progress, PupilError
from napari_pupil.exams.endpoints import EndpointOptions
from napari_pupil.formats.tables import read_sheet
from napari_pupil.storage.location import (
    SUFFIX,
    Location,
    ReplacedVideoError,
    absolute_path,
    analysed_content,
    content_of,
    index_stored_analyses,
    is_analysis,
    is_analysis_of,
)
from napari_pupil.storage.settings import Settings
from napari_pupil.study.cohort import COHORT, COHORT_SUMMARY, Cohort, CohortMember
from napari_pupil.study.discovery import (
    choose_copies,
    files_under,
    group_by_content,
    is_recording,
    is_video,
    result_folders,
)
from napari_pupil.study.entries import RESULTS, Entry, find_entries, own_sheet


def find_cohort(
    paths: Sequence[Path],
    options: EndpointOptions,
    store: Path | None = None,
    progress: Progress = lambda *_: None,
) -> Cohort:
    """Collect the recordings in videos, `.pupil` files, folders of them, or a folder of results."""
    store = store and absolute_path(store)
    subfolders: dict[Path, Path] = {}
    members: list[CohortMember] = []
    for path in map(absolute_path, paths):
        if not path.exists():
            raise PupilError(f"{path}: no such file or folder")
        if not path.is_dir():
            subfolders[path] = Path()
            continue
        files = dict(files_under(path, is_recording))
        if (path / COHORT).is_file() and not any(map(is_analysis, files)):
            members += _members_in_table(path / COHORT, options, store)
        else:
            subfolders |= files
    is_from_table = bool(members)
    found = _without_parts(_read_members(list(subfolders), options, store, progress))
    members += _with_result_folders(found, subfolders)
    if not members:
        raise PupilError(f"{paths[0]}: there are no videos or analyses here")
    if len(paths) > 1 or is_from_table:
        return Cohort(members)
    return _with_earlier_errors(paths[0], _with_own_sheet(paths[0], Cohort(members)))


def _read_members(
    files: Sequence[Path],
    options: EndpointOptions,
    store: Path | None,
    progress: Progress,
) -> dict[Path, CohortMember]:
    """Read each recording among the files once, under its video's path if that is among them."""
    recordings, members = group_by_content(files), {}
    stored = cache(lambda: index_stored_analyses(store))
    for done, (content, (videos, analyses)) in enumerate(recordings.items(), 1):
        try:
            video, analysis = choose_copies(videos, analyses, store)
            if video and not analysis:
                home = Location.of_video([video], content, None).home
                analysis = home if is_analysis_of(home, content) else stored().get(content)
            elif analysis and not video:
                _check_name(analysis)
        except PupilError as error:
            file = (videos or analyses)[0]
            members[file] = CohortMember.failed(file, Path(), error, store)
        else:
            if analysis:
                members[video or analysis] = CohortMember.read(analysis, Path(), options, store)
            elif video:
                members[video] = CohortMember(video, Path(), store=store)
        progress(done, len(recordings))
    return members


def _check_name(analysis: Path) -> None:
    """Refuse an analysis that would give its numbers under the name of another video."""
    video, content = analysis.with_suffix(""), analysed_content(analysis)
    if content and content_of(video) not in ("", content):
        raise ReplacedVideoError(analysis)


def _without_parts(members: dict[Path, CohortMember]) -> dict[Path, CohortMember]:
    """Drop the files of joined recordings, and videos that their analysis's row stands for."""
    joined = {f: m for f, m in members.items() if m.summary and len(m.names) > 1}
    parts = {content for m in joined.values() if m.summary for content in m.summary.contents}
    kept, seen = {}, set[Path]()
    for file, member in sorted(members.items(), key=lambda item: not is_analysis(item[0])):
        content = member.summary.fingerprint if member.summary else content_of(file)
        has_row = not (member.summary or member.error) and Path(f"{file}{SUFFIX}") in members
        if content not in parts and not has_row and seen.isdisjoint(member.copies):
            kept[file] = member
            seen.update(member.copies)
    return kept


def _with_result_folders(
    members: dict[Path, CohortMember], subfolders: dict[Path, Path]
) -> list[CohortMember]:
    named = {
        file: file.with_name(member.names[0]) if len(member.names) > 1 else file
        for file, member in members.items()
    }
    folders = result_folders({named[file]: subfolders[file] for file in members})
    placed = [replace(member, folder=folders[named[file]]) for file, member in members.items()]
    return sorted(placed, key=lambda member: member.folder)


def _with_own_sheet(folder: Path, cohort: Cohort) -> Cohort:
    """Compare a cohort with the sheet in its folder, and give unanalysed videos their rows."""
    if (sheet := own_sheet(folder)) is None:
        return cohort
    try:
        entries = find_entries([folder], sheet)
    except PupilError as error:
        # Analyses that have left their videos behind cannot be matched with the sheet's rows.
        has_videos = any(files_under(folder, is_video))
        return replace(cohort, sheet_error=str(error)) if has_videos else cohort
    by_video = {entry.paths[0]: entry for entry in entries}
    by_folder = {entry.folder: entry for entry in entries}
    later_parts = {path for entry in entries for path in entry.paths[1:]}
    members = []
    for member in cohort.members:
        video = member.path.with_name(member.names[0])
        entry = by_video.get(video) or by_folder.get(member.folder)
        if member.summary and entry and entry.sheet_row:
            settings = member.summary.settings
            differs = _differs(settings, entry) or len(entry.paths) != len(member.names)
            was_used = settings.sheet_values.get("sheet") == entry.sheet_row.sheet
            if not settings.sheet_values:  # Files of format 2 do not say which sheet it was.
                was_used = bool(settings.study and entry.study)
            members.append(replace(member, is_outdated=differs and was_used))
        elif member.summary or member.path not in later_parts:
            members.append(replace(member, listed=entry.study) if entry else member)
    return replace(cohort, members=members)


def _differs(settings: Settings, entry: Entry) -> bool:
    assert entry.sheet_row is not None
    changes = entry.sheet_row.settings_changes(settings)
    changes.pop("sheet_values", None)
    stored = settings.model_dump(include=set(changes))
    for values in (stored, changes):  # A column that is empty counts as absent.
        values["study"] = {name: text for name, text in values.get("study", {}).items() if text}
    return stored != changes


def _with_earlier_errors(folder: Path, cohort: Cohort) -> Cohort:
    """Say why recordings are not analysed, from the last run into the folder's own results."""
    if all(member.row["status"] != "not analysed" for member in cohort.members):
        return cohort
    errors, reasons, columns = {}, {}, ("recording", "error")
    # Results that are absent, or that someone has edited, say nothing about the last run.
    with suppress(PupilError, OSError, ValidationError):
        sheet = read_sheet(folder / RESULTS / COHORT, {c: c for c in columns}, [columns])
        errors = dict(zip(*map(sheet.texts, columns), strict=True))
        summary = (folder / RESULTS / COHORT_SUMMARY).read_bytes()
        reasons = _LastRun.model_validate_json(summary).unknown_kinds
    members = []
    for member in cohort.members:
        if member.row["status"] == "not analysed":
            name = member.folder.as_posix()
            member = replace(member, error=errors.get(name, ""), kind_reason=reasons.get(name, ""))
        members.append(member)
    return replace(cohort, members=members)


class _LastRun(BaseModel):
    unknown_kinds: dict[str, str] = {}


def _members_in_table(
    table: Path, options: EndpointOptions, store: Path | None
) -> list[CohortMember]:
    """Read the recordings that a ``cohort.csv`` lists, each from its analysis as it is now."""
    columns = ("recording", "analysis", "files", "error")
    sheet = read_sheet(table, {name: name for name in columns}, [columns[:2]], with_others=True)
    # The study sheet's columns stand before ours.
    carried = takewhile(lambda other: other[1] != "status", sheet.others.items())
    study = {header: sheet.texts(name) for name, header in carried}
    members = []
    rows = zip(*map(sheet.texts, columns), strict=True)
    for row, (recording, analysis, files, error) in enumerate(rows):
        parts = PureWindowsPath(recording).parts
        folder = Path(*(p for p in parts if p != ".." and not PureWindowsPath(p).anchor))
        listed = {header: cells[row] for header, cells in study.items()}
        members.append(
            CohortMember.read(Path(analysis), folder, options, store)
            if analysis
            else CohortMember(Path(files), folder, None, error, listed)
        )
    return members
