"""What a user can choose about detection."""

from typing import Any, Literal, Self, get_args

from pydantic import BaseModel, Field, ValidationError, model_validator

from napari_pupil.errors import PupilError

Strength = Literal["weak", "medium", "strong"]
Direction = Literal["constriction", "dilation"]
STRENGTHS: tuple[str, ...] = get_args(Strength)
DIRECTIONS: tuple[str, ...] = get_args(Direction)

# The cut-off and delta that Sokolova et al. single out.
CONFIGURATIONS = {
    "I": {"cutoff_hz": 0.05, "delta": 0.06, "signal": "pupil"},
    "II": {"cutoff_hz": 0.1, "delta": 0.12, "signal": "pupil"},
    "III": {"cutoff_hz": 0.05, "delta": 0.08, "signal": "pupil"},
}


class DetectorSettings(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """The defaults of `extrema` are Sokolova's configuration II, which the paper recommends."""

    detector: Literal["steps", "extrema"] = "steps"
    sensitivity: float = Field(default=1, ge=0.25, le=4)
    """For `steps`: at 2 it takes changes half as large, or half as clear."""
    cutoff_hz: float = Field(default=0.1, ge=0.001, le=10)
    delta: float = Field(default=0.12, ge=0, le=10)
    signal: Literal["pupil", "difference"] = "pupil"
    medium_from: float = Field(default=0.055, gt=0)
    strong_from: float = Field(default=0.105, gt=0)

    @model_validator(mode="after")
    def _bands_are_in_order(self) -> Self:
        if self.strong_from < self.medium_from:
            raise ValueError("strong_from must not be below medium_from")
        return self

    def changed(self, **changes: Any) -> "DetectorSettings":
        """A checked copy. A value of None changes nothing."""
        given = {name: value for name, value in changes.items() if value is not None}
        try:
            return DetectorSettings(**self.model_dump() | given)
        except ValidationError as error:
            fault = error.errors()[0]
            name = "".join(f"{part}: " for part in fault["loc"])
            raise PupilError(f"detector settings: {name}{fault['msg']}") from None

    def strength(self, size: float) -> Strength:
        if size < self.medium_from:
            return "weak"
        return "medium" if size < self.strong_from else "strong"
