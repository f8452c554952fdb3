"""Open a recording, asking the user for what its files do not say."""

from collections.abc import Sequence
from pathlib import Path

from magicgui.widgets import request_values
from qtpy.QtWidgets import QFileDialog

from napari_pupil.analysis import Analysis, open_analysis
from napari_pupil.gui.preferences import preferences
from napari_pupil.storage.location import VideoNotFoundError
from napari_pupil.video import TIFF_SUFFIXES, VIDEO_SUFFIXES, FrameRateNeededError


def open_asking(
    paths: Sequence[Path],
    store: Path | None = None,
    fps: float | None = None,
    numbered: bool | None = None,
    paired: bool = False,
) -> Analysis | None:
    """None if the user cancels."""
    path, store = paths[0], store or preferences().store
    try:
        analysis = open_analysis(paths, store=store, paired=paired, fps=fps, numbered=numbered)
    except FrameRateNeededError:
        questions = {
            "fps": {
                "value": 25.0,
                "label": "Frames per second",
                "options": {"min": 0.001, "step": 0.001},
            },
            "numbered": {
                "value": False,
                "label": "The last number in each name is its frame number",
            },
        }
        answers = request_values(questions, title=f"How fast was {path.name} recorded?")
        return (
            None if answers is None else open_analysis(paths, store=store, paired=paired, **answers)
        )
    try:
        _ = analysis.video
    except VideoNotFoundError:
        title, folder = f"Where is {analysis.name} now?", str(path.parent)
        if Path(analysis.name).suffix.lower() in VIDEO_SUFFIXES | TIFF_SUFFIXES:
            found, _filter = QFileDialog.getOpenFileName(None, title, folder)
        else:
            found = QFileDialog.getExistingDirectory(None, title, folder)
        if not found:
            return None
        others = [Path(found).with_name(file.name) for file in analysis.recording.files[1:]]
        analysis.link_video([Path(found), *others])
        _ = analysis.video
    return analysis
