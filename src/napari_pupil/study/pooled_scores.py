"""Score the detectors over a whole study, with the raters' agreement as the ceiling."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import combinations
from statistics import mode
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from napari_pupil.reactions import DETECTORS
from napari_pupil.reactions.scoring import (
    DEFAULT_MIN_IOU,
    MatchRule,
    Score,
    match,
    pair_up,
    resolve,
    subsets,
)
from napari_pupil.reflex.intervals import Estimate, wilson
from napari_pupil.storage.names import Spellings, folded
from napari_pupil.storage.records import CONSENSUS
from napari_pupil.study.statistics import FEWEST_RECORDINGS, Bootstrap, strength_kappa
from napari_pupil.study.summary import UNBLINDED, WAYS_OF_MARKING, Mark, Marks

OTHER_RATER = "other rater"
"""Stands in the column `detector` where one rater is scored against another."""
_FIGURES = ("recall", "precision", "gtcr", "h", "median_start_error_s", "median_end_error_s")
COLUMNS = [
    *("truth", "truth_made", "detector", "other_rater", "match_rule", "min_iou", "subset"),
    *("recordings", "true", "found", "predicted", "correct"),
    *(name + end for name in (*_FIGURES, "strength_kappa") for end in ("", "_low", "_high")),
    "note",
]
_bootstrap = cache(Bootstrap)


def detector_scores(recordings: Sequence[Marks]) -> pd.DataFrame:
    """Make ``detector_scores.csv``. The consensus is first, then the rater with most recordings."""
    spelled = Spellings()
    # Each truth's recordings: the true marks, and what is scored against them.
    cases: dict[tuple[str, str, str, str], list[tuple[list[Mark], list[Any]]]] = defaultdict(list)
    usual_ways = _usual_ways(recordings)
    for marks in recordings:
        ways = {
            r: marks.made.get(r) or usual_ways.get(folded(r), UNBLINDED) for r in marks.by_rater
        }
        names = {rater: spelled(rater) for rater in marks.by_rater}
        for rater, true in marks.by_rater.items():
            for detector, found in marks.by_detector.items():
                cases[names[rater], ways[rater], detector, ""].append((true, found))
        for pair in combinations(sorted(names.keys() - {CONSENSUS}, key=folded), 2):
            made = max((ways[rater] for rater in pair), key=WAYS_OF_MARKING.index)
            first, second = pair
            cases[names[first], made, OTHER_RATER, names[second]].append(
                (marks.by_rater[first], marks.by_rater[second])
            )
    uses = Counter(folded(rater) for marks in recordings for rater in marks.by_rater)
    order = sorted(
        cases,
        key=lambda key: (
            key[0] != CONSENSUS,
            -uses[folded(key[0])],
            key[0],
            WAYS_OF_MARKING.index(key[1]),
            key[2] == OTHER_RATER,
        ),
    )
    rows = [
        dict(zip(COLUMNS, key, strict=False)) | row
        for key in order
        for row in _rows(key[2], cases[key])
    ]
    _bootstrap.cache_clear()
    return pd.DataFrame(rows, columns=COLUMNS).round(4)


def _usual_ways(recordings: Sequence[Marks]) -> dict[str, str]:
    """Find how each rater mostly worked, for the recordings in which they marked nothing."""
    ways: dict[str, list[str]] = defaultdict(list)
    for marks in recordings:
        for rater, way in marks.made.items():
            ways[folded(rater)].append(way)
    return {rater: mode(own) for rater, own in ways.items()}


def _spans(marks: Sequence[Sequence[Any]]) -> NDArray:
    return np.array([mark[:3] for mark in marks], float).reshape(-1, 3)


def _rows(detector: str, cases: Sequence[tuple[list[Mark], list[Any]]]) -> Iterator[dict[str, Any]]:
    """Score one detector, or a second rater, under the usual rule and under the detector's own."""
    truths, predictions = ([_spans(case[side]) for case in cases] for side in (0, 1))
    parts = [
        subsets(
            np.array([m.strength for m in true], str), np.array([m.unclear for m in true], bool)
        )
        for true, _ in cases
    ]
    rules: list[MatchRule] = [DEFAULT_MIN_IOU]
    if detector in DETECTORS:
        rules.append(DETECTORS[detector].match_rule)
    too_few = f"An interval needs {FEWEST_RECORDINGS} recordings."
    for rule in dict.fromkeys(rules):
        min_iou = resolve(rule, truths, predictions)
        width = 2 if rule == "paper" else 3  # The paper's rule leaves out the direction.
        for subset in parts[0]:
            scores = [
                match(true[part[subset], :width], found, min_iou).score
                for true, found, part in zip(truths, predictions, parts, strict=True)
            ]
            row = {"match_rule": "paper" if rule == "paper" else "fixed", "min_iou": min_iou}
            row |= {"subset": subset, "note": too_few if len(cases) < FEWEST_RECORDINGS else ""}
            if detector == OTHER_RATER and subset == "all":
                row |= _kappa(cases).columns("strength_kappa")
            yield row | pool_scores(scores)


