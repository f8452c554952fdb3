"""Figures for a paper: a recording's curves and trials, and a study's distributions."""

import io
import math
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from numpy.typing import NDArray

from napari_pupil.analysis import Analysis
from napari_pupil.exams.endpoints import EndpointOptions
from napari_pupil.exams.plot_data import Line, Plot
from napari_pupil.formats.writing import keep_if_different
from napari_pupil.reports import colours
from napari_pupil.saving import replacing
from napari_pupil.signals import runs

_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # Names are text, never formulas.
    "svg.hashsalt": "pupil",  # The same figure gives the same bytes.
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
}
_MIN_BREAK_S = 1.0

Spans = Sequence[Sequence[float]]


def styled() -> AbstractContextManager[None]:
    """Return the context in which figures are made, so that they all look alike."""
    return rc_context(_STYLE)


def to_bytes(figure: Figure, kind: str) -> bytes:
    """Render a figure as "png" or "svg", with no date in it."""
    contents, metadata = io.BytesIO(), {"Date": None} if kind == "svg" else {}
    with styled():
        figure.savefig(contents, format=kind, dpi=150, metadata=metadata)
    return contents.getvalue()


def write_figure(figure: Figure, path: Path) -> list[Path]:
    """Write a figure as its path's ending says. Return the new path of a different one there."""
    with replacing(path) as partial:
        partial.write_bytes(to_bytes(figure, path.suffix[1:].lower()))
        return keep_if_different(path, partial)


def recording_figures(analysis: Analysis, counting: EndpointOptions) -> dict[str, Figure]:
    """Draw a recording's figures.

    Parameters
    ----------
    analysis
        The recording.
    counting
        Whose reactions are shaded.

    Returns
    -------
    dict of str to Figure
        "plot", the curves over time; and "trials", if there is a usable light reflex.
    """
    with styled():
        figures = {"plot": _curves_figure(analysis, counting), "trials": _trials_figure(analysis)}
    return {name: figure for name, figure in figures.items() if figure is not None}


def _curves_figure(analysis: Analysis, counting: EndpointOptions) -> Figure:
    plots, times = analysis.exam.figure_plots(), analysis.times
    figure = Figure(figsize=(10, 2.2 + 1.2 * len(plots)), layout="constrained")
    grid = figure.subplots(len(plots), sharex=True, squeeze=False)[:, 0]
    bands = [band for band in _bands(analysis, counting) if len(band[0])]
    for axes, plot in zip(grid, plots, strict=True):
        _draw_plot(axes, plot)
        for spans, _, colour, alpha in bands:
            bars = [(start, end - start) for start, end in spans]
            full_height = axes.get_xaxis_transform()
            axes.broken_barh(bars, (0, 1), transform=full_height, color=colour, alpha=alpha, lw=0.5)
    bottom = grid[-1]
    for landmark in analysis.edits.marked("landmark"):
        time_s, label = times[landmark.start_frame], f" {landmark.name[:30]}"
        bottom.axvline(time_s, color=colours.KINDS["landmark"], lw=0.8)
        bottom.text(time_s, 0.02, label, transform=bottom.get_xaxis_transform(), size=7)
    bottom.set(xlabel="time (s)", xlim=(times[0], max(times[-1], times[0] + 0.1)))
    patches = [Patch(color=colour, alpha=alpha, label=label) for _, label, colour, alpha in bands]
    handles = grid[0].get_legend_handles_labels()[0] + patches
    figure.legend(handles=handles, loc="outside upper center", ncols=8, frameon=False)
    return figure


def _draw_plot(axes: Axes, plot: Plot) -> None:
    for line in plot.lines:
        if line.filtered is None:
            _draw_line(axes, line, line.raw, lw=0.8, label=line.label)
        else:
            _draw_line(axes, line, line.raw, lw=0.6, alpha=0.35)
            _draw_line(axes, line, line.filtered, lw=1.1, label=line.label)
    axes.set_ylabel(plot.axis_label)


def _draw_line(axes: Axes, line: Line, values: NDArray, **style: Any) -> None:
    """Draw a curve that breaks where a frame has no measurement, and at holes in time."""
    steps = np.diff(line.times, prepend=line.times[:1])
    breaks = np.flatnonzero(steps > max(_MIN_BREAK_S, 3 * np.median(steps)))
    values = np.insert(np.where(np.isnan(line.raw), np.nan, values), breaks, np.nan)
    times = np.insert(line.times, breaks, line.times[breaks])
    axes.plot(times, values, color=colours.CURVES.get(line.colour_key, colours.PUPIL), **style)


