"""The state that the layers, the plot and the panels of one viewer share."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from qtpy.QtCore import QObject, QTimer, Signal

from napari_pupil.analysis import Analysis
from napari_pupil.analysis.doubts import Doubt
from napari_pupil.analysis.edits.raters import check_name
from napari_pupil.analysis.file import FileChanges
from napari_pupil.analysis.history import Edit
from napari_pupil.errors import Progress, PupilError
from napari_pupil.exams.candidates import offered_reactions
from napari_pupil.exams.endpoints import EndpointOptions
from napari_pupil.gui.blind import Visible
from napari_pupil.gui.dialogs import ask_rater
from napari_pupil.gui.opening import open_recording
from napari_pupil.gui.preferences import last_frame, prefer, preferences, remember
from napari_pupil.gui.workers import CancelledError, ChildProcess, Worker, wait_for
from napari_pupil.reactions import Reaction
from napari_pupil.storage.error_log import explain_error
from napari_pupil.storage.records import Interval, Verdict
from napari_pupil.study.cohort import Cohort
from napari_pupil.study.collecting import find_cohort
from napari_pupil.study.truth import Outcome

_REFRESH_MS = 700
# A selected reaction is shown with at least this much time on either side.
MARGIN_S = 2.5


class Stretch(Protocol):
    """A range of frames that can be selected: a detection, a mark, a trial and so on."""

    @property
    def start_frame(self) -> int: ...

    @property
    def end_frame(self) -> int: ...


@dataclass(frozen=True)
class Span:
    """Frames that were dragged over on the plot, or the start of a mark that has no end yet."""

    start_frame: int
    end_frame: int


class Session(QObject):
    """The open analysis, the rater, the frame on show and the selection."""

    acting = Signal()
    """The user has asked for something: store any draft first."""
    resetting = Signal()
    """The analysis, the rater or blind mode is about to change: store drafts, drop the rest."""
    closing = Signal()
    """The analysis is about to be closed: stop any work on it."""
    opened = Signal()
    """`analysis` is another one, or None."""
    view_reset = Signal()
    """The plot and the tools start afresh, so that they show nothing of the last rater's work."""
    changed = Signal()
    """The analysis has changed, or what is visible of it."""
    view_changed = Signal()
    """The steady view, the flipping or the outlines were switched on or off."""
    frame_changed = Signal()
    selection_changed = Signal()
    zoom_requested = Signal()
    """The selection was chosen to be looked at, so the plot zooms to it."""
    outcomes_changed = Signal()
    study_changed = Signal()
    """Files of the open study have been written to."""
    message_posted = Signal(str, bool)
    """A message, and whether it is an error."""
    failed = Signal(object)
    """An error that has just been shown to the user."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.analysis: Analysis | None = None
        self.rater, self._blind = preferences().rater, preferences().blind
        self._compared: tuple[str, ...] = ()
        self.steady, self.outlines = False, True
        self.frame = self._eye = 0
        self.is_flipping = False
        """Whether the picture goes back and forth between the selection's first and last frame."""
        self.is_playing = False
        """Whether the frame is being changed by playback, which waits for each picture."""
        self._message_is_brief = False
        self.selection: Stretch | None = None
        self.tab = "analyse"
        self.stretches_by_tab: dict[str, Callable[[], Sequence[Stretch]]] = {}
        """For each tab, what Next and Previous step through."""
        self.commands: dict[str, Callable[..., object]] = {}
        """What the keys, their buttons and the plot's drags do, by name."""
        self.outcomes: Sequence[Outcome] = ()
        """The Score tab's hits, misses and false alarms."""
        self.store: Path | None = preferences().store
        self.study: Path | None = None
        self.cohort: Cohort | None = None
        """The study's folder, and its recordings as they were when it was last read."""
        self.batch = ChildProcess(self)
        """Analyses the study's folder."""
        self.endpoint_options = EndpointOptions()
        self._shape = (0, 0)
        self._watch = QTimer(self, interval=_REFRESH_MS, timeout=self._read_changes)
        self._reader = Worker(self)

    @property
    def visible(self) -> Visible:
        return Visible(self.analysis, self.rater, self._blind, self._compared)

    # Messages and actions

    def show_message(self, message: str, lasts: bool = False) -> None:
        """Show a message until the next action, or, unless it `lasts`, until another frame."""
        self._message_is_brief = bool(message) and not lasts
        self.message_posted.emit(message, False)

    def show_outcome(self, message: str, problems: Sequence[str]) -> None:
        """Show a message and any problems until the next action, as an error if there are some."""
        self._message_is_brief = False
        self.message_posted.emit(" ".join([message, *problems]).strip(), bool(problems))

    def show_error(self, error: BaseException) -> None:
        """Show an error as one line. One that was not foreseen is also written to the log."""
        if isinstance(error, CancelledError):
            self.show_message(str(error))
        else:
            self.show_outcome("", [explain_error(error)])
        self.failed.emit(error)

    def _drop_brief_message(self) -> None:
        if self._message_is_brief:
            self.show_message("")

    def attempt(self, action: Callable[[], object]) -> bool:
        """Run an action, and return whether it worked. If not, show why and what is stored."""
        try:
            action()
        except Exception as error:
            self.changed.emit()
            self.show_error(error)
            return False
        if self.analysis is not None and self.analysis.file.copies.backup_failure:
            self.show_outcome("", [self.analysis.file.copies.backup_failure])
        return True

    def perform(self, action: Callable[..., object], *arguments: object) -> None:
        """Do what the user has asked for, and show the reason if it fails."""
        self.acting.emit()
        self.show_message("")
        self.attempt(lambda: action(*arguments))

    def run_command(self, name: str, *arguments: object) -> None:
        """Perform one of `commands`."""
        self.perform(self.commands[name], *arguments)

    def new_worker(self) -> Worker:
        """Make a worker whose errors are shown to the user."""
        return Worker(self, self.attempt)

    # The analysis

    def open(self, analysis: Analysis | None) -> None:
        """Show an analysis, or none, in place of the open one, whose work is all in its file."""
        self.release()
        self.analysis, self.frame = analysis, 0
        if analysis is not None:
            self._shape = analysis.recording.shape
            self._take_rater(self.rater)
            self.frame = last_frame(analysis, self.rater)
            remember(analysis, self.frame, self.rater)
            analysis.file.changed.connect(self._on_changed)
            self._watch.start()
        for signal in (self.opened, self.changed, self.view_reset, self.frame_changed):
            signal.emit()
        self.show_outcome("", () if analysis is None else analysis.file.video_notes)

    def open_files(self, paths: Sequence[Path], **options: Any) -> None:
        """Open the recording that these files make up. `options` are those of `open_analysis`."""
        self.open(open_recording(paths, store=self.store, **options))

    def release(self) -> None:
        """Close the analysis without redrawing anything, as when the window goes."""
        self._reset()
        self.closing.emit()
        self._watch.stop()
        self._reader.cancel()
        if self.analysis is not None:
            remember(self.analysis, self.frame, self.rater)
            self.analysis.file.changed.disconnect(self._on_changed)
            self.analysis.close()
            self.analysis = None

    def require_analysis(self) -> Analysis:
        if self.analysis is None:
            raise PupilError("Open a video first.")
        return self.analysis

    def _read_changes(self) -> None:
        """Look, in a worker, for what a run or another program has written to the file."""
        if not self._reader.running:
            file = self.require_analysis().file
            self._reader.start(lambda _: file.read_changes(), self._take_changes)

    def _take_changes(self, outcome: Future[FileChanges | None]) -> None:
        if (error := outcome.exception()) is not None:
            self.show_error(error)
        else:
            self.require_analysis().file.take_in(outcome.result())

    def _on_changed(self) -> None:
        analysis = self.require_analysis()
        if analysis.recording.shape != self._shape:
            self.open(analysis)
            return
        if isinstance(self.selection, Interval):
            marks = {mark.id: mark for mark in self.visible.intervals()}
            self.selection = marks.get(self.selection.id)
        elif isinstance(old := self.selection, Reaction):  # A change of settings may remove it.
            exam = analysis.exam
            found = offered_reactions(exam, min(old.eye_index, len(exam.tracks) - 1), self.rater)
            self.selection = next((r for r in found if _identity(r) == _identity(old)), None)
        self.changed.emit()

    # The study

    def require_study(self) -> Path:
        if self.study is None:
            raise PupilError("Choose the study's folder first.")
        return self.study

    def study_reader(self) -> Callable[[Progress], Cohort]:
        """Make the work of reading the study's files, for a worker."""
        return partial(find_cohort, [self.require_study()], self.endpoint_options, self.store)

    def read_study(self) -> Cohort:
        """Return the study as its files are at this moment."""
        return wait_for("Reading the study", self.study_reader())

    # The rater

    def require_rater(self) -> str:
        """Return the rater's name, asking for it at the first edit."""
        if not self.rater:
            name = ask_rater()
            if self.analysis is not None:  # They have made any changes of settings so far.
                self.analysis.file.history.rename("", name)
            self._set_rater(name)
        return self.rater

    def begin_edit(self) -> tuple[Analysis, str]:
        """Return the analysis and the rater, for an edit that blind mode does not allow."""
        return self.visible.require_results(), self.require_rater()

    def change_rater(self, name: str) -> None:
        """Hand the viewer to another rater, leaving nothing of the last one on the screen."""
        if name != self.rater:
            self._reset()
            if self._blind:
                self.go_to(0)
                self.view_reset.emit()
            self._set_rater(name)

    def _set_rater(self, name: str) -> None:
        self._take_rater(name)
        self.changed.emit()
        prefer(rater=name)

    def _take_rater(self, name: str) -> None:
        """Work under this name, spelled as the open analysis has it."""
        self.rater = check_name(self.analysis.file, name) if self.analysis and name else name
        if self.analysis is not None:
            self.analysis.file.history.rater = self.rater

    def set_blind(self, blind: bool) -> None:
        self._reset()
        self._blind = blind
        self.changed.emit()

    def compare_blind(self, first: str, second: str) -> None:
        """Show two raters' marks in blind mode, until the rater or the recording changes."""
        self._compared = first, second
        self.changed.emit()

    def _reset(self) -> None:
        self.resetting.emit()
        self.selection, self.outcomes, self._compared = None, (), ()
        self.show_message("")

    # What is on show

    @property
    def eye(self) -> int:
        """The index of the eye that keys and ranges apply to."""
        return 0 if self.analysis is None else min(self._eye, len(self.analysis.eyes.regions) - 1)

    def set_eye(self, eye: int) -> None:
        if eye != self._eye:
            self._eye = eye
            self.changed.emit()

    def set_view(self, steady: bool | None = None, outlines: bool | None = None) -> None:
        """Switch the steady view or the outlines on or off."""
        self.steady = self.steady if steady is None else steady
        self.outlines = self.outlines if outlines is None else outlines
        self.view_changed.emit()

    def set_tab(self, tab: str) -> None:
        if tab != self.tab:
            self.tab = tab
            self.show_message("")
            self.changed.emit()

    def set_outcomes(self, outcomes: Sequence[Outcome]) -> None:
        if list(outcomes) != list(self.outcomes):
            self.outcomes = outcomes
            self.outcomes_changed.emit()

    def go_to(self, frame: int) -> None:
        frame = 0 if self.analysis is None else min(max(int(frame), 0), len(self.analysis) - 1)
        if frame != self.frame:
            self.frame = frame
            if not (self.is_flipping and self.is_playing):
                self._drop_brief_message()
            self.frame_changed.emit()
            if self._watch.isActive() and not self.is_playing:
                self._watch.start()  # New results can wait until the user has stopped stepping.

    def play_to(self, frame: int) -> None:
        """Go to a frame as playback does, which waits for its picture."""
        self.is_playing = True
        try:
            self.go_to(frame)
        finally:
            self.is_playing = False

    def select(self, stretch: Stretch | None, go: bool = True) -> None:
        """Select a stretch and, unless `go` is false, show its first frame."""
        self.selection = stretch
        self._drop_brief_message()
        if stretch is not None and go:
            self.go_to(stretch.start_frame)
        self.selection_changed.emit()
        if stretch is not None and go:
            self.zoom_requested.emit()

    @property
    def highlighted_frames(self) -> tuple[int, int]:
        """The range that a correcting key acts on: the highlighted one, or the frame on show."""
        chosen = self.selection
        if (
            isinstance(chosen, Span | Doubt)
            and chosen.start_frame <= self.frame <= chosen.end_frame
        ):
            return chosen.start_frame, chosen.end_frame
        return self.frame, self.frame

    def show_edit(self, edit: Edit) -> None:
        """Go to an edit that was undone or redone, and select what it judged or changed."""
        if edit.frame is None:
            return
        records = [change.record for change in edit.changes]
        listed = list(self.stretches_by_tab.get(self.tab, list)())
        changed = next((stretch for stretch in listed if stretch.start_frame == edit.frame), None)
        if any(isinstance(record, Verdict) for record in records):
            self.select(changed)
        elif any(isinstance(record, Interval) for record in records):
            self.select(changed, go=False)
        self.go_to(edit.frame)

    def select_next(self, step: int) -> None:
        """Select the next (1) or previous (-1) stretch that the tab lists."""
        listed, chosen = list(self.stretches_by_tab.get(self.tab, list)()), self.selection
        if chosen and chosen in listed and chosen.start_frame <= self.frame <= chosen.end_frame:
            index = listed.index(chosen) + step
        else:
            index = sum(stretch.start_frame < self.frame for stretch in listed) + min(step, 0)
        if 0 <= index < len(listed):
            self.select(listed[index])
        else:
            self.show_message(f"There is no {'later' if step > 0 else 'earlier'} one.")


def _identity(reaction: Reaction) -> tuple[object, ...]:
    return reaction.start_frame, reaction.end_frame, reaction.direction, reaction.eye_index
