"""Start napari with the docks open."""

import gc
from pathlib import Path

import napari
from napari.qt import get_qapp

from napari_pupil.gui.opening import open_recording
from napari_pupil.gui.preferences import preferences
from napari_pupil.gui.window import TITLE, OwnWindow, use_own_settings
from napari_pupil.study.files import is_study_folder


def launch(path: Path | None, store: Path | None, fps: float | None, numbered: bool | None) -> None:
    """Open the viewer, and return when the user closes it.

    Parameters
    ----------
    path
        A video, a folder of frames, a `.pupil` file or a study's folder, to show at once.
    store, fps, numbered
        As for `open_analysis`.
    """
    use_own_settings()
    get_qapp()
    store, analysis = store or preferences().store, None
    # The file is opened before there is a window, so that a bad one is one line in the terminal.
    if path is not None and not is_study_folder(path):
        analysis = open_recording([path], store=store, fps=fps, numbered=numbered)
    _viewer, window = open_window()  # Kept here, as the plugin's reference to it is weak.
    plugin, controls = window.plugin, window.controls
    plugin.session.store = store
    controls.window().showMaximized()
    if analysis is not None:
        plugin.session.open(analysis)
    elif path is not None:
        controls.open_study(path)
    napari.run()


def open_window() -> tuple[napari.Viewer, OwnWindow]:
    """Open the program's window. Call this once, since what exists by then is never freed."""
    viewer = napari.Viewer(title=TITLE, show_welcome_screen=False)
    window = OwnWindow(viewer)
    # napari collects garbage whenever a layer is removed. Searching all that has been loaded so
    # far would stop the window for a fifth of a second each time.
    gc.freeze()
    return viewer, window
