"""All that a cohort's tables and report need of one analysis.

Working it out takes a tenth of a second and more, so it is kept in the `.pupil` file until the
analysis changes. That is what lets a study of a thousand recordings open in seconds.
"""

import hashlib
import json
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel, ValidationError

from napari_pupil.analysis import Analysis, open_analysis
from napari_pupil.errors import PupilError
from napari_pupil.exams.endpoints import EndpointOptions, Operation, Row, counted_reactions
from napari_pupil.exams.reflex_endpoints import reflex_endpoints
from napari_pupil.storage.recording import fingerprint_of
from napari_pupil.storage.settings import Settings
from napari_pupil.storage.store import Store

_CURVE_POINTS = 120


class RecordingSummary(BaseModel, ser_json_inf_nan="constants"):
    names: list[str]
    contents: list[str]
    """Its files, and their fingerprints."""
    settings: Settings
    row: Row
    tables: dict[str, list[Row]]
    """Its rows of the stacked tables: reactions, reflexes and phases."""
    curves: list[list[float]]
    """Each eye's size at even times, for a small picture."""
    raters: list[str]

    @property
    def fingerprint(self) -> str:
        return fingerprint_of(self.contents)


@cache
def _software() -> str:
    """Changes with the code, also between releases."""
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


def state_of(store: Store, *choices: object) -> str:
    """A hash of all that results depend on."""
    return hashlib.sha256(repr((store.state(), _software(), choices)).encode()).hexdigest()[:32]


def read_recording_summary(
    path: Path, counting: EndpointOptions, analysis: Analysis | None = None
) -> RecordingSummary:
    store = Store(path)
    state = state_of(store, counting)
    with suppress(ValidationError):
        if (known := store.digest(repr(counting), state)) is not None:
            return RecordingSummary.model_validate_json(known)
    analysis = analysis or open_analysis(path)
    analysis.refresh()
    text = _work_out(analysis, counting).model_dump_json()
    with suppress(PupilError):  # A read-only file is only slower.
        store.keep_digest(repr(counting), state, text)
    return RecordingSummary.model_validate_json(text)


def _records(table: pd.DataFrame | None) -> list[Row]:
    return [] if table is None else json.loads(table.to_json(orient="records"))


def _work_out(analysis: Analysis, counting: EndpointOptions) -> RecordingSummary:
    settings, work, run = analysis.settings, analysis.edits, analysis.settings.run
    done = analysis.predictions.analysed
    row: dict[str, Any] = {
        "status": "finished" if done.all() else "unfinished" if done.any() else "not analysed",
        "preset": run.preset if run else "",
        "eye": analysis.eye_names[0] if len(analysis.tracks) == 1 else "both",
        "duration_s": round(float(analysis.times[-1] - analysis.times[0]), 3),
        "calibration": str(settings.scale or ""),
        "limbus_mm": settings.scale.mm
        if settings.scale and settings.scale.source == "limbus"
        else np.nan,
    }
    if analysis.infrared:
        row |= reflex_endpoints(analysis)
        reactions, _ = counted_reactions(analysis, counting.reactions_by)
        tables = {"reflexes": _records(analysis.reflexes)}
        sizes = [curve.filtered for curve in analysis.pupillometry.curves.values()]
    else:
        operation = Operation(analysis, counting)
        row |= operation.whole()
        reactions, tables = operation.reactions, {"phases": operation.phases()}
        sizes = [operation.sizes["ratio"]]
    if reactions is not None:
        shared = ["start_s", "end_s", "start_frame", "end_frame", "eye", "direction", "size"]
        chosen = reactions[[*shared, "strength", "unclear"]]
        tables["reactions"] = _records(chosen.assign(reactions_by=counting.reactions_by))
    row |= {
        "corrected_frames": len({frame for frame, _ in work.corrections}),
        "reviewed_by": ", ".join(sorted(work.reviews)),
        "lost_frames": analysis.recording.lost_frames,
        "detector": "constrictions" if analysis.infrared else settings.detector.detector,
        "model_sha256": run.model_sha256[:12] if run else "",
        "software_version": run.software_version if run else version("napari-pupil"),
    }
    bins = np.digitize(
        analysis.times, np.linspace(analysis.times[0], analysis.times[-1], _CURVE_POINTS + 1)[1:-1]
    )
    medians = (pd.Series(size).groupby(bins).median().round(3) for size in sizes)
    return RecordingSummary(
        names=[file.name for file in analysis.recording.files],
        contents=[file.fingerprint for file in analysis.recording.files],
        settings=settings,
        row=row,
        tables=tables,
        curves=[curve.tolist() for curve in medians],
        raters=work.raters(),
    )
