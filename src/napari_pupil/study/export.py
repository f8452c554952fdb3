"""The folder of tables that `analyze` and `export` write for one recording."""

import shutil
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from napari_pupil.analysis import Analysis
from napari_pupil.analysis.summary import summarise
from napari_pupil.exams.endpoints import EndpointOptions
from napari_pupil.formats.anonymisation import NAMED, Sharing, as_sharing
from napari_pupil.formats.export import with_study_columns
from napari_pupil.formats.masking import cover_earlier_pictures
from napari_pupil.formats.writing import current_tables, write_tables
from napari_pupil.saving import published, replacing
from napari_pupil.study.cache import RecordingSummary, _work_out, read_recording_summary, state_of

SUMMARY = "summary.json"
# The keys of `summary.json` that an anonymous export has, apart from those of the exam.
_SHARED_KEYS = {
    *("video", "software_version", "preset", "eyes", "frames", "lost_frames", "duration_s"),
    *("width_px", "height_px", "complete", "frames_by_status", "median_pupil_width_px"),
    *("median_limbus_width_px", "median_pupil_limbus_ratio", "reactions", "reactions_by_strength"),
    *("slow_narrowing", "annotated_reactions_by_rater", "reviewed_by", "messages"),
    *("blinks", "stimuli", "unit", "rapd", "pupil_difference"),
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
    counting, sharing = counting or EndpointOptions(), as_sharing(sharing)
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
    shown = sharing.apply(analysis)
    results = shown_summary(analysis, counting, sharing)
    tables = {
        "measurements": shown.measurements,
        "reactions": shown.reactions,
        "annotations": shown.annotations,
        "endpoints": pd.DataFrame([results.row]),
        **(shown.pupillometry.tables() if shown.infrared else {}),
    }
    if phases := results.tables.get("phases"):
        tables["phases"] = pd.DataFrame(phases)
    summary = summarise(shown)
    if sharing.anonymous:
        summary = {key: value for key, value in summary.items() if key in _SHARED_KEYS}
        summary |= {"files": [], "settings": sharing.settings(shown.settings)}
    summary |= {"fingerprint": shown.recording.fingerprint, "state": state}
    study = shown.settings.study
    files = {f"{stem}.csv": with_study_columns(table, study) for stem, table in tables.items()}
    return write_tables(files, folder / SUMMARY, summary)


def shown_summary(
    analysis: Analysis, counting: EndpointOptions, sharing: Sharing
) -> RecordingSummary:
    if not sharing.anonymous:
        return read_recording_summary(analysis.path, counting, analysis)
    text = _work_out(sharing.apply(analysis), sharing.counting(counting)).model_dump_json()
    return RecordingSummary.model_validate_json(text)


def export_state(analysis: Analysis, counting: EndpointOptions, sharing: Sharing) -> str:
    """Hash all that an export depends on, to tell later whether it is current."""
    return sharing.hash(
        state_of(analysis.store, counting, sharing.cache_key, analysis.settings.blackouts)
    )


def carry_over(paths: Iterable[Path], folder: Path) -> None:
    """Copy current files of the earlier anonymous export into the one that is being built."""
    for path in paths:
        if path.parent != folder:
            with replacing(folder / path.name) as partial:
                shutil.copyfile(path, partial)
