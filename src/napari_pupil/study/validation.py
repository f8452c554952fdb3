"""Measure how well the model agrees with raters, and raters with each other."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, groupby
from pathlib import Path

import numpy as np
import pandas as pd

from napari_pupil.analysis import Analysis, open_analysis
from napari_pupil.analysis.edits import consensus
from napari_pupil.analysis.history import Edit
from napari_pupil.errors import PupilError
from napari_pupil.exams.consensus import MarkPair
from napari_pupil.exams.counting import has_own_grade
from napari_pupil.formats.tables import read_sheet
from napari_pupil.storage.names import Spellings
from napari_pupil.storage.records import CONSENSUS, BlindReading, Change, Interval
from napari_pupil.study.cohort import Cohort
from napari_pupil.study.statistics import bland_altman, intraclass_correlation, strength_kappa

SAMPLE = "validation_sample.csv"
SAMPLE_COLUMNS = ("fingerprint", "frame", "eye_index", "seed")
MODEL = "(model)"
FEWEST_PAIRS = 3


@dataclass(frozen=True)
class SampledFrame:
    """One eye in one frame of the analysis at `path`. `eye` is its index, from the left."""

    path: Path
    frame: int
    eye: int
    store: Path | None = None

    def open(self) -> Analysis:
        return open_analysis(self.path, store=self.store)


def read_sample(path: Path, cohort: Cohort) -> list[SampledFrame]:
    """Read a sample, and find the analysis of each frame that the study sheet does not exclude."""
    sheet = read_sheet(path, {name: name for name in SAMPLE_COLUMNS}, [SAMPLE_COLUMNS[:3]])
    members = {
        f"x{member.summary.fingerprint}": member for member in cohort.members if member.summary
    }
    frames, eyes = (sheet.numbers(name, whole=True) for name in SAMPLE_COLUMNS[1:3])
    sample = []
    for row, fingerprint in enumerate(sheet.texts("fingerprint")):
        if fingerprint.lower() not in members:
            raise sheet.fault(
                row, "the analysis that this frame is from is not in the study any more"
            )
        if not (0 <= frames[row] < 2**31 and eyes[row] in (0, 1)):
            raise sheet.fault(row, "it names no frame and eye")
        member = members[fingerprint.lower()]
        if not member.sheet_exclusion:
            sample.append(SampledFrame(member.path, int(frames[row]), int(eyes[row]), member.store))
    return list(dict.fromkeys(sample))


def readings_of(analysis: Analysis, item: SampledFrame) -> dict[str, BlindReading]:
    """Return each rater's latest measurement of a sampled frame."""
    if item.frame >= len(analysis) or item.eye >= len(analysis.eyes.regions):
        raise PupilError(
            f"{analysis.name}: the sample names a frame or an eye that it does not have"
        )
    readings = sorted(analysis.edits.readings.values(), key=lambda reading: reading.made_at)
    return {r.rater: r for r in readings if (r.frame, r.eye) == (item.frame, item.eye)}


def store_reading(
    analysis: Analysis,
    item: SampledFrame,
    rater: str,
    pupil_px: float | None,
    limbus_px: float | None,
) -> None:
    """Store a rater's diameters for a sampled frame in place of their earlier ones."""
    reading = BlindReading(
        frame=item.frame, eye=item.eye, rater=rater, pupil_px=pupil_px, limbus_px=limbus_px
    )
    earlier = readings_of(analysis, item).get(rater)
    changes = [] if earlier is None else [Change(earlier, None)]
    changes.append(Change(None, reading))
    analysis.file.apply(Edit("reading", item.frame, changes), rater)


