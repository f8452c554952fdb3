"""Curves over time, with shaded stretches, phases, and pictures of before and after."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from numpy.typing import NDArray

from napari_pupil.exams.plot_data import Line, Plot
from napari_pupil.export import colours
from napari_pupil.export.figures.style import COLUMN_MM, PAGE_MM, new_figure
from napari_pupil.reflex import Stimulus
from napari_pupil.reflex.stimuli import condition_label

_MIN_BREAK_S = 1.0
_PANEL_MM, _PHASES_MM, _MARGINS_MM = 32, 4, 20
_LONGEST_NAME = 30

Spans = Sequence[Sequence[float]]


@dataclass(frozen=True)
class Shade:
    """Stretches of time that are shaded alike."""

    spans: Spans
    label: str
    colour: str
    opacity: float


@dataclass(frozen=True)
class Pictured:
    """A reaction with one picture that shows the eye before it and after it."""

    start_s: float
    end_s: float
    caption: str
    picture: NDArray


def light_shades(stimuli: Sequence[Stimulus]) -> list[Shade]:
    """Shade the lights by their condition if there are several, and else by the lit eye."""
    by_name = colours.of_groups(light.condition for light in stimuli)
    spans: dict[tuple[str, str], list[tuple[float, float]]] = {}
    for light in stimuli:
        key = "light" if light.eye == "unknown" else f"{light.eye} lit", colours.SIDES[light.eye]
        if len(by_name) > 1:
            key = condition_label(light.condition, None) or "light", by_name[light.condition]
        spans.setdefault(key, []).append((light.start_s, light.end_s))
    return [Shade(own, label, colour, 0.16) for (label, colour), own in spans.items()]


@dataclass(frozen=True)
class CurvesFigure:
    """All that the figure shows. `phases` have a start, an end and a name; `landmarks` no end."""

    plots: Sequence[Plot]
    range_s: tuple[float, float]
    shades: Sequence[Shade] = ()
    phases: Sequence[tuple[float, float, str]] = ()
    landmarks: Sequence[tuple[float, str]] = ()
    pictured: Sequence[Pictured] = ()
    column: bool = False

    def _part(self, line: Line) -> slice:
        first_s, last_s = self.range_s
        return slice(
            np.searchsorted(line.times, first_s), np.searchsorted(line.times, last_s, "right")
        )

    def _in_range(self, start_s: float, end_s: float) -> bool:
        return start_s <= self.range_s[1] and end_s >= self.range_s[0]

    def numbers(self) -> pd.DataFrame:
        """Return the curves on show, with a row for each time and curve."""
        tables = [
            pd.DataFrame(
                {
                    "time_s": line.times[part].round(6),
                    "axis": plot.axis_label,
                    "curve": line.label,
                    "value": line.raw[part].round(4),
                    "filtered": np.nan if line.filtered is None else line.filtered[part].round(4),
                }
            )
            for plot in self.plots
            for line in plot.lines
            for part in [self._part(line)]
        ]
        return pd.concat(tables, ignore_index=True)

    def draw(self) -> Figure:
        """Draw a panel for each plot, with the phases above them and the pictures below."""
        width_mm, across = (COLUMN_MM, 2) if self.column else (PAGE_MM, 3)
        phases = [phase for phase in self.phases if self._in_range(*phase[:2])]
        picture_rows = -(-len(self.pictured) // across)
        heights = [_PHASES_MM] * bool(phases) + [_PANEL_MM] * len(self.plots)
        parts = [sum(heights) + _MARGINS_MM, picture_rows * (width_mm / across / 2 + 7)]
        whole = new_figure(width_mm, sum(parts))
        halves: Any = whole.subfigures(2, height_ratios=parts) if picture_rows else (whole, None)
        upper, lower = halves
        grid = upper.subplots(len(heights), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
        panels, shades = grid[bool(phases) :], self._shades_in_range()
        if phases:
            self._draw_phases(grid[0], phases)
        for axes, plot in zip(panels, self.plots, strict=True):
            self._draw_plot(axes, plot, shades)
        self._draw_landmarks(panels[-1])
        panels[-1].set(xlabel="time (s)", xlim=self.range_s)
        handles = panels[0].get_legend_handles_labels()[0]
        handles += [Patch(color=s.colour, alpha=s.opacity, lw=0, label=s.label) for s in shades]
        upper.legend(handles=handles, loc="outside upper center", ncols=4 if self.column else 8)
        if lower is not None:
            self._draw_pictures(lower.subplots(picture_rows, across, squeeze=False), panels[0])
        return whole

    def _shades_in_range(self) -> list[Shade]:
        return [s for s in self.shades if any(self._in_range(*span) for span in s.spans)]

    def _draw_plot(self, axes: Axes, plot: Plot, shades: Sequence[Shade]) -> None:
        for line in plot.lines:
            if line.filtered is None:
                self._draw_line(axes, line, line.raw, lw=0.6, label=line.label)
            else:
                self._draw_line(axes, line, line.raw, lw=0.4, alpha=0.35)
                self._draw_line(axes, line, line.filtered, lw=0.9, label=line.label)
        axes.set_ylabel(
            plot.axis_label.replace(" (", "\n(") if len(plot.axis_label) > 22 else plot.axis_label
        )
        for shade in shades:
            bars = [(start, end - start) for start, end in shade.spans]
            style = {"color": shade.colour, "alpha": shade.opacity, "lw": 0.4}
            axes.broken_barh(bars, (0, 1), transform=axes.get_xaxis_transform(), **style)  # type: ignore[arg-type]

    def _draw_line(self, axes: Axes, line: Line, values: NDArray, **style: Any) -> None:
        """Draw a curve that breaks where a frame has no measurement, and at holes in time."""
        part = self._part(line)
        times, values = line.times[part], np.where(np.isnan(line.raw), np.nan, values)[part]
        steps = np.diff(times, prepend=times[:1])
        breaks = np.flatnonzero(
            steps > max(_MIN_BREAK_S, 3 * np.median(steps) if len(steps) else 0)
        )
        colour = colours.CURVES.get(line.colour_key, colours.PUPIL)
        x, y = np.insert(times, breaks, times[breaks]), np.insert(values, breaks, np.nan)
        axes.plot(x, y, color=colour, **style)

    def _draw_phases(self, axes: Axes, phases: Sequence[tuple[float, float, str]]) -> None:
        axes.set_axis_off()
        for start_s, end_s, name in phases:
            span = np.clip([start_s, end_s], *self.range_s)
            bar = axes.axvspan(*span, facecolor="#dfe3ee", edgecolor="white", lw=1)
            place = span.mean(), 0.45, name[:_LONGEST_NAME]
            text = axes.text(*place, size=6.5, ha="center", va="center", clip_on=True)
            text.set_clip_path(bar)

    def _draw_landmarks(self, axes: Axes) -> None:
        for time_s, name in self.landmarks:
            if self._in_range(time_s, time_s):
                axes.axvline(time_s, color=colours.KINDS["landmark"], lw=0.7)
                text = f" {name[:_LONGEST_NAME]}"
                axes.text(
                    time_s, 0.02, text, transform=axes.get_xaxis_transform(), size=6.5, clip_on=True
                )

    def _draw_pictures(self, grid: NDArray, curves: Axes) -> None:
        for axes in grid.flat:
            axes.set_axis_off()
        for axes, letter, one in zip(grid.flat, "ABCDEF", self.pictured, strict=False):
            axes.imshow(one.picture, interpolation="none")
            axes.set_title(f"{letter}: {one.caption}", loc="left", size=7, pad=2)
            place = (one.start_s + one.end_s) / 2, 1.0, letter
            above = curves.get_xaxis_transform()
            curves.text(*place, transform=above, ha="center", va="bottom", weight="bold")
