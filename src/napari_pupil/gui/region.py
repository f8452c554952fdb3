"""Draw the region to analyse."""

from typing import Any

import numpy as np
from qtpy.QtCore import QObject, QTimer

from napari_pupil.geometry import Region
from napari_pupil.gui.layers import ROLE
from napari_pupil.gui.workspace import Workspace


class RegionView(QObject):
    """A Shapes layer with one rectangle, there while a region is set or being drawn."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._workspace = workspace
        self._edited = QTimer(self, interval=0, singleShot=True, timeout=self._take_edit)
        self._swapping = False
        workspace.opened.connect(self._show)

    def draw(self) -> None:
        layer = self._layer()
        self._workspace.viewer.layers.selection.active = layer
        layer.mode = "add_rectangle"
        self._workspace.say("Drag a rectangle round the part of the picture that shows the eye.")

    def clear(self) -> None:
        assert self._workspace.analysis is not None
        self._workspace.analysis.set_region(None)
        self._show()

    def _layer(self) -> Any:
        assert self._workspace.analysis is not None
        layer = self._workspace.layer("region")
        if layer is None:
            layer = self._workspace.viewer.add_shapes(
                ndim=2,
                name="Region",
                face_color="transparent",
                edge_color="white",
                edge_width=self._workspace.analysis.shape[0] / 200,
                metadata={ROLE: "region"},
            )
            layer.events.data.connect(self._on_data)
        return layer

    def _show(self) -> None:
        analysis = self._workspace.analysis
        region = None if analysis is None else analysis.settings.regions[0]
        if region is None:
            if (layer := self._workspace.layer("region")) is not None:
                self._workspace.viewer.layers.remove(layer)
            return
        corner = np.array([region.y, region.x]) - 0.5
        self._swapping = True
        self._layer().data = [
            (corner + np.array([[0, 0], [region.height, region.width]]), "rectangle")
        ]
        self._swapping = False

    def _on_data(self, event: Any) -> None:
        if not self._swapping and event.action in ("added", "changed", "removed"):
            self._edited.start()

    def _take_edit(self) -> None:
        analysis, layer = self._workspace.analysis, self._workspace.layer("region")
        if analysis is None or layer is None:
            return
        region = None
        if layer.nshapes:
            corners = np.rint(layer.data[-1][:, ::-1] + 0.5).astype(int)
            region = Region(*corners.min(axis=0).tolist(), *np.ptp(corners, axis=0).tolist())
        layer.mode = "select"
        if self._workspace.attempt(lambda: analysis.set_region(region)):
            self._workspace.say("The region is set. Press Analyse to use it.")
        self._show()
