"""Search a detector's settings over annotated recordings."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from napari_pupil.analysis import Analysis
from napari_pupil.errors import PupilError
from napari_pupil.evaluation.truth import Truth, truth_of
from napari_pupil.reactions import DetectorSettings, Trace, detect, reaction_table
from napari_pupil.reactions.scoring import MatchRule, Score, match, resolve, spans

# The paper leaves out 0.01 Hz however well it scores: its detections last over a minute.
MAX_MEAN_LENGTH_S = 30.0
SEARCHED = {"extrema": ["signal", "cutoff_hz", "delta"], "steps": ["sensitivity"]}


@dataclass(frozen=True)
class Case:
    trace: Trace
    truth: Truth

    @classmethod
    def of(cls, analysis: Analysis, rater: str | None) -> "Case":
        if not analysis.edits.raters():
            raise PupilError(f"{analysis.path}: nobody has annotated it, or marked it as reviewed")
        if not analysis.predictions.analysed.all():
            raise PupilError(f"{analysis.path}: its analysis is not finished")
        if analysis.infrared:
            raise PupilError(
                f"{analysis.path}: the detectors that are tuned are for surgical video"
            )
        return cls(analysis.tracks[0].trace, truth_of(analysis, rater))


@dataclass(frozen=True)
class Tuning:
    table: pd.DataFrame
    """A row for each setting, with the pooled figures and the mean H per recording."""
    best: DetectorSettings
    best_score: Score
    left_out: Score | None
    """Each recording scored with the settings that are best on the others. None if there is one."""


def search_grid(detector: str) -> list[DetectorSettings]:
    base = DetectorSettings().changed(detector=detector)
    if detector == "steps":
        # Of equally good settings the first wins, so the default leads.
        return [
            base.changed(sensitivity=s) for s in (1, 0.85, 1.2, 0.7, 1.4, 0.6, 1.7, 0.5, 2, 0.35)
        ]
    return [
        base.changed(signal=signal, cutoff_hz=cutoff_hz, delta=round(0.02 * step, 2))
        for signal in ("pupil", "difference")
        for cutoff_hz in (0.01, 0.05, 0.1, 0.15, 0.2)
        for step in range(11)
    ]


def tune(
    cases: Sequence[Case],
    grid: Sequence[DetectorSettings],
    rule: MatchRule,
    progress: Callable[[int, int], None] | None = None,
) -> Tuning:
    truths = [spans(case.truth.reactions) for case in cases]
    if not any(len(truth) for truth in truths):
        raise PupilError("tune: none of the recordings has an annotated reaction")
    found = []
    for settings in grid:
        found.append(
            [spans(reaction_table(detect(c.trace, settings).reactions, "")) for c in cases]
        )
        if progress is not None:
            progress(len(found), len(grid))
    thresholds = [resolve(rule, truths, predicted) for predicted in found]
    scores = [
        [match(*pair, min_iou).score for pair in zip(truths, predicted, strict=True)]
        for predicted, min_iou in zip(found, thresholds, strict=True)
    ]
    pooled = [sum(per_case, Score()) for per_case in scores]
    table = pd.DataFrame(
        settings.model_dump(include=set(SEARCHED[settings.detector]))
        | total.figures()
        | {"mean_h_per_video": np.nanmean([score.h for score in per_case]), "min_iou": min_iou}
        for settings, total, per_case, min_iou in zip(grid, pooled, scores, thresholds, strict=True)
    )
    left_out = None
    if len(cases) > 1:
        left_out = Score()
        for case in range(len(cases)):
            others = [sum((s for n, s in enumerate(per) if n != case), Score()) for per in scores]
            left_out += scores[_best(others)][case]
    return Tuning(table, grid[_best(pooled)], pooled[_best(pooled)], left_out)


def _best(scores: Sequence[Score]) -> int:
    def merit(score: Score) -> float:
        if score.mean_length_s > MAX_MEAN_LENGTH_S:
            return -1
        return 1 if math.isnan(score.h) else score.h

    return int(np.argmax([merit(score) for score in scores]))
