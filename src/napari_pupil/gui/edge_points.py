"""Fit an ellipse to points that the user clicks on an edge."""

from typing import Any

from qtpy.QtCore import QObject

from napari_pupil.analysis import correcting
from napari_pupil.analysis.correcting import DiscName
from napari_pupil.geometry import fit_ellipse
from napari_pupil.gui.layers import ROLE
from napari_pupil.gui.workspace import Workspace

_FEWEST = 5


class EdgePoints(QObject):
    """From the fifth point on, each click refits. Moving to another frame starts afresh."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._workspace = workspace
        self._disc: DiscName = "pupil"
        self._last_fit: object = None
        workspace.frame_changed.connect(self._clear)

    def start(self, disc: DiscName) -> None:
        assert self._workspace.analysis is not None
        self.stop()
        self._disc = disc
        layer = self._workspace.viewer.add_points(
            ndim=2,
            name=f"Edge of the {disc}",
            size=self._workspace.analysis.shape[0] / 70,
            face_color="white",
            metadata={ROLE: "edge"},
        )
        layer.mode = "add"
        layer.events.data.connect(self._on_data)
        self._workspace.say(f"Click five or more points, spread round the edge of the {disc}.")

    def stop(self) -> None:
        self._last_fit = None
        if (layer := self._workspace.layer("edge")) is not None:
            self._workspace.viewer.layers.remove(layer)
            self._workspace.viewer.layers.selection.active = self._workspace.layer("video")

    def _clear(self) -> None:
        self._last_fit = None
        if (layer := self._workspace.layer("edge")) is not None and len(layer.data):
            layer.data = layer.data[:0]

    def _on_data(self, event: Any) -> None:
        workspace, points = self._workspace, event.source.data[:, ::-1]
        analysis = workspace.analysis
        if (
            analysis is None
            or event.action not in ("added", "changed", "removed")
            or not len(points)
        ):
            return
        ellipse = fit_ellipse(points)
        if ellipse is None:
            lacking = _FEWEST - len(points)
            workspace.say(
                f"{lacking} more." if lacking > 0 else "No ellipse fits yet: add a point."
            )
            return
        done = analysis.history.done
        again = bool(done) and done[-1] is self._last_fit
        if workspace.attempt(
            lambda: correcting.set_ellipses(
                analysis, workspace.frame, {self._disc: ellipse}, workspace.rater, extend=again
            )
        ):
            self._last_fit = done[-1]
            workspace.say(
                f"The {self._disc} is fitted to {len(points)} points. More will refine it."
            )
