"""Compare two raters event by event, and settle their differences into a consensus."""

from dataclasses import dataclass, replace

import numpy as np

from napari_pupil.analysis import Analysis
from napari_pupil.reactions.scoring import DEFAULT_MIN_IOU, pair_up
from napari_pupil.storage.human_edits import Edit
from napari_pupil.storage.records import CONSENSUS, Change, Interval, Verdict, new_id, now


@dataclass(frozen=True)
class Event:
    """A reaction as two raters marked it; one of them may not have."""

    first: Interval | None
    second: Interval | None

    @property
    def marks(self) -> list[Interval]:
        return [mark for mark in (self.first, self.second) if mark is not None]

    @property
    def start_frame(self) -> int:
        return min(mark.start_frame for mark in self.marks)

    @property
    def end_frame(self) -> int:
        return max(mark.end_frame for mark in self.marks)

    @property
    def difference(self) -> str:
        """What the raters differ on; empty if nothing."""
        if self.first is None or self.second is None:
            return f"only {self.marks[0].rater}"
        names = ("direction", "strength", "unclear")
        return ", ".join(n for n in names if getattr(self.first, n) != getattr(self.second, n))


def compare(analysis: Analysis, first: str, second: str) -> list[Event]:
    """Every reaction that either marked outside the exclusions, matched one to one."""
    excluded = analysis.tracks[0].trace.excluded
    ones, others = (
        [
            i
            for i in analysis.edits.marked("reaction", rater)
            if not excluded[(i.start_frame + i.end_frame) // 2]
        ]
        for rater in (first, second)
    )
    one_spans, other_spans = (
        analysis.times[np.array([(i.start_frame, i.end_frame) for i in marks], int).reshape(-1, 2)]
        for marks in (ones, others)
    )
    partner = dict(pair_up(one_spans, other_spans, DEFAULT_MIN_IOU))
    events = [
        Event(one, others[partner[n]] if n in partner else None) for n, one in enumerate(ones)
    ]
    events += [Event(None, other) for n, other in enumerate(others) if n not in partner.values()]
    return sorted(events, key=lambda event: event.start_frame)


def settlement(analysis: Analysis, event: Event) -> Verdict | None:
    place = ("difference", event.start_frame, event.end_frame)
    verdicts = analysis.edits.verdicts.values()
    return next((v for v in verdicts if (v.subject, v.start_frame, v.end_frame) == place), None)


def settle(analysis: Analysis, event: Event, chosen: Interval | None, rater: str) -> None:
    """Put one rater's version into the consensus. `chosen` is None if theirs is "no reaction"."""
    changes = _settling(analysis, event, chosen, rater)
    analysis.history.do(Edit("consensus", event.start_frame, changes))


def settle_agreed(analysis: Analysis, events: list[Event], rater: str) -> None:
    """Put what both marked alike into the consensus, with its ends midway between theirs."""
    changes = []
    for event in events:
        if not event.difference and settlement(analysis, event) is None:
            one, other = event.marks
            midway = replace(
                one,
                start_frame=(one.start_frame + other.start_frame) // 2,
                end_frame=(one.end_frame + other.end_frame) // 2,
                origin=other.origin if one.origin == "blind" else one.origin,
            )
            changes += _settling(analysis, event, midway, rater)
    analysis.history.do(Edit("consensus", None, changes))


def _settling(
    analysis: Analysis, event: Event, chosen: Interval | None, rater: str
) -> list[Change]:
    changes = analysis.edits.withdrawing(settlement(analysis, event))
    agreed = chosen and replace(chosen, id=new_id(), rater=CONSENSUS, made_at=now())
    verdict = Verdict(
        subject="difference",
        start_frame=event.start_frame,
        end_frame=event.end_frame,
        direction=agreed.direction if agreed else "",
        accepted=agreed is not None,
        rater=rater,
        interval_id=agreed.id if agreed else "",
    )
    return changes + [Change(None, record) for record in (agreed, verdict) if record is not None]
