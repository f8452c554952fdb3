"""The report on a validation: Bland-Altman plots, agreement tables and a methods paragraph."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from napari_pupil.analysis.summary import counted
from napari_pupil.evaluation import validation
from napari_pupil.evaluation.sampling import read_sample
from napari_pupil.evaluation.statistics import bland_altman
from napari_pupil.formats.writing import write_keeping
from napari_pupil.reactions.scoring import DEFAULT_MIN_IOU
from napari_pupil.reports import colours
from napari_pupil.reports.figures import styled, write_figure
from napari_pupil.reports.html import embedded, write_page
from napari_pupil.reports.methods import methods_paragraphs
from napari_pupil.study.cohort import Cohort

VALIDATION_REPORT = "validation.html"


def write_validation(cohort: Cohort, sample: Path, out: Path) -> list[Path]:
    """Gives the new paths of files that were in the way. There need not be a sample."""
    frames = read_sample(sample, cohort) if sample.exists() else []
    readings = validation.collect_readings(frames, cohort)
    sizes, reactions = validation.size_agreement(readings), validation.reaction_agreement(cohort)
    figure, kept = _plots(readings), []
    for name, table in {"readings": readings, "sizes": sizes, "reactions": reactions}.items():
        kept += write_keeping(table, out / f"validation_{name}.csv") if len(table) else []
    for kind in ("png", "svg") if figure else ():
        kept += write_figure(figure, out / f"bland_altman.{kind}")  # type: ignore[arg-type]
    done = readings.loc[readings["by"] != validation.MODEL, "by"].value_counts()
    notes = [
        f"{rater} has measured {n} of {len(frames)} frames."
        for rater, n in done.items()
        if n < len(frames)
    ]
    recordings = readings["recording"].nunique()
    if len(sizes) and len(frames) > recordings:
        notes.append(
            "Some frames share a recording. The intervals treat them as independent, and are then "
            "too narrow."
        )
    methods = methods_paragraphs([member.summary for member in cohort.members if member.summary])
    if len(sizes):
        methods.append(
            f"{counted(len(done), 'rater')} measured a seeded random sample of "
            f"{counted(len(frames), 'frame')} "
            f"from {counted(recordings, 'recording')}, by placing points on the edges with the "
            "model's output "
            "and each other's hidden. Agreement with the uncorrected model and between raters is "
            "given as "
            "Bland-Altman bias and 95 % limits of agreement, and as the intraclass correlation "
            "(two-way "
            "random effects, absolute agreement, single measures)."
        )
    if len(reactions):
        methods.append(
            "Two raters' reactions were matched one to one at a temporal IoU above "
            f"{DEFAULT_MIN_IOU:g}, and "
            "pooled over the recordings. Positive agreement is twice the matches over all marks. "
            "Agreement "
            "on the strength of matched reactions is Cohen's kappa with quadratic weights."
        )
    return kept + write_page(
        out / VALIDATION_REPORT,
        "validation.html",
        title="Validation",
        notes=notes + cohort.warnings(),
        figure=figure and embedded(figure),
        sizes=sizes,
        reactions=reactions,
        methods=methods,
    )


def _plots(readings: pd.DataFrame) -> Figure | None:
    pairs = {key: both.dropna() for key, both in validation.paired_sizes(readings).items()}
    pairs = {key: both for key, both in pairs.items() if len(both) >= validation.FEWEST_PAIRS}
    if not pairs:
        return None
    with styled():
        across, down = min(len(pairs), 3), -(-len(pairs) // 3)
        figure = Figure(figsize=(3.6 * across, 3 * down), layout="constrained")
        for number, ((unit, one, other), both) in enumerate(pairs.items(), 1):
            first, second = both.to_numpy(float).T
            axes, spread = figure.add_subplot(down, across, number), bland_altman(first, second)
            axes.plot(
                (first + second) / 2, first - second, "o", ms=4, color=colours.LIMBUS, alpha=0.7
            )
            for level, style in ((spread.bias, "-"), *((limit, "--") for limit in spread.limits)):
                axes.axhline(level, color="black", lw=0.8, ls=style)
                axes.text(
                    1,
                    level,
                    f"{level:+.3g}",
                    transform=axes.get_yaxis_transform(),
                    ha="right",
                    va="bottom",
                )
            axes.set(
                title=f"{one[:20]} minus {other[:20]}",
                xlabel=f"mean ({unit})",
                ylabel=f"difference ({unit})",
            )
            axes.margins(y=0.15)
    return figure
