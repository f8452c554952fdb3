"""The commands that find and correct frames, and carry a keyframe through other frames."""

from concurrent.futures import Future
from functools import partial
from typing import Any

from qtpy.QtCore import QObject, QTimer, Signal

from napari_pupil.analysis import Analysis
from napari_pupil.analysis.doubts import find_doubts
from napari_pupil.analysis.edits import corrections, propagation
from napari_pupil.analysis.edits.propagation import Carried, Ending
from napari_pupil.analysis.effects import Effect, find_effect, sources_around
from napari_pupil.analysis.history import Edit
from napari_pupil.analysis.suggestions import suggest_frames
from napari_pupil.errors import Progress, PupilError, count_of
from napari_pupil.export.glossary import heading, shown
from napari_pupil.gui.session import Session, Span
from napari_pupil.gui.widgets import format_time
from napari_pupil.storage.records import Carry, Correction, disc_names

_EFFECT_AFTER_MS, _MAX_NAMED = 200, 3


class Corrector(QObject):
    """Works on the session's eye, in the frame on show or in the range highlighted on the plot."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session = session
        self._suggested: list[int] = []
        self._seen: set[int] = set()
        session.resetting.connect(self._forget)

    def _forget(self) -> None:
        self._suggested, self._seen = [], set()

    def _edit(self, edit: Any, *frames: int) -> Any:
        analysis, rater = self._session.begin_edit()
        return edit(analysis.file, *frames, rater, self._session.eye)

    def mark_checked(self) -> None:
        if left_open := self._edit(corrections.mark_checked, *self._session.highlighted_frames):
            frames = count_of(left_open, "frame")
            self._session.show_message(f"Left open, as they have no measurement: {frames}.")

    def mark_no_eye(self) -> None:
        self._edit(corrections.mark_no_eye, *self._session.highlighted_frames)

    def copy_previous(self) -> None:
        self._edit(corrections.copy_previous, self._session.frame)

    def revert(self) -> None:
        analysis, _ = self._session.begin_edit()
        corrections.revert(analysis.file, *self._session.highlighted_frames, self._session.eye)

    def _search(self, search: Any) -> Any:
        return search(self._session.visible.require_results().exam, self._session.eye)

    def next_doubt(self) -> None:
        """Go to the problem that matters most, of those that have not been shown yet."""
        session, doubts = self._session, self._search(find_doubts)
        unseen = [doubt for doubt in doubts if doubt.worst_frame not in self._seen]
        if not unseen:
            self._seen.clear()
            again = " Press Q to start again with those that are not checked." if doubts else ""
            session.show_message(f"There are no more problems to review.{again}")
            return
        doubt = unseen[0]
        self._seen.update(range(doubt.start_frame, doubt.end_frame + 1))
        session.select(doubt, go=False)
        session.zoom_requested.emit()
        session.go_to(doubt.worst_frame)
        problem = f"Frames {doubt.start_frame} to {doubt.end_frame}: {doubt.reason}."
        sentences = problem, doubt.effect, f"{len(unseen) - 1} more after this."
        session.show_message(" ".join(filter(None, sentences)), lasts=True)

    def next_suggestion(self) -> None:
        """Go to the next frame whose correction would teach the model most."""
        self._suggested = self._suggested or self._search(suggest_frames)
        if not self._suggested:
            raise PupilError("Every frame is corrected or checked.")
        self._session.go_to(self._suggested.pop(0))
        more = len(self._suggested)
        self._session.show_message(
            f"Correct this frame, or press W if it is right. {more} more suggested."
        )


class Carrier(QObject):
    """Carries a keyframe through a range, in a worker, or through the whole recording."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session, self.worker = session, session.new_worker()
        self.worker.changed.connect(self._show_progress)
        session.resetting.connect(self.worker.cancel)

    def apply_to_recording(self) -> None:
        """Apply the correction of the frame on show, or of the one that was carried here."""
        session, eye = self._session, self._session.eye
        analysis, rater = session.begin_edit()
        keyframe = self._keyframe(analysis, 0)
        propagation.apply_to_recording(analysis.file, keyframe, rater, eye)
        names = disc_names(analysis.edits.corrections[keyframe, eye].changed)
        whole = [c for c in analysis.edits.carries_of(eye) if c.stop_frame is None]
        count = len({carry.keyframe for carry in whole if carry.disc in names})
        between = f", and changes evenly between {count} keyframes" if count > 1 else ""
        session.show_message(
            f"The correction of the {' and the '.join(names)} now applies to the whole "
            f"recording{between}."
        )

    def carry(self, direction: int) -> None:
        """Carry the keyframe on show, or the nearest one behind; or cancel if one is under way."""
        session, eye = self._session, self._session.eye
        if self.worker.running:
            self.worker.cancel()
            session.show_message("Cancelled.")
            return
        analysis, rater = session.begin_edit()
        keyframe, (first, last) = self._keyframe(analysis, direction), session.highlighted_frames
        end = last if direction > 0 else first
        stop = end if first < last and end != keyframe else None
        carry = partial(propagation.carry, analysis.file.snapshot(), keyframe, rater=rater)
        before = analysis.edits.corrections[keyframe, eye]

        def work(progress: Progress) -> list[Carried]:
            results = [carry(direction, stop_frame=stop, eye_index=eye, progress=progress)]
            if results[0].ending is Ending.GAP_FILLED:
                results.append(carry(-direction, eye_index=eye, progress=progress))
            return results

        def store(outcome: Future[list[Carried]]) -> None:
            if analysis.edits.corrections.get((keyframe, eye)) != before:
                raise PupilError("The keyframe changed while it was being carried. Carry it again.")
            propagation.store_carried(analysis.file, outcome.result(), rater)
            self._report(analysis, outcome.result())

        self.worker.start(work, store)

    def _keyframe(self, analysis: Analysis, direction: int) -> int:
        """Find the keyframe: this frame, the one carried here, or the nearest behind in a range."""
        frame, eye = self._session.frame, self._session.eye
        first, last = self._session.highlighted_frames
        keyframes = analysis.edits.vouched_frames(eye)[:: direction or 1]
        behind = [k for k in keyframes if (frame - k) * direction > 0]
        if frame in keyframes:
            return frame
        if behind and first <= behind[-1] <= last:
            return behind[-1]
        for carry in reversed(analysis.edits.carries_of(eye)):
            is_here = carry.stop_frame is not None and carry.start_frame <= frame <= carry.end_frame
            if is_here and (frame - carry.keyframe) * direction >= 0:
                return carry.keyframe
        if highlighted := [k for k in keyframes if first <= k <= last]:
            return highlighted[0]
        if behind and len(behind) < len(keyframes):
            return behind[-1]
        raise PupilError("Correct an outline in this frame first. Then carry the correction.")

    def _show_progress(self) -> None:
        if self.worker.running:
            done = count_of(self.worker.done, "frame")
            self._session.show_message(f"Tracking: {done} so far. The same key cancels.")

    def _report(self, analysis: Analysis, results: list[Carried]) -> None:
        session, carried = self._session, results[0]
        ends = [carried.keyframe, *(result.last_frame for result in results)]
        statuses = analysis.exam.tracks[session.eye].frame_table.loc[
            min(ends) : max(ends), "status"
        ]
        session.select(Span(min(ends), max(ends)), go=False)
        session.go_to(carried.last_frame)
        count, missing = (int((statuses == status).sum()) for status in ("tracked", "missing"))
        left = f" Still without an eye: {count_of(missing, 'frame')}." if missing else ""
        session.show_message(
            f"Carried through {count_of(count, 'frame')}, to frame {carried.last_frame}, "
            f"{carried.ending.value}.{left}"
        )


