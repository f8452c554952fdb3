"""The selected reaction at a glance: steady pictures of before and after, and its size."""

from concurrent.futures import Future
from functools import partial

from qtpy.QtCore import Qt
from qtpy.QtGui import QImage, QPixmap
from qtpy.QtWidgets import QLabel

from napari_pupil.analysis.doubts import Doubt
from napari_pupil.gui.panels.base import Panel
from napari_pupil.gui.pictures import BeforeAfter, describe_change
from napari_pupil.gui.plugin import Plugin
from napari_pupil.gui.reflex_editor import Blink, Light
from napari_pupil.gui.session import Span, Stretch
from napari_pupil.gui.widgets import label, row, tooltip
from napari_pupil.gui.workers import Worker

_TIP = "Before, on the left, and after. The dashed line on both is the pupil's outline before."
# A picture's side is at most this share of the dock's height.
_SHARE_OF_HEIGHT = 0.21


class InspectorPanel(Panel):
    """Shows while a reaction is selected. In blind mode it has no outline and no numbers."""

    def __init__(self, plugin: Plugin) -> None:
        super().__init__(plugin, margin=0)
        self.pictures = QLabel(alignment=Qt.AlignmentFlag.AlignCenter, toolTip=tooltip(_TIP))
        self.pictures.setMinimumWidth(1)
        self.caption, self.worker = label(), Worker(self)
        self.caption.setStyleSheet("font-weight: bold")
        self._wanted: BeforeAfter | None = None
        self.add(self.pictures, caption := row(self.caption, self.command("flip", "Flip")))
        caption.layout().setStretch(0, 3)
        session = self.session
        for signal in (session.changed, session.selection_changed, session.view_changed):
            signal.connect(self._show)
        session.closing.connect(self.worker.cancel)
        self.hide()

    def _selected_reaction(self) -> Stretch | None:
        chosen = self.session.selection
        is_other = (
            isinstance(chosen, Span | Doubt | Light | Blink)
            or getattr(chosen, "kind", "reaction") != "reaction"
        )
        return None if is_other or self.session.tab in ("correct", "study") else chosen

    def _show(self) -> None:
        session, results, chosen = (
            self.session,
            self.session.visible.results,
            self._selected_reaction(),
        )
        # A blind rater sees the eye held steady only by choice, since their marks record that.
        places = (
            session.visible.eye_places(session.eye)
            if chosen and (results or session.steady)
            else None
        )
        self.setVisible(places is not None)
        if chosen is None or places is None:
            self._wanted = None
            self.worker.cancel()
            self.pictures.clear()
            self.caption.clear()
            return
        self.caption.setText(describe_change(results, session.eye, chosen) if results else "")
        wanted = BeforeAfter.of(chosen, places, results if session.outlines else None, session.eye)
        if wanted != self._wanted:
            dock = self.parentWidget()
            side = int(min(dock.width() / 2 - 6, _SHARE_OF_HEIGHT * dock.height()))
            self.pictures.setFixedHeight(side)
            if self._wanted is None or wanted.frames != self._wanted.frames:
                self.pictures.clear()
            self._wanted, video = wanted, session.require_analysis().video
            pixels = round(side * self.devicePixelRatioF())
            self.worker.start(
                lambda _: wanted.draw(video, pixels),
                lambda outcome: session.attempt(partial(self._take, outcome)),
            )

    def _take(self, outcome: Future[QImage]) -> None:
        pixmap = QPixmap.fromImage(outcome.result())
        pixmap.setDevicePixelRatio(self.devicePixelRatioF())
        self.pictures.setPixmap(pixmap)
