"""Start napari with the docks open."""

from pathlib import Path

import napari
from napari.qt import get_qapp

from napari_pupil.gui.docks import show_docks
from napari_pupil.gui.opening import open_asking


def launch(path: Path | None, store: Path | None, fps: float | None, numbered: bool | None) -> None:
    get_qapp()
    # Before there is a window, so that a bad file is one line in the terminal.
    analysis = None if path is None else open_asking(path, store, fps, numbered)
    viewer = napari.Viewer(title="napari-pupil")
    workspace = show_docks(viewer)
    workspace.store = store
    window = viewer.window.dock_widgets[next(iter(viewer.window.dock_widgets))].window()
    window.showMaximized()
    if analysis is not None:
        workspace.show(analysis)
    napari.run()
