"""ELAN's `.eaf` files."""

from itertools import count
from pathlib import Path

from pympi.Elan import Eaf

from napari_pupil.analysis import Analysis
from napari_pupil.errors import PupilError
from napari_pupil.formats.labels import describe_label
from napari_pupil.formats.tables import Sheet

_NOTE_MARK = " | "


def read_elan(path: Path) -> Sheet:
    """The time-aligned annotations as rows. A tier's annotator, or participant, is the rater."""
    rows = []
    try:
        document = Eaf(str(path), suppress_version_warning=True)
        for tier in document.get_tier_names():
            about = document.get_parameters_for_tier(tier)
            rater = about.get("ANNOTATOR") or about.get("PARTICIPANT") or ""
            for start, end, value, *parent in document.get_annotation_data_for_tier(tier):
                if parent or start is None or end is None:
                    continue
                label, _, note = value.partition(_NOTE_MARK)
                # On a tier named for reactions, whatever the label says describes one.
                on_reactions = describe_label(tier, "", False)["kind"] == "reaction"
                if on_reactions and describe_label(label, "", False)["kind"] != "reaction":
                    label, note = "", value
                # ELAN has no instants, so they are written a millisecond long.
                times = (f"{ms / 1000:.4f}" for ms in (start, end if end > start + 1 else start))
                rows.append((*times, label or tier, rater, note))
    except Exception as error:  # pympi raises plain `Exception` for a file it cannot parse.
        raise PupilError(f"{path}: not a readable ELAN file") from error
    names = ("start_s", "end_s", "label", "rater", "note")
    columns = {name: [row[place] for row in rows] for place, name in enumerate(names)}
    return Sheet(path, list(range(1, len(rows) + 1)), columns, "")


def write_elan(analysis: Analysis, path: Path) -> None:
    """A tier for each kind and rater, and more where intervals overlap, which ELAN forbids."""
    document = Eaf(author="")
    document.remove_tier("default")
    video = Path(analysis.recording.files[0].absolute_path)
    if video.is_absolute() and analysis.recording.parts is None:
        document.add_linked_file(video.as_uri(), f"./{video.name}", "video/*")
    free_from: dict[str, int] = {}
    for interval in analysis.edits.marked():
        start, end = (
            round(analysis.times[f] * 1000) for f in (interval.start_frame, interval.end_frame)
        )
        name = f"{interval.kind}: {interval.rater}"
        tiers = (name if number == 1 else f"{name} ({number})" for number in count(1))
        tier = next(tier for tier in tiers if free_from.get(tier, 0) <= start)
        if tier not in free_from:
            document.add_tier(tier, ann=interval.rater)
        free_from[tier] = end = max(end, start + 1)
        words = (interval.kind, interval.direction, interval.strength, "unclear" * interval.unclear)
        label = " ".join(filter(None, words)) if interval.kind == "reaction" else interval.kind
        label += f": {interval.name}" * bool(interval.name)
        document.add_annotation(
            tier, start, end, label + (_NOTE_MARK + interval.note) * bool(interval.note)
        )
    document.to_file(str(path))
