"""The `detect` and `reflex` commands, which work on a table of measurements from any source."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from napari_pupil.cli import options
from napari_pupil.cli.terminal import print_error, print_renamed_files
from napari_pupil.errors import PupilError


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
    from napari_pupil.formats.settings_file import read_settings
    from napari_pupil.formats.traces import read_traces
    from napari_pupil.formats.writing import write_keeping

    chosen = reactions.resolve_detector_options(
        reactions.DetectorSettings(),
        settings_file_values=read_settings(settings) if settings else None,
        detector=detector,
        configuration=configuration,
        sensitivity=sensitivity,
        cutoff_hz=cutoff_hz,
        delta=delta,
        signal=signal,
    )
    eyes, tables = read_traces(measurements), []
    _refuse_to_overwrite(out, measurements)
    # Of our own tables, only those of the light-reflex exam have ever had these columns together.
    columns = set(next(iter(eyes.values())))
    is_light_reflex = columns >= {"brightness", "pupil_diameter_px", "limbus_diameter_px"}
    exam = "light_reflex" if is_light_reflex else reactions.find_detector(chosen.detector).exam
    for eye, rows in eyes.items():
        detection = reactions.detect(reactions.Trace.from_table(rows), chosen, exam)
        tables.append(reactions.reaction_table(detection.reactions, eye))
        for slow in detection.narrowings:
            print(f"Slow narrowing by {slow.size:.3f}, from {slow.start_s:g} to {slow.end_s:g} s")
        if detection.message:
            print_error(f"{measurements}: {detection.message}")
    table = pd.concat(tables).sort_values("start_s", kind="stable")
    print_renamed_files(write_keeping(table, out))
    print(f"Reactions found: {len(table)}, in {out}")


def reflex(
    trace: Annotated[Path, Argument(help="Needs time_s, and pupil_diameter_mm or _px.")],
    out: Annotated[Path, Option(help="The table of reflexes to write.")],
    stimuli: options.Stimuli = None,
    protocol: options.Protocol = None,
) -> None:
    """Measure the light reflexes in a trace."""
    from napari_pupil.formats.traces import read_diameters
    from napari_pupil.formats.writing import write_keeping
    from napari_pupil.pipeline.options import parse_stimuli
    from napari_pupil.reflex import Curve, measure_reflexes, reflex_table
    from napari_pupil.reflex.comparison import describe_eyes

    lights = parse_stimuli(stimuli, protocol)
    if lights is None:
        raise PupilError("give the lights with --stimuli or --protocol")
    eyes, column = read_diameters(trace)
    _refuse_to_overwrite(out, trace, stimuli)
    curves = {eye: Curve.from_table(rows, column) for eye, rows in eyes.items()}
    unit = column.rpartition("_")[2]
    reflexes = measure_reflexes(curves, lights, unit=unit)
    print_renamed_files(write_keeping(reflex_table(reflexes, unit), out))
    for reason in dict.fromkeys(reflex.reasons[0] for reflex in reflexes if reflex.excluded):
        print(f"Not measured: {reason}")
    usable = sum(not reflex.excluded for reflex in reflexes)
    print(f"Reflexes measured: {usable} of {len(reflexes)}, in {out}")
    for line in describe_eyes(reflexes, unit, with_formula=True):
        print(line)


def _refuse_to_overwrite(out: Path, *inputs: Path | None) -> None:
    if out.exists() and any(path and out.samefile(path) for path in inputs):
        raise PupilError(f"{out}: this is the input; name another file for --out")
