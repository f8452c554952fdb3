"""Whose annotations are the truth, and which reactions take part in a score."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from napari_pupil.analysis import Analysis, open_analysis
from napari_pupil.errors import PupilError
from napari_pupil.formats.annotations import read_intervals
from napari_pupil.reactions.scoring import match, spans
from napari_pupil.storage.location import is_analysis
from napari_pupil.storage.records import CONSENSUS


@dataclass(frozen=True)
class Truth:
    """One rater's reactions, and the limits that anyone has set."""

    reactions: pd.DataFrame
    windows: NDArray
    exclusions: NDArray

    @classmethod
    def from_annotations(cls, annotations: pd.DataFrame, rater: str) -> "Truth":
        kind = annotations["kind"]
        limits = (spans(annotations[kind == name]) for name in ("window", "excluded"))
        everything = cls(
            annotations[(kind == "reaction") & (annotations["rater"] == rater)], *limits
        )
        return cls(
            everything.counted(everything.reactions), everything.windows, everything.exclusions
        )

    def counted(self, reactions: pd.DataFrame) -> pd.DataFrame:
        """The reactions whose middle is in a window (if there is one) and in no exclusion."""
        middle = spans(reactions).mean(axis=1)[:, None]
        in_window, excluded = (
            ((limits[:, 0] <= middle) & (middle <= limits[:, 1])).any(axis=1)
            for limits in (self.windows, self.exclusions)
        )
        return reactions[(in_window | (len(self.windows) == 0)) & ~excluded]


@dataclass(frozen=True, order=True)
class Outcome:
    """A true reaction that was hit or missed, or a detection that is a false alarm."""

    start_frame: int
    end_frame: int
    result: str


def outcomes(truth: pd.DataFrame, predicted: pd.DataFrame, min_iou: float) -> list[Outcome]:
    matching = match(spans(truth), spans(predicted), min_iou)
    parts = {
        "hit": truth[matching.found],
        "miss": truth[~matching.found],
        "false alarm": predicted[~matching.correct],
    }
    return sorted(
        Outcome(int(first), int(last), result)
        for result, part in parts.items()
        for first, last in zip(part["start_frame"], part["end_frame"], strict=True)
    )


def choose_rater(raters: list[str], wanted: str | None, source: Path) -> str:
    """The one asked for, else the consensus, else the only one. Pooling would count twice."""
    if wanted is not None:
        fitting = [r for r in raters if r == wanted] or [
            r for r in raters if r.lower() == wanted.lower()
        ]
        if len(fitting) != 1:
            raise PupilError(
                f"{source}: no rater {wanted!r}; it has: {', '.join(raters) or 'none'}"
            )
        return fitting[0]
    if CONSENSUS not in raters and len(raters) > 1:
        names = ", ".join(rater or "(no name)" for rater in raters)
        raise PupilError(f"{source}: holds several raters; choose one with --rater: {names}")
    return CONSENSUS if CONSENSUS in raters else "".join(raters)


def truth_of(analysis: Analysis, rater: str | None) -> Truth:
    chosen = choose_rater(analysis.edits.raters(), rater, analysis.path)
    return Truth.from_annotations(analysis.annotations, chosen)


def read_comparison(
    truth: Path,
    predicted: Path,
    rater: str | None = None,
    times: NDArray | None = None,
    fps: float | None = None,
    observation: str | None = None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The true and the predicted reactions that count. From a `.pupil` file, `predicted` takes
    the detections."""
    analyses = {path: open_analysis(path) for path in (truth, predicted) if is_analysis(path)}
    if times is None:
        times = next((analysis.times for analysis in analyses.values()), None)
    if truth in analyses:
        known = truth_of(analyses[truth], rater)
    else:
        table = read_intervals(truth, times, fps, observation)
        raters = np.unique(table.loc[table["kind"] == "reaction", "rater"]).tolist()
        if len(table) and not raters and table["name"].any() and "window" not in set(table["kind"]):
            raise PupilError(
                f"{truth}: none of its labels is a reaction; such a label has 'reaction', "
                "'constriction' or 'dilation' in it"
            )
        known = Truth.from_annotations(table, choose_rater(raters, rater, truth))
    if predicted in analyses:
        found = analyses[predicted].reactions
    else:
        table = read_intervals(predicted, times, fps, observation)
        found = table[table["kind"] == "reaction"]
    return known.reactions, known.counted(found)
