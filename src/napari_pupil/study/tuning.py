"""Search a detector's settings over annotated recordings."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from napari_pupil.analysis import Analysis
from napari_pupil.errors import Progress, PupilError, error_message
from napari_pupil.reactions import (
    Detector,
    DetectorSettings,
    Trace,
    detect,
    find_detector,
    reaction_table,
)
from napari_pupil.reactions.scoring import (
    MatchRule,
    Score,
    directed_spans,
    match,
    resolve,
    score_table,
)
from napari_pupil.study.cohort import Cohort, require_merged_copies
from napari_pupil.study.truth import Truth, truth_of

# The paper leaves out 0.01 Hz however well it scores: its detections last over a minute.
MAX_MEAN_LENGTH_S = 30.0


@dataclass(frozen=True)
class Case:
    """One recording to tune on."""

    trace: Trace
    truth: Truth

    @classmethod
    def from_analysis(cls, analysis: Analysis, rater: str | None, detector: Detector) -> "Case":
        """Make a case, or raise a `PupilError` that says why the analysis cannot be one."""
        if not analysis.edits.raters():
            raise PupilError(f"{analysis.path}: nobody has annotated it, or marked it as reviewed")
        if not analysis.predictions.analysed.all():
            raise PupilError(f"{analysis.path}: its analysis is not finished")
        if analysis.exam.name != detector.exam:
            raise PupilError(f"{analysis.path}: {detector.name} is for another kind of video")
        if len(analysis.exam.tracks) > 1:
            raise PupilError(f"{analysis.path}: only recordings of one eye can be tuned on")
        return cls(analysis.exam.tracks[0].trace, truth_of(analysis, rater))


@dataclass(frozen=True)
class Tuning:
    """The result of a search."""

    table: pd.DataFrame
    """A row for each combination of settings, with the pooled figures and the mean H per video."""
    best: DetectorSettings
    """The settings with the highest pooled H."""
    best_score: Score
    left_out: Score | None
    """Each recording under the settings that are best on the others, pooled. None for only one."""

    def describe_best(self) -> str:
        """Name the best values of the settings that were searched."""
        names = find_detector(self.best.detector).tuning_grid
        return ", ".join(f"{name} {getattr(self.best, name)}" for name in names)

    def scores(self) -> pd.DataFrame:
        """Format the scores for display."""
        left_out = {"each video left out": self.left_out} if self.left_out else {}
        return score_table({"tuned on all": self.best_score} | left_out)


def search_grid(detector: Detector) -> list[DetectorSettings]:
    """List every combination of the values in a detector's tuning grid."""
    if not detector.tuning_grid:
        raise PupilError(f"The detector {detector.name!r} has no settings to tune.")
    base, grid = DetectorSettings().changed(detector=detector.name), detector.tuning_grid
    return [base.changed(**dict(zip(grid, row, strict=True))) for row in product(*grid.values())]


def tune(
    cases: Sequence[Case],
    detector: Detector,
    rule: MatchRule,
    progress: Progress = lambda *_: None,
) -> Tuning:
    """Score a detector with every combination in its tuning grid, and choose the best."""
    grid = search_grid(detector)
    truths = [directed_spans(case.truth.reactions, rule == "paper") for case in cases]
    if not any(len(truth) for truth in truths):
        raise PupilError("tune: none of the recordings has an annotated reaction")
    found = []
    for settings in grid:
        found.append([_detect_spans(case, settings, detector.exam) for case in cases])
        progress(len(found), len(grid))
    thresholds = [resolve(rule, truths, predicted) for predicted in found]
    scores = [
        [match(*pair, min_iou).score for pair in zip(truths, predicted, strict=True)]
        for predicted, min_iou in zip(found, thresholds, strict=True)
    ]
    pooled = [sum(per_case, Score()) for per_case in scores]
    table = pd.DataFrame(
        settings.model_dump(include=set(detector.tuning_grid))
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


def _detect_spans(case: Case, settings: DetectorSettings, exam: str) -> NDArray:
    table = reaction_table(detect(case.trace, settings, exam).reactions, "")
    return directed_spans(case.truth.counted(table))


def _best(scores: Sequence[Score]) -> int:
    """Return the index of the highest H among the scores whose detections are not too long."""

    def merit(score: Score) -> float:
        if score.mean_length_s > MAX_MEAN_LENGTH_S:
            return -1
        return 1 if math.isnan(score.h) else score.h

    return int(np.argmax([merit(score) for score in scores]))


def collect_cases(
    cohort: Cohort, rater: str | None, detector: Detector, progress: Progress = lambda *_: None
) -> tuple[list[Case], list[str]]:
    """Make a case of each recording that can be one, and say why each other is left out."""
    require_merged_copies(cohort)
    cases, left_out = dict[str, Case](), []
    for done, member in enumerate(cohort.members):
        progress(done, len(cohort.members))
        if member.summary is None:
            continue
        try:
            if member.summary.fingerprint in cases:
                raise PupilError(f"{member.path}: another analysis of this video is in the set")
            if member.sheet_exclusion:
                raise PupilError(f"{member.path}: {member.exclusion}")
            with member.open() as analysis:
                cases[member.summary.fingerprint] = Case.from_analysis(analysis, rater, detector)
        except PupilError as error:
            left_out.append(f"{error} (left out)")
    return list(cases.values()), left_out


def apply_tuning(
    cohort: Cohort, best: DetectorSettings, progress: Progress = lambda *_: None
) -> list[str]:
    """Store tuned settings in each recording that they are for. Return the errors of any that fail.

    A recording keeps its grades of strength, its verdicts and its annotations.
    """
    detector, errors = find_detector(best.detector), []
    changes = best.model_dump(include={"detector", *detector.settings.model_fields})
    for done, member in enumerate(cohort.analysed):
        progress(done, len(cohort.analysed))
        try:
            with member.open() as analysis:
                if analysis.settings.run and analysis.exam.name == detector.exam:
                    analysis.file.set_detector(**changes)
        except (PupilError, OSError) as error:
            errors.append(error_message(error))
    return errors
