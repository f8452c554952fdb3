"""The HTML report on a study."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
import pandas as pd

from napari_pupil.exams import Exam
from napari_pupil.presets import PRESETS
from napari_pupil.reports import colours
from napari_pupil.reports.figures import distributions_figure
from napari_pupil.reports.html import embedded, heading, shown, write_page
from napari_pupil.reports.methods import methods_paragraphs
from napari_pupil.reports.recording import REPORT
from napari_pupil.signals import runs
from napari_pupil.study.cohort import Cohort
from napari_pupil.study.member import CohortMember
from napari_pupil.wording import count_of

COHORT_REPORT = "cohort.html"
_MAX_GROUPS = 12
_FIRST_COLUMNS = ("study_id", "group", "eye", "status", "measured_share", "calibration")
_LAST_COLUMNS = ("rapd_weaker_eye", "reactions", "reactions_by", "reviewed_by", "reason", "error")


def write_cohort_report(cohort: Cohort, path: Path) -> list[Path]:
    """Write the report on a study, with a section for each exam.

    Parameters
    ----------
    cohort
        The study, as `Cohort.for_export` gives it.
    path
        The page to write. It links to the recordings' reports in the folders beside it.

    Returns
    -------
    list of Path
        The new path of a file that was in the way, if there was one.
    """
    table, members = cohort.table(), cohort.members
    exams = {name: preset.exam for name, preset in PRESETS.items()}
    member_exams = [exams.get(member.row.get("preset", "")) for member in members]
    sections = []
    for exam in dict.fromkeys([*exams.values(), None]):
        if chosen := [number for number, own in enumerate(member_exams) if own is exam]:
            own_members = [members[number] for number in chosen]
            sections.append(_section(exam, own_members, table.iloc[chosen], path.parent))
    return write_page(
        path,
        "cohort.html",
        title=f"Study of {count_of(len(members), 'recording')}",
        statuses=Counter(member.row["status"] for member in members),
        notes=cohort.warnings(),
        sections=sections,
        methods=methods_paragraphs([member.summary for member in members if member.summary]),
    )


def _section(
    exam: type[Exam] | None, members: Sequence[CohortMember], rows: pd.DataFrame, folder: Path
) -> dict[str, Any]:
    def with_values(names: Sequence[str]) -> list[str]:
        return [
            name for name in dict.fromkeys(names) if name in rows and rows[name].map(shown).any()
        ]

    measures, groups = with_values(exam.main_endpoints(rows) if exam else []), _groups(rows)
    columns = with_values([*_FIRST_COLUMNS, *measures, *_LAST_COLUMNS])
    figure = measures and distributions_figure({heading(m): rows[m] for m in measures}, groups)
    return {
        "title": exam.title if exam else "Without results",
        "columns": columns,
        "figure": embedded(figure) if figure else "",
        "groups": _quartiles(rows, groups, measures),
        "rows": [
            {
                "name": member.folder.as_posix(),
                "link": _link(member, folder),
                "failed": bool(member.error),
                "cells": cells,
                "lines": _small_curves(member, exam),
            }
            for member, cells in zip(members, rows[columns].to_numpy(object).tolist(), strict=True)
        ],
    }


def _groups(rows: pd.DataFrame) -> pd.Series:
    groups = rows.get("group", pd.Series("", rows.index)).fillna("")
    groups = groups.mask(groups == "", "no group" if (groups != "").any() else "all")
    return groups.where(groups.isin(groups.value_counts().index[:_MAX_GROUPS]), "other groups")


def _quartiles(rows: pd.DataFrame, groups: pd.Series, measures: Sequence[str]) -> pd.DataFrame:
    def describe(values: pd.Series) -> str:
        low, median, high = values.astype(float).quantile([0.25, 0.5, 0.75]).map(shown)
        return f"{median} ({low} to {high}), n = {values.count()}" if values.count() else ""

    return pd.DataFrame(
        {"group: median (quartiles)": name} | {m: describe(group[m]) for m in measures}
        for name, group in rows.groupby(groups)
    )


def _link(member: CohortMember, folder: Path) -> str:
    page = member.folder / REPORT
    return "./" + quote(os.fsencode(page.as_posix())) if (folder / page).is_file() else ""


def _small_curves(member: CohortMember, exam: type[Exam] | None) -> list[tuple[str, str]]:
    """Return the colour and the points of each polyline, in a picture of 120 x 26."""
    if member.summary is None or exam is None:
        return []
    curves = np.array(member.summary.curves, float)
    if np.isnan(curves).all():
        return []
    low, high = exam.overview_range or (0.9 * np.nanmin(curves), 1.05 * np.nanmax(curves))
    sides, x = member.summary.settings.eye_names(2), np.linspace(0, 120, curves.shape[1])
    lines = []
    for side, y in zip(sides, 25 - 24 * (curves - low) / (high - low), strict=False):
        colour = colours.SIDES[side] if len(curves) == 2 else colours.PUPIL
        for start, stop in runs(~np.isnan(y)):
            points = zip(x[start:stop].tolist(), y[start:stop].tolist(), strict=True)
            lines.append((colour, " ".join(f"{a:.0f},{b:.1f}" for a, b in points)))
    return lines
