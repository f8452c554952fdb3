"""The commands that make tables without running a model."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from napari_pupil.cli import options
from napari_pupil.cli.terminal import complain, tell_kept
from napari_pupil.errors import PupilError

if TYPE_CHECKING:
    from napari_pupil.analysis import Analysis


def detect(
    measurements: Annotated[Path, Argument(help="Needs time_s, pupil_width_px, limbus_width_px.")],
    out: Annotated[Path, Option(help="The table of reactions to write.")],
    detector: options.Detector = None,
    sensitivity: options.Sensitivity = None,
    configuration: options.Configuration = None,
    cutoff_hz: options.Cutoff = None,
    delta: options.Delta = None,
    signal: options.Signal = None,
    settings: options.SettingsFile = None,
) -> None:
    """Find the reactions in a trace."""
    import pandas as pd

    from napari_pupil import reactions
    from napari_pupil.formats.traces import read_traces
    from napari_pupil.formats.writing import write_keeping

    changes = options.detector_changes(
        settings,
        configuration,
        detector=detector,
        sensitivity=sensitivity,
        cutoff_hz=cutoff_hz,
        delta=delta,
        signal=signal,
    )
    traces, tables = read_traces(measurements), []
    if out.exists() and out.samefile(measurements):
        raise PupilError(f"{out}: this is the input; name another file for --out")
    for eye, trace in traces.items():
        detection = reactions.detect(trace, reactions.DetectorSettings().changed(**changes))
        tables.append(reactions.reaction_table(detection.reactions, eye))
        for slow in detection.narrowings:
            print(f"Slow narrowing by {slow.size:.3f}, from {slow.start_s:g} to {slow.end_s:g} s")
        if detection.message:
            complain(f"{measurements}: {detection.message}")
    table = pd.concat(tables)
    tell_kept(write_keeping(table, out))
    print(f"Reactions found: {len(table)}, in {out}")


def export(
    file: Annotated[Path, Argument(help="A .pupil file.")],
    out: Annotated[Path, Option(help="The folder to write into.")],
    xlsx: Annotated[bool, Option("--xlsx", help="Also annotations.xlsx.")] = False,
    elan: Annotated[bool, Option("--elan", help="Also annotations.eaf.")] = False,
    frames: Annotated[
        bool, Option("--frames", help="Also the corrected frames: images, labels and COCO.")
    ] = False,
) -> None:
    """Write the tables again, corrections included."""
    from napari_pupil.analysis import open_analysis
    from napari_pupil.formats.frames import export_frames
    from napari_pupil.formats.results import export_annotations

    with open_analysis(file) as analysis:
        if not analysis.store.exists():
            raise PupilError(f"{file}: it has no analysis yet; run analyze first")
        write_results(analysis, out)
        for suffix in [".xlsx"] * xlsx + [".eaf"] * elan:
            tell_kept(export_annotations(analysis, out / f"annotations{suffix}"))
        if frames:
            print(f"Frames exported: {export_frames(analysis, out)}")


def write_results(analysis: "Analysis", folder: Path) -> None:
    from napari_pupil.analysis.summary import headline, messages
    from napari_pupil.formats.results import export_tables

    tell_kept(export_tables(analysis, folder))
    for message in messages(analysis):
        complain(f"{analysis.name}: {message}")
    print(
        f"{analysis.name}: {headline(analysis)}\n  tables:   {folder}\n  analysis: {analysis.path}"
    )
