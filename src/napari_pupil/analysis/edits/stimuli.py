"""The ways to set an analysis's stimuli. Each is one step of the undo history."""

from collections.abc import Sequence

from napari_pupil.analysis.analysis import Analysis
from napari_pupil.errors import PupilError
from napari_pupil.exams.pupillometry import SOURCES, stimulus_of
from napari_pupil.reflex import Stimulus
from napari_pupil.signals import nearest
from napari_pupil.storage.human_edits import Edit
from napari_pupil.storage.records import Change, Interval


def as_interval(analysis: Analysis, stimulus: Stimulus, rater: str) -> Interval:
    """An interval lies on frames, so it also keeps how far the light's own times are from them."""
    times = analysis.times
    if not times[0] - 1 <= stimulus.start_s <= times[-1]:
        raise PupilError(
            f"{analysis.name}: a stimulus starts at {stimulus.start_s:g} s, but the video runs "
            f"from {times[0]:g} to {times[-1]:g} s"
        )
    first, last = nearest(times, stimulus.start_s), nearest(times, stimulus.end_s)
    origins = {source: origin for origin, source in SOURCES.items()}
    return Interval(
        kind="stimulus",
        start_frame=first,
        end_frame=last,
        start_offset_s=stimulus.start_s - float(times[first]),
        end_offset_s=stimulus.end_s - float(times[last]),
        rater=rater,
        name=stimulus.eye,
        origin=origins.get(stimulus.source, "unblinded"),  # type: ignore[arg-type]
    )


def set_stimuli(
    analysis: Analysis, stimuli: Sequence[Stimulus], rater: str, can_undo: bool = True
) -> None:
    """Put these in place of the stored ones.

    Where nobody could undo it, stimuli that a person drew or moved are not replaced.
    """
    stored = analysis.edits.marked("stimulus")
    new = [as_interval(analysis, stimulus, rater) for stimulus in sorted(stimuli)]
    if [stimulus_of(i, analysis.times) for i in stored] == [
        stimulus_of(i, analysis.times) for i in new
    ]:
        return
    if not can_undo and any(i.origin not in SOURCES and i.rater != rater for i in stored):
        raise PupilError(
            f"{analysis.name}: it has stimuli that someone placed by hand, and they are kept; "
            "replace them in the viewer"
        )
    changes = [Change(i, None) for i in stored] + [Change(None, i) for i in new]
    analysis.history.do(Edit("stimuli", new[0].start_frame if new else None, changes))


def keep_found(analysis: Analysis, rater: str) -> None:
    """Store the stimuli that were found in the brightness, so that they can be edited."""
    if analysis.infrared and not analysis.edits.marked("stimulus"):
        set_stimuli(analysis, analysis.pupillometry.stimuli, rater)
