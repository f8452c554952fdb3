"""Export annotations, and add the study sheet's columns to a table."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from napari_pupil.analysis import Analysis
from napari_pupil.formats.annotations import write_elan
from napari_pupil.formats.writing import set_aside, write_keeping
from napari_pupil.saving import replacing


def with_study_columns(table: pd.DataFrame, study: Mapping[str, str]) -> pd.DataFrame:
    """Append a row of the study sheet to every row. A name that is taken gets `study_` first."""
    columns = {f"study_{name}" if name in table else name: value for name, value in study.items()}
    return pd.concat([table, pd.DataFrame(columns, table.index, dtype=str)], axis=1)


def export_annotations(analysis: Analysis, path: Path, rater: str | None = None) -> list[Path]:
    """Write a recording's annotations.

    Parameters
    ----------
    analysis
        The recording.
    path
        Its ending chooses CSV, XLSX or ELAN (`.eaf`).
    rater
        If given, only this rater's annotations are written.

    Returns
    -------
    list of Path
        The new path of a file that was in the way, if there was one.
    """
    if rater is not None:
        intervals = analysis.edits.marked(rater=rater)
        # The corrections stay, as the sizes of the marks are measured from them.
        analysis = analysis.snapshot(records=[*intervals, *analysis.edits.corrections.values()])
    if path.suffix.lower() != ".eaf":
        table = with_study_columns(analysis.annotations, analysis.settings.study)
        return write_keeping(table, path)
    with replacing(path) as partial:
        write_elan(analysis, partial)
        return [set_aside(path)] if path.is_file() else []
