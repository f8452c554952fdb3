"""The M-mode strip: a line through the pupil in each frame, side by side over time."""

from contextlib import closing
from functools import partial

import numpy as np
import pyqtgraph as pg
from numpy.typing import NDArray
from qtpy.QtCore import QObject, QRectF, QTimer

from napari_pupil.analysis.steady import Place, edges_on_line, eye_places
from napari_pupil.errors import Progress
from napari_pupil.export import colours
from napari_pupil.gui.playback import Player
from napari_pupil.gui.plot.items import CurveItem, TimeView
from napari_pupil.gui.runner import Runner
from napari_pupil.gui.session import Session
from napari_pupil.video import Video, scaled_shape

# Every frame on show must be decoded, so a longer range is not drawn.
LONGEST_S = 90
_TOO_LONG = "Select a reaction, or zoom in, to see the picture here."
_LINE_PX = 160
# A selected reaction's pictures, and a user who is still zooming, get the decoder first.
_DELAY_MS = 500


class MModeStrip(QObject):
    """Fills a view that shares the plot's time axis. Lines are read in a worker, and kept."""

    def __init__(self, session: Session, player: Player, runner: Runner) -> None:
        super().__init__(session)
        self._session, self._player, self._runner = session, player, runner
        self.view = view = TimeView()
        self.worker = session.new_worker()
        self.image, self.note = pg.ImageItem(), pg.TextItem(anchor=(0, 0))
        self.edges = [CurveItem(0.8) for _ in range(4)]
        for item in (self.image, *self.edges):
            view.addItem(item, ignoreBounds=True)
        self.note.setParentItem(view)
        view.invertY()
        view.setYRange(0, 1)
        self._is_on = self._edges_are_stale = False
        self._places = np.empty((0, 3))
        self._lines: dict[int, tuple[NDArray, NDArray]] = {}
        """By frame: the place at which its line was read, and its colours."""
        self._delay = QTimer(self, interval=_DELAY_MS, singleShot=True, timeout=self._read)
        self._repaint = QTimer(self, interval=30, singleShot=True, timeout=self._paint)
        view.sigXRangeChanged.connect(self._on_range)
        self.worker.changed.connect(self._repaint.start)
        for signal in (player.changed, runner.worker.changed):
            signal.connect(self._on_range)
        self._session.closing.connect(self._forget)

    def show_analysis(self, is_on: bool) -> None:
        """Redraw the strip after a change of the analysis, or switch it off."""
        self._is_on = is_on
        self._edges_are_stale = True
        self._on_range()

    def _forget(self) -> None:
        self._is_on, self._lines = False, {}
        self._on_range()

    def _on_range(self, *_: object) -> None:
        if not self._is_on or self._is_busy:
            self.worker.cancel()
        self._delay.start()
        if not self._repaint.isActive():
            self._repaint.start()

    @property
    def _is_busy(self) -> bool:
        return self._player.playing or self._runner.running

    def _frames_on_show(self) -> range:
        times, (start, end) = self._session.require_analysis().times, self.view.viewRange()[0]
        first, last = np.searchsorted(times, [start, end]).tolist()
        if end - start > LONGEST_S:
            return range(0)
        return range(max(first - 1, 0), min(last + 1, len(times)))

    def _line(self, frame: int) -> NDArray | None:
        """Return a frame's line, unless the eye's place in it has changed since it was read."""
        place, line = self._lines.get(frame, (None, None))
        if place is None or np.abs(place - self._places[frame]).max() > 0.01 * place[2]:
            return None
        return line

    def _read(self) -> None:
        if not self._is_on or self._is_busy or self._session.visible.results is None:
            return
        self._paint()
        missing = [frame for frame in self._frames_on_show() if self._line(frame) is None]
        if missing and not np.isnan(self._places).any():
            frames = range(missing[0], missing[-1] + 1)
            video = self._session.require_analysis().video
            self.worker.start(partial(_read_lines, video, frames, self._places, self._lines))
        else:
            self.worker.cancel()

    def _paint(self) -> None:
        results = self._session.visible.results if self._is_on else None
        frames = range(0) if results is None else self._frames_on_show()
        for item in (self.image, *self.edges):
            item.setVisible(bool(frames) and (item is self.image or self._session.outlines))
        self.note.setText("" if frames else _TOO_LONG)
        if results is None or not frames:
            return
        if self._edges_are_stale:
            self._edges_are_stale = False
            self._places = eye_places(results.exam, self._session.eye, on_pupil=True)
            edges = edges_on_line(results.exam, self._session.eye, self._places)
            rows = [(side, colours.CURVES[disc]) for disc, sides in edges.items() for side in sides]
            for curve, (values, colour) in zip(self.edges, rows, strict=True):
                curve.show_values(results.times, values, colour)
        start, end = results.times[[frames[0], frames[-1]]]
        count = max(int(self.view.width()), 2)
        centres = start + (np.arange(count) + 0.5) * (end - start) / count
        shown = np.rint(np.interp(centres, results.times[frames], frames)).astype(int)
        unique, columns = np.unique(shown, return_inverse=True)
        pixels = np.zeros((len(unique), _LINE_PX, 4), np.uint8)
        for column, frame in zip(pixels, unique.tolist(), strict=True):
            if (line := self._line(frame)) is not None:
                column[:, :3], column[:, 3] = line, 255
        self.image.setImage(pixels[columns], levels=(0, 255), axisOrder="col-major")
        self.image.setRect(QRectF(start, 0, end - start, 1))


def _read_lines(
    video: Video,
    frames: range,
    places: NDArray,
    lines: dict[int, tuple[NDArray, NDArray]],
    progress: Progress,
) -> None:
    shape = scaled_shape(video.shape, min(_LINE_PX / np.median(places[frames, 2]), 1))
    scale = shape[0] / video.shape[0]
    with closing(video.scan(frames.start, frames.stop, shape)) as pictures:
        for frame, picture in zip(frames, pictures, strict=True):
            progress(frame - frames.start, len(frames))
            x, y, size = (places[frame] + (0.5, 0.5, 0)) * scale - (0.5, 0.5, 0)
            blank = np.zeros((_LINE_PX, 3), np.uint8)
            line = blank if picture is None else Place(x, y, size).line(picture, _LINE_PX)
            lines[frame] = places[frame].copy(), line
