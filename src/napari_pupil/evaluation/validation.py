"""How well the model agrees with raters, and raters with each other, over a study."""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations, groupby

import numpy as np
import pandas as pd

from napari_pupil.analysis import Analysis, open_analysis
from napari_pupil.analysis.edits import consensus
from napari_pupil.evaluation.sampling import SampledFrame, readings_of
from napari_pupil.evaluation.statistics import bland_altman, intraclass_correlation, weighted_kappa
from napari_pupil.reactions.settings import STRENGTHS
from napari_pupil.storage.records import CONSENSUS
from napari_pupil.study.cohort import Cohort

MODEL = "(model)"
FEWEST_PAIRS = 3


def collect_readings(sample: Sequence[SampledFrame], cohort: Cohort) -> pd.DataFrame:
    """A row for each sampled frame and each who measured it; the model's is uncorrected."""
    names, rows = {member.path: member.folder.as_posix() for member in cohort.members}, []
    for path, items in groupby(sorted(sample, key=lambda item: item.path), lambda item: item.path):
        analysis = open_analysis(path)
        for item in items:
            read = {
                r.rater: (r.pupil_px, r.limbus_px) for r in readings_of(analysis, item).values()
            }
            eye = analysis.predictions.eye(item.frame, item.eye)
            pupil, limbus = (
                None if d is None else d.ellipse.major for d in (eye.pupil, eye.limbus)
            )
            read[MODEL] = pupil, limbus
            for who, (pupil, limbus) in read.items():
                size, unit = _size(analysis, item.eye, pupil or math.nan, limbus or math.nan)
                place = {"recording": names[path], "frame": item.frame, "eye_index": item.eye}
                rows.append(
                    place
                    | {
                        "by": who,
                        "pupil_px": pupil,
                        "limbus_px": limbus,
                        "size": size,
                        "unit": unit,
                    }
                )
    columns = ["recording", "frame", "eye_index", "by", "pupil_px", "limbus_px", "size", "unit"]
    return pd.DataFrame(rows, columns=columns).round(4)


def _size(analysis: Analysis, eye: int, pupil: float, limbus: float) -> tuple[float, str]:
    """In surgery a rater's size rests on their own limbus, as the model's does on its own."""
    scale = analysis.settings.scale
    if not analysis.infrared and scale is None:
        return pupil / limbus, "pupil / limbus"
    unit = "mm, limbus assumed" if scale and scale.source == "assumed limbus" else "mm"
    if not analysis.infrared and scale is not None and scale.by_limbus:
        return pupil / limbus * scale.mm, unit
    mm_per_px = analysis.mm_per_px(eye)
    return (pupil, "px") if mm_per_px is None else (pupil * float(mm_per_px), unit)


def paired_sizes(readings: pd.DataFrame) -> dict[tuple[str, str, str], pd.DataFrame]:
    """For each unit and two measurers, the model first: the frames that both looked at."""
    pairs = {}
    for unit, rows in readings.groupby("unit"):
        by = {
            str(who): own.set_index(["recording", "frame", "eye_index"])["size"]
            for who, own in rows.groupby("by")
        }
        for one, other in combinations(sorted(by, key=lambda who: (who != MODEL, who)), 2):
            both = pd.concat([by[one], by[other]], axis=1, join="inner", keys=["one", "other"])
            pairs[str(unit), one, other] = both
    return pairs


def size_agreement(readings: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for (unit, one, other), looked_at in paired_sizes(readings).items():
        both, lacking = looked_at.dropna().to_numpy(float), looked_at.isna()
        row = {"first": one, "second": other, "unit": unit, "frames": len(both)}
        row |= {
            "only_first": int((lacking["other"] & ~lacking["one"]).sum()),
            "only_second": int((lacking["one"] & ~lacking["other"]).sum()),
        }
        if len(both) >= FEWEST_PAIRS:
            spread = bland_altman(*both.T)
            row |= {"bias": spread.bias, "bias_margin": spread.bias_margin}
            row |= {
                "lower_limit": spread.limits[0],
                "upper_limit": spread.limits[1],
                "limit_margin": spread.limit_margin,
            }
            row |= dict(
                zip(("icc", "icc_low", "icc_high"), intraclass_correlation(both), strict=True)
            )
        rows.append(row)
    return pd.DataFrame(rows).round(4)


def reaction_agreement(cohort: Cohort) -> pd.DataFrame:
    """For each two raters, pooled over the recordings that both annotated or reviewed."""
    pooled: dict[tuple[str, str], list[list[consensus.Event]]] = defaultdict(list)
    for member in cohort.members:
        raters = [r for r in member.summary.raters if r != CONSENSUS] if member.summary else []
        if len(raters) > 1:
            analysis = open_analysis(member.path)
            for one, other in combinations(raters, 2):
                pooled[one, other].append(consensus.compare(analysis, one, other))
    rows = []
    for (one, other), recordings in sorted(pooled.items()):
        events = [event for some in recordings for event in some]
        both = [event.marks for event in events if len(event.marks) == 2]
        grades = np.zeros((len(STRENGTHS),) * 2)
        for first, second in both:
            if first.strength and second.strength:
                grades[STRENGTHS.index(first.strength), STRENGTHS.index(second.strength)] += 1
        directions = [a.direction == b.direction for a, b in both if a.direction and b.direction]
        rows.append(
            {
                "first": one,
                "second": other,
                "recordings": len(recordings),
                "both_marked": len(both),
                "only_first": sum(event.second is None for event in events),
                "only_second": sum(event.first is None for event in events),
                "positive_agreement": 2 * len(both) / (len(events) + len(both))
                if events
                else math.nan,
                "same_direction": np.mean(directions) if directions else math.nan,
                "both_graded": int(grades.sum()),
                "strength_kappa": weighted_kappa(grades),
                "marks_not_blind": sum(
                    mark.origin != "blind" for event in events for mark in event.marks
                ),
            }
        )
    return pd.DataFrame(rows).round(4)
