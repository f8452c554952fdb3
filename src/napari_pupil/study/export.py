"""The folder of tables that `analyze` and `export` write for one recording."""

from pathlib import Path

import pandas as pd

from napari_pupil.analysis import Analysis
from napari_pupil.analysis.summary import summarise
from napari_pupil.exams.endpoints import EndpointOptions
from napari_pupil.formats.anonymisation import shown_name
from napari_pupil.formats.export import is_current, with_study_columns, write_tables
from napari_pupil.segmentation.model_file import MODEL_NAMES
from napari_pupil.study.cache import read_recording_summary, state_of

SUMMARY = "summary.json"


def shown_settings(analysis: Analysis, anonymous: bool) -> dict:
    """A model's path may hold a user's or a patient's name; its hash says which one it is."""
    settings = analysis.settings.model_dump(mode="json")
    if anonymous and settings["run"] and settings["run"]["model"] not in MODEL_NAMES:
        settings["run"]["model"] = "a model file"
    return settings


def export_tables(
    analysis: Analysis,
    folder: Path,
    counting: EndpointOptions | None = None,
    anonymous: bool = False,
) -> list[Path]:
    """Gives the new paths of files that were in the way. Current tables are left as they are."""
    counting, name = (
        counting or EndpointOptions(),
        shown_name(analysis.name, analysis.settings.study, anonymous),
    )
    analysis.make_file()
    state = state_of(analysis.store, counting, anonymous)
    if is_current(folder / SUMMARY, state):
        return []
    digest = read_recording_summary(analysis.path, counting, analysis)
    tables = {
        "measurements": analysis.measurements,
        "reactions": analysis.reactions,
        "annotations": analysis.annotations,
        "endpoints": pd.DataFrame([digest.row]),
        **(analysis.pupillometry.tables() if analysis.infrared else {}),
    }
    if phases := digest.tables.get("phases"):
        tables["phases"] = pd.DataFrame(phases)
    about = summarise(analysis) | {
        "video": name,
        "files": [] if anonymous else digest.names,
        "settings": shown_settings(analysis, anonymous),
        "fingerprint": digest.fingerprint,
        "state": state,
    }
    study = analysis.settings.study
    named = {f"{stem}.csv": with_study_columns(table, study) for stem, table in tables.items()}
    return write_tables(named, folder / SUMMARY, about)
