"""Fit an ellipse to points that the user clicks on an edge."""

from typing import Any

from qtpy.QtCore import QObject

from napari_pupil.analysis.edits import corrections
from napari_pupil.analysis.edits.corrections import DiscName
from napari_pupil.geometry import Ellipse, fit_ellipse
from napari_pupil.gui.layers import ROLE
from napari_pupil.gui.workspace import Workspace

_FEWEST = 5


class EdgePoints(QObject):
    """From the fifth point on, each click refits. Moving to another frame starts afresh."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._workspace = workspace
        self._disc: DiscName = "pupil"
        self._corrects = True
        self._last_fit: object = None
        self.ellipse: Ellipse | None = None
        workspace.frame_changed.connect(self._clear)

    def start(self, disc: DiscName, corrects: bool = True) -> None:
        """Unless it `corrects` the frame, the fit is only shown, and left in `ellipse`."""
        assert self._workspace.analysis is not None
        self.stop()
        self._disc, self._corrects = disc, corrects
        viewer, height = self._workspace.viewer, self._workspace.analysis.shape[0]
        if not corrects:
            style = {"face_color": "transparent", "edge_color": "white", "edge_width": height / 500}
            viewer.add_shapes(ndim=2, name="Your fit", metadata={ROLE: "fit"}, **style)
        layer = viewer.add_points(
            ndim=2,
            name=f"Edge of the {disc}",
            size=height / 70,
            face_color="white",
            metadata={ROLE: "edge"},
        )
        layer.mode = "add"
        layer.events.data.connect(self._on_data)
        self._workspace.say(f"Click five or more points, spread round the edge of the {disc}.")

    def stop(self) -> None:
        self._last_fit = self.ellipse = None
        for role in ("fit", "edge"):
            if (layer := self._workspace.layer(role)) is not None:
                self._workspace.viewer.layers.remove(layer)
                self._workspace.viewer.layers.selection.active = self._workspace.layer("video")

    def _clear(self) -> None:
        self._last_fit = None
        if (layer := self._workspace.layer("edge")) is not None and len(layer.data):
            layer.data = layer.data[:0]
        self._show_fit(None)

    def _show_fit(self, ellipse: Ellipse | None) -> None:
        self.ellipse = ellipse
        if (layer := self._workspace.layer("fit")) is not None:
            layer.data = [] if ellipse is None else [(ellipse.corners()[:, ::-1], "ellipse")]

    def _on_data(self, event: Any) -> None:
        workspace, points = self._workspace, event.source.data[:, ::-1]
        analysis = workspace.analysis
        if (
            analysis is None
            or event.action not in ("added", "changed", "removed")
            or not len(points)
        ):
            return
        self._show_fit(ellipse := fit_ellipse(points))
        if ellipse is None:
            lacking = _FEWEST - len(points)
            workspace.say(
                f"{lacking} more." if lacking > 0 else "No ellipse fits yet: add a point."
            )
            return
        if self._corrects:
            done, key = analysis.history.done, (analysis.eye_at(ellipse.x), self._disc)
            again = bool(done) and done[-1] is self._last_fit
            if not workspace.attempt(
                lambda: corrections.set_ellipses(
                    analysis, workspace.frame, {key[1]: ellipse}, workspace.rater, again, key[0]
                )
            ):
                return
            self._last_fit = done[-1]
            workspace.set_eye(key[0])
        workspace.say(f"The {self._disc} is fitted to {len(points)} points. More will refine it.")
