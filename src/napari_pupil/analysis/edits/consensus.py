"""Settle two raters' differences into a consensus. Their own marks stay as they are."""

from dataclasses import replace

from napari_pupil.analysis.analysis import Analysis
from napari_pupil.analysis.history import Edit
from napari_pupil.errors import PupilError
from napari_pupil.exams import consensus
from napari_pupil.exams.consensus import MarkPair
from napari_pupil.exams.counting import PROMPTED_ORIGINS
from napari_pupil.storage.records import CONSENSUS, Change, Interval, Origin, Verdict, new_id, now


def compare(analysis: Analysis, first: str, second: str) -> list[MarkPair]:
    """List every reaction that either rater marked outside the exclusions."""
    return consensus.compare_raters(analysis.edits, analysis.times, first, second)


def settle(
    analysis: Analysis, event: MarkPair, chosen: Interval | None, rater: str, blind: bool = False
) -> None:
    """Put one rater's version into the consensus. `chosen` is None if theirs is "no reaction".

    `blind` records that nothing of the model was in view.
    """
    changes = _changes_to_settle(analysis, event, chosen, rater, "settled", blind)
    withdrawn = {change.before for change in changes}
    for other in analysis.edits.marked("reaction", CONSENSUS):
        if chosen and other not in withdrawn and consensus.could_be_same_reaction(chosen, other):
            raise PupilError(
                f"The consensus already has this reaction, in frames {other.start_frame} to "
                f"{other.end_frame}. Side with the other rater here, or change that mark first."
            )
    analysis.file.apply(Edit("consensus", event.start_frame, changes), rater)


def settle_agreed(analysis: Analysis, events: list[MarkPair], rater: str) -> None:
    """Put what both marked alike into the consensus, with its ends midway between theirs."""
    changes = []
    for event in events:
        if not event.difference and consensus.settlement(analysis.edits, event) is None:
            one, other = event.marks
            midway = replace(
                one,
                start_frame=(one.start_frame + other.start_frame) // 2,
                end_frame=(one.end_frame + other.end_frame) // 2,
                origin=other.origin if other.origin in PROMPTED_ORIGINS else one.origin,
            )
            changes += _changes_to_settle(analysis, event, midway, rater, "agreed")
    analysis.file.apply(Edit("consensus", None, list(dict.fromkeys(changes))), rater)


def _changes_to_settle(
    analysis: Analysis,
    event: MarkPair,
    chosen: Interval | None,
    rater: str,
    origin: Origin,
    blind: bool = False,
) -> list[Change]:
    """List the changes that replace any earlier settlement of an event with this one."""
    edits, changes = analysis.edits, []
    # A rater may have moved a mark since, which leaves a verdict that fits no event exactly.
    others = [e for e in consensus.consensus_events(edits, analysis.times) if e != event]
    in_use = {consensus.settlement(edits, other) for other in others}
    in_use.discard(consensus.settlement(edits, event))
    for earlier in edits.verdicts_on("difference"):
        if earlier not in in_use and consensus.shared_frames(event, earlier):
            changes += edits.changes_to_withdraw(earlier)
    verdict = Verdict(
        subject="difference",
        start_frame=event.start_frame,
        end_frame=event.end_frame,
        direction=chosen.direction if chosen else "",
        accepted=chosen is not None,
        rater=rater,
        blind=blind,
        first_rater=event.raters[0],
        second_rater=event.raters[1],
    )
    if chosen is not None:
        # Truth that began as a detection flatters the detector, so that origin is kept.
        origin = chosen.origin if chosen.origin in PROMPTED_ORIGINS else origin
        mark = replace(chosen, id=new_id(), rater=CONSENSUS, origin=origin, made_at=now())
        verdict = replace(verdict, interval_id=mark.id)
        changes.append(Change(None, mark))
    return [*changes, Change(None, verdict)]
