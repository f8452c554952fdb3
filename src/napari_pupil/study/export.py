"""The folder of tables that `analyze` and `export` write for one recording."""

import shutil
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from napari_pupil.analysis import Analysis
from napari_pupil.analysis.summary import summarise
from napari_pupil.exams.endpoints import EndpointOptions
from napari_pupil.formats.anonymisation import NAMED, Sharing
from napari_pupil.formats.export import with_study_columns
from napari_pupil.formats.masking import cover_earlier_pictures
from napari_pupil.formats.writing import current_tables, write_tables
from napari_pupil.saving import published, replacing
from napari_pupil.study.cache import RecordingSummary, read_recording_summary

SUMMARY = "summary.json"
# The keys of `summary.json` that an anonymous export has, apart from those of the exam.
_SHARED_KEYS = {
    *("video", "software_version", "preset", "eyes", "frames", "lost_frames", "duration_s"),
    *("width_px", "height_px", "complete", "frames_by_status", "median_pupil_width_px"),
    *("median_limbus_width_px", "median_pupil_limbus_ratio", "reactions", "reactions_by_strength"),
    *("slow_narrowing", "annotated_reactions_by_rater", "reviewed_by", "messages"),
    *("reactions_rejected", "settings"),
}


def export_tables(
    analysis: Analysis,
    folder: Path,
    counting: EndpointOptions | None = None,
    sharing: Sharing = NAMED,
) -> list[Path]:
    """Write one recording's result tables and `summary.json`. Current ones are left as they are.

    Parameters
    ----------
    analysis
        The recording. Its file is only read.
    folder
        Where to write. An anonymous export replaces the earlier one there.
    counting
        Whose reactions count, and the other choices that endpoints depend on.
    sharing
        What the tables may disclose.

    Returns
    -------
    list of Path
        The new paths of files that were in the way, and were renamed.
    """
    counting = counting or EndpointOptions()
    with sharing.output(folder, [analysis.path]) as target:
        return _write(analysis, target, counting, sharing)


def _write(
    analysis: Analysis, folder: Path, counting: EndpointOptions, sharing: Sharing
) -> list[Path]:
    state = export_state(analysis, counting, sharing)
    if current := current_tables(published(folder) / SUMMARY, state):
        carry_over(current, folder)
        return []
    cover_earlier_pictures(analysis, folder)
    results, shown = exported_summary(analysis, counting, sharing), sharing.apply(analysis)
    tables = {
        "measurements": shown.measurements,
        "reactions": shown.reactions,
        "annotations": shown.annotations,
        "endpoints": pd.DataFrame([results.row]),
        **shown.exam.tables(),
    }
    for name, rows in results.tables.items():
        if rows and name not in tables:
            tables[name] = pd.DataFrame(rows)
    summary = summarise(shown)
    if sharing.anonymous:
        allowed = _SHARED_KEYS | shown.exam.summary().keys()
        summary = {key: value for key, value in summary.items() if key in allowed}
        summary["files"] = []
    summary |= {"fingerprint": shown.recording.fingerprint, "state": state}
    study = shown.settings.study
    files = {f"{stem}.csv": with_study_columns(table, study) for stem, table in tables.items()}
    return write_tables(files, folder / SUMMARY, summary)


def exported_summary(
    analysis: Analysis, counting: EndpointOptions, sharing: Sharing
) -> RecordingSummary:
    """Return a recording's endpoints and study tables, as they may be exported."""
    # An anonymous study is put together from both, so a batch's workers leave both in the cache.
    named = read_recording_summary(analysis, counting)
    if not sharing.anonymous:
        return named
    return read_recording_summary(analysis, sharing.counting(counting, named.raters), sharing)


def export_state(analysis: Analysis, counting: EndpointOptions, sharing: Sharing) -> str:
    """Hash all that an export depends on, to tell later whether it is current."""
    return sharing.hash(repr((analysis.state, counting, sharing)))


def carry_over(paths: Iterable[Path], folder: Path) -> None:
    """Copy current files of the earlier anonymous export into the one that is being built."""
    for path in paths:
        if path.parent != folder:
            with replacing(folder / path.name) as partial:
                shutil.copyfile(path, partial)
