"""Everything that can be exported of one recording."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from napari_pupil.analysis import Analysis
from napari_pupil.errors import PupilError
from napari_pupil.exams.endpoints import EndpointOptions, counted_reactions
from napari_pupil.formats.export import export_annotations
from napari_pupil.formats.training_frames import export_frames
from napari_pupil.reports.figures import recording_figure, trials_figure, write_figure
from napari_pupil.reports.overlay import write_overlay
from napari_pupil.reports.recording import REPORT, write_report
from napari_pupil.study.export import export_tables


@dataclass(frozen=True)
class Extras:
    xlsx: bool = False
    elan: bool = False
    frames: bool = False
    plot: bool = False
    overlay: bool = False
    overlay_reactions: Sequence[int] = ()
    """Rows of `reactions.csv`, from 1."""
    report: bool = False


def export_recording(
    analysis: Analysis, folder: Path, counting: EndpointOptions, anonymous: bool, extras: Extras
) -> list[Path]:
    """The tables and the extras. Gives the new paths of files that were in the way."""
    if anonymous and extras.elan:
        raise PupilError("--elan cannot be anonymous: an ELAN file names its video")
    kept = export_tables(analysis, folder, counting, anonymous)
    for suffix in [".xlsx"] * extras.xlsx + [".eaf"] * extras.elan:
        kept += export_annotations(analysis, folder / f"annotations{suffix}")
    if extras.frames:
        export_frames(analysis, folder, anonymous)
    if extras.plot:
        reactions, _ = counted_reactions(analysis, counting.reactions_by)
        figures = {
            "plot": recording_figure(
                analysis, analysis.reactions[:0] if reactions is None else reactions
            )
        }
        if analysis.infrared and (trials := trials_figure(analysis)):
            figures["trials"] = trials
        for name, figure in figures.items():
            kept += [
                path
                for kind in ("png", "svg")
                for path in write_figure(figure, folder / f"{name}.{kind}")
            ]
    if extras.report:
        kept += write_report(analysis, folder / REPORT, counting, anonymous)
    for number in extras.overlay_reactions:
        spans = analysis.reactions[["start_frame", "end_frame"]].to_numpy().tolist()
        if number > len(spans):
            raise PupilError(
                f"{analysis.name}: it has no reaction {number}; there are {len(spans)}"
            )
        kept += write_overlay(analysis, folder / f"overlay_{number}.mp4", tuple(spans[number - 1]))
    return kept + (write_overlay(analysis, folder / "overlay.mp4") if extras.overlay else [])
