"""The script of a staged video: the pupil's reactions, and the disturbances round them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import PchipInterpolator

from napari_pupil.simulate.texture import soft_step


@dataclass(frozen=True)
class ScriptedReaction:
    """A smooth change of pupil size between two times."""

    start_s: float
    end_s: float
    change: float
    """In pupil / limbus; negative for a constriction."""


@dataclass(frozen=True)
class Script:
    """The state of the scene, with one value or row per frame. Distances are in limbus radii."""

    ratio: NDArray
    shift: NDArray
    zoom: NDArray
    tilt_deg: NDArray
    tilt_axis_deg: NDArray
    defocus: NDArray
    light: NDArray
    """A gain for each of red, green and blue."""
    lamp_shift: NDArray
    instrument: NDArray
    """The tip's x and y from the pupil's centre, the shaft's direction (radians) and its width."""


def ratios(times: NDArray, start: float, reactions: Sequence[ScriptedReaction]) -> NDArray:
    """Return the pupil / limbus at `times`, from its `start` value and its `reactions`."""
    ratio = np.full(len(times), start)
    for reaction in reactions:
        ratio += reaction.change * _ramp(times, reaction.start_s, reaction.end_s)
    return ratio


def disturb(
    rng: np.random.Generator,
    times: NDArray,
    ratio: NDArray,
    absences: Sequence[tuple[float, float]] = (),
    roughness: float = 1.0,
) -> Script:
    """Make a script with random drift, jerks, tilt, zoom, defocus, light and instruments.

    The eye leaves the frame in the `absences`, which are spans of seconds. At a `roughness` of 0,
    only the instrument moves.
    """

    def drift(every_s: float, low: float, high: float) -> NDArray:
        knots = np.cumsum(rng.uniform(0.4, 1.6, int(times[-1] / every_s / 0.4) + 3)) * every_s
        return PchipInterpolator(knots - knots[0], rng.uniform(low, high, len(knots)))(times)

    def episodes(every_s: float, length_s: float, rise_s: float) -> NDArray:
        starts = rng.uniform(0, times[-1], (max(round(times[-1] / every_s), 1), 1))
        ends = starts + rise_s + length_s * rng.uniform(0.5, 1.5, starts.shape)
        return _ramp(times, starts, starts + rise_s) - _ramp(times, ends, ends + rise_s)

    shift = np.stack([drift(3, -0.25, 0.25), drift(2, -0.3, 0.3)], axis=1)
    jerks = episodes(6, 0.6, 0.12)
    shift = roughness * (shift + jerks.T @ rng.normal(0, 0.15, (len(jerks), 2)))
    for start, end in absences:
        away = _ramp(times, start, start + 0.7) - _ramp(times, end - 0.7, end)
        shift += away[:, None] * [(0, 3.2), (0, -3.2), (4, 0), (-4, 0)][rng.integers(4)]

    angle = drift(12, 0.3, 2.8)
    withdrawn = 1 - episodes(9, 4, 0.8).max(axis=0)
    tip = np.stack([drift(1.2, -0.6, 0.6), drift(1.2, -0.6, 0.4)], axis=1)
    tip += 4 * withdrawn[:, None] * np.stack([np.cos(angle), np.sin(angle)], axis=1)
    brightness = drift(4, -0.3, 0.2) - 0.3 * episodes(25, 3, 0.2).max(axis=0)
    colour = np.stack([drift(10, -0.06, 0.06) for _ in range(3)], axis=1)
    return Script(
        ratio=ratio,
        shift=shift,
        zoom=np.exp(roughness * drift(7, -0.2, 0.15)),
        tilt_deg=roughness * drift(3, -25, 25),
        tilt_axis_deg=drift(8, -60, 60),
        defocus=roughness * 0.025 * episodes(15, 2, 0.8).max(axis=0),
        light=np.exp(roughness * (brightness[:, None] + colour)),
        lamp_shift=roughness * np.stack([drift(5, -0.5, 0.5), drift(5, -0.5, 0.5)], axis=1),
        instrument=np.column_stack([tip, angle, drift(15, 0.06, 0.18)]),
    )


def _ramp(times: NDArray, start: NDArray | float, end: NDArray | float) -> NDArray:
    """Rise smoothly from 0 at `start` to 1 at `end`."""
    return soft_step((times - start) / (end - start) - 0.5, 0.5)
