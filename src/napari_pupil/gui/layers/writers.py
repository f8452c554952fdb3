"""Save the masks and the ellipses of every frame, in files that any napari opens."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from napari_builtins.io import napari_write_labels, napari_write_shapes
from numpy.typing import NDArray
from qtpy.QtWidgets import QApplication

from napari_pupil.analysis import Analysis
from napari_pupil.errors import Progress, PupilError
from napari_pupil.gui.layers.stacks import MASKS, ROLE, MaskStack
from napari_pupil.gui.workers import wait_for
from napari_pupil.storage.saving import replacing

_SUFFIXES = {"masks": (".tif", ".tiff"), "ellipses": (".csv",)}


def write_masks(path: str, data: Any, meta: dict[str, Any]) -> list[str]:
    """Write the Masks layer as a TIFF stack, and any other Labels layer as napari does."""
    if not isinstance(data, MaskStack):
        return list(filter(None, [napari_write_labels(path, data, meta)]))
    return _save(path, "masks", data, _write_tiff)


def write_ellipses(path: str, data: Any, meta: dict[str, Any]) -> list[str]:
    """Write the Ellipses layer with all its frames, and any other Shapes layer as napari does."""
    if meta["metadata"].get(ROLE) != "ellipses":
        return list(filter(None, [napari_write_shapes(path, data, meta)]))
    return _save(path, "ellipses", meta["metadata"][MASKS], _write_csv)


def prefer_our_writers(layers: Any) -> None:
    """Make File > Save use our writers for our layers, whichever napari happens to list first."""
    save = layers.save

    def save_with_ours(path: str, *, selected: bool = False, **options: Any) -> list[str]:
        roles = [layer.metadata.get(ROLE) for layer in (layers.selection if selected else layers)]
        suffixes = _SUFFIXES.get(roles[0], ()) if len(roles) == 1 else ()
        if suffixes and Path(path).suffix.lower() in ("", *suffixes):
            options = {"plugin": "napari-pupil"}
        return list(save(path, selected=selected, **options))

    layers.save = save_with_ours


def _save(
    name: str, role: str, masks: MaskStack, write: Callable[[Path, Analysis, Progress], None]
) -> list[str]:
    if masks.is_hidden:
        raise PupilError(f"Blind mode hides the {role}, so they cannot be saved.")
    path = Path(name if name.lower().endswith(_SUFFIXES[role]) else name + _SUFFIXES[role][0])
    snapshot = Analysis(masks.analysis.file.snapshot())

    def work(progress: Progress) -> None:
        with replacing(path) as partial:
            write(partial, snapshot, progress)

    if QApplication.instance() is None:
        work(lambda *_: None)
    else:
        wait_for(f"Saving the {role}", work)
    return [str(path)]


def _frames(analysis: Analysis, progress: Progress) -> Iterator[int]:
    for frame in range(len(analysis)):
        progress(frame, len(analysis))
        yield frame


def _write_tiff(path: Path, analysis: Analysis, progress: Progress) -> None:
    pages = map(analysis.labels, _frames(analysis, progress))
    shape = len(analysis), *analysis.recording.shape
    with tifffile.TiffWriter(path) as tiff:
        tiff.write(pages, shape=shape, dtype=np.uint8, photometric="minisblack", compression="zlib")


def _write_csv(path: Path, analysis: Analysis, progress: Progress) -> None:
    """Write each ellipse as napari's four corners of (frame, row, column), the limbus first."""
    boxes: list[NDArray] = []
    for frame in _frames(analysis, progress):
        for index in range(len(analysis.eyes.regions)):
            eye = analysis.eyes.discs(frame, index)
            for disc in filter(None, (eye.limbus, eye.pupil)):
                boxes.append(np.insert(disc.ellipse.corners()[:, ::-1].round(3), 0, frame, axis=1))
    if not boxes:
        raise PupilError(f"{analysis.name} has no ellipses yet. Press Analyse first.")
    # napari's writer accepts no other spelling of the suffix.
    lower_case = path.with_suffix(".csv")
    napari_write_shapes(str(lower_case), boxes, {"shape_type": ["ellipse"] * len(boxes)})
    lower_case.replace(path)
