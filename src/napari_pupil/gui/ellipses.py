"""Keep the Shapes layer and the analysis the same. It holds only the frame on show."""

from typing import Any

import numpy as np
from napari.utils.color import ColorArray
from numpy.typing import NDArray
from qtpy.QtCore import QObject, QTimer

from napari_pupil.analysis.edits import corrections
from napari_pupil.analysis.edits.corrections import DiscName
from napari_pupil.errors import PupilError
from napari_pupil.geometry import Ellipse, fit_ellipse
from napari_pupil.gui.workspace import Workspace
from napari_pupil.reports import colours

# The pupil is last, so that it lies on top and gets the clicks.
_COLOURS: dict[DiscName, str] = {"limbus": colours.LIMBUS, "pupil": colours.PUPIL}
Key = tuple[int, DiscName]


class EllipseView(QObject):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._workspace = workspace
        self._layer: Any = None
        self._shown: dict[Key, Ellipse] = {}
        self._frame = 0
        self._hidden = False
        # napari is still inside its mouse handler when it reports an edit.
        self._edited = QTimer(self, interval=0, singleShot=True, timeout=self._take_edit)
        self.drawing: DiscName | None = None
        """What the next ellipse to be drawn is, if the user has said."""
        workspace.layers_changed.connect(self._adopt)
        workspace.changed.connect(self._show)
        workspace.frame_changed.connect(self._show)

    def _adopt(self) -> None:
        layer = self._workspace.layer("ellipses")
        if layer is not self._layer:
            if self._layer is not None:
                self._layer.events.data.disconnect(self._on_data)
            self._layer, self._hidden = layer, False
            if layer is not None:
                layer.events.data.connect(self._on_data)
                self._show()

    def _show(self) -> None:
        analysis, layer = self._workspace.analysis, self._layer
        if analysis is None or layer is None:
            return
        if self._edited.isActive():
            self._take_edit()
        if self._workspace.blind != self._hidden:
            self._hidden = self._workspace.blind
            layer.visible = not self._hidden
        eyes = enumerate(
            analysis.eye(self._workspace.frame, n) for n in range(len(analysis.regions))
        )
        wanted = {
            (n, name): disc.ellipse
            for n, eye in eyes
            for name in _COLOURS
            if (disc := getattr(eye, name))
        }
        # A swap would drop a drag in progress, so there is none unless this frame has changed.
        same = (wanted, self._workspace.frame) == (self._shown, self._frame)
        self._shown, self._frame = wanted, self._workspace.frame
        if not same or layer.nshapes < len(wanted):
            self._swap()

    def _swap(self) -> None:
        layer, shown = self._layer, self._shown
        corners = [_corners(ellipse) for ellipse in shown.values()]
        if len(corners) == layer.nshapes and all(map(_same, corners, layer.data)):
            return
        if layer.selected_data:
            layer.selected_data = set()
        # A swap would pass for a user's edit, and have napari lay out every layer three times.
        with layer.events.blocker_all(), layer.block_thumbnail_update():
            layer.data = [(box, "ellipse") for box in corners]
            wanted = [_COLOURS[name] for _, name in shown]
            if shown and not np.array_equal(layer.edge_color, ColorArray.validate(wanted)):
                layer.edge_color = wanted
        layer.events.set_data()

    def _on_data(self, event: Any) -> None:
        if event.action in ("added", "changed", "removed"):
            self._edited.start()

    def _take_edit(self) -> None:
        self._edited.stop()
        if self._workspace.analysis is not None and self._layer is not None:
            self._workspace.attempt(self._store_edit)
            self._swap()

    def _store_edit(self) -> None:
        analysis = self._workspace.analysis
        assert analysis is not None
        gone, new = dict(self._shown), []
        for vertices, shape in zip(self._layer.data, self._layer.shape_type, strict=True):
            kept = next(
                (n for n, ellipse in gone.items() if _same(_corners(ellipse), vertices)), None
            )
            if kept is not None:
                del gone[kept]
            else:
                new.append(_to_ellipse(vertices, shape))
        if len(new) == len(gone) or not new:
            changes = dict.fromkeys(gone) | dict(zip(gone, new, strict=False))
        else:
            eye = analysis.eye_at(new[-1].x)
            changes = {(eye, self.drawing or self._which(new[-1], eye)): new[-1]}
            self.drawing = None
            self._layer.mode = "select"
        for step, eye in enumerate(sorted({eye for eye, _ in changes})):
            own = {name: ellipse for (which, name), ellipse in changes.items() if which == eye}
            corrections.set_ellipses(
                analysis, self._frame, own, self._workspace.rater, step > 0, eye
            )
            self._workspace.set_eye(eye)

    def _which(self, drawn: Ellipse, eye: int) -> DiscName:
        """A third ellipse replaces the one nearest its size; otherwise it is the one that lacks."""
        own = {name: ellipse for (which, name), ellipse in self._shown.items() if which == eye}
        if len(own) == 2:
            return min(own, key=lambda name: abs(own[name].major - drawn.major))
        if "pupil" in own and drawn.major > own["pupil"].major:
            return "limbus"
        return "pupil"


def _corners(ellipse: Ellipse) -> NDArray:
    """napari's order is (row, column)."""
    return ellipse.corners()[:, ::-1]


def _same(one: NDArray, other: NDArray) -> bool:
    """Whether two boxes have the same corners, whichever each starts from."""
    if one.shape != other.shape:
        return False
    return bool(np.abs(one[:, None] - other[None]).max(axis=2).min(axis=1).max() < 0.01)


def _to_ellipse(vertices: NDArray, shape: str) -> Ellipse:
    points = np.asarray(vertices, float)[:, ::-1]
    ellipse = Ellipse.from_corners(points) if shape == "ellipse" else fit_ellipse(points)
    if ellipse is None:
        raise PupilError("Draw an ellipse, or a polygon with five or more points on the edge.")
    return ellipse
