"""What napari calls to open a file or a sample. Imports are late, to keep napari's start quick."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import napari

if TYPE_CHECKING:
    from napari_pupil.analysis import Analysis
    from napari_pupil.errors import Progress
    from napari_pupil.gui.layers.stacks import LayerData


def napari_get_reader(path: str | list[str]) -> "Callable[[str], list[LayerData]] | None":
    """Return `read` if the path is a video or an analysis."""
    from napari_pupil.video import VIDEO_SUFFIXES

    known = isinstance(path, str) and Path(path).suffix.lower() in {".pupil", *VIDEO_SUFFIXES}
    return read if known else None


def read(path: str) -> "list[LayerData]":
    """Open a video or an analysis, and describe its layers."""
    from napari_pupil.analysis import open_analysis
    from napari_pupil.gui.docks import show_docks
    from napari_pupil.gui.layers.stacks import layer_data
    from napari_pupil.gui.opening import open_recording
    from napari_pupil.gui.preferences import preferences
    from napari_pupil.gui.workers import CancelledError

    if (viewer := napari.current_viewer()) is None:
        return layer_data(open_analysis(path, store=preferences().store), None)
    session = show_docks(viewer).session
    try:
        return layer_data(open_recording([Path(path)], store=session.store), session)
    except CancelledError:
        return [(None,)]  # type: ignore[list-item]  # This tells napari that there are no layers.


def load_infrared_sample() -> "list[LayerData]":
    """Draw and analyse the swinging-light sample, and describe its layers."""
    return load_sample("infrared")


def load_sample(preset: str = "surgery") -> "list[LayerData]":
    """Draw and analyse a sample, and describe its layers."""
    from napari_pupil.api import analyze
    from napari_pupil.gui.docks import show_docks
    from napari_pupil.gui.layers.stacks import layer_data
    from napari_pupil.gui.workers import wait_for
    from napari_pupil.simulate.samples import draw_sample
    from napari_pupil.storage.saving import data_folder

    def make(progress: "Progress") -> "Analysis":
        return analyze(draw_sample(data_folder(), preset, progress), progress=progress)

    if (viewer := napari.current_viewer()) is None:
        return layer_data(make(lambda *_: None), None)
    session = show_docks(viewer).session
    return layer_data(wait_for("Drawing and analysing the sample", make), session)
