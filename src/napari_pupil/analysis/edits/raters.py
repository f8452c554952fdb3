"""Check and change raters' names."""

from dataclasses import replace
from typing import Any

from napari_pupil.analysis.file import AnalysisFile
from napari_pupil.analysis.history import Edit
from napari_pupil.errors import PupilError
from napari_pupil.exams.endpoints import DETECTOR
from napari_pupil.storage.names import find_name, folded
from napari_pupil.storage.records import AUTOMATIC, CONSENSUS, Change, Review, rater_names


def clean_name(rater: str) -> str:
    """Return a rater's name without stray spaces, or raise `PupilError` if it cannot be one."""
    name = " ".join(str(rater or "").split())
    if not name or folded(name) in (DETECTOR, AUTOMATIC):
        raise PupilError(f"{rater!r} cannot be a rater's name. Choose another.")
    return name


def check_name(file: AnalysisFile, rater: str) -> str:
    """Return a rater's `clean_name`, spelled as the analysis already has it."""
    name = clean_name(rater)
    return find_name(name, [CONSENSUS, *file.edits.contributors()]) or name


def rename(file: AnalysisFile, old: str, new: str) -> int:
    """Rename a rater in every record, as one edit, and return the number of records."""
    file.refresh()
    spelled = check_name(file, new)
    new = new.strip() if spelled == old else spelled
    if CONSENSUS in (old, new):
        raise PupilError(f"{file.name}: the consensus cannot be renamed, or merged with a rater")
    records = [r for r in file.edits.records() if old in rater_names(r).values() and old != new]
    changes = []
    for record in records:
        values: Any = {field: new for field, name in rater_names(record).items() if name == old}
        renamed = replace(record, **values)
        if not isinstance(record, Review):
            changes.append(Change(record, renamed))
            continue
        changes.append(Change(record, None))  # A review's key is its rater.
        if renamed not in file.edits:
            changes.append(Change(None, renamed))
    file.apply(Edit("renaming of a rater", None, changes))
    if file.history.rater == old:
        file.history.rename(old, new)
    return len(records)
