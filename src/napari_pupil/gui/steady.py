"""The steady view: move napari's camera with the eye, so that only the pupil moves."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from qtpy.QtCore import QObject

from napari_pupil.analysis.steady import PICTURE_SPAN
from napari_pupil.errors import PupilError
from napari_pupil.gui.session import Session


class SteadyView(QObject):
    """Keeps any panning and zooming by the user, relative to the eye."""

    def __init__(self, session: Session, viewer: Any) -> None:
        super().__init__(session)
        self._session, self._viewer = session, viewer
        self._eye = 0
        self._places: NDArray | None = None
        self._place: NDArray | None = None
        """Where the eye was when the camera last moved."""
        session.changed.connect(self._forget_places)
        session.frame_changed.connect(self._follow)
        session.opened.connect(self._on_opened)

    def toggle(self) -> None:
        self._set(not self._session.steady)

    def flip(self) -> None:
        """Show the selection's last frame, or its first if that is on show, in the steady view."""
        session, chosen = self._session, self._session.selection
        if chosen is None:
            raise PupilError("Select a reaction first.")
        is_after = session.frame == chosen.end_frame
        session.go_to(chosen.start_frame if is_after else chosen.end_frame)
        if not session.steady and session.visible.results and self._present_place() is not None:
            self._set(True)

    def _set(self, steady: bool) -> None:
        if steady and self._present_place() is None:
            self._session.set_view(steady=False)
            raise PupilError("The steady view needs to know where the eye is. Press Analyse first.")
        self._session.set_view(steady=steady)
        self.fit()

    def fit(self) -> None:
        """Fill the canvas with the eye if the view is steady, and else with the whole picture."""
        self._place = self._present_place() if self._session.steady else None
        if self._place is None:
            self._viewer.reset_view()
            return
        (x, y, size), camera = self._place, self._viewer.scene.camera
        camera.center, camera.zoom = (
            (0, y, x),
            min(self._viewer.canvas.size) / (PICTURE_SPAN * size),
        )

    def _on_opened(self) -> None:
        self._places = self._place = None
        if self._session.steady and self._present_place() is None:
            self._session.set_view(steady=False)

    def _forget_places(self) -> None:
        self._places = None
        if self._eye != self._session.eye:
            self._eye = self._session.eye
            self._follow()

    def _present_place(self) -> NDArray | None:
        if self._places is None:
            self._places = self._session.visible.eye_places(self._session.eye)
        return None if self._places is None else self._places[self._session.frame]

    def _follow(self) -> None:
        if not self._session.steady or (place := self._present_place()) is None:
            return
        if self._place is None:
            self.fit()
            return
        camera, growth = self._viewer.scene.camera, place[2] / self._place[2]
        x, y = place[:2] + growth * (np.array(camera.center[:0:-1]) - self._place[:2])
        camera.center, camera.zoom, self._place = (0, y, x), camera.zoom / growth, place