def _kappa(cases: Sequence[tuple[list[Mark], list[Mark]]]) -> Estimate:
    return strength_kappa(
        [
            [
                (one[a].strength, other[b].strength)
                for a, b in pair_up(_spans(one), _spans(other), DEFAULT_MIN_IOU)
                if one[a].is_graded and other[b].is_graded
            ]
            for one, other in cases
        ]
    )


def pool_scores(scores: Sequence[Score]) -> dict[str, float]:
    """Pool each recording's score, and give each figure an interval from resampling them."""
    bootstrap, names = _bootstrap(len(scores)), ("true", "found", "predicted", "correct")
    counts = np.array([[getattr(score, name) for name in names] for score in scores])
    true, found, predicted, correct = bootstrap.totals(counts).T
    fractions = {
        "recall": (found, true),
        "precision": (correct, predicted),
        "gtcr": (np.minimum(correct, found), found),
    }
    shares, estimates = [], {}
    for name, (part, whole) in fractions.items():
        shares.append(part / np.where(whole, whole, np.nan))
        estimates[name] = _no_narrower_than_counts(bootstrap.estimate(shares[-1]), whole[0])
    estimates["h"] = bootstrap.estimate(_h(np.array(shares)))
    if estimates["h"].low == estimates["h"].high:
        ends = np.nan_to_num([estimates[name] for name in fractions], nan=1)
        estimates["h"] = Estimate(*_h(ends).tolist())
    for end in ("start", "end"):
        errors = [np.abs(getattr(score, f"{end}_errors_s")) for score in scores]
        estimates[f"median_{end}_error_s"] = _median(errors, bootstrap)
    row: dict[str, float] = {"recordings": len(scores)}
    row |= dict(zip(names, counts.sum(axis=0).tolist(), strict=True))
    return row | {k: v for name, one in estimates.items() for k, v in one.columns(name).items()}


def _h(shares: NDArray) -> NDArray:
    """Take the harmonic mean down each column, which is 0 if a share is."""
    has_zero = (shares == 0).any(axis=0)
    return np.where(has_zero, 0, 3 / (1 / np.where(has_zero, 1, shares)).sum(axis=0))


def _no_narrower_than_counts(estimate: Estimate, count: float) -> Estimate:
    """Widen a share's interval to Wilson's. Recordings that all score 100 % would leave none."""
    if np.isnan(estimate.low + estimate.value):
        return Estimate(estimate.value)
    _, low, high = wilson(estimate.value, count)
    return Estimate(estimate.value, min(low, estimate.low), max(high, estimate.high))


def _median(errors: Sequence[NDArray], bootstrap: Bootstrap) -> Estimate:
    """Estimate the pooled median. Its interval is taken from each recording's histogram."""
    if not len(pooled := np.concatenate(errors)):
        return Estimate(np.nan)
    levels = np.unique(np.quantile(pooled, np.linspace(0, 1, 101), method="higher"))
    histograms = [
        np.bincount(np.searchsorted(levels, own), minlength=len(levels)) for own in errors
    ]
    below = bootstrap.totals(np.array(histograms)).cumsum(axis=1)
    medians = np.where(below[:, -1], levels[np.argmax(below >= below[:, -1:] / 2, axis=1)], np.nan)
    _, low, high = bootstrap.estimate(medians)
    median = float(np.median(pooled))
    return Estimate(median, float(np.minimum(low, median)), float(np.maximum(high, median)))
