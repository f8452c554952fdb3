"""The folder of tables that `analyze` and `export` write."""

import json
from pathlib import Path

from napari_pupil.analysis import Analysis
from napari_pupil.analysis.summary import summarise
from napari_pupil.formats.elan import write_elan
from napari_pupil.formats.writing import digest, replacing, set_aside, write_keeping

_SUMMARY = "summary.json"


def export_tables(analysis: Analysis, folder: Path) -> list[Path]:
    """Write the tables and the summary.

    A table in the folder that someone has edited, or that is of another video, is renamed instead
    of being overwritten. Gives the new paths of those.
    """
    tables = {
        "measurements.csv": analysis.measurements,
        "reactions.csv": analysis.reactions,
        "annotations.csv": analysis.annotations,
    }
    earlier = _read_summary(folder / _SUMMARY)
    ours = earlier.get("fingerprint") == analysis.file.fingerprint
    written = earlier.get("sha256", {}) if ours else {}
    kept = [set_aside(folder / _SUMMARY)] if (folder / _SUMMARY).exists() and not ours else []
    for name, table in tables.items():
        kept += write_keeping(table, folder / name, written.get(name))
    summary = summarise(analysis) | {
        "fingerprint": analysis.file.fingerprint,
        "sha256": {name: digest(folder / name) for name in tables},
    }
    with replacing(folder / _SUMMARY) as partial:
        partial.write_text(json.dumps(summary, indent=2, allow_nan=False) + "\n", encoding="utf-8")
    return kept


def _read_summary(path: Path) -> dict:
    try:
        summary = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return summary if isinstance(summary, dict) else {}


def export_annotations(analysis: Analysis, path: Path) -> list[Path]:
    """As CSV, XLSX or ELAN, by the path's ending. Gives the new path of a file that was there."""
    if path.suffix.lower() != ".eaf":
        return write_keeping(analysis.annotations, path)
    with replacing(path) as partial:
        write_elan(analysis, partial)
        return [set_aside(path)] if path.is_file() else []
