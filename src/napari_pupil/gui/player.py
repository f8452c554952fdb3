"""Play the video in real time, skipping the frames that there is no time to show."""

from time import monotonic

from qtpy.QtCore import QObject, QTimer, Signal

from napari_pupil.gui.session import Session
from napari_pupil.signals import nearest

SPEEDS = (0.25, 0.5, 1.0, 2.0, 4.0)
# A loop shows this much on either side, since a change is only seen against what came before.
_LOOP_MARGIN_S = 0.5


class Player(QObject):
    """Moves the session's frame with the clock."""

    changed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session = session
        self.speed = 1.0
        self.looping = False
        self._clock_s = self._video_s = 0.0
        self._frame = -1
        self._timer = QTimer(self, interval=10, timeout=self._tick)
        session.resetting.connect(self.pause)

    @property
    def playing(self) -> bool:
        return bool(self._timer.isActive())

    def toggle(self) -> None:
        if self.playing:
            self.pause()
        else:
            self._play()

    def toggle_loop(self) -> None:
        if self.looping:
            self.pause()
        elif self._session.selection is None:
            self._session.say("Select a reaction to loop.")
        else:
            self.looping = True
            self._play()

    def pause(self) -> None:
        self._timer.stop()
        self.looping = False
        self.changed.emit()

    def set_speed(self, speed: float) -> None:
        self.speed = speed
        self.changed.emit()

    def change_speed(self, step: int) -> None:
        self.set_speed(SPEEDS[min(max(SPEEDS.index(self.speed) + step, 0), len(SPEEDS) - 1)])

    def skip(self, seconds: float) -> None:
        """Move by this many seconds, and by one frame at least."""
        times, frame = self._session.require_analysis().times, self._session.frame
        target = nearest(times, times[frame] + seconds)
        self._session.go_to(target if target != frame else frame + (1 if seconds > 0 else -1))

    def _play(self) -> None:
        if self._session.frame == len(self._session.require_analysis()) - 1:
            self._session.go_to(0)
        self._frame = -1
        self._timer.start()
        self.changed.emit()

    def _tick(self) -> None:
        session, now = self._session, monotonic()
        times, selection = session.require_analysis().times, session.selection
        if session.frame != self._frame:  # Playback is starting, or the user has moved.
            self._clock_s, self._video_s = now, times[session.frame]
        self._video_s += (now - self._clock_s) * self.speed
        self._clock_s = now
        if self.looping and selection is not None:
            start = max(times[selection.start_frame] - _LOOP_MARGIN_S, times[0])
            end = min(times[selection.end_frame] + _LOOP_MARGIN_S, times[-1])
            if not start <= self._video_s <= end:
                self._video_s = start
        elif self._video_s >= times[-1]:
            self.pause()
        self._frame = nearest(times, self._video_s)
        session.is_playing = True
        try:
            session.go_to(self._frame)
        finally:
            session.is_playing = False
