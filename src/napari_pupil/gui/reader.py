"""What napari calls to open a file or the sample."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import napari

from napari_pupil.errors import PupilError

if TYPE_CHECKING:
    from napari_pupil.analysis import Analysis
    from napari_pupil.gui.layers import LayerData


def napari_get_reader(path: str | list[str]) -> "Callable[[str], list[LayerData]] | None":
    from napari_pupil.video import VIDEO_SUFFIXES

    known = isinstance(path, str) and Path(path).suffix.lower() in {".pupil", *VIDEO_SUFFIXES}
    return read if known else None


def read(path: str) -> "list[LayerData]":
    from napari_pupil.analysis import open_analysis
    from napari_pupil.gui.preferences import preferences

    viewer = napari.current_viewer()
    if viewer is None:
        return _layers(open_analysis(path, store=preferences().store))
    from napari_pupil.gui.docks import show_docks
    from napari_pupil.gui.opening import open_asking

    analysis = open_asking([Path(path)], show_docks(viewer).store)
    if analysis is None:
        raise PupilError(f"{path}: not opened")
    return _layers(analysis)


def load_infrared_sample() -> "list[LayerData]":
    return load_sample("infrared")


def load_sample(preset: str = "surgery") -> "list[LayerData]":
    from napari.utils import progress

    from napari_pupil.pipeline.run import analyze
    from napari_pupil.simulate.samples import SAMPLES, draw_sample
    from napari_pupil.storage.location import data_folder

    count = SAMPLES[preset].count
    with progress(total=2 * count, desc="Drawing and analysing the sample") as bar:
        video = draw_sample(data_folder(), preset, lambda done, _: bar.update(done - bar.n))
        analysis = analyze(video, progress=lambda done, _: bar.update(count + done - bar.n))
    return _layers(analysis)


def _layers(analysis: "Analysis") -> "list[LayerData]":
    from napari_pupil.gui.layers import layer_data

    if (viewer := napari.current_viewer()) is not None:
        from napari_pupil.gui.docks import show_docks

        # The docks' workspace takes the layers over as they arrive.
        show_docks(viewer)
    return layer_data(analysis)
