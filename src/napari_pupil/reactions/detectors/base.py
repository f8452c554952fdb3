"""The description of a detector."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel

from napari_pupil.reactions.reaction import Detection
from napari_pupil.reactions.scoring import DEFAULT_MIN_IOU, MatchRule
from napari_pupil.reactions.trace import Trace


@dataclass(frozen=True, kw_only=True)
class Detector:
    """A method of finding reactions, with all that the commands, viewer and reports need of it.

    Attributes
    ----------
    name
        The value of ``--detector`` that chooses it.
    title
        Its name in the viewer.
    settings
        A pydantic model of its settings, each with a default. The viewer builds a form from the
        fields' titles, descriptions and limits.
    detect
        Finds the reactions, given a trace and an instance of `settings`.
    describe
        Completes the sentence "Reactions were detected ...", given an instance of `settings`.
        By default the methods paragraph lists the title and the settings.
    exam
        The exam that it is for: "surgery" or "light_reflex".
    tuning_grid
        The values of each setting that ``tune`` tries, in every combination. Of equally good
        combinations the first wins.
    match_rule
        The rule by which ``tune`` matches its detections to annotations.
    configurations
        Named sets of values, for ``--configuration``.
    """

    name: str
    title: str
    settings: type[BaseModel]
    detect: Callable[[Trace, Any], Detection]
    describe: Callable[[Any], str] | None = None
    exam: str = "surgery"
    tuning_grid: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    match_rule: MatchRule = DEFAULT_MIN_IOU
    configurations: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
