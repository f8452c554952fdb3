"""What is reported of an infrared recording."""

import math

import numpy as np

from napari_pupil.analysis import Analysis
from napari_pupil.exams.endpoints import Row, with_reasons

# What follows the unit in the column of each value that has one.
_SIZED = {"baseline": "", "minimum": "", "amplitude": "", "max_constriction_velocity": "_per_s"}


def reflex_endpoints(analysis: Analysis) -> Row:
    """Means over the usable trials of each pupil, and the comparison of the eyes."""
    light, reflexes = analysis.pupillometry, analysis.reflexes
    measured = np.array([track.measured[~track.trace.excluded] for track in analysis.tracks])
    row: Row = {
        "measured_share": measured.mean() if measured.size else math.nan,
        "unit": light.unit,
    }
    if not analysis.predictions.analysed.all():
        return with_reasons(row, ["the analysis is not finished"])
    usable = reflexes[~reflexes["excluded"].astype(bool)]
    row |= {"stimuli": len(light.stimuli), "reflexes": len(usable)}
    row["reflexes_excluded"] = len(reflexes) - len(usable)
    for eye, curve in light.curves.items():
        own = usable[usable["eye"] == eye]
        prefix = "" if len(light.curves) == 1 else f"{eye}_"
        row[f"{prefix}blinks"] = len(curve.blinks)
        for name in (*_SIZED, "amplitude_percent", "latency_s", "t75_s"):
            # Recordings with and without a scale share a table, and must not share a column.
            unit = f"_{light.unit}{_SIZED[name]}" if name in _SIZED else ""
            row[f"{prefix}{name}{unit}"] = float(own[name].astype(float).mean())
    if len(light.curves) == 2 or light.rapd.pairs:
        row |= {f"rapd_{name}": value for name, value in vars(light.rapd).items()}
    if len(light.curves) == 2:
        difference = light.pupil_difference
        row[f"right_minus_left_{light.unit}"] = difference.baseline
        row["left_to_right_amplitude"] = difference.amplitude_ratio
        row["slower_pupil"] = difference.slower_pupil
    lacking = [name for name in ("latency_s", "t75_s") if usable[name].isna().all()]
    reasons = [f"{name}: no trial has one; reflexes.csv says why" for name in lacking]
    return with_reasons(row, reasons if len(usable) else ["no usable reflex"])
