"""The light reflex of one pupil to one stimulus."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from napari_pupil.reflex.curve import BLINK, BRIDGED_BLINK, EXCLUDED, MEASURED, Curve
from napari_pupil.reflex.stimuli import Stimulus

BASELINE_S = 0.5
# The minimum is looked for until this long after the light goes off.
_LATE_S = 1.5
# The stretch after the onset whose mean gives the signed response.
_RESPONSE_S = (0.5, 1.5)
# A pupil that still widens from the last light would gain this many seconds' worth by then, if it
# recovers with a time constant of 1 to 1.5 s. Left out, that makes a weak eye look weaker.
_WIDENS_ON_S = 0.75
_SHORTEST_TRIAL_S = 0.7
# A smaller share of the baseline is no constriction that could be timed.
_LEAST_AMPLITUDE = 0.03
_AFTER_OFF_S = 6.0

VALUES = (
    *("baseline", "minimum", "amplitude", "amplitude_percent", "response_percent", "latency_s"),
    *("mean_constriction_velocity", "max_constriction_velocity", "dilation_velocity", "t75_s"),
    "size_6s_after_off",
)


@dataclass
class Reflex:
    number: int
    stimulus: Stimulus
    eye: str
    """The eye that is measured."""
    end_s: float
    """The trial ends at the next stimulus, or with the recording."""
    values: dict[str, float] = field(default_factory=dict)
    reasons: list[str] = field(default_factory=list)
    """Why values are lacking."""
    bridged: bool = False
    """A short blink or gap in the recovery was bridged."""

    @property
    def excluded(self) -> bool:
        return "amplitude" not in self.values

    @property
    def kind(self) -> str:
        if "unknown" in (self.eye, self.stimulus.eye):
            return "unknown"
        return "direct" if self.stimulus.eye in (self.eye, "both") else "consensual"


def measure_reflexes(
    curves: Mapping[str, Curve],
    stimuli: Sequence[Stimulus],
    *,
    unit: str = "px",
    rejected: Mapping[str, Sequence[tuple[float, float]]] | None = None,
) -> list[Reflex]:
    """Measure each pupil's response to each stimulus."""
    ordered = sorted(stimuli)
    onsets = np.array([stimulus.start_s for stimulus in ordered] + [np.inf])
    reflexes = []
    for number, stimulus in enumerate(ordered, 1):
        following = onsets[np.searchsorted(onsets, stimulus.start_s, "right")]
        for eye, curve in curves.items():
            reflex = Reflex(number, stimulus, eye, float(min(following, curve.times[-1])))
            _measure(reflex, curve)
            lit_until = min(stimulus.end_s + _LATE_S, reflex.end_s)
            for start, end in (rejected or {}).get(eye, ()):
                if stimulus.start_s <= (start + end) / 2 < lit_until:
                    reflex.values, reflex.reasons = {}, ["a rater rejected the constriction"]
            reflexes.append(reflex)
    return reflexes


def _spoiled(curve: Curve, where: slice) -> str:
    support = curve.support[where]
    if (support == EXCLUDED).any():
        return "an excluded stretch"
    if np.isin(support, (BRIDGED_BLINK, BLINK)).any():
        return "a blink"
    return "missing frames" if (support != MEASURED).any() else ""


def _measure(reflex: Reflex, curve: Curve) -> None:
    onset, values = reflex.stimulus.start_s, reflex.values
    if not curve.times[0] <= onset - BASELINE_S / 2 or reflex.end_s - onset < _SHORTEST_TRIAL_S:
        inside = curve.times[0] <= onset - BASELINE_S / 2 and reflex.end_s < curve.times[-1]
        reflex.reasons.append(
            "the next stimulus comes too soon" if inside else "the recording does not cover it"
        )
        return
    if curve.step > 0.21 or np.isnan(curve.size).all():
        reflex.reasons.append("too few frames are measured")
        return
    before = curve.between(onset - BASELINE_S, onset)
    seen = curve.support[before] == MEASURED
    if seen.mean() < 0.4:
        reflex.reasons.append(f"{_spoiled(curve, before)} in the baseline")
        return
    values["baseline"] = baseline = float(curve.size[before][seen].mean())

    # From the onset until the constriction has all but stopped, nothing may be lacking.
    lit = curve.between(onset, min(reflex.stimulus.end_s + _LATE_S, reflex.end_s))
    early = curve.between(onset, min(onset + _RESPONSE_S[1], reflex.end_s))
    fastest = early.start + int(curve.velocity[early].argmin())
    slowed = curve.velocity[fastest : lit.stop] > 0.2 * curve.velocity[fastest]
    settled = fastest + int(np.argmax(np.append(slowed, True)))
    critical = max(settled + 1, curve.between(onset, onset + _SHORTEST_TRIAL_S).stop)
    if cause := _spoiled(curve, slice(lit.start, critical)):
        reflex.reasons.append(f"{cause} during the constriction")
        return
    lowest = lit.start + int(
        np.where(curve.support[lit] == MEASURED, curve.size[lit], np.inf).argmin()
    )
    amplitude = baseline - float(curve.size[lowest])
    values |= {"minimum": float(curve.size[lowest]), "amplitude": amplitude}
    values["amplitude_percent"] = 100 * amplitude / baseline
    response = slice(curve.between(onset, onset + _RESPONSE_S[0]).stop, early.stop)
    if (curve.support[response] < BLINK).all():
        unlit = baseline + _WIDENS_ON_S * max(float(curve.velocity[before][seen].mean()), 0)
        values["response_percent"] = 100 * (1 - float(curve.size[response].mean()) / unlit)
    else:
        reflex.reasons.append(f"response: {_spoiled(curve, response)}")
    reflex.bridged = bool((curve.support[critical : early.stop] != MEASURED).any())

    if amplitude < _LEAST_AMPLITUDE * baseline or curve.velocity[fastest] >= 0:
        reflex.reasons.append("no constriction to time")
    else:
        _time_constriction(reflex, curve, slice(lit.start, lowest + 1), fastest)
        _time_recovery(reflex, curve, lowest)
    _after_light(reflex, curve)


