"""Start napari with the docks open."""

from pathlib import Path

import napari
from napari.qt import get_qapp

from napari_pupil.gui.docks import ControlDock, show_docks
from napari_pupil.gui.opening import open_asking
from napari_pupil.study.files import is_study_folder


def launch(path: Path | None, store: Path | None, fps: float | None, numbered: bool | None) -> None:
    get_qapp()
    # Before there is a window, so that a bad file is one line in the terminal.
    study = path if path is not None and is_study_folder(path) else None
    analysis = None if path is None or study else open_asking([path], store, fps, numbered)
    viewer = napari.Viewer(title="napari-pupil")
    workspace = show_docks(viewer)
    workspace.store = store
    controls = next(d for d in viewer.window.dock_widgets.values() if isinstance(d, ControlDock))
    controls.window().showMaximized()
    if study is not None:
        controls.open_study(study)
    if analysis is not None:
        workspace.show(analysis)
    napari.run()
