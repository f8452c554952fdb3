"""Play the video in real time, skipping the frames that there is no time to show."""

from time import monotonic

from qtpy.QtCore import QObject, QTimer, Signal

from napari_pupil.gui.workspace import Workspace
from napari_pupil.signals import nearest

SPEEDS = (0.25, 0.5, 1.0, 2.0, 4.0)
# A loop shows this much on either side, since a change is only seen against what came before.
_LOOP_MARGIN_S = 0.5


class Player(QObject):
    state_changed = Signal()

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._workspace = workspace
        self.speed = 1.0
        self.looping = False
        self._clock = self._video_s = 0.0
        self._frame = -1
        self._timer = QTimer(self, interval=10, timeout=self._tick)
        workspace.closing.connect(self.pause)

    @property
    def playing(self) -> bool:
        return self._timer.isActive()

    def toggle(self) -> None:
        if self.playing:
            self.pause()
        else:
            self._play()

    def toggle_loop(self) -> None:
        if self.looping:
            self.pause()
        elif self._workspace.selection is None:
            self._workspace.say("Select a reaction to loop.")
        else:
            self.looping = True
            self._play()

    def pause(self) -> None:
        self._timer.stop()
        self.looping = False
        self.state_changed.emit()

    def set_speed(self, speed: float) -> None:
        self.speed = speed
        self.state_changed.emit()

    def change_speed(self, step: int) -> None:
        self.set_speed(SPEEDS[min(max(SPEEDS.index(self.speed) + step, 0), len(SPEEDS) - 1)])

    def skip(self, seconds: float) -> None:
        assert self._workspace.analysis is not None
        times, frame = self._workspace.analysis.times, self._workspace.frame
        target = nearest(times, times[frame] + seconds)
        self._workspace.go_to(target if target != frame else frame + (1 if seconds > 0 else -1))

    def _play(self) -> None:
        assert self._workspace.analysis is not None
        if self._workspace.frame == len(self._workspace.analysis) - 1:
            self._workspace.go_to(0)
        self._frame = -1
        self._timer.start()
        self.state_changed.emit()

    def _tick(self) -> None:
        workspace, now = self._workspace, monotonic()
        assert workspace.analysis is not None
        times, selection = workspace.analysis.times, workspace.selection
        if workspace.frame != self._frame:  # Starting, or the user has moved.
            self._clock, self._video_s = now, times[workspace.frame]
        self._video_s += (now - self._clock) * self.speed
        self._clock = now
        if self.looping and selection is not None:
            start = max(times[selection.start_frame] - _LOOP_MARGIN_S, times[0])
            if (
                not start
                <= self._video_s
                <= min(times[selection.end_frame] + _LOOP_MARGIN_S, times[-1])
            ):
                self._video_s = start
        elif self._video_s >= times[-1]:
            self.pause()
        self._frame = nearest(times, self._video_s)
        workspace.go_to(self._frame)
