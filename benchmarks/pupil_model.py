"""Two more models of the pupil, which share nothing with the one in `simulate`.

The estimate of log units was tuned with `pupils`, and never with `closed_loop_pupils`. In `pupils`,
the steady size follows Moon and Spencer's formula in the logarithm of the light. It narrows three
times as fast as it widens, reacts sooner to a brighter light, escapes under a lasting one, and
tires.
"""

import numpy as np
from scipy import ndimage

from napari_pupil.reflex import Curve, Stimulus

STEP_S = 0.01


def pupils(stimuli, left_defect, seed, fps=30):
    """Both pupils' curves, in mm. A light's intensity is its share of the brightest."""
    rng = np.random.default_rng(seed)
    times = np.arange(0, stimuli[-1].end_s + 4, STEP_S)
    light = np.zeros(len(times))
    for stimulus in stimuli:
        felt = 300 * stimulus.intensity * (10**-left_defect if stimulus.eye == "left" else 1)
        delay_s = 0.3 - 0.03 * np.log10(felt)
        light[(times >= stimulus.start_s + delay_s) & (times < stimulus.end_s + delay_s)] += felt
    sizes, size, adapted = np.empty(len(times)), 6.6, 0.0
    for index, now in enumerate(light):
        adapted += (now - adapted) * STEP_S / 3
        felt = 0.02 + max(now - 0.5 * adapted, 0) * np.exp(-times[index] / 400)
        target = 4.9 - 3 * np.tanh(0.4 * np.log10(felt))
        sizes[index] = size = size + (target - size) * STEP_S / (0.4 if target < size else 1.2)
    return _filmed(times, sizes, rng, fps)


def closed_loop_pupils(stimuli, left_defect, seed, fps=30):
    """Pamplona's form of Longtin and Milton's model: the pupil limits the light that drives it."""
    times = np.arange(0, stimuli[-1].end_s + 4, STEP_S)
    light, delay = np.full(len(times), 0.02), round(0.25 / STEP_S)
    for stimulus in stimuli:
        felt = 30 * stimulus.intensity * (10**-left_defect if stimulus.eye == "left" else 1)
        light[(times >= stimulus.start_s) & (times < stimulus.end_s)] += felt
    sizes, muscle = np.full(len(times), 6.8), np.arctanh((6.8 - 4.9) / 3)
    for index in range(delay, len(times)):
        flux = light[index - delay] * (sizes[index - delay] / 5) ** 2
        target = -0.45 * np.log(flux) / 2.3026
        muscle += (target - muscle) * STEP_S / (0.5 if target < muscle else 1.5)
        sizes[index] = 4.9 + 3 * np.tanh(muscle)
    return _filmed(times, sizes, np.random.default_rng(seed), fps)


def _filmed(times, sizes, rng, fps):
    hippus = ndimage.gaussian_filter1d(rng.standard_normal(len(times)), 0.8 / STEP_S)
    sizes = ndimage.gaussian_filter1d(sizes, 0.04 / STEP_S) + 0.05 * hippus / hippus.std()
    frames = np.arange(0, times[-1], 1 / fps)
    return {
        eye: Curve.from_arrays(
            frames, np.interp(frames, times, sizes) * scale + rng.normal(0, 0.02, len(frames))
        )
        for eye, scale in (("right", 1), ("left", 0.95))
    }


def filter_series(on_s, off_s, filters=(0, 0.3, 0.6, 0.9, 1.2, 1.5), swings=2):
    """Swings between the two eyes, with each filter in turn before the right one."""
    intensities = [i for density in filters for _ in range(swings) for i in (10**-density, 1)]
    return [
        Stimulus(at := 3 + n * (on_s + off_s), at + on_s, ("right", "left")[n % 2], intensity=i)
        for n, i in enumerate(intensities)
    ]


def equal_series(on_s, off_s, filters=(0, 0.5, 1, 1.5, 2), rounds=2):
    """Swings in which both eyes get each intensity."""
    intensities = [10**-density for _ in range(rounds) for density in filters for _ in range(2)]
    return [
        Stimulus(at := 3 + n * (on_s + off_s), at + on_s, ("right", "left")[n % 2], intensity=i)
        for n, i in enumerate(intensities)
    ]
