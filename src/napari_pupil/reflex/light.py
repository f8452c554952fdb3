"""Find the stimuli in the picture's brightness.

A lamp switches within a frame or two and then stays so. Blinks, gaze and automatic exposure also
change the brightness, so only sudden steps count, and only if constrictions follow them or
they are regular.
"""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from napari_pupil.reflex.stimuli import Stimulus
from napari_pupil.signals import runs

# A step in log brightness must exceed the first, and be the second times the usual change.
_SMALLEST_STEP, _TIMES_USUAL = 0.012, 6
# Steps smaller than this share of the recording's large steps are ignored.
_SHARE_OF_LARGEST = 0.3
# A glance changes the brightness by less than the first. A step that small counts only if the pupil
# moves by less than the second, in diameters.
_GLANCE_STEP, _STILL = 0.08, 0.2
# A constriction that starts in this time after an onset is a response to it.
_RESPONSE_S = (-0.1, 0.7)


def find_light(
    times: NDArray,
    brightness: NDArray,
    gaze: NDArray,
    blink: NDArray,
    eyes: Sequence[str],
    constrictions_s: Sequence[float],
) -> list[Stimulus]:
    """Find when a light was on, and in which eye.

    Parameters
    ----------
    times
        Each frame's time.
    brightness
        The mean brightness around each eye, of shape (eyes, frames).
    gaze
        Each pupil's position in units of its median diameter, of shape (eyes, frames, 2).
    blink
        Flags for the frames to ignore.
    eyes
        The eyes' names.
    constrictions_s
        The times at which constrictions start.

    Returns
    -------
    list of Stimulus
        Empty if the steps in brightness are not convincing as stimuli.
    """
    usable = np.flatnonzero(~blink & (brightness > 0).all(axis=0))
    if len(usable) < 8:
        return []
    pulses: list[Stimulus] = []
    lit: tuple[float, NDArray] | None = None

    def switch_off(at: float) -> None:
        if lit is not None:
            pulses.append(Stimulus(lit[0], at, _lit_side(lit[1], eyes), "brightness"))

    for place, step in _find_steps(np.log(brightness[:, usable] + 2), times[usable]):
        at, around = float(times[usable[place]]), gaze[:, usable[max(place - 2, 0) : place + 3]]
        if np.abs(step).max() < _GLANCE_STEP and not np.ptp(around, axis=1).max() < _STILL:
            continue
        if lit is not None and step.max() > -0.5 * step.min() > 0.25 * step.max():  # A swing.
            switch_off(at)
            lit = at, step
        elif step.sum() < 0:
            switch_off(at)
            lit = None
        elif lit is None or step.max() > lit[1].max():
            lit = at, step
    if pulses:
        switch_off(float(times[-1]))
    return pulses if _are_stimuli(pulses, constrictions_s) else []


def _find_steps(levels: NDArray, times: NDArray) -> list[tuple[int, NDArray]]:
    """List the first frame after each step in brightness, with each eye's change."""
    span = int(np.clip(round(0.06 / np.median(np.diff(times))), 2, 12))
    middles = np.median(sliding_window_view(levels, span, axis=1), axis=2)
    # One frame may have caught the lamp half way, so it is left out between the two sides.
    changes = middles[:, span + 1 :] - middles[:, : -span - 1]
    if not changes.size:
        return []
    size = np.abs(changes).max(axis=0)
    found = []
    clear = size > max(_SMALLEST_STEP, _TIMES_USUAL * float(np.median(size)))
    # A brief flash's two steps follow each other at once.
    rising = changes[np.abs(changes).argmax(axis=0), np.arange(len(size))] > 0
    swing = changes.max(axis=0) * changes.min(axis=0) < -0.25 * size**2
    for start, stop in sorted(runs(clear & (rising | swing)) + runs(clear & ~rising & ~swing)):
        peak = start + int(size[start:stop].argmax())
        step, eye = changes[:, peak], np.abs(changes[:, peak]).argmax()
        first = max(peak + span - 2, 1)
        jumps = np.diff(levels[eye, first - 1 : peak + span + 3]) / step[eye]
        if np.convolve(jumps, [1, 1]).max() > 0.7:
            largest = int(jumps.argmax())
            begun = largest > 0 and jumps[largest - 1] > 0.3
            found.append((first + largest - int(begun), step))
    if not found:
        return []
    large = np.percentile([np.abs(step).max() for _, step in found], 75)
    return [item for item in found if np.abs(item[1]).max() > _SHARE_OF_LARGEST * large]


def _lit_side(step: NDArray, eyes: Sequence[str]) -> str:
    if len(eyes) == 1:
        return "unknown"
    return "both" if step.min() > 0.75 * step.max() else eyes[int(step.argmax())]


def _are_stimuli(pulses: Sequence[Stimulus], constrictions_s: Sequence[float]) -> bool:
    """Tell whether two in five get a response (one eye may be blind), or all are equally long."""
    if not pulses:
        return False
    starts, lengths = np.array([(p.start_s, p.end_s - p.start_s) for p in pulses]).T
    delays = np.array(constrictions_s)[None] - starts[:, None]
    responded = ((_RESPONSE_S[0] < delays) & (delays < _RESPONSE_S[1])).any(axis=1)
    alike = len(pulses) >= 3 and np.ptp(lengths) < 0.15 * np.median(lengths)
    return bool(responded.mean() >= 0.4 or alike)
