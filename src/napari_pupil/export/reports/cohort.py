"""Write a study's results: the tables, the figures, the workbook and the HTML report."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
import pandas as pd

from napari_pupil.errors import Progress, count_of
from napari_pupil.exams import Exam
from napari_pupil.export import colours
from napari_pupil.export.figures.study import endpoint_figures, score_figures, time_figures
from napari_pupil.export.figures.style import FORMATS, to_bytes
from napari_pupil.export.files import REPORT, workbook_bytes
from napari_pupil.export.glossary import glossary_table, shown
from napari_pupil.export.reports import result_words
from napari_pupil.export.reports.html import embedded, write_page
from napari_pupil.export.reports.methods import methods_paragraphs, statistics_paragraphs
from napari_pupil.export.reports.result_words import without_empty_columns
from napari_pupil.export.tables import write_cohort, write_study_files
from napari_pupil.presets import PRESETS
from napari_pupil.signals import runs
from napari_pupil.study.cohort import Cohort, CohortMember
from napari_pupil.study.results import LONG_TABLE, StudyResults
from napari_pupil.study.review import account

WORKBOOK, _LISTING = "cohort.xlsx", "results.json"
_FIRST_COLUMNS = ("study_id", "group", "eye", "status", "measured_share", "calibration")
_LAST_COLUMNS = ("rapd_weaker_eye", "reactions", "reactions_by", "reviewed_by", "reason", "error")
_MAX_LISTED_ENDPOINTS = 12


def write_results(
    results: StudyResults, page: Path, progress: Progress = lambda *_: None
) -> list[Path]:
    """Write the report on a study, and beside it the tables, the workbook and `figures`."""
    cohort, tables = results.cohort, results.tables()
    files: dict[str, pd.DataFrame | bytes] = {f"{name}.csv": t for name, t in tables.items()}
    files[WORKBOOK] = _workbook(cohort, tables)
    topics = {
        "groups": endpoint_figures(results),
        "time": time_figures(results),
        "scores": score_figures(results),
    }
    figures: dict[str, list[dict[str, Any]]] = {topic: [] for topic in topics}
    drawings = [(topic, *named) for topic, own in topics.items() for named in own.items()]
    for done, (topic, name, drawing) in enumerate(drawings):
        progress(done, len(drawings))
        figure = drawing.draw()
        rendered = {kind: to_bytes(figure, kind) for kind in FORMATS}
        files |= {f"figures/{name}.{kind}": contents for kind, contents in rendered.items()}
        files[f"figures/{name}.csv"] = drawing.numbers()
        about = {"name": name, "caption": drawing.caption, "inches": figure.get_figwidth()}
        figures[topic].append(about | {"image": embedded(rendered["png"])})
    renamed = write_cohort(cohort, page.parent) + write_study_files(
        cohort, files, page.parent / _LISTING
    )
    summaries = [summary for section in results.sections for summary in section.summaries]
    return renamed + write_page(
        page,
        "cohort.html",
        title=f"Study of {count_of(len(cohort.members), 'recording')}",
        account=" ".join([account(cohort), *results.column_notes]),
        notes=cohort.warnings(),
        figures=figures,
        differences=[
            (section.exam.title, section.grouping.column, without_empty_columns(table))
            for section in results.sections
            if len(table := result_words.readable_differences(results, section))
        ],
        groups=[
            (section.exam.title, without_empty_columns(table))
            for section in results.sections
            if len(table := result_words.readable_groups(results, section))
        ],
        scores=without_empty_columns(result_words.readable_scores(results)),
        review=without_empty_columns(result_words.readable_review(results)),
        sections=_listings(cohort, page.parent),
        methods=[*methods_paragraphs(summaries), *statistics_paragraphs(results)],
    )


def _workbook(cohort: Cohort, results: dict[str, pd.DataFrame]) -> bytes:
    tables = {name.removesuffix(".csv"): table for name, table in cohort.tables.items()} | results
    tables = {name: table for name, table in tables.items() if len(table)}
    own_columns = {column for member in cohort.members for column in member.study}
    tables["columns"] = glossary_table(tables, own_columns)
    tables.pop(LONG_TABLE, None)  # In a large study it would take longer than all the rest.
    return workbook_bytes(tables)


def _listings(cohort: Cohort, folder: Path) -> list[dict[str, Any]]:
    """Describe the table of each exam's recordings, and that of the recordings without results."""
    table, members = cohort.tables["cohort.csv"], cohort.members
    exams = {name: preset.exam for name, preset in PRESETS.items()}
    titles = [exams[p].title if (p := m.row.get("preset")) else "Without results" for m in members]
    listings = []
    for title in dict.fromkeys([*(exam.title for exam in exams.values()), *titles]):
        if chosen := [number for number, own in enumerate(titles) if own == title]:
            exam = exams.get(members[chosen[0]].row.get("preset", ""))
            listing = _listing(exam, [members[n] for n in chosen], table.iloc[chosen], folder)
            listings.append(listing | {"title": title})
    return listings


def _listing(
    exam: type[Exam] | None, members: Sequence[CohortMember], rows: pd.DataFrame, folder: Path
) -> dict[str, Any]:
    measures = exam.main_endpoints(rows)[:_MAX_LISTED_ENDPOINTS] if exam else []
    wanted = dict.fromkeys([*_FIRST_COLUMNS, *measures, *_LAST_COLUMNS])
    columns = [name for name in wanted if name in rows and rows[name].map(shown).any()]
    return {
        "columns": columns,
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
