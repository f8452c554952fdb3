"""The public tables of an analysis."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from napari_pupil.reactions import Detection, Reaction, Trace
from napari_pupil.reactions.scoring import overlaps
from napari_pupil.reflex.blinks import find_blinks, find_spikes
from napari_pupil.storage.human_edits import HumanEdits
from napari_pupil.storage.measures import measure_columns
from napari_pupil.storage.predictions import Predictions
from napari_pupil.storage.recording import Recording
from napari_pupil.storage.records import Interval, Verdict

STATUSES = ("measured", "corrected", "interpolated", "blink", "missing")
LOST = ("no eye found", "marked as no eye", "impossible jump")
REASONS = ("", "not analysed", "unreadable frame", *LOST)
ANNOTATION_COLUMNS = (
    *("start_s", "end_s", "start_frame", "end_frame", "eye", "direction", "size", "strength"),
    *("unclear", "kind", "rater", "note", "name", "origin"),
)


def frame_table(
    recording: Recording, predictions: Predictions, work: HumanEdits, eye: int, name: str
) -> pd.DataFrame:
    rows, times, parts = predictions.rows(eye), recording.times, recording.parts
    found = ~np.isnan(rows[:, 0])
    status = np.where(found, STATUSES.index("measured"), STATUSES.index("missing"))
    reason = np.select([~predictions.analysed, predictions.unreadable, ~found], [1, 2, 3])
    checked = np.zeros(len(times), bool)
    meaning = {"checked": "measured", "no_eye": "missing"}
    for frame, correction in work.corrections_of(eye).items():
        rows[frame] = correction.row(recording.shape[1])
        status[frame] = STATUSES.index(meaning.get(correction.kind, correction.kind))
        reason[frame] = REASONS.index("marked as no eye") if correction.kind == "no_eye" else 0
        checked[frame] = correction.kind != "interpolated"
    return pd.DataFrame(
        {
            "frame": np.arange(len(times)),
            "time_s": times.round(6),
            "eye": pd.Categorical.from_codes(np.zeros(len(times), int), pd.Index([name])),
            "status": pd.Categorical.from_codes(status, pd.Index(STATUSES)),
            **measure_columns(rows),
            "checked": checked,
            "excluded": excluded_frames(work, len(times)),
            "reason": pd.Categorical.from_codes(reason, pd.Index(REASONS)),
            **({} if parts is None else {"part": parts}),
        }
    )


def with_blinks(
    table: pd.DataFrame, predictions: Predictions, work: HumanEdits, eye: int
) -> pd.DataFrame:
    """Blinks and spikes lose their measurements, but for frames that a person drew or checked."""
    brightness, cover = predictions.scenes(eye).astype(float).T
    times, human = table["time_s"].to_numpy(), np.zeros(len(table), bool)
    human[[f for f, c in work.corrections_of(eye).items() if c.kind != "no_eye"]] = True
    spike = find_spikes(times, table["pupil_diameter_px"].to_numpy()) & ~human
    table.loc[spike, ["status", "reason"]] = "missing", "impossible jump"
    # A camera that has gone dark is no blink.
    known = brightness[~np.isnan(brightness)]
    dark = brightness < 0.3 * (np.median(known) if len(known) else 0)
    lost = table["reason"].isin(LOST).to_numpy()
    blink = find_blinks(times, lost & ~dark, np.where(dark, 0, cover))
    for interval in work.marked("blink"):
        blink[interval.start_frame : interval.end_frame + 1] = True
    blink &= ~human
    table.loc[blink, ["status", "reason"]] = "blink", ""
    for name, values in measure_columns(predictions.rows(eye)[:0]).items():
        table.loc[blink | spike, name] = False if values.dtype == bool else np.nan
    return table.assign(lid_cover=cover.round(3), brightness=brightness.round(3))


def excluded_frames(work: HumanEdits, count: int) -> NDArray:
    """Frames outside every window (if there is one), or in an exclusion, whoever marked it."""
    windows = work.marked("window")
    excluded = np.full(count, bool(windows))
    for interval in (*windows, *work.marked("excluded")):
        excluded[interval.start_frame : interval.end_frame + 1] = interval.kind == "excluded"
    return excluded


def with_filtered(table: pd.DataFrame, detection: Detection) -> pd.DataFrame:
    """The filter runs through gaps, but a frame that was not measured gets no number."""
    table = table.astype({"eye": str, "status": str, "reason": str})
    missing = table["status"].isin(["missing", "blink"]).to_numpy()
    for name, values in (
        ("pupil", detection.pupil_filtered),
        ("limbus", detection.limbus_filtered),
    ):
        place = list(table.columns).index("checked")
        table.insert(place, f"{name}_width_filtered_px", np.where(missing, np.nan, values.round(3)))
    return table


def annotation_table(intervals: Sequence[Interval], trace: Trace, eye: str) -> pd.DataFrame:
    rows = [
        vars(interval)
        | {
            "start_s": trace.times[interval.start_frame],
            "end_s": trace.times[interval.end_frame],
            "eye": interval.name if interval.kind == "stimulus" else eye,
            "size": round(abs(trace.change(interval.start_frame, interval.end_frame)), 5)
            if interval.kind == "reaction"
            else np.nan,
        }
        for interval in intervals
    ]
    return pd.DataFrame(rows, columns=list(ANNOTATION_COLUMNS))


def find_verdicts(
    reactions: Sequence[Reaction], work: HumanEdits, rater: str | None = None
) -> list[Verdict | None]:
    """Each detection's verdict: the latest in its direction that overlaps it well."""
    verdicts = [
        verdict
        for verdict in work.verdicts.values()
        if verdict.subject == "detection" and rater in (None, verdict.rater)
    ]
    spans = (
        np.array([(item.start_frame, item.end_frame + 1) for item in items]).reshape(-1, 2)
        for items in (reactions, verdicts)
    )
    return [
        max(
            (
                verdicts[i]
                for i in np.flatnonzero(row > 0.3)
                if verdicts[i].direction == found.direction
            ),
            key=lambda verdict: verdict.made_at,
            default=None,
        )
        for found, row in zip(reactions, overlaps(*spans), strict=True)
    ]


def verdict_names(
    reactions: Sequence[Reaction], work: HumanEdits, rater: str | None = None
) -> list[str]:
    return [
        "" if verdict is None else "accepted" if verdict.accepted else "rejected"
        for verdict in find_verdicts(reactions, work, rater)
    ]
