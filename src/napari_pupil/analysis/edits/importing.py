"""Preview a file's annotations, and add them to an analysis."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from napari_pupil.analysis.edits import other_files
from napari_pupil.analysis.edits.raters import check_name
from napari_pupil.analysis.file import AnalysisFile, open_file
from napari_pupil.analysis.history import Edit
from napari_pupil.errors import PupilError
from napari_pupil.formats.annotations.labels import UnknownLabelsError
from napari_pupil.formats.annotations.reading import read_annotations
from napari_pupil.formats.annotations.timeline import Timeline
from napari_pupil.signals import nearest
from napari_pupil.storage.copies import find_copies
from napari_pupil.storage.location import is_analysis
from napari_pupil.storage.merging import place_of
from napari_pupil.storage.names import Spellings
from napari_pupil.storage.records import Change, Interval


class MissingRaterError(PupilError):
    """A file does not say who made its annotations, and no rater was given."""


@dataclass(frozen=True)
class ImportPreview:
    """What importing a file would add."""

    path: Path
    intervals: list[Interval]  # including any that the analysis already has
    unknown_labels: dict[str, int] = field(default_factory=dict)  # with their counts
    mapped_labels: dict[str, str] = field(default_factory=dict)
    messages: list[str] = field(default_factory=list)  # what was mapped, left out or changed
    needs_rater: bool = False

    def check(self) -> None:
        """Raise `UnknownLabelsError` or `MissingRaterError` if the user must say more."""
        if self.unknown_labels:
            raise UnknownLabelsError(self.path, self.unknown_labels)
        if self.needs_rater:
            raise MissingRaterError(
                f"{self.path}: it does not say who made the annotations; name them with --rater"
            )


def timeline_of(file: AnalysisFile) -> Timeline:
    """Return the clock and the file names against which annotations are read."""
    return Timeline.of_recording(file.recording, file.settings, lambda: file.video)


def preview_import(
    file: AnalysisFile,
    path: Path,
    *,
    rater: str | None = None,
    labels: Mapping[str, str] | None = None,
    observation: str | None = None,
    time_offset_s: float | None = None,
) -> ImportPreview:
    """Show what `import_annotations` would add, and what it would ask for. Nothing is written."""
    if is_analysis(path):
        other = open_file(find_copies(path, None))
        other_files.changes_from_colleague(file, other)  # Raises for another video.
        return ImportPreview(path, other.edits.marked())
    timeline = replace(timeline_of(file), time_offset_s=time_offset_s)
    table = read_annotations(path, timeline, labels=labels, observation=observation)
    given = check_name(file, rater) if rater and rater.strip() else ""
    names = [name or given for name in table.rows["rater"]]
    rows = table.rows.assign(rater=list(map(Spellings(file.edits.contributors()), names)))
    intervals = []
    for row in rows.to_dict("records"):
        first, last = (nearest(file.recording.times, row.pop(end)) for end in ("start_s", "end_s"))
        details = {str(name): value for name, value in row.items()}
        intervals.append(Interval(start_frame=first, end_frame=last, **details))
    messages = table.messages()
    if file.edits.marked("stimulus") and (stimuli := (rows["kind"] == "stimulus").sum()):
        messages.append(f"Skipped {stimuli} of the kind stimulus: the analysis has its own")
    # A stimulus from a device's log has no rater.
    needs_rater = any(not i.rater and i.kind != "stimulus" for i in intervals)
    return ImportPreview(
        path, intervals, table.unknown_labels, table.mapped_labels, messages, needs_rater
    )


def import_annotations(file: AnalysisFile, path: Path, **options: Any) -> int:
    """Add a file's annotations, all or none, as one edit. The options are `preview_import`'s."""
    if is_analysis(path):
        return other_files.import_analysis(file, open_file(find_copies(path, None)))
    preview = preview_import(file, path, **options)
    preview.check()
    return _add_intervals(file, preview.intervals)


def _add_intervals(file: AnalysisFile, intervals: Sequence[Interval]) -> int:
    """Add a table's intervals, but no second set of lights, and return how many were new."""
    taken, new = {*map(place_of, file.edits.marked())}, []
    has_lights = bool(file.edits.marked("stimulus"))
    for interval in intervals:
        if place_of(interval) not in taken and not (has_lights and interval.kind == "stimulus"):
            taken.add(place_of(interval))
            new.append(interval)
    changes = [Change(None, interval) for interval in new]
    file.apply(Edit("import", new[0].start_frame if new else None, changes))
    return len(new)
