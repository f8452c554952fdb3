"""Account for every recording of a study, and rank them by their need of review."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from napari_pupil.errors import count_of
from napari_pupil.exams.endpoints import Row
from napari_pupil.storage.names import find_name
from napari_pupil.study.cohort import Cohort, CohortMember

# Smaller shares of the frames are usual, and are not named as a reason.
_WORTH_NAMING = 0.1
# With this many open verdicts, they add half of the most that they can, which is the second number.
_MANY_VERDICTS, _VERDICTS_WEIGHT = 10, 0.4
# What a rater has seen already needs less attention.
_AFTER_REVIEW = 0.25
_FIGURES = ("measured_share", "low_confidence_share", "open_verdicts", "open_differences")


class Need(NamedTuple):
    """How much a recording needs review, from 0 upwards, and why."""

    score: float
    reasons: str


def is_reviewed(member: CohortMember) -> bool:
    """Tell whether a rater has reviewed a recording, and none of its verdicts is open."""
    return bool(member.row.get("reviewed_by")) and not member.row["open_verdicts"]


def has_reviewed(rater: str, member: CohortMember) -> bool:
    return find_name(rater, reviewers(member)) is not None


def reviewers(member: CohortMember) -> list[str]:
    return [name for name in member.row.get("reviewed_by", "").split(", ") if name]


def waiting_for(members: Sequence[CohortMember], rater: str, blind: bool) -> list[CohortMember]:
    """List the recordings left to a rater, with the neediest first unless the rater is blind."""
    included = [member for member in members if not member.exclusion]
    if blind:
        return [member for member in included if not has_reviewed(rater, member)]
    waiting = [m for m in included if not (has_reviewed(rater, m) and is_reviewed(m))]
    return sorted(waiting, key=lambda member: need_of_review(member).score, reverse=True)


def need_of_review(member: CohortMember) -> Need:
    """Add up the shares of unmeasured and of doubtful frames, and a term for open verdicts."""
    if member.exclusion:
        return Need(math.nan, "")
    # An exam from outside may not say how much it measured.
    row: Row = {"measured_share": 1} | member.row
    row |= {name: 0 for name in _FIGURES if pd.isna(row[name])}
    missing = 1 - row["measured_share"]
    verdicts, differences = row["open_verdicts"], row["open_differences"]
    score = (missing + row["low_confidence_share"]) * (_AFTER_REVIEW if is_reviewed(member) else 1)
    score += _VERDICTS_WEIGHT * (verdicts + differences) / (verdicts + differences + _MANY_VERDICTS)
    reasons = {
        f"only {row['measured_share']:.0%} measured": missing >= _WORTH_NAMING,
        f"low confidence in {row['low_confidence_share']:.0%}": row["low_confidence_share"]
        >= _WORTH_NAMING,
        count_of(verdicts, "open verdict"): verdicts,
        count_of(differences, "difference") + " between raters": differences,
    }
    return Need(round(score, 3), "; ".join(reason for reason, holds in reasons.items() if holds))


def review_table(cohort: Cohort) -> pd.DataFrame:
    """Make the rows of ``review.csv``, with the recording that most needs review first."""
    rows = [
        {
            "recording": member.folder.as_posix(),
            "study_id": member.study.get("study_id", ""),
            "status": member.row["status"],
            "included": not member.exclusion,
            "excluded_because": ": ".join(filter(None, (member.exclusion, member.error))),
            "reviewed_by": member.row.get("reviewed_by", ""),
            **dict(zip(("need_of_review", "review_because"), need_of_review(member), strict=True)),
            **{name: member.row.get(name, math.nan) for name in _FIGURES},
            "reviewed": is_reviewed(member),
        }
        for member in cohort.members
    ]
    table = pd.DataFrame(rows).astype({"open_verdicts": "Int64", "open_differences": "Int64"})
    return table.sort_values("need_of_review", ascending=False, kind="stable", ignore_index=True)


def account(cohort: Cohort) -> str:
    """Say how many recordings there are, and how many are analysed, excluded and reviewed."""
    members = cohort.members
    finished = sum(member.row["status"] == "finished" for member in members)
    included = [member for member in members if not member.exclusion]
    causes = pd.Series(
        [m.exclusion.partition(":")[0] for m in members if m.exclusion]
    ).value_counts()
    left_out = ", ".join(f"{count:,} {cause}" for cause, count in causes.items())
    reviewed = sum(map(is_reviewed, included))
    patients = count_of(len({member.patient for member in included}), "patient")
    return (
        f"Analysed: {finished:,} of {count_of(len(members), 'recording')}. The results rest on "
        f"{len(included):,}, from {patients}. Reviewed: {reviewed:,} of those {len(included):,}."
        + (f" Left out: {left_out}." if left_out else "")
        + (f" {_who_is_a_patient(included)}" if included else "")
    )


def _who_is_a_patient(members: Sequence[CohortMember]) -> str:
    columns = [member.patient_column for member in members]
    if not any(columns):
        return "No column names the patient, so each recording or study ID counts as one."
    text = f"The patient is the column {' or '.join(dict.fromkeys(filter(None, columns)))}"
    if empty := columns.count(""):
        text += f"; it is empty for {count_of(empty, 'recording')}, each counted as a patient"
    return f"{text}."
