"""The command that tunes a detector."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from napari_pupil.cli import options
from napari_pupil.cli.evaluate import MATCH_RULE_HELP
from napari_pupil.cli.export import load_cohort
from napari_pupil.cli.terminal import print_error, print_renamed_files, progress_bar
from napari_pupil.errors import PupilError


def tune(
    paths: Annotated[list[Path], Argument(help="Annotated videos, .pupil files or folders.")],
    out: Annotated[Path, Option(help="For settings.json, tuning.csv, tuning.png.")] = Path(
        "tuning"
    ),
    detector: Annotated[str, Option(help="steps or extrema.")] = "steps",
    min_iou: Annotated[
        str | None, Option(help=f"{MATCH_RULE_HELP} Default: 0.3, or paper for extrema.")
    ] = None,
    rater: options.Rater = None,
    store: options.Store = None,
) -> None:
    """Search a detector's settings over annotated videos."""
    from napari_pupil.evaluation import tuning
    from napari_pupil.exams.endpoints import EndpointOptions
    from napari_pupil.formats.settings_file import write_settings
    from napari_pupil.formats.shared_folder import refuse_named_output
    from napari_pupil.formats.writing import write_keeping
    from napari_pupil.reactions import find_detector
    from napari_pupil.reactions.scoring import score_table
    from napari_pupil.reports.figures import write_figure
    from napari_pupil.reports.tuning import tuning_figure

    tuned, cases = find_detector(detector), {}
    rule = tuned.match_rule if min_iou is None else options.parse_rule(min_iou)
    refuse_named_output(out)
    for member in load_cohort(paths, EndpointOptions(), store).members:
        if member.summary is None:
            continue
        try:
            if member.summary.fingerprint in cases:
                raise PupilError(f"{member.path}: another analysis of this video is in the set")
            with member.open() as analysis:
                case = tuning.Case.from_analysis(analysis, rater, tuned)
            cases[member.summary.fingerprint] = case
        except PupilError as error:
            print_error(f"{error} (left out)")
    if not cases:
        raise PupilError(f"{paths[0]}: no finished, annotated analysis to tune on")
    with progress_bar("Searching") as progress:
        result = tuning.tune(list(cases.values()), tuned, rule, progress)
    print_renamed_files(write_keeping(result.table.round(5), out / "tuning.csv"))
    print_renamed_files(write_settings(result.best, out / "settings.json"))
    print_renamed_files(write_figure(tuning_figure(result.table, tuned), out / "tuning.png"))
    scores = {"tuned on all": result.best_score}
    if result.left_out is not None:
        scores["each video left out"] = result.left_out
    best = ", ".join(f"{name} {getattr(result.best, name)}" for name in tuned.tuning_grid)
    print(f"Best for {detector} on {len(cases)} videos, at --min-iou {rule}: {best}")
    print(score_table(scores).to_string())
    print("Report the left-out score." if len(cases) > 1 else "One video gives no left-out score.")
    print(f"Use the settings with: napari-pupil analyze VIDEO --settings {out / 'settings.json'}")
