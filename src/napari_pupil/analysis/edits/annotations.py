"""The ways to mark intervals and judge detections. Each is one step of the undo history."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from napari_pupil.analysis.analysis import Analysis
from napari_pupil.errors import PupilError
from napari_pupil.exams.tables import find_verdicts
from napari_pupil.reactions import Reaction
from napari_pupil.storage.human_edits import Edit
from napari_pupil.storage.records import BlindReading, Change, Interval, Review, Verdict, now

# Below this, the curve says nothing about a reaction that a person saw.
_VISIBLE_CHANGE = 0.015


def annotate(analysis: Analysis, first: int, last: int, rater: str, **details: Any) -> Interval:
    """Mark the frames between two, in either order. `details` are fields of `Interval`.

    Unless it is made blind, a reaction starts with the direction and strength that the curve shows.
    """
    first, last = _within(analysis, first, last)
    interval = Interval(start_frame=first, end_frame=last, rater=rater, **details)
    if interval.kind == "reaction" and interval.origin != "blind":
        change = analysis.tracks[0].trace.change(first, last)
        if abs(change) >= _VISIBLE_CHANGE:
            interval = replace(
                interval,
                direction=interval.direction or ("constriction" if change < 0 else "dilation"),
                strength=interval.strength or analysis.settings.detector.strength(abs(change)),
            )
    analysis.history.do(Edit(f"new {interval.kind}", first, [Change(None, interval)]))
    return interval


def amend(analysis: Analysis, interval: Interval, blind: bool = False, **changes: Any) -> Interval:
    """Change fields of an interval. One made blind stops being so if it is rated in full view."""
    frames = (changes.get(name, getattr(interval, name)) for name in ("start_frame", "end_frame"))
    changes["start_frame"], changes["end_frame"] = _within(analysis, *frames)
    amended = replace(interval, **changes)
    if amended == interval:
        return interval
    rated = (
        replace(amended, note=interval.note, name=interval.name, rater=interval.rater) != interval
    )
    if interval.origin == "blind" and rated and not blind:
        amended = replace(amended, origin="unblinded")
    if interval.kind == "stimulus" and amended.start_frame != interval.start_frame:
        amended = replace(amended, origin="unblinded", start_offset_s=0.0)
    if amended.end_frame != interval.end_frame:
        amended = replace(amended, end_offset_s=0.0)
    amended = replace(amended, made_at=now())
    edit = Edit(f"change of {interval.kind}", amended.start_frame, [Change(interval, amended)])
    analysis.history.do(edit)
    return amended


def delete(analysis: Analysis, interval: Interval) -> None:
    """Deleting an accepted detection rejects it, so that it is not offered again."""
    changes = [Change(interval, None)] + [
        Change(verdict, replace(verdict, accepted=False, interval_id=""))
        for verdict in analysis.edits.verdicts.values()
        if verdict.interval_id == interval.id
    ]
    analysis.history.do(Edit(f"deletion of {interval.kind}", interval.start_frame, changes))


def set_verdict(analysis: Analysis, reaction: Reaction, accepted: bool, rater: str) -> None:
    """Accept a detection as an annotation, or reject it (and drop the annotation it became)."""
    (earlier,) = find_verdicts([reaction], analysis.edits, rater)
    if earlier is not None and earlier.accepted == accepted:
        return
    changes = analysis.edits.withdrawing(earlier)
    shared = {name: getattr(reaction, name) for name in ("start_frame", "end_frame", "direction")}
    verdict = Verdict(**shared, accepted=accepted, rater=rater)
    if accepted:
        interval = Interval(
            **shared,
            rater=rater,
            strength=reaction.strength,
            unclear=reaction.unclear,
            origin="detection",
        )
        changes.append(Change(None, interval))
        verdict = replace(verdict, interval_id=interval.id)
    changes.append(Change(None, verdict))
    analysis.history.do(Edit("verdict", reaction.start_frame, changes))


def set_reviewed(analysis: Analysis, rater: str, reviewed: bool = True) -> None:
    before = analysis.edits.reviews.get(rater)
    if reviewed != (before is not None):
        change = Change(before, Review(rater) if reviewed else None)
        analysis.history.do(Edit("review", None, [change]))


def merge(
    analysis: Analysis,
    intervals: Sequence[Interval],
    reviewers: Iterable[str] = (),
    readings: Iterable[BlindReading] = (),
) -> int:
    """Add intervals from elsewhere, all or none. Gives how many were new.

    One that is here already is skipped. If it differs (the same identity, or the same rater, kind
    and frames), the version here is kept.
    """

    def place(interval: Interval) -> tuple[Any, ...]:
        return (
            interval.kind,
            interval.rater,
            interval.start_frame,
            interval.end_frame,
            interval.name,
        )

    known = {place(interval) for interval in analysis.edits.intervals.values()}
    new = []
    for interval in intervals:
        _within(analysis, interval.start_frame, interval.end_frame)
        if place(interval) not in known and interval.id not in analysis.edits.intervals:
            known.add(place(interval))
            new.append(interval)
    reviews = [Review(rater) for rater in set(reviewers) if rater not in analysis.edits.reviews]
    changes = [Change(None, interval) for interval in new] + [Change(None, r) for r in reviews]
    read = {(r.frame, r.eye, r.rater) for r in analysis.edits.readings.values()}
    changes += [Change(None, r) for r in readings if (r.frame, r.eye, r.rater) not in read]
    analysis.history.do(Edit("import", new[0].start_frame if new else None, changes))
    return len(new)


def _within(analysis: Analysis, one: int, other: int) -> tuple[int, int]:
    first, last = sorted((int(one), int(other)))
    if first < 0 or last >= len(analysis):
        raise PupilError(f"{analysis.name}: its frames are 0 to {len(analysis) - 1}")
    return first, last
