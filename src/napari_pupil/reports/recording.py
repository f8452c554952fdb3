"""The report on one recording."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from napari_pupil.analysis import Analysis
from napari_pupil.analysis.doubts import find_doubts
from napari_pupil.analysis.summary import headline, messages, preset_words
from napari_pupil.exams.endpoints import EndpointOptions
from napari_pupil.formats.anonymisation import NAMED, Sharing
from napari_pupil.formats.masking import cover_earlier_pictures, picture_source
from napari_pupil.formats.writing import signed_source
from napari_pupil.reports.figures import recording_figure, trials_figure
from napari_pupil.reports.html import embedded, write_page
from napari_pupil.reports.methods import methods_paragraphs
from napari_pupil.reports.overlay import still
from napari_pupil.saving import published
from napari_pupil.storage.location import VideoNotFoundError
from napari_pupil.study.export import carry_over, export_state, shown_summary

REPORT = "report.html"
_EVEN_FRAMES, _DOUBTS, _MOST_REACTIONS = 18, 6, 200
_PICTURE_WIDTH = 194


def write_report(
    analysis: Analysis, path: Path, counting: EndpointOptions, sharing: Sharing = NAMED
) -> list[Path]:
    """Gives the new path of a file that was in the way. A current report is left as it is."""
    state = export_state(analysis, counting, sharing)
    if (signed_source(published(path)) or {}).get("state") == state:
        carry_over([published(path)], path.parent)
        return []
    cover_earlier_pictures(analysis, path.parent)
    digest = shown_summary(analysis, counting, sharing)
    analysis = sharing.apply(analysis)
    reactions = pd.DataFrame(digest.tables.get("reactions", []), columns=analysis.reactions.columns)
    figures = [
        recording_figure(analysis, reactions),
        trials_figure(analysis) if analysis.infrared else None,
    ]
    notes, sheets, pairs = messages(analysis), {}, []
    try:
        sheets, pairs = (
            _contact_sheets(analysis, sharing),
            _before_and_after(analysis, reactions, sharing),
        )
    except VideoNotFoundError:
        notes, state = (
            [*notes, "The video was not found, so this report has no pictures of it."],
            "",
        )
    if len(reactions) > _MOST_REACTIONS:
        notes.append(f"The {_MOST_REACTIONS} largest of {len(reactions)} reactions are pictured.")
    annotations = analysis.annotations[
        ["kind", "name", "start_s", "end_s", "direction", "strength", "rater", "note"]
    ]
    tables = {
        name.capitalize(): pd.DataFrame(digest.tables.get(name, []))
        for name in ("phases", "reflexes")
    }
    tables = {name: table.dropna(axis=1, how="all") for name, table in tables.items()}
    hidden = ("reason", "rapd_finding", "status", "preset")
    return write_page(
        path,
        "recording.html",
        picture_source(analysis) | {"state": state},
        title=analysis.name,
        notes=notes,
        headline=f"{preset_words(analysis).capitalize()}: {headline(analysis)}",
        figures=[embedded(figure) for figure in figures if figure],
        findings=analysis.pupillometry.findings(with_formula=True) if analysis.infrared else [],
        summary={k: v for k, v in digest.row.items() if k not in hidden}
        | {f"{k} ": v for k, v in analysis.settings.study.items()},
        reason=digest.row["reason"],
        tables=tables | {"Annotations": annotations},
        sheets=sheets,
        reactions=pairs,
        methods=" ".join(methods_paragraphs([digest])),
        settings=json.dumps(sharing.settings(analysis.settings), indent=2, ensure_ascii=False),
    )


def _picture(analysis: Analysis, frame: int, sharing: Sharing) -> str:
    height, width = analysis.shape
    return embedded(
        still(
            analysis,
            frame,
            max(round(_PICTURE_WIDTH * len(analysis.tracks) * height / width), 16),
            sharing,
        )
    )


def _contact_sheets(analysis: Analysis, sharing: Sharing) -> dict[str, list[tuple[str, str]]]:
    included = np.flatnonzero(~analysis.tracks[0].trace.excluded)
    even = [part[len(part) // 2] for part in np.array_split(included, _EVEN_FRAMES) if len(part)]
    doubts = [
        doubt
        for track in analysis.tracks
        for doubt in find_doubts(track.frame_table)[: _DOUBTS // len(analysis.tracks)]
    ]
    status = analysis.tracks[0].frame_table["status"]
    chosen = {
        "At even times": [(int(f), str(status.iat[f]).replace("measured", "")) for f in even],
        "The most doubtful frames": [(doubt.worst_frame, doubt.reason) for doubt in doubts],
    }
    return {
        heading: [
            (f"{analysis.times[f]:.1f} s {remark}", _picture(analysis, f, sharing))
            for f, remark in frames
        ]
        for heading, frames in chosen.items()
    }


def _before_and_after(
    analysis: Analysis, reactions: pd.DataFrame, sharing: Sharing
) -> list[tuple[str, str, str]]:
    largest = reactions.sort_values("size", ascending=False).head(_MOST_REACTIONS)
    pairs = []
    for row in largest.sort_values("start_s").to_dict("records"):
        size = "" if pd.isna(row["size"]) else f" by {row['size']:.3f}"
        eye = f", {row['eye']} eye" * (len(analysis.tracks) > 1)
        when = f"{row['start_s']:.1f} to {row['end_s']:.1f} s"
        caption = f"{when}: {row['strength']} {row['direction']}{size}{eye}"
        pairs.append(
            (
                caption,
                _picture(analysis, row["start_frame"], sharing),
                _picture(analysis, row["end_frame"], sharing),
            )
        )
    return pairs