class EffectLine(QObject):
    """Says, in `text`, which reactions and endpoints the rater's last correction changed."""

    changed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session, self._worker = session, session.new_worker()
        self.text = ""
        self._edit: Edit | None = None
        timer = QTimer(self, interval=_EFFECT_AFTER_MS, singleShot=True, timeout=self._update)
        session.changed.connect(timer.start)
        session.closing.connect(self._worker.cancel)

    def _update(self) -> None:
        results = self._session.visible.results
        done = results.file.history.undo_stack if results and self._session.tab == "correct" else []
        edit = done[-1] if done else None
        if edit is self._edit:
            return
        self._edit = edit
        self._worker.cancel()
        self._show("")
        if results and edit and _only_corrects(edit):
            exam, options = results.preset.exam, self._session.endpoint_options
            before, after = sources_around(results.file.sources, edit)
            self._worker.start(
                lambda _: find_effect(exam(before), exam(after), options),
                lambda outcome: self._show(_describe(outcome.result())),
            )

    def _show(self, text: str) -> None:
        self.text = text
        self.changed.emit()


def _only_corrects(edit: Edit) -> bool:
    records = [change.record for change in edit.changes]
    return bool(records) and all(isinstance(record, Correction | Carry) for record in records)


def _describe(effect: Effect) -> str:
    def some(phrases: list[str]) -> str:
        more = len(phrases) - _MAX_NAMED
        return "; ".join([*phrases[:_MAX_NAMED], *([f"and {more} more"] if more > 0 else [])])

    reactions = [
        f"{verb} the {reaction.direction} at {format_time(reaction.start_s)}"
        for verb, own in (("added", effect.added), ("removed", effect.removed))
        for reaction in own
    ]
    values = {name: [shown(v) or "none" for v in own] for name, own in effect.endpoints.items()}
    endpoints = [
        f"{heading(name)} {old} → {new}" for name, (old, new) in values.items() if old != new
    ]
    return (
        f"Your last correction {some(reactions) or 'neither added nor removed a reaction'}. "
        f"{some(endpoints) or 'The main endpoints are the same'}."
    )
