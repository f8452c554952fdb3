"""All the human work on a recording, and its undo history."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from napari_pupil.storage.records import (
    BlindReading,
    Change,
    Correction,
    Interval,
    Record,
    Review,
    Verdict,
)
from napari_pupil.storage.store import ConflictError


class HumanEdits:
    """The records, by their keys. Only `Analysis` changes them, once they are in the file."""

    def __init__(self, records: Iterable[Record], frame_count: int) -> None:
        self.corrections: dict[tuple[int, int], Correction] = {}
        """By frame and eye."""
        self.intervals: dict[str, Interval] = {}
        self.verdicts: dict[str, Verdict] = {}
        self.reviews: dict[str, Review] = {}
        self.readings: dict[str, BlindReading] = {}
        self.apply(Change(None, record) for record in records)
        frames = [interval.end_frame for interval in self.intervals.values()]
        placed = [(r.frame, r.eye) for r in self.readings.values()] + list(self.corrections)
        frames += [frame if eye in (0, 1) else -1 for frame, eye in placed]
        if not all(0 <= frame < frame_count for frame in frames):
            raise ValueError("human work on a frame that the recording does not have")

    def apply(self, changes: Iterable[Change]) -> None:
        for change in changes:
            table: dict[Any, Record] = getattr(self, change.record.TABLE)
            if change.after is None:
                del table[change.record.key]
            else:
                table[change.record.key] = change.after

    def marked(self, kind: str | None = None, rater: str | None = None) -> list[Interval]:
        """Intervals in order of time: all, or those of one kind or rater."""
        chosen = (
            interval
            for interval in self.intervals.values()
            if kind in (None, interval.kind) and rater in (None, interval.rater)
        )
        return sorted(chosen, key=lambda i: (i.start_frame, i.end_frame, i.rater, i.id))

    def corrections_of(self, eye: int) -> dict[int, Correction]:
        return {frame: c for (frame, which), c in self.corrections.items() if which == eye}

    def vouched_frames(self, eye: int = 0) -> list[int]:
        """The frames in which someone drew or checked an eye, in order."""
        drawn = ("corrected", "checked")
        return sorted(frame for frame, c in self.corrections_of(eye).items() if c.kind in drawn)

    def withdrawing(self, verdict: Verdict | None) -> list[Change]:
        """The changes that remove a verdict, and the annotation that it made."""
        if verdict is None:
            return []
        made = self.intervals.get(verdict.interval_id)
        return [Change(record, None) for record in (verdict, made) if record is not None]

    def raters(self) -> list[str]:
        """Everyone who marked a reaction, or reviewed the recording."""
        return sorted({interval.rater for interval in self.marked("reaction")} | set(self.reviews))


@dataclass(frozen=True)
class Edit:
    """One gesture, undone as a whole."""

    label: str
    frame: int | None
    changes: Sequence[Change]

    def reversed(self) -> "Edit":
        return Edit(self.label, self.frame, [c.reversed() for c in reversed(self.changes)])


class History:
    """`commit` stores changes, or raises and stores none."""

    def __init__(self, commit: Callable[[Sequence[Change]], None]) -> None:
        self._commit = commit
        self.done: list[Edit] = []
        self.undone: list[Edit] = []

    def do(self, edit: Edit, extend: bool = False) -> None:
        """With `extend`, the edit becomes part of the last one, if that is of the same sort."""
        if not edit.changes:
            return
        self._commit(edit.changes)
        if (
            extend
            and self.done
            and (self.done[-1].label, self.done[-1].frame) == (edit.label, edit.frame)
        ):
            edit = Edit(edit.label, edit.frame, [*self.done.pop().changes, *edit.changes])
        self.done.append(edit)
        self.undone.clear()

    def undo(self) -> Edit | None:
        return self._reverse(self.done, self.undone)

    def redo(self) -> Edit | None:
        return self._reverse(self.undone, self.done)

    def _reverse(self, source: list[Edit], target: list[Edit]) -> Edit | None:
        if not source:
            return None
        edit = source[-1].reversed()
        try:
            self._commit(edit.changes)
        except ConflictError:
            # It can never apply now, and would block the steps before it.
            source.pop()
            raise
        source.pop()
        target.append(edit)
        return edit