def _reaches(curve: Curve, where: slice, size: float, rising: bool) -> float:
    """When the curve first gets to a size, between its samples; NaN if it does not."""
    gone = (curve.size[where] - size) * (1 if rising else -1)
    if not (gone >= 0).any():
        return math.nan
    at = int(np.argmax(gone >= 0))
    early = gone[at] / (gone[at] - gone[at - 1]) if at else 0
    return float(curve.times[where][at] - early * curve.step)


def _time_constriction(reflex: Reflex, curve: Curve, falling: slice, fastest: int) -> None:
    values = reflex.values
    values["max_constriction_velocity"] = -float(curve.velocity[fastest])
    start, end = (
        _reaches(curve, falling, values["baseline"] - share * values["amplitude"], False)
        for share in (0.1, 0.9)
    )
    if end > start:
        values["mean_constriction_velocity"] = 0.8 * values["amplitude"] / (end - start)
    else:
        reflex.reasons.append("mean velocity: the pupil was narrowing before the light")
    bend = falling.start + int(curve.acceleration[falling.start : fastest + 1].argmin())
    if not reflex.stimulus.is_timed:
        by_hand = reflex.stimulus.source == "hand"
        cause = "the onset was placed by hand" if by_hand else "no light was found"
        reflex.reasons.append(f"latency: {cause}")
    elif curve.times[bend] - reflex.stimulus.start_s < 0.08 or bend + 1 >= len(curve.times):
        reflex.reasons.append("latency: the pupil moves before light could act; check the onset")
    else:
        # The vertex of a parabola through three samples.
        one, middle, other = curve.acceleration[bend - 1 : bend + 2]
        shift = np.clip((one - other) / (2 * (one - 2 * middle + other) + 1e-12), -0.5, 0.5)
        values["latency_s"] = float(
            curve.times[bend] + shift * curve.step - reflex.stimulus.start_s
        )


def _time_recovery(reflex: Reflex, curve: Curve, lowest: int) -> None:
    values, since = reflex.values, float(curve.times[lowest])
    rising = curve.between(since, reflex.end_s + curve.step / 2)
    for name, words, share in (
        ("dilation_velocity", "dilation velocity", 0.5),
        ("t75_s", "T75", 0.75),
    ):
        at = _reaches(curve, rising, values["minimum"] + share * values["amplitude"], True)
        if math.isnan(at):
            reflex.reasons.append(f"{words}: {share:.0%} is not regained before the trial ends")
            continue
        passed = curve.between(since, at + curve.step)
        if curve.support[passed][-1] >= BLINK:
            reflex.reasons.append(f"{words}: hidden by {_spoiled(curve, passed)}")
            continue
        reflex.bridged |= bool((curve.support[passed] != MEASURED).any())
        values[name] = at - since if name == "t75_s" else share * values["amplitude"] / (at - since)


def _after_light(reflex: Reflex, curve: Curve) -> None:
    at = reflex.stimulus.end_s + _AFTER_OFF_S
    around = curve.between(at - 0.25, min(at + 0.25, reflex.end_s))
    if reflex.stimulus.source == "none":
        reflex.reasons.append("size after 6 s: no light was found")
    elif at > reflex.end_s:
        reflex.reasons.append("size after 6 s: the trial ends before")
    elif (curve.support[around] >= BLINK).any():
        reflex.reasons.append(f"size after 6 s: hidden by {_spoiled(curve, around)}")
    else:
        reflex.values["size_6s_after_off"] = float(curve.size[around].mean())


def reflex_table(reflexes: Sequence[Reflex], unit: str) -> pd.DataFrame:
    """Sizes are in `unit`, and velocities in `unit` per second."""
    rows = [
        {
            "stimulus": reflex.number,
            "start_s": round(reflex.stimulus.start_s, 6),
            "end_s": math.nan
            if reflex.stimulus.source == "none"
            else round(reflex.stimulus.end_s, 6),
            "lit_eye": reflex.stimulus.eye,
            "stimulus_source": reflex.stimulus.source,
            "eye": reflex.eye,
            "response": reflex.kind,
            **{name: round(reflex.values.get(name, math.nan), 4) for name in VALUES},
            "unit": unit,
            "excluded": reflex.excluded,
            "bridged": reflex.bridged,
            "reason": "; ".join(reflex.reasons),
        }
        for reflex in reflexes
    ]
    first = ("stimulus", "start_s", "end_s", "lit_eye", "stimulus_source", "eye", "response")
    return pd.DataFrame(rows, columns=[*first, *VALUES, "unit", "excluded", "bridged", "reason"])
