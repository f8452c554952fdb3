"""The table that leads from a frame's index to its time and its packets."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from napari_pupil.video.order import (
    MAX_REORDER,
    clock_restarts,
    second_fields,
    showing_order,
    usual_step,
)
from napari_pupil.video.packets import Packets

# The most bytes that each format puts between two packets, beyond a tenth of their size.
_OVERHEAD_BYTES = {"matroska": 128, "mpegts": 1500, "mpeg": 3000, "asf": 4000}
_MAX_HOLE_FRAMES = 100_000


@dataclass(frozen=True)
class Timeline:
    """Where each frame is, and where decoding must start to reach it."""

    times: NDArray[np.float64]  # for each frame, in seconds from the first
    entry: NDArray[np.intp]  # for each frame, the packet to start at; never decreases
    frame: NDArray[np.intp]  # for each packet, the frame it shows, or -1
    broken: NDArray[np.bool_]  # for each packet, whether decoding cannot carry on into it
    start_s: float  # the first frame's time on the file's own clock
    holes: int  # frames whose packets were destroyed, and which only keep their place
    joins: int

    def group(self, index: int) -> range:
        """Return the frames that are decoded from the same keyframe as this one."""
        return range(*np.searchsorted(self.entry, self.entry[index] + np.arange(2)))


def build_timeline(packets: Packets, cut: bool) -> Timeline:
    """Put the packets in order. `cut` says that the file is known to end too early."""
    second = second_fields(packets)
    is_frame = ~packets.trimmed & ~second
    restarts = clock_restarts(packets)
    ticks, unplaced = showing_order(packets, is_frame, restarts)
    keys = np.flatnonzero(packets.key & ~second)
    keys = keys if len(keys) else np.zeros(1, dtype=np.intp)

    # A recording that begins between keyframes starts with pictures that nobody can decode.
    numbers = np.arange(len(packets))
    early = (numbers < keys[0]) | ((ticks < ticks[keys[0]]) & (numbers < keys[0] + MAX_REORDER))
    early[packets.first_shown] = False
    shown = np.flatnonzero(is_frame & ~early)
    shown = shown[np.argsort(ticks[shown])]
    if shown.min() < keys[0]:
        keys = np.append(0, keys)
    step = usual_step(ticks[shown])
    if cut:
        shown = _before_the_cut(shown, ticks, step, packets)

    # A frame shown before its keyframe (an open group) also needs the group before.
    group = np.searchsorted(keys, shown, side="right") - 1
    group = np.maximum(group - (ticks[shown] < ticks[keys[group]]), 0)
    entry = np.minimum.accumulate(keys[group][::-1])[::-1]

    missing, broken = _holes(packets, shown, ticks, step)
    broken[restarts] |= ~packets.key[restarts]
    # One frame of unknown place puts the indices of its whole group in doubt.
    doubtful = np.isin(entry, entry[unplaced[shown]])
    index = np.arange(len(shown)) + np.append(0, np.cumsum(missing))
    frame = np.full(len(packets), -1)
    frame[shown] = np.where(doubtful, -1, index)
    times = np.interp(np.arange(index[-1] + 1), index, ticks[shown] - ticks[shown[0]])
    return Timeline(
        times=times * packets.tick_s,
        entry=np.repeat(entry, np.append(missing, 0) + 1),
        frame=frame,
        broken=broken,
        start_s=ticks[shown[0]] * packets.tick_s,
        holes=int(missing.sum()),
        joins=len(restarts),
    )


def _before_the_cut(shown: NDArray, ticks: NDArray, step: float, packets: Packets) -> NDArray:
    """Leave out the last frames if B-frames that come before them were cut off."""
    if not packets.reorders:
        return shown
    last = np.flatnonzero(shown == shown.max())[0]
    gaps = np.flatnonzero(np.diff(ticks[shown[last:]]) > 1.5 * step)
    if len(gaps):
        return shown[: last + gaps[0] + 1]
    # The last packet may itself lie beyond such frames.
    beyond = last > 0 and ticks[shown[last]] - ticks[shown[last - 1]] > 1.5 * step
    return shown[:last] if beyond else shown


def _holes(
    packets: Packets, shown: NDArray, ticks: NDArray, step: float
) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
    """Count the destroyed frames after each frame, and mark the packets that follow them.

    A pause in the timestamps alone is a variable frame rate. It is damage only if the container
    shows some at the same place.
    """
    steps = np.diff(ticks[shown]) / step
    missing = np.where((steps > 1.5) & (steps < _MAX_HOLE_FRAMES), np.round(steps) - 1, 0)
    suspect = packets.flagged.copy()
    # Padding looks like lost bytes, so in formats that pad, only trust it at a steady rate.
    if packets.format == "matroska" or np.sum(np.abs(steps - 1) > 0.25) <= 0.1 * len(steps):
        suspect |= _follows_skipped_bytes(packets)
    broken = np.zeros(len(packets), dtype=bool)
    reach = 8 if packets.reorders else 2
    for gap in np.flatnonzero(missing):
        first, last = sorted(shown[gap : gap + 2])
        near = slice(max(first - reach, 0), last + reach + 1)
        broken[near] |= suspect[near]
        missing[gap] *= suspect[near].any()
    return missing.astype(np.intp), broken


def _follows_skipped_bytes(packets: Packets) -> NDArray[np.bool_]:
    follows = np.zeros(len(packets), dtype=bool)
    if packets.format in _OVERHEAD_BYTES:
        placed = np.flatnonzero(~np.isnan(packets.position))
        read = np.cumsum(packets.size + packets.other_bytes) - packets.size
        skipped = np.diff(packets.position[placed]) - 1.1 * np.diff(read[placed])
        # The loss lies somewhere after the last packet with a position.
        follows[placed[:-1] + 1] = skipped > _OVERHEAD_BYTES[packets.format]
    return follows
