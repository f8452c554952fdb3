"""Folders of tables, which are written again without losing what someone changed in them."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from napari_pupil.analysis import Analysis
from napari_pupil.formats.elan import write_elan
from napari_pupil.formats.writing import digest, set_aside, write_keeping
from napari_pupil.saving import replacing


def write_tables(
    tables: Mapping[str, pd.DataFrame], summary: Path, about: dict[str, Any]
) -> list[Path]:
    """Write tables beside a JSON `summary`, which holds `about` and each table's hash.

    A table that someone has edited, or that was written for another `about["fingerprint"]`, is
    renamed instead of being overwritten. Gives the new paths of those.
    """
    folder, earlier = summary.parent, read_summary(summary)
    ours = earlier.get("fingerprint") == about["fingerprint"]
    written = earlier["sha256"] if ours else {}
    kept = [set_aside(summary)] if summary.exists() and not ours else []
    for name, table in tables.items():
        kept += write_keeping(table, folder / name, written.get(name))
    for stale in _unchanged(folder, written).keys() - tables.keys():
        (folder / stale).unlink()
    hashes = {"sha256": {name: digest(folder / name) for name in tables}}
    with replacing(summary) as partial:
        text = json.dumps(about | hashes, indent=2, allow_nan=False)
        partial.write_text(text + "\n", encoding="utf-8")
    return kept


def read_summary(path: Path) -> dict[str, Any]:
    """Empty unless it is one of ours."""
    try:
        summary = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return summary if isinstance(summary, dict) and isinstance(summary.get("sha256"), dict) else {}


def _unchanged(folder: Path, hashes: Mapping[str, str]) -> dict[str, str]:
    tables = (path for path in folder.glob("*.csv") if path.name in hashes)
    return {path.name: hashes[path.name] for path in tables if digest(path) == hashes[path.name]}


def is_current(summary: Path, state: str) -> bool:
    """Whether the tables were written in this state, and are all still as they were written."""
    earlier = read_summary(summary)
    return (
        earlier.get("state") == state
        and _unchanged(summary.parent, earlier["sha256"]) == earlier["sha256"]
    )


def with_study_columns(table: pd.DataFrame, study: Mapping[str, str]) -> pd.DataFrame:
    """After the table's own, which keep their names."""
    columns = {f"study_{name}" if name in table else name: value for name, value in study.items()}
    return pd.concat([table, pd.DataFrame(columns, table.index, dtype=str)], axis=1)


def export_annotations(analysis: Analysis, path: Path) -> list[Path]:
    """As CSV, XLSX or ELAN, by the path's ending. Gives the new path of a file that was there."""
    if path.suffix.lower() != ".eaf":
        return write_keeping(
            with_study_columns(analysis.annotations, analysis.settings.study), path
        )
    with replacing(path) as partial:
        write_elan(analysis, partial)
        return [set_aside(path)] if path.is_file() else []
