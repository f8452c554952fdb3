"""The phase files of the Cataract-1K data set, whose videos are named `case_5013.mp4`."""

import re

from napari_pupil.formats.annotations.events import Event, Medium
from napari_pupil.formats.annotations.labels import Labels, Meaning
from napari_pupil.formats.annotations.timeline import Timeline
from napari_pupil.formats.tables import TableFile

_NAMES = {"caseid": "case", "comment": "phase", "sec": "start_s", "endsec": "end_s"}
_NAMES |= {"case_id": "case", "end_sec": "end_s"}
_NEEDS = [("case", "phase", "start_s", "end_s")]


def recognises(file: TableFile) -> bool:
    """Return whether a table has the columns of a phase file."""
    return file.has(_NAMES, _NEEDS)


def read(file: TableFile, timeline: Timeline, labels: Labels) -> list[Event]:
    """Read every row as a phase."""
    sheet = file.sheet(_NAMES, _NEEDS)
    our_case = re.search(r"case[\W_]?(\d+)", timeline.name, re.IGNORECASE)
    cases = [case.removesuffix(".0") for case in sheet.texts("case")]
    starts, ends = (sheet.numbers(name).tolist() for name in ("start_s", "end_s"))
    events = []
    for row, (case, phase) in enumerate(zip(cases, sheet.texts("phase"), strict=True)):
        # A video that is not named after any case says nothing about whose phases these are.
        media: tuple[Medium, ...] = ()
        if our_case:
            media = (Medium(timeline.name if case == our_case[1] else f"case_{case}"),)
        events.append(
            Event(
                place=f"row {sheet.lines[row]}",
                start_s=starts[row],
                end_s=ends[row],
                meaning=Meaning("phase", name=phase),
                observation=case,
                media=media,
            )
        )
    return events
