"""A recording's curves as figures for a paper."""

import io
from collections.abc import Sequence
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
from napari_pupil.formats.writing import keep_if_different
from napari_pupil.reflex.trials import align_trials
from napari_pupil.reports import colours
from napari_pupil.saving import replacing
from napari_pupil.signals import runs

# Names are text, never formulas; and the same figure gives the same bytes.
_STYLE: dict[Any, Any] = {"text.parse_math": False, "svg.hashsalt": "pupil", "font.size": 9}
_STYLE |= {"axes.spines.top": False, "axes.spines.right": False}
_GAP_S = 1.0


def styled() -> AbstractContextManager[None]:
    return rc_context(_STYLE)


def to_bytes(figure: Figure, kind: str) -> bytes:
    """As "png" or "svg"."""
    contents = io.BytesIO()
    with styled():
        figure.savefig(
            contents, format=kind, dpi=150, metadata={"Date": None} if kind == "svg" else {}
        )
    return contents.getvalue()


def write_figure(figure: Figure, path: Path) -> list[Path]:
    """Gives the new path of a different picture that was there."""
    with replacing(path) as partial:
        partial.write_bytes(to_bytes(figure, path.suffix[1:].lower()))
        return keep_if_different(path, partial)


def _line(axes: Axes, times: NDArray, values: NDArray, **style: Any) -> None:
    breaks = (
        np.flatnonzero(np.diff(times) > max(_GAP_S, 3 * np.median(np.diff(times, append=np.inf))))
        + 1
    )
    axes.plot(np.insert(times, breaks, times[breaks]), np.insert(values, breaks, np.nan), **style)


def _shade(
    axes: Axes, spans: Sequence[Sequence[float]], colour: str, alpha: float, label: str
) -> list[Patch]:
    if not len(spans):
        return []
    bars = [(start, end - start) for start, end in spans]
    axes.broken_barh(
        bars, (0, 1), transform=axes.get_xaxis_transform(), color=colour, alpha=alpha, lw=0.5
    )
    return [Patch(color=colour, alpha=alpha, label=label)]


def _spans(times: NDArray, flags: NDArray) -> list[tuple[float, float]]:
    return [(times[start], times[min(stop, len(times) - 1)]) for start, stop in runs(flags)]


def recording_figure(analysis: Analysis, reactions: pd.DataFrame | None = None) -> Figure:
    """`reactions` are those to shade; by default, the detector's."""
    with styled():
        figure = Figure(figsize=(10, 3.4 if analysis.infrared else 4.6), layout="constrained")
        grid = figure.subplots(1 if analysis.infrared else 2, sharex=True, squeeze=False)[:, 0]
        if analysis.infrared:
            patches = _draw_infrared(grid[0], analysis)
        else:
            patches = _draw_surgery(
                grid, analysis, analysis.reactions if reactions is None else reactions
            )
        excluded = _spans(analysis.times, analysis.tracks[0].trace.excluded)
        for axes in grid:
            shaded = _shade(axes, excluded, colours.KINDS["excluded"], 0.15, "excluded")
            axes.set_xlim(analysis.times[0], max(analysis.times[-1], analysis.times[0] + 0.1))
        grid[-1].set_xlabel("time (s)")
        handles = grid[0].get_legend_handles_labels()[0] + patches + shaded
        figure.legend(handles=handles, loc="outside upper center", ncols=8, frameon=False)
    return figure


def _draw_surgery(grid: NDArray, analysis: Analysis, reactions: pd.DataFrame) -> list[Patch]:
    table, times, scale = analysis.measurements, analysis.times, analysis.settings.scale
    for disc, colour in (("limbus", colours.LIMBUS), ("pupil", colours.PUPIL)):
        _line(
            grid[0], times, table[f"{disc}_width_px"].to_numpy(), color=colour, alpha=0.35, lw=0.6
        )
        _line(
            grid[0],
            times,
            table[f"{disc}_width_filtered_px"].to_numpy(),
            color=colour,
            lw=1.1,
            label=disc,
        )
    grid[0].set_ylabel("width (px)")
    size = table["pupil_diameter_mm" if scale else "pupil_limbus_ratio"].to_numpy()
    _line(grid[1], times, size, color=colours.PUPIL, lw=0.8)
    assumed = ", limbus assumed" * bool(scale and scale.source == "assumed limbus")
    grid[1].set_ylabel(f"pupil (mm{assumed})" if scale else "pupil / limbus")
    for landmark in analysis.edits.marked("landmark"):
        at = times[landmark.start_frame]
        grid[1].axvline(at, color=colours.KINDS["landmark"], lw=0.8)
        grid[1].text(
            at, 0.02, f" {landmark.name[:30]}", transform=grid[1].get_xaxis_transform(), size=7
        )
    for axes in grid:
        patches = _shade(
            axes, _spans(times, ~analysis.tracks[0].trace.valid), colours.NEUTRAL, 0.2, "gap"
        )
        for direction, colour in colours.DIRECTIONS.items():
            spans = reactions.loc[reactions["direction"] == direction, ["start_s", "end_s"]]
            patches += _shade(
                axes, spans.to_numpy().tolist(), colour, 0.35, direction or "reaction"
            )
    return patches


def _draw_infrared(axes: Axes, analysis: Analysis) -> list[Patch]:
    light, patches = analysis.pupillometry, []
    for eye, curve in light.curves.items():
        label = "pupil" if eye == "unknown" else f"{eye} pupil"
        _line(axes, analysis.times, curve.filtered, color=colours.SIDES[eye], lw=1.1, label=label)
    for side, colour in colours.SIDES.items():
        spans = [(s.start_s, s.end_s) for s in light.stimuli if s.eye == side]
        patches += _shade(
            axes, spans, colour, 0.16, "light" if side == "unknown" else f"{side} lit"
        )
    blinks = np.any([curve.blink for curve in light.curves.values()], axis=0)
    axes.set_ylabel(f"pupil diameter ({light.unit})")
    return patches + _shade(axes, _spans(analysis.times, blinks), colours.NEUTRAL, 0.4, "blink")


def trials_figure(analysis: Analysis) -> Figure | None:
    """The usable trials aligned on their onsets, with their means; a panel for each lit eye."""
    light = analysis.pupillometry
    offsets, trials = align_trials(light.curves, light.reflexes)
    sides = [side for side in colours.SIDES if any(lit == side for lit, _ in trials)]
    if not sides:
        return None
    with styled():
        figure = Figure(figsize=(min(5 * len(sides), 10), 3.2), layout="constrained")
        grid = figure.subplots(1, len(sides), sharey=True, squeeze=False)[0]
        for (lit, eye), aligned in trials.items():
            axes = grid[sides.index(lit)]
            axes.plot(offsets, aligned.each.T, color=colours.SIDES[eye], alpha=0.3, lw=0.6)
            label = f"{'' if eye == 'unknown' else eye} pupil, mean of {len(aligned.each)}".strip()
            axes.plot(offsets, aligned.mean, color=colours.SIDES[eye], lw=2, label=label)
        for axes, side in zip(grid, sides, strict=True):
            axes.axvline(0, color=colours.NEUTRAL, lw=0.8)
            axes.set(
                title="" if side == "unknown" else f"{side.capitalize()} lit",
                xlabel="time from onset (s)",
            )
            axes.legend(frameon=False, loc="lower right")
        grid[0].set_ylabel(f"pupil diameter ({light.unit})")
    return figure
