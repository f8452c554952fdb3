"""The recordings of a run: those in a study sheet, and the others under the given folders."""

import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PureWindowsPath
from typing import Any

from napari_pupil.errors import PupilError
from napari_pupil.formats.anonymisation import file_stem
from napari_pupil.formats.study_sheet import StudyRow, read_study_sheet
from napari_pupil.formats.tables import folded
from napari_pupil.study.files import find_videos, result_folders


@dataclass(frozen=True)
class Entry:
    paths: tuple[Path, ...]
    folder: Path = Path()
    """For its results, relative to the output folder."""
    paired: bool = False
    choices: dict[str, Any] = field(default_factory=dict)
    """Options of `analyze`, from the sheet."""

    @property
    def study(self) -> dict[str, str]:
        return dict(self.choices.get("study", {}))


def find_entries(paths: Sequence[Path], sheet: Path | None = None) -> list[Entry]:
    places = find_videos(paths)
    entries = [] if sheet is None else _from_sheet(sheet, paths, list(places))
    listed = {path for entry in entries for path in entry.paths}
    entries += [Entry((path,)) for path in places if path not in listed]
    if not entries:
        raise PupilError(f"{sheet}: it has no rows" if sheet else "name a video or a folder")
    folders = result_folders(
        {entry.paths[0]: places.get(entry.paths[0], Path()) for entry in entries}
    )
    return [replace(entry, folder=folders[entry.paths[0]]) for entry in entries]


def by_study_id(ids: Sequence[str]) -> list[Path]:
    """A results folder for each study ID. The second recording of one ID is `ID_2`."""
    folders, taken = [], Counter[str]()
    for study_id in ids:
        stem = name = file_stem(study_id, anonymous=True)
        while taken[name.casefold()]:
            taken[stem.casefold()] += 1
            name = f"{stem}_{taken[stem.casefold()]}"
        taken[name.casefold()] += 1
        folders.append(Path(name))
    return folders


def _from_sheet(sheet: Path, roots: Sequence[Path], videos: Sequence[Path]) -> list[Entry]:
    bases = [Path(os.path.abspath(p)) for p in (sheet.parent, *roots) if p.is_dir()]
    by_name = defaultdict(list)
    for video in videos:
        for name in {folded(video.name), folded(video.stem)}:
            by_name[name].append(video)

    def locate(name: str, row: StudyRow) -> Path:
        """From the sheet's folder or a given one; else the one video whose path ends so."""
        typed = Path(name) if Path(name).is_absolute() else Path(PureWindowsPath(name).as_posix())
        places = [Path(os.path.normpath(base / typed)) for base in bases]
        if found := next((place for place in places if os.path.exists(place)), None):
            return found
        above = [folded(part) for part in typed.parts[-2::-1]]
        namesakes = by_name.get(folded(typed.name), [])
        fitting = [
            v for v in namesakes if [folded(p) for p in v.parts[-2::-1]][: len(above)] == above
        ]
        if len(fitting) > 1:
            raise PupilError(
                f"{sheet}: row {row.line}: {len(fitting)} videos are named {name}; add its folder"
            )
        return fitting[0] if fitting else places[0]

    entries, lines = [], dict[Path, int]()
    for row in read_study_sheet(sheet):
        whole = locate(row.files, row)
        paths = (
            (whole,)
            if os.path.exists(whole) or not row.names
            else tuple(locate(name, row) for name in row.names)
        )
        for path in paths:
            if path in lines:
                raise PupilError(
                    f"{sheet}: row {row.line}: {path.name} is in row {lines[path]} already"
                )
            lines[path] = row.line
        entries.append(Entry(paths, paired=row.paired, choices=row.choices))
    return entries
