"""The report on a study."""

import os
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from napari_pupil.analysis.summary import counted
from napari_pupil.reports import colours
from napari_pupil.reports.figures import styled
from napari_pupil.reports.html import embedded, heading, shown, write_page
from napari_pupil.reports.methods import methods_paragraphs
from napari_pupil.reports.recording import REPORT
from napari_pupil.signals import runs
from napari_pupil.study.cohort import Cohort, CohortMember

COHORT_REPORT = "cohort.html"
_TITLES = {"surgery": "Operations", "infrared": "Light reflexes", "": "Without results"}
_MOST_GROUPS = 12


def write_cohort_report(
    cohort: Cohort, path: Path, pages: Path, coming: Collection[Path] = ()
) -> list[Path]:
    """It links to the reports under `pages` that exist, or whose folders are `coming`."""
    table, members = cohort.table(), cohort.members
    presets = np.array([member.row.get("preset", "") for member in members])
    parts = []
    for preset, title in _TITLES.items():
        chosen = np.flatnonzero(presets == preset)
        if not len(chosen):
            continue
        some, rows = [members[n] for n in chosen.tolist()], table.iloc[chosen]
        measures = _measures(preset, rows)
        about = ["study_id", "group", "eye", "status", "measured_share", "calibration"]
        columns = [
            *about,
            *measures,
            "rapd_weaker_eye",
            "reactions",
            "reactions_by",
            "reviewed_by",
            "reason",
            "error",
        ]
        columns = [name for name in columns if name in rows and rows[name].map(shown).any()]
        groups = _groups(rows)
        parts.append(
            {
                "title": title,
                "columns": columns,
                "figure": embedded(_distributions(rows, groups, measures)) if measures else "",
                "groups": _by_group(rows, groups, measures),
                "rows": [
                    _row(member, cells, pages, path.parent, member.folder in coming)
                    for member, cells in zip(
                        some, rows[columns].to_numpy(object).tolist(), strict=True
                    )
                ],
            }
        )
    statuses = Counter(member.row["status"] for member in members)
    return write_page(
        path,
        "cohort.html",
        title=f"Study of {counted(len(members), 'recording')}",
        headline=", ".join(f"{n:,} {status}" for status, n in statuses.items())
        + ". Click a heading to sort.",
        notes=cohort.warnings(),
        parts=parts,
        methods=methods_paragraphs([member.summary for member in members if member.summary]),
    )


def _measures(preset: str, rows: pd.DataFrame) -> list[str]:
    def known(name: str) -> bool:
        return name in rows and bool(rows[name].notna().any())

    if preset == "surgery":
        units = ["mm"] * known("start_mm")
        if not units or rows["start_mm"].count() < rows["start_ratio"].count():
            units.append("ratio")
        names = [
            f"{size}_{unit}" for unit in units for size in ("start", "smallest", "largest_drop")
        ]
        names += ["time_under_threshold_s", "reactions_per_min", "strongest_size"]
    else:
        sizes = ("baseline_mm", "amplitude_percent", "latency_s")
        names = [
            "rapd_score",
            *(f"{eye}{size}" for size in sizes for eye in ("", "right_", "left_")),
        ]
    return [name for name in names if known(name)]


def _groups(rows: pd.DataFrame) -> pd.Series:
    groups = rows.get("group", pd.Series("", rows.index)).fillna("")
    groups = groups.mask(groups == "", "no group" if (groups != "").any() else "all")
    return groups.where(groups.isin(groups.value_counts().index[:_MOST_GROUPS]), "other groups")


def _by_group(rows: pd.DataFrame, groups: pd.Series, measures: Sequence[str]) -> pd.DataFrame:
    def spread(values: pd.Series) -> str:
        low, middle, high = values.astype(float).quantile([0.25, 0.5, 0.75]).map(shown)
        return f"{middle} ({low} to {high}), n = {values.count()}" if values.count() else ""

    summary = [
        {"group: median (quartiles)": name} | {m: spread(part[m]) for m in measures}
        for name, part in rows.groupby(groups)
    ]
    return pd.DataFrame(summary)


def _distributions(rows: pd.DataFrame, groups: pd.Series, measures: Sequence[str]) -> Figure:
    names, jitter = sorted(set(groups)), np.random.default_rng(0)
    lines = -(-len(measures) // 3)
    with styled():
        figure = Figure(figsize=(10, lines * (0.9 + 0.3 * len(names))), layout="constrained")
        grid = figure.subplots(lines, 3, sharey=True, squeeze=False).ravel()
        for axes, measure in zip(grid, measures, strict=False):
            values = [rows.loc[groups == name, measure].dropna().to_numpy(float) for name in names]
            axes.boxplot(
                values,
                orientation="horizontal",
                widths=0.6,
                showfliers=False,
                manage_ticks=False,
                medianprops={"color": "black"},
            )
            for place, some in enumerate(values, 1):
                axes.plot(
                    some,
                    place + jitter.uniform(-0.2, 0.2, len(some)),
                    ".",
                    color=colours.LIMBUS,
                    alpha=0.7,
                )
            axes.set_xlabel(heading(measure))
            axes.locator_params("x", nbins=5)
        for axes in grid[len(measures) :]:
            axes.set_visible(False)
        grid[0].set_yticks(range(1, len(names) + 1), [name[:24] for name in names])
        grid[0].set_ylim(len(names) + 0.6, 0.4)
    return figure


def _row(
    member: CohortMember, cells: list[Any], pages: Path, here: Path, coming: bool
) -> dict[str, Any]:
    page = pages / member.folder / REPORT
    link = (
        "./" + quote(os.fsencode(Path(os.path.relpath(page, here)).as_posix()))
        if coming or page.is_file()
        else ""
    )
    return {
        "name": member.folder.as_posix(),
        "link": link,
        "failed": bool(member.error),
        "cells": cells,
        "lines": _small_curves(member),
    }


def _small_curves(member: CohortMember) -> list[tuple[str, str]]:
    """Polylines of 120 x 26. Operations share one scale, from 0.2 to 1 of the limbus."""
    if member.summary is None or np.isnan(curves := np.array(member.summary.curves, float)).all():
        return []
    infrared = member.row["preset"] == "infrared"
    low, high = (0.9 * np.nanmin(curves), 1.05 * np.nanmax(curves)) if infrared else (0.2, 1)
    sides = member.summary.settings.eye_names(2)
    x = np.linspace(0, 120, curves.shape[1])
    lines = []
    for side, y in zip(sides, 25 - 24 * (curves - low) / (high - low), strict=False):
        colour = colours.SIDES[side] if len(curves) == 2 else colours.PUPIL
        for start, stop in runs(~np.isnan(y)):
            points = zip(x[start:stop].tolist(), y[start:stop].tolist(), strict=True)
            lines.append((colour, " ".join(f"{a:.0f},{b:.1f}" for a, b in points)))
    return lines
