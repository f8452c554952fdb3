"""A window with the pictures of all detections, for giving verdicts in bulk."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray
from qtpy.QtCore import QRectF, QSize, Qt, QTimer
from qtpy.QtGui import (
    QColor,
    QIcon,
    QImage,
    QKeySequence,
    QPainter,
    QPen,
    QPixmap,
    QShortcut,
)
from qtpy.QtWidgets import QListWidget, QListWidgetItem

from napari_pupil.analysis import Analysis
from napari_pupil.analysis.edits import annotations
from napari_pupil.analysis.steady import Place
from napari_pupil.errors import Progress, PupilError
from napari_pupil.exams.counting import verdict_names
from napari_pupil.export import colours
from napari_pupil.gui.comparing import describe_change, draw_outline
from napari_pupil.gui.keymap import COMMANDS
from napari_pupil.gui.layers.stacks import read_frame
from napari_pupil.gui.panels.base import Actions, Panel
from napari_pupil.gui.session import Session
from napari_pupil.gui.widgets import VERDICT, describe_mark, format_time, label, row
from napari_pupil.gui.workers import on_own_copy
from napari_pupil.reactions import Reaction
from napari_pupil.video import Video

_GAP_PX, _PADDING_PX = 3, 16
# If the pictures would be smaller than this, the tiles scroll.
_MIN_SIDE_PX = 190
_FRAMES = {"accepted": colours.OUTCOMES["hit"], "rejected": colours.OUTCOMES["miss"]}


@dataclass(frozen=True)
class BeforeAfter:
    """What a tile shows. `draw` may run in any thread."""

    frames: tuple[int, int]
    places: tuple[Place, Place]
    pupil: tuple[tuple[float, float], ...]
    """Its outline in the first picture, if that were one pixel wide."""

    @classmethod
    def of(cls, found: Reaction, places: NDArray, results: Analysis, eye: int) -> "BeforeAfter":
        frames = found.start_frame, found.end_frame
        first, last = (Place(*places[frame].tolist()) for frame in frames)
        pupil = results.eyes.discs(frames[0], eye).pupil
        outline = first.outline(pupil, 1).tolist() if pupil else []
        return cls(frames, (first, last), tuple(map(tuple, outline)))

    def draw(self, video: Video, side: int) -> QImage:
        """Return the two pictures side by side, each `side` pixels wide."""
        pairs = zip(self.frames, self.places, strict=True)
        pictures = [place.picture(read_frame(video, frame), side) for frame, place in pairs]
        image = QImage(2 * side + _GAP_PX, side, QImage.Format.Format_ARGB32)
        image.fill(Qt.GlobalColor.transparent)
        painter = QPainter(image)
        for picture in pictures:
            pixels = QImage(picture.data, side, side, 3 * side, QImage.Format.Format_RGB888)
            painter.drawImage(QRectF(0, 0, side, side), pixels)
            draw_outline(painter, side * np.array(self.pupil))
            painter.translate(side + _GAP_PX, 0)
        painter.end()
        return image


def fit_tiles(count: int, width: int, height: int, text_px: int) -> tuple[int, int]:
    """Return the number of columns, and the side of a picture, that fill an area best."""

    def side_by_width(columns: int) -> int:
        return (width // columns - _PADDING_PX - _GAP_PX) // 2

    def side_to_fit(columns: int) -> int:
        rows = math.ceil(max(count, 1) / columns)
        return min(side_by_width(columns), height // rows - text_px - _PADDING_PX)

    most = max(width // (2 * _MIN_SIDE_PX + _GAP_PX + _PADDING_PX), 1)
    columns = max(range(1, most + 1), key=side_to_fit)
    if side_to_fit(columns) >= _MIN_SIDE_PX:
        return columns, side_to_fit(columns)
    return most, max(side_by_width(most), 1)


class Gallery(Panel):
    """Has a tile for each detection of the session's eye. Their pictures come from a worker."""

    def __init__(self, session: Session) -> None:
        super().__init__(session, margin=6)
        self.setWindowTitle("All detections")
        self.tiles = QListWidget(viewMode=QListWidget.ViewMode.IconMode)
        self.tiles.setResizeMode(QListWidget.ResizeMode.Adjust)
        self.tiles.setMovement(QListWidget.Movement.Static)
        self.tiles.setSelectionMode(QListWidget.SelectionMode.ExtendedSelection)
        self.tiles.itemDoubleClicked.connect(self._show_in_viewer)
        self.summary, self.worker = label(), session.new_worker()
        self._reactions: Sequence[Reaction] = ()
        self._wanted: list[BeforeAfter] = []
        self._verdicts: list[str] = []
        self._images: dict[BeforeAfter, QImage] = {}
        self._drawn: dict[int, object] = {}
        actions: Actions = {
            "accept": partial(self._judge, True),
            "reject": partial(self._judge, False),
            "undo": self._undo,
        }
        buttons = []
        for name, action in actions.items():
            key = QKeySequence(COMMANDS[name].key_name.replace("Cmd", "Ctrl"))
            QShortcut(key, self, partial(self.session.perform, action), autoRepeat=False)
            buttons.append(self.button(COMMANDS[name].with_key(name.capitalize()), action, VERDICT))
        tip = "Accept every detection to which you have given no verdict"
        buttons.insert(2, self.button("Accept the rest", self._accept_rest, tip))
        self.add(self.summary)
        self.add(self.tiles, stretch=1)
        self.add(row(*buttons))
        self.session.changed.connect(self._show)
        self.session.resetting.connect(self._forget)
        self.worker.changed.connect(self._show_pictures)
        self._resized = QTimer(self, interval=150, singleShot=True, timeout=self._show)

    def open(self) -> None:
        self.session.visible.require_results()
        self.resize(self.parentWidget().window().size() * 0.88)
        self.show()
        self.activateWindow()
        self._show()

    def resizeEvent(self, _event: object) -> None:
        self._resized.start()

    def hideEvent(self, _event: object) -> None:
        self.worker.cancel()
        self._wanted = []

    def _forget(self) -> None:
        self.hide()
        self.tiles.clear()
        self._images, self._drawn = {}, {}

    def _show(self) -> None:
        session, results = self.session, self.session.visible.results
        if not self.isVisible() or results is None:
            return
        places, eye = session.visible.eye_places(session.eye), session.eye
        self._reactions = [] if places is None else results.exam.tracks[eye].detection.reactions
        self._verdicts = verdict_names(self._reactions, results.edits, session.rater)
        if self.tiles.count() != len(self._reactions):
            self.tiles.clear()
            self.tiles.addItems([""] * len(self._reactions))
            self._drawn = {}
        for index, (found, verdict) in enumerate(zip(self._reactions, self._verdicts, strict=True)):
            size = " · ".join(filter(None, [describe_change(results, eye, found), verdict]))
            title = f"{format_time(found.start_s)}  {describe_mark(found)}"
            self.tiles.item(index).setText(f"{title}\n{size}")
        self.summary.setText(
            f"{self._verdicts.count('')} of {len(self._reactions)} have no verdict of yours. Each "
            "shows before and after, with the starting outline on both. Select several with Ctrl "
            "or Shift, and double-click one to see it in the viewer."
        )
        wanted = [
            BeforeAfter.of(r, places, results, eye) for r in self._reactions if places is not None
        ]
        old_size, size = self.tiles.iconSize(), self._lay_out()
        if wanted != self._wanted or size != old_size:
            self._wanted, side = wanted, round(size.height() * self.devicePixelRatioF())
            self.worker.start(on_own_copy(results, partial(_draw_all, wanted, side, self._images)))
        self._show_pictures()

    def _lay_out(self) -> QSize:
        """Size the tiles to fill the window, and return the size of a pair of pictures."""
        area, text_px = self.tiles.contentsRect(), 2 * self.tiles.fontMetrics().lineSpacing()
        width = area.width() - self.tiles.verticalScrollBar().sizeHint().width() - _PADDING_PX
        columns, side = fit_tiles(self.tiles.count(), width, area.height(), text_px)
        self.tiles.setGridSize(QSize(width // columns, side + text_px + _PADDING_PX))
        self.tiles.setIconSize(QSize(2 * side + _GAP_PX, side))
        return self.tiles.iconSize()

    def _show_pictures(self) -> None:
        size = self.tiles.iconSize() * self.devicePixelRatioF()
        for index, (wanted, verdict) in enumerate(zip(self._wanted, self._verdicts, strict=False)):
            image = self._images.get(wanted)
            if self._drawn.get(index) != (state := (verdict, size, image and image.cacheKey())):
                self._drawn[index] = state
                self.tiles.item(index).setIcon(_icon(image, verdict, size))

    def _judge(self, accepted: bool) -> None:
        rows = sorted(index.row() for index in self.tiles.selectedIndexes())
        if not rows:
            raise PupilError("Select one or more detections first.")
        self._give([self._reactions[index] for index in rows], accepted)
        self.tiles.clearSelection()
        self.tiles.setCurrentRow(rows[-1] + 1)

    def _undo(self) -> None:
        """Undo, and select the tiles whose verdicts that changed."""
        before = self._verdicts
        self.session.commands["undo"]()
        pairs = zip(before, self._verdicts, strict=False)
        if rows := [index for index, (old, new) in enumerate(pairs) if old != new]:
            self.tiles.clearSelection()
            self.tiles.setCurrentRow(rows[0])
            for index in rows:
                self.tiles.item(index).setSelected(True)

    def _accept_rest(self) -> None:
        pairs = zip(self._reactions, self._verdicts, strict=True)
        self._give([reaction for reaction, verdict in pairs if not verdict], True)

    def _give(self, reactions: Sequence[Reaction], accepted: bool) -> None:
        analysis, rater = self.session.begin_edit()
        annotations.set_verdicts(analysis, reactions, accepted, rater)

    def _show_in_viewer(self, tile: QListWidgetItem) -> None:
        self.session.select(self._reactions[self.tiles.row(tile)])
        self.hide()


def _draw_all(
    wanted: Sequence[BeforeAfter],
    side: int,
    images: dict[BeforeAfter, QImage],
    analysis: Analysis,
    progress: Progress,
) -> None:
    for done, pair in enumerate(wanted):
        progress(done, len(wanted))
        if pair not in images or images[pair].height() != side:
            images[pair] = pair.draw(analysis.video, side)


def _icon(image: QImage | None, verdict: str, size: QSize) -> QIcon:
    """Frame the pictures in the verdict's colour. Selecting a tile must not tint them."""
    pixmap = QPixmap(size)
    pixmap.fill(Qt.GlobalColor.transparent)
    painter = QPainter(pixmap)
    if image is not None:
        painter.drawImage(pixmap.rect(), image)
    if verdict in _FRAMES:
        painter.setPen(QPen(QColor(_FRAMES[verdict]), 8))
        painter.drawRect(pixmap.rect())
    painter.end()
    icon = QIcon(pixmap)
    icon.addPixmap(pixmap, QIcon.Mode.Selected)
    return icon
