"""What `summary.json` says about an analysis."""

from collections import Counter
from importlib.metadata import version
from typing import Any

from napari_pupil.analysis.analysis import Analysis


def headline(analysis: Analysis) -> str:
    found = int((analysis.frame_table["status"] != "missing").sum())
    count = len(analysis.detection.reactions)
    reactions = f", {count} reaction{'s' * (count != 1)}" if analysis.detection.searched else ""
    return f"{found:,} of {len(analysis):,} frames measured{reactions}"


def messages(analysis: Analysis) -> list[str]:
    """What a user should know before trusting the numbers."""
    table, predictions = analysis.frame_table, analysis.predictions
    analysed, found = int(predictions.analysed.sum()), int((table["status"] != "missing").sum())
    notes = []
    if analysed < len(analysis):
        notes.append(f"{analysed:,} of {len(analysis):,} frames are analysed.")
    if unreadable := int(predictions.unreadable.sum()):
        notes.append(f"Frames that could not be read, and are missing: {unreadable:,}.")
    if found < analysed / 2:
        notes.append(
            f"An eye was found in only {found:,} of {analysed:,} frames. If it fills a small part "
            "of the picture, set the region to analyse."
        )
    if found and analysis.detection.message:
        notes.append(analysis.detection.message)
    return notes


def summarise(analysis: Analysis) -> dict[str, Any]:
    table, work, reactions = analysis.frame_table, analysis.work, analysis.detection.reactions
    usable = table[analysis.trace.valid & ~analysis.trace.excluded]
    medians = usable[["pupil_width_px", "limbus_width_px", "pupil_limbus_ratio"]].median()
    return {
        "video": analysis.name,
        "software_version": version("napari-pupil"),
        "frames": len(analysis),
        "lost_frames": analysis.file.lost_frames,
        "duration_s": round(float(analysis.times[-1] - analysis.times[0]), 3),
        "width_px": analysis.shape[1],
        "height_px": analysis.shape[0],
        "complete": bool(analysis.predictions.analysed.all()),
        "frames_by_status": {
            str(k): int(n) for k, n in table["status"].value_counts(sort=False).items()
        },
        **{f"median_{k}": round(value, 5) if len(usable) else None for k, value in medians.items()},
        # Null, not 0, when the detector could not look.
        "reactions": len(reactions) if analysis.detection.searched else None,
        "reactions_by_strength": dict(Counter(reaction.strength for reaction in reactions)),
        "slow_narrowing": [vars(narrowing) for narrowing in analysis.detection.narrowings],
        "annotated_reactions_by_rater": {
            rater: len(work.marked("reaction", rater)) for rater in work.raters()
        },
        "reviewed_by": sorted(work.reviews),
        "messages": messages(analysis),
        "settings": analysis.settings.model_dump(mode="json"),
    }