def collect_readings(sample: Sequence[SampledFrame], cohort: Cohort) -> pd.DataFrame:
    """List each rater's and the uncorrected model's measurement of each sampled frame."""
    members, rows, spelled = {member.path: member for member in cohort.members}, [], Spellings()
    for path, items in groupby(sorted(sample, key=lambda item: item.path), lambda item: item.path):
        analysis, recording = members[path].open(), members[path].folder.as_posix()
        for item in items:
            readings = readings_of(analysis, item).values()
            read = {spelled(r.rater): (r.pupil_px, r.limbus_px) for r in readings}
            eye = analysis.predictions.eye(item.frame, item.eye)
            pupil, limbus = (
                None if d is None else d.ellipse.major for d in (eye.pupil, eye.limbus)
            )
            read[MODEL] = pupil, limbus
            for who, (pupil, limbus) in read.items():
                size, unit = analysis.exam.size_of_reading(
                    item.eye, pupil or math.nan, limbus or math.nan
                )
                rows.append((recording, item.frame, item.eye, who, pupil, limbus, size, unit))
    columns = ["recording", "frame", "eye_index", "by", "pupil_px", "limbus_px", "size", "unit"]
    return pd.DataFrame(rows, columns=columns).round(4)


def paired_sizes(readings: pd.DataFrame) -> dict[tuple[str, str, str], pd.DataFrame]:
    """Map each (unit, first, second) measurer to their sizes in the frames that both saw."""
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
    """Make ``validation_sizes.csv``: Bland-Altman figures and the ICC for each two measurers."""
    rows = []
    for (unit, one, other), seen in paired_sizes(readings).items():
        both, has = seen.dropna(), seen.notna()
        sizes, recordings = both.to_numpy(float), both.index.get_level_values("recording")
        row = {
            "first": one,
            "second": other,
            "unit": unit,
            "frames": len(both),
            "recordings": recordings.nunique(),
            "only_first": int((has["one"] & ~has["other"]).sum()),
            "only_second": int((has["other"] & ~has["one"]).sum()),
        }
        if len(both) >= FEWEST_PAIRS:
            spread = bland_altman(sizes[:, 0], sizes[:, 1], recordings)
            row["bias"], row["bias_margin"] = spread.bias, spread.bias_margin
            row["lower_limit"], row["upper_limit"] = spread.limits
            row["limit_margin"] = spread.limit_margin
            row["limit_inner_margin"] = spread.limit_inner_margin
            row["icc"], row["icc_low"], row["icc_high"] = intraclass_correlation(sizes, recordings)
        rows.append(row)
    return pd.DataFrame(rows).round(4)


def reaction_agreement(cohort: Cohort) -> pd.DataFrame:
    """Compare each two raters' reactions, pooled over the recordings that both have reviewed."""
    pooled: dict[tuple[str, str], list[list[MarkPair]]] = defaultdict(list)
    spelled = Spellings()
    for member in cohort.members:
        raters = [r for r in member.summary.raters if r != CONSENSUS] if member.summary else []
        if len(raters) > 1 and not member.sheet_exclusion:
            analysis = member.open()
            for one, other in combinations(sorted(raters, key=spelled), 2):
                pooled[spelled(one), spelled(other)].append(consensus.compare(analysis, one, other))
    return pd.DataFrame(
        {"first": one, "second": other, "recordings": len(recordings)}
        | _event_agreement(recordings)
        for (one, other), recordings in sorted(pooled.items())
    ).round(4)


def _own_grade(mark: Interval) -> str:
    return mark.strength if has_own_grade(mark) else ""


def _event_agreement(recordings: Sequence[Sequence[MarkPair]]) -> dict[str, float]:
    events = [event for own in recordings for event in own]
    marks = [mark for event in events for mark in event.marks]
    both = [event.marks for event in events if event.matched]
    grades = [
        [(_own_grade(e.marks[0]), _own_grade(e.marks[1])) for e in own if e.matched]
        for own in recordings
    ]
    kappa = strength_kappa(grades)
    directions = [a.direction == b.direction for a, b in both if a.direction and b.direction]
    return {
        "both_marked": len(both),
        "only_first": sum(event.first is not None for event in events) - len(both),
        "only_second": sum(event.second is not None for event in events) - len(both),
        "positive_agreement": 2 * len(both) / len(marks) if marks else math.nan,
        "same_direction": float(np.mean(directions)) if directions else math.nan,
        "both_graded": sum(all(pair) for own in grades for pair in own),
        **kappa.columns("strength_kappa"),
        "marks_not_blind": sum(mark.origin != "blind" for mark in marks),
    }
