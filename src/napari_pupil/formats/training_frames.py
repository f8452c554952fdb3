"""Export corrected and checked frames for training elsewhere: images, label PNGs and COCO."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_pupil.analysis import Analysis
from napari_pupil.errors import PupilError
from napari_pupil.formats.anonymisation import blacked_out, file_stem, shown_name
from napari_pupil.formats.writing import (
    keep_if_different,
    refuse_to_overwrite_pngs,
    write_png,
)
from napari_pupil.geometry import PUPIL_LABEL, own_labels
from napari_pupil.saving import replacing

_CATEGORIES = [{"id": 1, "name": "limbus"}, {"id": 2, "name": "pupil"}]


def export_frames(analysis: Analysis, folder: Path, anonymous: bool = False) -> int:
    """Write `images/`, `labels/` and `<stem>.coco.json`. Gives the number of frames."""
    frames = sorted(
        {f for track in analysis.tracks for f in analysis.edits.vouched_frames(track.eye)}
    )
    if not frames:
        raise PupilError(f"{analysis.name}: no frame has been corrected or checked yet")
    # Recorders give many videos the same name, and their frames may share this folder.
    video = file_stem(shown_name(analysis.name, analysis.settings.study, anonymous), anonymous)
    stem = f"{video}_{analysis.recording.fingerprint[:6]}"
    names = [f"{stem}_{frame:06}.png" for frame in frames]
    refuse_to_overwrite_pngs([folder / part / n for part in ("images", "labels") for n in names])
    height, width = analysis.shape
    coco: dict[str, list] = {"images": [], "annotations": [], "categories": _CATEGORIES}
    for frame, name in zip(frames, names, strict=True):
        labels = analysis.labels(frame)
        write_png(
            blacked_out(analysis.video[frame], analysis.settings.blackouts),
            folder / "images" / name,
        )
        write_png(labels, folder / "labels" / name)
        image = {"id": frame + 1, "file_name": f"images/{name}", "height": height, "width": width}
        coco["images"].append(image)
        eyes = (own_labels(labels, track.eye) for track in analysis.tracks)
        for category, mask in (m for eye in eyes for m in ((1, eye > 0), (2, eye == PUPIL_LABEL))):
            # Without an iris there is no limbus.
            if mask.any() and (category == 2 or (labels[mask] % 2).any()):
                owner = {"id": len(coco["annotations"]) + 1, "image_id": frame + 1}
                coco["annotations"].append(owner | {"category_id": category} | _coco_mask(mask))
    path = folder / f"{stem}.coco.json"
    with replacing(path) as partial:
        partial.write_text(json.dumps(coco), encoding="utf-8")
        keep_if_different(path, partial)
    return len(frames)


def _coco_mask(mask: NDArray) -> dict[str, Any]:
    """COCO's plain run lengths, down the columns from a run of background. Polygons lose pixels."""
    changes = np.flatnonzero(np.diff(mask.ravel(order="F"), prepend=False))
    rows, columns = np.nonzero(mask)
    return {
        "segmentation": {"size": mask.shape, "counts": np.diff([0, *changes, mask.size]).tolist()},
        "area": len(rows),
        "bbox": np.array(
            [columns.min(), rows.min(), np.ptp(columns) + 1, np.ptp(rows) + 1]
        ).tolist(),
        "iscrowd": 0,
    }
