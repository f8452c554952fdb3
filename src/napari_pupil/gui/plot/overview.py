"""The bar under the plot that shows the whole recording, and the part that is on show."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from qtpy.QtCore import QRectF, QSize, Qt
from qtpy.QtGui import QColor, QPainter, QPixmap
from qtpy.QtWidgets import QWidget

from napari_pupil.gui.plot.timeline import AXIS_PX, Timeline
from napari_pupil.gui.session import Session
from napari_pupil.signals import nearest

_HEIGHT_PX, _RIGHT_MARGIN_PX = 13, 6


class OverviewBar(QWidget):
    """A click or a drag moves the video, and the plot with it, to that time."""

    def __init__(self, session: Session, timeline: Timeline) -> None:
        super().__init__(toolTip="The whole recording. The box is the part that the plot shows.")
        self._session, self._timeline = session, timeline
        self.setFixedHeight(_HEIGHT_PX)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self._bands = QPixmap()
        timeline.redrawn.connect(self._forget_bands)
        for signal in (timeline.view.sigXRangeChanged, session.frame_changed):
            signal.connect(self._refresh)

    def _refresh(self, *_: object) -> None:
        self.update()

    def _forget_bands(self) -> None:
        self._bands = QPixmap()
        self.update()

    def x_of(self, times_s: Any) -> Any:
        """Convert times to positions on the bar."""
        ends = self._session.require_analysis().times[[0, -1]]
        return np.interp(times_s, ends, [AXIS_PX, self.width() - _RIGHT_MARGIN_PX])

    def _box(self, start_s: float, end_s: float, inset: float = 0) -> QRectF:
        left, right = self.x_of([start_s, end_s])
        return QRectF(left, inset, max(right - left, 1.5), _HEIGHT_PX - 1 - 2 * inset)

    def _draw_bands(self, size: QSize, times: NDArray) -> QPixmap:
        picture = QPixmap(size)
        picture.setDevicePixelRatio(self.devicePixelRatioF())
        picture.fill(Qt.GlobalColor.transparent)
        painter = QPainter(picture)
        painter.fillRect(self._box(times[0], times[-1], 2), QColor(128, 128, 128, 70))
        for band in self._timeline.lanes.bands:
            if band.stretch and not band.label:
                painter.fillRect(self._box(band.start_s, band.end_s, 2), QColor(band.colour))
        painter.end()
        return picture

    def paintEvent(self, _event: object) -> None:
        if (analysis := self._session.analysis) is None:
            return
        # The bands are kept as a picture, since this is painted again for every frame.
        if self._bands.size() != (size := self.size() * self.devicePixelRatioF()):
            self._bands = self._draw_bands(size, analysis.times)
        painter, ink = QPainter(self), QColor(self._timeline.ink)
        painter.drawPixmap(0, 0, self._bands)
        painter.setPen(ink)
        painter.drawRect(self._box(*self._timeline.view.viewRange()[0]))
        painter.fillRect(self._box(*analysis.times[[self._session.frame] * 2]), ink)

    def mousePressEvent(self, event: Any) -> None:
        if (analysis := self._session.analysis) is not None:
            ends = analysis.times[[0, -1]]
            time_s = float(np.interp(event.position().x(), self.x_of(ends), ends))
            view = self._timeline.view
            view.translateBy(x=time_s - np.mean(view.viewRange()[0]))
            self._session.go_to(nearest(analysis.times, time_s))

    mouseMoveEvent = mousePressEvent
