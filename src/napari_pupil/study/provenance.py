"""Count what people did to a recording's results, for the methods paragraph."""

from collections import Counter

from napari_pupil.analysis import Analysis
from napari_pupil.exams.consensus import consensus_events
from napari_pupil.storage.records import CONSENSUS

# A frame of two eyes is counted once, under the first of these that either eye has.
_FRAME_KINDS = ("corrected", "checked", "no_eye", "interpolated")


def count_human_work(analysis: Analysis) -> dict[str, int]:
    """Count a recording's corrected frames, verdicts and consensus.

    Returns
    -------
    dict of str to int
        `frames_corrected`, `frames_checked`, `frames_no_eye` and `frames_interpolated`;
        `detections` and `detections_rejected`; and, of a finished consensus, `consensus_raters`,
        `consensus_agreed`, `consensus_settled` and `consensus_unblinded`, which is the number of
        the raters' own marks that were not made blind.
    """
    exam, edits = analysis.exam, analysis.edits
    kinds: dict[int, list[str]] = {}
    for (frame, _), correction in edits.corrections.items():
        kinds.setdefault(frame, []).append(correction.kind)
    counts = Counter(f"frames_{min(found, key=_FRAME_KINDS.index)}" for found in kinds.values())
    verdicts = exam.reactions["verdict"]
    counts["detections"] = len(verdicts)
    counts["detections_rejected"] = int((verdicts == "rejected").sum())
    if exam.consensus_is_finished:
        events = consensus_events(edits, analysis.times)
        marks = [mark for event in events for mark in event.marks]
        raters = {mark.rater for mark in marks} | set(edits.reviews)
        counts["consensus_raters"] = len(raters - {CONSENSUS})
        counts["consensus_settled"] = sum(bool(event.difference) for event in events)
        counts["consensus_agreed"] = len(events) - counts["consensus_settled"]
        counts["consensus_unblinded"] = sum(mark.origin != "blind" for mark in marks)
    return dict(counts)
