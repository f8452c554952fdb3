"""The plot itself: curves, lanes of intervals, the playhead and the selection."""

from itertools import zip_longest
from typing import Any

import numpy as np
import pyqtgraph as pg
from napari.utils.theme import get_theme
from numpy.typing import NDArray
from qtpy.QtCore import Qt, QTimer, Signal
from qtpy.QtGui import QColor

from napari_pupil.exams.plot_data import Line, Plot
from napari_pupil.gui.plot.bands import background_bands, lane_bands
from napari_pupil.gui.plot.items import Bands, LineItem, TimeAxis, TimeView
from napari_pupil.gui.plugin import Plugin
from napari_pupil.gui.session import Span
from napari_pupil.signals import nearest
from napari_pupil.storage.records import Interval

_LANE_PX, _AXIS_PX = 15, 68


class Timeline(pg.GraphicsLayoutWidget):
    """Shows what is visible of the session's analysis, and turns drags into marks."""

    redrawn = Signal()

    def __init__(self, plugin: Plugin) -> None:
        super().__init__()
        self._plugin, self._session = plugin, plugin.session
        self.signal = ""
        """The name of the plot that the user chose."""
        self.plots: dict[str, Plot] = {}
        self.lines: list[Line] = []
        self.lane_names: list[str] = []
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.ci.setContentsMargins(0, 2, 6, 0)
        self.ci.setSpacing(2)
        self.lane_view, self.view = TimeView(), TimeView()
        self._lane_plot = self.addPlot(0, 0, viewBox=self.lane_view)
        self._plot = self.addPlot(1, 0, viewBox=self.view, axisItems={"bottom": TimeAxis("bottom")})
        self._lane_plot.hideAxis("bottom")
        self._plot.getAxis("left").setStyle(maxTickLevel=1)
        self.lane_view.invertY()
        self.lane_view.setXLink(self.view)

        self.lanes, self.bands = Bands(), Bands()
        self.curves: list[LineItem] = []
        self.playhead, self._lane_playhead = (pg.InfiniteLine(movable=True) for _ in range(2))
        self.playhead.setZValue(10)
        shade = QColor(128, 128, 128, 45)
        self.region = pg.LinearRegionItem(brush=shade, hoverBrush=shade)
        # Only its edges move: a drag inside a long selection must still pan or mark.
        self.region.mouseDragEvent = self.region.hoverEvent = lambda _event: None
        for item in (self.bands, self.playhead, self.region):
            self.view.addItem(item, ignoreBounds=True)
        for item in (self.lanes, self._lane_playhead):
            self.lane_view.addItem(item, ignoreBounds=True)
        for plot, view in ((self._lane_plot, self.lane_view), (self._plot, self.view)):
            plot.hideButtons()
            plot.getAxis("left").setWidth(_AXIS_PX)
            view.dragged.connect(self._on_drag)
        self.view.clicked.connect(lambda time_s, _: self._on_click(self.bands, time_s, 0))
        self.lane_view.clicked.connect(lambda time_s, y: self._on_click(self.lanes, time_s, int(y)))
        for line in (self.playhead, self._lane_playhead):
            line.sigDragged.connect(self._on_line_dragged)
            line.sigPositionChangeFinished.connect(lambda: self._follow_frame())
        for edge in self.region.lines:
            edge.sigDragged.connect(self._on_line_dragged)
            edge.sigPositionChangeFinished.connect(self._on_edge_dropped)
        # Seeks are slower than the mouse, so only the latest one is made.
        self._wanted_frame = 0
        self._seek = QTimer(self, interval=0, singleShot=True, timeout=self._go_to_wanted)

        session = self._session
        session.rewound.connect(self.show_all)
        session.changed.connect(self.redraw)
        session.outcomes_changed.connect(self.redraw)
        session.frame_changed.connect(self._follow_frame)
        session.selection_changed.connect(self._show_selection)
        plugin.viewer.events.theme.connect(self.apply_theme)
        self.apply_theme()
        self.show_all()
        self.redraw()

    def keyPressEvent(self, event: Any) -> None:
        event.ignore()

    def keyReleaseEvent(self, event: Any) -> None:
        event.ignore()

    def apply_theme(self) -> None:
        theme = get_theme(self._plugin.viewer.theme)
        ink = theme.text.as_hex()
        self.setBackground(theme.background.as_hex())
        for plot in (self._lane_plot, self._plot):
            for side in ("left", "bottom"):
                plot.getAxis(side).setPen(ink)
                plot.getAxis(side).setTextPen(ink)
        for line in (self.playhead, self._lane_playhead):
            line.setPen(pg.mkPen(ink))
            line.setHoverPen(pg.mkPen(ink, width=3))
        for edge in self.region.lines:
            edge.setPen(pg.mkPen(ink, style=Qt.PenStyle.DashLine))
            edge.setHoverPen(pg.mkPen(ink, width=3))

    def show_all(self) -> None:
        analysis = self._session.analysis
        start, end = (0, 60) if analysis is None else analysis.times[[0, -1]]
        margin = max(end - start, 1) * 0.005
        for view in (self.lane_view, self.view):
            view.setLimits(
                xMin=start - margin, xMax=end + margin, minXRange=min(1, end - start + margin)
            )
        self.view.setXRange(start - margin, end + margin)
        self._follow_frame()

    # Drawing

    def redraw(self) -> None:
        session = self._session
        self.view.marks = self.lane_view.marks = session.tab in ("annotate", "correct", "reflex")
        self.lane_names, bands = lane_bands(session)
        count = max(len(self.lane_names), 1)
        self.lanes.show_bands(bands, count)
        self.lane_view.setYRange(0, count)
        self._lane_plot.setFixedHeight(count * _LANE_PX + 2)
        elide = self.fontMetrics().elidedText
        ticks = [
            (n + 0.5, elide(name.strip(), Qt.TextElideMode.ElideRight, _AXIS_PX - 6))
            for n, name in enumerate(self.lane_names)
        ]
        self._lane_plot.getAxis("left").setTicks([ticks])
        self.bands.show_bands(background_bands(session))
        self._show_curves()
        self._show_selection(reveal=False)
        self.redrawn.emit()

    def _show_curves(self) -> None:
        results = self._session.visible.results
        self.plots = {} if results is None else results.exam.plots()
        plot = self.plots.get(self.signal) or next(iter(self.plots.values()), Plot("", []))
        self.lines = plot.lines
        while len(self.curves) < len(self.lines):
            self.curves.append(LineItem(self.view))
        for curve, line in zip_longest(self.curves, self.lines):
            curve.show_line(line)
        self._fit_height(np.concatenate([[], *(line.raw for line in self.lines)]), plot.axis_label)

    def _fit_height(self, values: NDArray, label: str) -> None:
        known = values[np.isfinite(values)]
        axis = self._plot.getAxis("left")
        axis.setStyle(showValues=bool(len(known)))
        axis.setLabel(label if len(known) else "")
        axis.enableAutoSIPrefix(False)
        if len(known):
            low, high = np.percentile(known, [0.05, 99.95])
            margin = max(0.08 * (high - low), 0.02 * high)
            self.view.setYRange(low - margin, high + margin)

    def _follow_frame(self) -> None:
        analysis = self._session.analysis
        time_s = 0 if analysis is None else analysis.times[self._session.frame]
        for line in (self.playhead, self._lane_playhead):
            if not line.moving:
                line.setValue(time_s)
        start, end = self.view.viewRange()[0]
        if not start <= time_s <= end:
            self.view.translateBy(x=time_s - start - 0.2 * (end - start))

    def _show_selection(self, reveal: bool = True) -> None:
        session, selection = self._session, self._session.selection
        if any(edge.moving for edge in self.region.lines):
            return
        self.region.setVisible(selection is not None)
        if selection is None or session.analysis is None:
            return
        start, end = session.analysis.times[[selection.start_frame, selection.end_frame]]
        self.region.setRegion((start, end))
        editable = isinstance(selection, Interval) and session.visible.may_edit(selection)
        self.region.setMovable(editable)
        # The playhead starts on an edge of the selection, so an editable edge must lie above it.
        self.region.setZValue(20 if editable else 5)
        left, right = self.view.viewRange()[0]
        too_small = right - left > max(100 * (end - start), 120)
        if reveal and too_small and not isinstance(selection, Span):
            self.view.setXRange(start - 20, end + 20)

    # The mouse

    def _frame_at(self, time_s: float) -> int:
        return nearest(self._session.require_analysis().times, time_s)

    def _seek_to(self, time_s: float) -> None:
        self._wanted_frame = self._frame_at(time_s)
        self._seek.start()

    def _go_to_wanted(self) -> None:
        self._session.go_to(self._wanted_frame)

    def _on_click(self, bands: Bands, time_s: float, lane: int) -> None:
        if self._session.analysis is not None:
            stretch = bands.stretch_at(time_s, lane, self.view.viewPixelSize()[0])
            self._session.select(stretch)
            if stretch is None:
                self._session.go_to(self._frame_at(time_s))

    def _on_line_dragged(self, line: pg.InfiniteLine) -> None:
        if self._session.analysis is not None:
            self._seek_to(line.value())
            line.setValue(self._session.analysis.times[self._wanted_frame])

    def _on_edge_dropped(self) -> None:
        interval = self._session.selection
        if isinstance(interval, Interval):
            first, last = (self._frame_at(time_s) for time_s in self.region.getRegion())
            if interval.kind == "landmark":
                first = last = self._wanted_frame
            amend = self._plugin.annotator.amend
            self._plugin.perform(lambda: amend(start_frame=first, end_frame=last))

    def _on_drag(self, start_s: float, end_s: float, finished: bool) -> None:
        session = self._session
        if session.analysis is None:
            return
        first, last = sorted((self._frame_at(start_s), self._frame_at(end_s)))
        self._seek_to(end_s)
        session.select(Span(first, last), go=False)
        if finished and session.tab in ("annotate", "reflex"):
            self._plugin.perform(lambda: self._plugin.annotator.mark(first, last))