def _bands(analysis: Analysis, counting: EndpointOptions) -> list[tuple[Spans, str, str, float]]:
    """List what is shaded: its stretches of time, its label, its colour and its opacity."""
    exam, times = analysis.exam, analysis.times

    def spans(flags: NDArray) -> Spans:
        return [(times[start], times[min(stop, len(times) - 1)]) for start, stop in runs(flags)]

    gaps = np.any([exam.gaps(index) for index in range(len(exam.tracks))], axis=0)
    bands = [(spans(gaps & ~exam.blink_frames), "gap", colours.NEUTRAL, 0.2)]
    for side, colour in colours.SIDES.items():
        lit = [(light.start_s, light.end_s) for light in exam.stimuli if light.eye == side]
        bands.append((lit, "light" if side == "unknown" else f"{side} lit", colour, 0.16))
    reactions, _ = exam.counted_reactions(counting.reactions_by)
    # Constrictions follow lights, and would hide them.
    if reactions is not None and not exam.stimuli:
        alpha = 0.35 / len(exam.tracks)  # Two eyes' reactions lie on top of each other.
        for direction, colour in colours.DIRECTIONS.items():
            own = reactions.loc[reactions["direction"] == direction, ["start_s", "end_s"]]
            bands.append((own.to_numpy().tolist(), direction or "reaction", colour, alpha))
    bands.append((spans(exam.blink_frames), "blink", colours.NEUTRAL, 0.4))
    return [*bands, (spans(exam.excluded), "excluded", colours.KINDS["excluded"], 0.15)]


def _trials_figure(analysis: Analysis) -> Figure | None:
    """Draw the usable trials aligned on their onsets, with their means, for each lit eye."""
    offsets, trials = analysis.exam.aligned_trials()
    sides = [side for side in colours.SIDES if any(lit == side for lit, _ in trials)]
    if not sides:
        return None
    figure = Figure(figsize=(min(5 * len(sides), 10), 3.2), layout="constrained")
    grid = figure.subplots(1, len(sides), sharey=True, squeeze=False)[0]
    for (lit, side), aligned in trials.items():
        axes, colour = grid[sides.index(lit)], colours.SIDES[side]
        label = f"{side} pupil, mean of {len(aligned.each)}".removeprefix("unknown ")
        axes.plot(offsets, aligned.each.T, color=colour, alpha=0.3, lw=0.6)
        axes.plot(offsets, aligned.mean, color=colour, lw=2, label=label)
    for axes, side in zip(grid, sides, strict=True):
        title = "" if side == "unknown" else f"{side.capitalize()} lit"
        axes.axvline(0, color=colours.NEUTRAL, lw=0.8)
        axes.set(title=title, xlabel="time from onset (s)")
        axes.legend(frameon=False, loc="best")
    grid[0].set_ylabel(analysis.exam.figure_plots()[0].axis_label)
    return figure


def distributions_figure(measures: Mapping[str, pd.Series], groups: pd.Series) -> Figure:
    """Draw a box plot of each measure by group, with a dot for each recording.

    Parameters
    ----------
    measures
        Each recording's value, by the label of the axis.
    groups
        Each recording's group.
    """
    names, jitter = sorted(set(groups)), np.random.default_rng(0)
    rows = math.ceil(len(measures) / 3)
    boxes = {"widths": 0.6, "showfliers": False, "medianprops": {"color": "black"}}
    with styled():
        figure = Figure(figsize=(10, rows * (0.9 + 0.3 * len(names))), layout="constrained")
        grid = figure.subplots(rows, 3, sharey=True, squeeze=False).ravel()
        for axes, (label, measure) in zip(grid, measures.items(), strict=False):
            by_group = [measure[groups == name].dropna().to_numpy(float) for name in names]
            axes.boxplot(by_group, orientation="horizontal", manage_ticks=False, **boxes)
            for place, values in enumerate(by_group, 1):
                heights = place + jitter.uniform(-0.2, 0.2, len(values))
                axes.plot(values, heights, ".", color=colours.LIMBUS, alpha=0.7)
            axes.set_xlabel(label)
            axes.locator_params("x", nbins=5)
        for axes in grid[len(measures) :]:
            axes.set_visible(False)
        grid[0].set_yticks(range(1, len(names) + 1), [name[:24] for name in names])
        grid[0].set_ylim(len(names) + 0.6, 0.4)
    return figure
