"""What a viewer's docks share: the open analysis, the frame on show, and what is selected."""

import weakref
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal, Protocol

from napari.layers import Layer
from qtpy.QtCore import QObject, QTimer, Signal

from napari_pupil.analysis import Analysis
from napari_pupil.errors import PupilError
from napari_pupil.evaluation.truth import Outcome
from napari_pupil.exams.endpoints import EndpointOptions
from napari_pupil.exams.track import Track
from napari_pupil.gui.canvas import CanvasCare
from napari_pupil.gui.layers import ROLE, layer_data
from napari_pupil.gui.preferences import current_rater, prefer, preferences
from napari_pupil.gui.stacks import MaskStack, VideoStack
from napari_pupil.storage.records import CONSENSUS, Interval, IntervalKind
from napari_pupil.study.cohort import Cohort

Task = Literal["analyse", "correct", "annotate", "score", "reflex", "study"]
_REFRESH_MS = 700


class Stretch(Protocol):
    """Anything that can be selected on the plot."""

    @property
    def start_frame(self) -> int: ...

    @property
    def end_frame(self) -> int: ...


class Workspace(QObject):
    """One video at a time: opening another closes the first, whose work is all in its file.

    The workspace follows the viewer's layers, so it does not matter how they were opened.
    """

    closing = Signal()
    """The analysis is about to go: save any draft, and stop any work on it."""
    opened = Signal()
    changed = Signal()
    """The analysis, or what may be shown of it."""
    layers_changed = Signal()
    frame_changed = Signal(int)
    selection_changed = Signal()
    outcomes_changed = Signal()
    theme_changed = Signal()
    said = Signal(str, bool)
    """A message, and whether it is an error."""

    def __init__(self, viewer: Any) -> None:
        super().__init__()
        self.viewer = weakref.proxy(viewer)
        self.analysis: Analysis | None = None
        self.store: Path | None = None
        self.frame = 0
        self._eye = 0
        self.chosen_model: str | None = None
        """What the user chose for the next run. It stays chosen from video to video."""
        self.cohort: Cohort | None = None
        self.counting, self.anonymous = EndpointOptions(), False
        self.lit = "right"
        """The side of the next stimulus to be drawn."""
        self.selection: Stretch | None = None
        self.task: Task = "analyse"
        self.rater, self.blind = current_rater(), preferences().blind
        self.marking: tuple[IntervalKind, str] = ("reaction", "")
        """The kind and name of the next interval to be marked."""
        self.listed: dict[Task, Callable[[], Sequence[Stretch]]] = {}
        """What next and previous step through, for each task."""
        self.outcomes: Sequence[Outcome] = ()
        """Hits, misses and false alarms, while the Score tab has them."""
        self._watch = QTimer(self, interval=_REFRESH_MS, timeout=self._refresh)
        self._adopting = QTimer(self, interval=0, singleShot=True, timeout=self.adopt_layers)
        self._righting = QTimer(self, interval=0, singleShot=True, timeout=self._right_axes)
        viewer.layers.events.inserted.connect(self._on_layers)
        self._canvas = CanvasCare(self, viewer)
        viewer.layers.events.removed.connect(self._on_removed)
        viewer.dims.events.current_step.connect(self._on_step)
        viewer.dims.events.ndisplay.connect(self._on_axes)
        viewer.dims.events.order.connect(self._on_axes)
        viewer.events.theme.connect(self._on_theme)
        self._adopting.start()

    def set_rater(self, name: str) -> None:
        prefer(rater=name)
        self.rater = current_rater()
        self.changed.emit()

    @property
    def eye(self) -> int:
        """The one that keys and ranges apply to."""
        return (
            self._eye if self.analysis is not None and self._eye < len(self.analysis.regions) else 0
        )

    @property
    def track(self) -> Track:
        assert self.analysis is not None
        return self.analysis.tracks[self.eye]

    def set_eye(self, eye: int) -> None:
        if eye != self._eye:
            self._eye = eye
            self.changed.emit()

    @property
    def model(self) -> str:
        run = self.analysis.settings.run if self.analysis is not None else None
        return self.chosen_model or (run.model if run else "default")

    def set_model(self, model: str) -> None:
        self.chosen_model = model
        self.changed.emit()

    def say(self, message: str) -> None:
        self.said.emit(message, False)

    def attempt(self, action: Callable[[], object]) -> bool:
        """Run it. If it fails in a way that the user can mend, say so and show what is stored."""
        try:
            action()
        except (PupilError, OSError) as error:
            self.changed.emit()
            self.said.emit(str(error), True)
            return False
        return True

    # Layers

    def show(self, analysis: Analysis) -> None:
        self.close()
        for data in layer_data(analysis):
            self.viewer.add_layer(Layer.create(*data))
        self.adopt_layers()

    def layer(self, role: str) -> Any:
        return next((x for x in self.viewer.layers if x.metadata.get(ROLE) == role), None)

    def restore_layers(self) -> None:
        """Put back masks or ellipses that were deleted."""
        assert self.analysis is not None
        for data in layer_data(self.analysis):
            if self.layer(data[1]["metadata"][ROLE]) is None:
                self.viewer.add_layer(Layer.create(*data))
        self.adopt_layers()

    def adopt_layers(self) -> None:
        """Take over the newest video among the layers, and remove the layers of any before it."""
        self._adopting.stop()
        layers = list(self.viewer.layers)
        videos = [layer for layer in layers if isinstance(layer.data, VideoStack)]
        newest = next((x for x in videos[::-1] if x.data.analysis is not self.analysis), None)
        if newest is not None:
            analysis = newest.data.analysis
            self._release()
            ellipses = [layer for layer in layers if layer.metadata.get(ROLE) == "ellipses"][-1:]
            for layer in layers:
                owner = (
                    layer.data.analysis if isinstance(layer.data, VideoStack | MaskStack) else None
                )
                if ROLE in layer.metadata and owner is not analysis and layer not in ellipses:
                    self.viewer.layers.remove(layer)
                    if owner is not None:
                        owner.close()
            self._take(analysis, newest)
        self.layers_changed.emit()

    def _take(self, analysis: Analysis, video: Any) -> None:
        self.analysis, self.frame = analysis, 0
        video.name = analysis.name
        for role, name in (("masks", "Masks"), ("ellipses", "Ellipses")):
            if (layer := self.layer(role)) is not None:
                layer.name = name
        analysis.changed.connect(self._on_changed)
        self._right_axes()
        self.viewer.dims.set_point(self._time_axis, 0)
        self.viewer.layers.selection.active = video
        self._watch.start()
        self._canvas.fit()
        self.opened.emit()
        self.changed.emit()
        self.frame_changed.emit(0)
        self.said.emit(" ".join(analysis.video.notes), bool(analysis.video.notes))

    def close(self) -> None:
        self._release()
        for layer in [layer for layer in self.viewer.layers if ROLE in layer.metadata]:
            self.viewer.layers.remove(layer)
        self.opened.emit()
        self.changed.emit()

    def _release(self) -> None:
        if self.analysis is not None:
            self.closing.emit()
            self._watch.stop()
            self._canvas.leave()
            self.analysis.changed.disconnect(self._on_changed)
            self.analysis.close()
            self.analysis, self.selection = None, None

    def shut_down(self) -> None:
        """The window is going."""
        self._adopting.stop()
        self._release()

    def _on_layers(self) -> None:
        self._adopting.start()

    def _on_removed(self) -> None:
        stacks = (layer.data for layer in self.viewer.layers if isinstance(layer.data, VideoStack))
        if self.analysis is not None and all(s.analysis is not self.analysis for s in stacks):
            self._release()
            # Not now: napari may be part way through removing several layers.
            QTimer.singleShot(0, self._close_if_empty)
        self.layers_changed.emit()

    def _close_if_empty(self) -> None:
        try:
            empty = self.analysis is None and self.layer("video") is None
        except ReferenceError:  # The viewer has gone too.
            return
        if empty:
            self.close()

    def _on_theme(self) -> None:
        self.theme_changed.emit()

    def _on_axes(self) -> None:
        self._righting.start()

    def _right_axes(self) -> None:
        if self.analysis is None:
            return
        dims = self.viewer.dims
        if dims.ndisplay != 2 or self._time_axis in dims.displayed:
            dims.ndisplay, dims.order = 2, tuple(range(dims.ndim))
            self.viewer.dims.set_point(self._time_axis, self.frame)
            self.viewer.reset_view()
            self.say("A video is shown one frame at a time, so 3D and rolled axes are off.")

    # The analysis

    def _refresh(self) -> None:
        analysis = self.analysis
        if analysis is None:
            return
        shape = analysis.shape
        try:
            analysis.refresh()
        except PupilError as error:
            self.said.emit(str(error), True)
        if analysis.shape != shape:
            self.attempt(lambda: self.show(analysis))

    def _on_changed(self) -> None:
        assert self.analysis is not None
        if isinstance(self.selection, Interval):
            self.selection = self.analysis.edits.intervals.get(self.selection.id)
        self.changed.emit()

    def set_blind(self, blind: bool, remember: bool = True) -> None:
        if remember:
            prefer(blind=blind)
        self.blind, self.selection = blind, None
        self.changed.emit()

    def set_task(self, task: Task) -> None:
        self.task = task
        self.changed.emit()

    def set_outcomes(self, outcomes: Sequence[Outcome]) -> None:
        if list(outcomes) != list(self.outcomes):
            self.outcomes = outcomes
            self.outcomes_changed.emit()

    def intervals(self) -> list[Interval]:
        """All that may be shown. Blind: one's own, and all windows, exclusions and lights."""
        if self.analysis is None:
            return []
        rater, shared = self.rater, ("window", "excluded", "stimulus")
        return [
            interval
            for interval in self.analysis.edits.marked()
            if not self.blind or interval.rater == rater or interval.kind in shared
        ]

    def may_edit(self, interval: Interval) -> bool:
        """A rater's reactions are theirs alone; the consensus and all other kinds are shared."""
        return interval.kind != "reaction" or interval.rater in (self.rater, CONSENSUS)

    # Frame and selection

    @property
    def _time_axis(self) -> int:
        return max(int(self.viewer.dims.ndim) - 3, 0)

    def go_to(self, frame: int) -> None:
        if self.analysis is not None:
            self.viewer.dims.set_point(self._time_axis, min(max(frame, 0), len(self.analysis) - 1))

    def _on_step(self) -> None:
        if self.analysis is not None and self._time_axis in self.viewer.dims.not_displayed:
            point = round(self.viewer.dims.point[self._time_axis])
            if (frame := min(max(point, 0), len(self.analysis) - 1)) != self.frame:
                self.frame = frame
                self.frame_changed.emit(frame)

    def select(self, stretch: Stretch | None, go: bool = True) -> None:
        self.selection = stretch
        if stretch is not None and go:
            self.go_to(stretch.start_frame)
        self.selection_changed.emit()

    def step_selection(self, step: int) -> None:
        """Select the next (1) or previous (-1) of what the task lists."""
        listed = list(self.listed[self.task]()) if self.task in self.listed else []
        chosen = self.selection
        if (
            chosen is not None
            and chosen in listed
            and chosen.start_frame <= self.frame <= chosen.end_frame
        ):
            index = listed.index(chosen) + step
        elif step > 0:
            index = sum(stretch.start_frame < self.frame for stretch in listed)
        else:
            index = sum(stretch.start_frame < self.frame for stretch in listed) - 1
        if 0 <= index < len(listed):
            self.select(listed[index])
        else:
            self.say(f"There is no {'later' if step > 0 else 'earlier'} one.")
