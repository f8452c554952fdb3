"""Read any annotation file into one table of this video's intervals, on this video's clock."""

import math
import unicodedata
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from napari_pupil.errors import PupilError
from napari_pupil.formats.annotations import boris, cataract1k, elan, plain
from napari_pupil.formats.annotations.events import Event, Medium
from napari_pupil.formats.annotations.labels import Labels, UnknownLabelsError, load_labels
from napari_pupil.formats.annotations.selection import Selection, select
from napari_pupil.formats.annotations.timeline import BadEventError, Timeline
from napari_pupil.formats.tables import TableFile
from napari_pupil.storage.names import Spellings

# The first that recognises a file reads it. Any other file is read as a plain table.
FORMATS = (elan, boris, cataract1k)
COLUMNS = (
    *("start_s", "end_s", "kind", "direction", "strength", "unclear", "name"),
    *("rater", "note", "origin"),
)


@dataclass(frozen=True)
class AnnotationTable:
    """What a file holds for one video."""

    path: Path
    rows: pd.DataFrame  # the intervals whose meaning is known, with the columns `COLUMNS`
    unknown_labels: dict[str, int]  # how many intervals have each
    mapped_labels: dict[str, str]  # the entries of the mapping that were applied
    skipped: dict[str, list[str]]  # for each reason, the places in the file
    video: str  # the name that the file has for the video, if any
    shortened: int  # how many intervals were cut because they run on into another video

    def check(self) -> None:
        """Raise `UnknownLabelsError` unless the meaning of every label is known."""
        if self.unknown_labels:
            raise UnknownLabelsError(self.path, self.unknown_labels)

    def messages(self) -> list[str]:
        """Describe what was mapped, left out or changed, in one line each."""
        lines = [f"Read {label!r} as: {meaning}" for label, meaning in self.mapped_labels.items()]
        for reason, places in self.skipped.items():
            examples = ", ".join(list(dict.fromkeys(places))[:3])
            more = ", ..." if len(set(places)) > 3 else ""
            lines.append(f"Skipped {len(places)}, {reason}: {examples}{more}")
        if self.shortened:
            lines.append(f"Cut {self.shortened} at the start or end of this video's file")
        return lines


def _read_events(file: TableFile, timeline: Timeline, labels: Labels) -> list[Event]:
    """Read a file in its format. A row that is no event at all is refused, whoever's it is."""
    if file.path.suffix.lower() == ".boris":
        raise PupilError(
            f"{file.path}: a BORIS project is not read. In BORIS, choose Observations > Export "
            "events > Aggregated events, and import that table"
        )
    # The study sheet's columns in our own tables may be called anything.
    is_own = not elan.recognises(file) and plain.is_own(file)
    module = plain if is_own else next((f for f in FORMATS if f.recognises(file)), plain)
    events = module.read(file, timeline, labels)
    has_observations = any(event.observation for event in events)
    for event in events:
        if math.isnan(event.start_s) and math.isnan(event.start_frame) and not event.label:
            raise PupilError(f"{file.path}: {event.place}: the start is empty")
        if has_observations and not event.observation:
            cause = "it names no observation, though other rows do"
            raise PupilError(f"{file.path}: {event.place}: {cause}")
    return events


def _span(event: Event, selection: Selection, timeline: Timeline) -> tuple[float, float, bool]:
    """Return an event's start and end on the recording's clock, and whether it was cut."""
    if event.fault:
        raise BadEventError(event.fault)
    media = selection.media_of(event) or [Medium("")]
    first = media[0]
    last = max(media, key=lambda medium: medium.first_s)
    ends = []
    for side, medium, seconds, frame in (
        ("start", first, max(event.start_s, first.first_s), event.start_frame),
        ("end", last, min(event.end_s, last.last_s), event.end_frame),
    ):
        part = selection.parts.get(medium.name, timeline.whole)
        in_file_s = round(seconds - medium.origin_s, 9)
        ends.append(timeline.time_of(part, in_file_s, frame, side, event.is_playback_time))
    if ends[0] > ends[1]:
        raise BadEventError(f"starts at {ends[0]:g} s and ends at {ends[1]:g} s")
    return ends[0], ends[1], event.start_s < first.first_s or event.end_s > last.last_s


def read_annotations(
    path: Path,
    timeline: Timeline | None = None,
    *,
    labels: Mapping[str, str] | None = None,
    observation: str | None = None,
    detections: bool = False,
) -> AnnotationTable:
    """Read one video's intervals from a table, a BORIS export or an ELAN file.

    `labels` is by default the mapping that the viewer remembers. With `detections`, rejected ones
    are kept for scoring, and `observation` applies only if the file has it.
    """
    timeline = timeline or Timeline()
    meanings = Labels(load_labels() if labels is None else labels)
    events = _read_events(TableFile(path), timeline, meanings)
    selection = select(path, events, timeline, observation, strict=not detections)
    rows, shortened = [], 0
    unknown: Counter[str] = Counter()
    skipped: dict[str, list[str]] = {}
    for event in events:
        reason = event.skip or selection.skip_reason(event)
        if event.rejected and not detections:
            reason = reason or "rejected by a rater"
        if reason:
            skipped.setdefault(reason, []).append(event.place)
            continue
        meaning = event.meaning or meanings.interpret(event.label, event.modifiers)
        if isinstance(meaning, str):
            unknown[meaning] += 1
            continue
        if meaning.kind == "ignore":
            skipped.setdefault("mapped to ignore", []).append(event.place)
            continue
        try:
            start_s, end_s, is_cut = _span(event, selection, timeline)
        except BadEventError as error:
            raise PupilError(f"{path}: {event.place}: {error}") from None
        shortened += is_cut
        meaning = replace(meaning, name=meaning.name or event.name)
        texts = (unicodedata.normalize("NFC", text) for text in (event.rater, event.note))
        rows.append((start_s, end_s, *vars(meaning).values(), *texts, event.origin))
    table = pd.DataFrame(rows, columns=list(COLUMNS))
    table = table.astype({"start_s": float, "end_s": float, "unclear": bool})
    table["rater"] = list(map(Spellings(), table["rater"]))
    counts = Counter(map(Spellings(), unknown.elements()))
    video = next(iter(selection.parts), "")
    return AnnotationTable(path, table, dict(counts), meanings.used, skipped, video, shortened)


def read_for_scoring(
    truth: Path | None,
    predicted: Path | None,
    timeline: Timeline,
    *,
    labels: Mapping[str, str] | None = None,
    observation: str | None = None,
) -> tuple[AnnotationTable | None, AnnotationTable | None]:
    """Read true and detected intervals, and make sure that they are of the same video."""
    true, found = None, None
    if (
        predicted
        and not timeline.name
        and not (observation and len(_videos_in(truth, timeline)) > 1)
    ):
        names = _videos_in(predicted, timeline)
        timeline = timeline.named(names.pop() if len(names) == 1 else "")
    if truth:
        true = read_annotations(truth, timeline, labels=labels, observation=observation)
        true.check()
        timeline = timeline if timeline.name else timeline.named(true.video)
    if predicted:
        found = read_annotations(
            predicted, timeline, labels=labels, observation=observation, detections=True
        )
        found.check()
    return true, found


def _videos_in(path: Path | None, timeline: Timeline) -> set[str]:
    events = _read_events(TableFile(path), timeline, Labels({})) if path else []
    return {medium.name for event in events for medium in event.media}
