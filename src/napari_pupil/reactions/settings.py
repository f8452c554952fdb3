"""The choice of a detector with its settings, and running the detector that is chosen."""

import json
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, Field, ValidationError, model_validator

from napari_pupil.errors import PupilError, first_fault
from napari_pupil.reactions.corrected import detect_corrected
from napari_pupil.reactions.detectors import DETECTORS, SHARED_SETTINGS, Detector, find_detector
from napari_pupil.reactions.detectors.extrema import ExtremaSettings
from napari_pupil.reactions.detectors.steps import StepsSettings
from napari_pupil.reactions.reaction import Detection, Strength
from napari_pupil.reactions.trace import Trace


class _Choice(BaseModel, frozen=True):
    detector: str = "steps"


class DetectorSettings(ExtremaSettings, StepsSettings, _Choice, frozen=True, extra="allow"):
    """The chosen detector's name and the detectors' settings, as one flat record.

    The settings of `steps` and `extrema` are always present. Those of any other detector are extra
    fields, which are kept unchecked when a file is read, so that it opens without that detector.
    """

    # The changes in pupil / limbus from which a reaction is graded medium and strong.
    medium_from: float = Field(default=0.055, gt=0)
    strong_from: float = Field(default=0.105, gt=0)

    @model_validator(mode="after")
    def _check_order_of_grades(self) -> Self:
        if self.strong_from < self.medium_from:
            raise ValueError("strong_from must not be below medium_from")
        return self

    def changed(self, **changes: Any) -> "DetectorSettings":
        """Return a validated copy with some fields changed."""
        given = {name: value for name, value in changes.items() if value is not None}
        values = self.model_dump() | given
        affected = [find_detector(str(given["detector"]))] if "detector" in given else []
        for name in given.keys() - SHARED_SETTINGS:
            affected += _detectors_with([name])
        for detector in affected:
            values |= _validate(detector.settings, values).model_dump(mode="json")
        return _validate(DetectorSettings, values)

    def detector_for(self, exam: str) -> Detector:
        """Return the chosen detector if it is for `exam`, and otherwise that exam's default.

        One set of options can thus serve a study that has several kinds of video.
        """
        candidates = [find_detector(self.detector), *DETECTORS.values()]
        return next((detector for detector in candidates if detector.exam == exam), candidates[0])

    def settings_of(self, detector: Detector) -> BaseModel:
        """Return one detector's own settings, as an instance of its `settings` model."""
        return _validate(detector.settings, self.model_dump())

    def methods_text(self, exam: str) -> str:
        """Complete the sentence "Reactions were detected ..." for a methods paragraph."""
        method = f"with the detector {self.detector!r}"
        if self.detector in DETECTORS:
            detector = self.detector_for(exam)
            own = self.settings_of(detector)
            method = (
                detector.describe(own) if detector.describe else f"with {detector.title} ({own})"
            )
        grades = f"medium from {self.medium_from:g} and strong from {self.strong_from:g}"
        return f"{method}, and graded {grades}"

    def strength(self, size: float) -> Strength:
        """Grade an unsigned change in pupil / limbus as weak, medium or strong."""
        if size < self.medium_from:
            return "weak"
        return "medium" if size < self.strong_from else "strong"


def _validate(model: type[BaseModel], values: Mapping[str, Any]) -> Any:
    if model is not DetectorSettings:
        values = {name: values[name] for name in model.model_fields if name in values}
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise PupilError(f"detector settings: {first_fault(error)}") from None


def _detectors_with(names: Collection[str]) -> list[Detector]:
    """List the detectors that have all of these settings. A name that none has is an error."""
    for name in names:
        if not any(name in detector.settings.model_fields for detector in DETECTORS.values()):
            raise PupilError(f"{name} is not an option, nor a setting of any installed detector")
    return [d for d in DETECTORS.values() if d.settings.model_fields.keys() >= set(names)]


def read_settings(path: Path) -> dict[str, Any]:
    """Read a JSON file of settings, as `tune` writes it, and return the fields that it gives."""
    try:
        given = json.loads(path.read_bytes())
        if not isinstance(given, dict):
            raise ValueError("it is not a JSON object")
        DetectorSettings().changed(**given)
    except OSError as error:
        raise PupilError(f"{path}: {error.strerror}") from error
    except (ValueError, PupilError) as error:
        raise PupilError(f"{path}: not a file of detector settings ({error})") from error
    return given


def resolve_detector_options(
    current: DetectorSettings,
    *,
    settings_file_values: Mapping[str, Any] | None = None,
    detector: str | None = None,
    configuration: str | None = None,
    **given: Any,
) -> DetectorSettings:
    """Apply a user's detector options, for both the commands and the Python API.

    An option that belongs to one detector also chooses that detector. None changes nothing.
    """
    if settings_file_values:
        # A file may hold the settings of several detectors.
        stated = settings_file_values.get("detector") or _implied(current, settings_file_values)
        current = current.changed(**{**settings_file_values, "detector": stated})
    given = {name: value for name, value in given.items() if value is not None}
    if configuration is not None:
        given = {**_configuration(configuration), **given}
    if own := sorted(given.keys() - SHARED_SETTINGS):
        detector = detector or _implied(current, given)
        if detector is None or find_detector(detector) not in _detectors_with(own):
            names = [*own, f"detector {detector}"] if detector else own
            raise PupilError(
                f"These options belong to different detectors: {', '.join(names)}. "
                "Give the options of one detector only."
            )
    return current.changed(detector=detector, **given)


def _implied(current: DetectorSettings, values: Mapping[str, Any]) -> str | None:
    """Name the detector that has all of these settings, preferring the current one."""
    own = values.keys() - SHARED_SETTINGS
    names = [detector.name for detector in _detectors_with(own)] if own else []
    return current.detector if current.detector in names else next(iter(names), None)


def _configuration(name: str) -> Mapping[str, Any]:
    known = {
        key.upper(): values for d in DETECTORS.values() for key, values in d.configurations.items()
    }
    if str(name).upper() not in known:
        *others, last = known
        raise PupilError(f"configuration {name}: give {', '.join(others)} or {last}")
    return known[str(name).upper()]


def detect(
    trace: Trace,
    settings: DetectorSettings,
    exam: str = "surgery",
    uncorrected: Detection | None = None,
) -> Detection:
    """Find the reactions in a trace, and grade their strength; see `detect_corrected`."""
    try:
        detector = settings.detector_for(exam)
    except PupilError as error:
        return Detection.not_searched(trace, str(error))
    own = settings.settings_of(detector)
    found = detect_corrected(trace, lambda part: detector.detect(part, own), uncorrected)
    graded = [replace(r, strength=settings.strength(r.size)) for r in found.reactions]
    return replace(found, reactions=graded)
