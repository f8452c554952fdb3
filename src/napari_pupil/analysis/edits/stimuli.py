"""Set an analysis's stimuli."""

from collections.abc import Sequence

from napari_pupil.analysis.history import Edit
from napari_pupil.analysis.results import Results
from napari_pupil.analysis.stored import StoredAnalysis
from napari_pupil.errors import PupilError
from napari_pupil.exams.stimuli import interval_of, stimulus_of
from napari_pupil.reflex import Stimulus
from napari_pupil.storage.records import Change


def changes_to_replace(analysis: Results, stimuli: Sequence[Stimulus], rater: str) -> list[Change]:
    """List the changes that put these stimuli in the place of the stored ones, if they differ."""
    times, stored = analysis.times, analysis.edits.marked("stimulus")
    for stimulus in stimuli:
        if not times[0] - 1 <= stimulus.start_s <= times[-1]:
            raise PupilError(
                f"{analysis.name}: a stimulus starts at {stimulus.start_s:g} s, but the video runs "
                f"from {times[0]:g} to {times[-1]:g} s"
            )
    new = [interval_of(stimulus, times, rater) for stimulus in sorted(stimuli)]
    if [stimulus_of(i, times) for i in stored] == [stimulus_of(i, times) for i in new]:
        return []
    return [Change(i, None) for i in stored] + [Change(None, i) for i in new]


def set_stimuli(analysis: StoredAnalysis, stimuli: Sequence[Stimulus], rater: str) -> None:
    """Put these stimuli in the place of the stored ones."""
    analysis.apply(Edit("stimuli", None, changes_to_replace(analysis, stimuli, rater)), rater)


def keep_found(analysis: StoredAnalysis, rater: str) -> None:
    """Store the stimuli that were found in the brightness, so that they can be edited."""
    if not analysis.edits.marked("stimulus"):
        set_stimuli(analysis, analysis.exam.stimuli, rater)
