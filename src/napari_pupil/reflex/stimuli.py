"""Light stimuli, and protocols that describe a regular series of them."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from typing import Any, Literal

import pandas as pd
from pydantic import BaseModel, Field, ValidationError, field_validator, model_validator

from napari_pupil.errors import PupilError, first_fault

SIDES = ("right", "left", "both", "unknown")
Source = Literal["brightness", "picture", "imported", "protocol", "hand", "none"]
STIMULUS_COLUMNS = ["start_s", "end_s", "eye", "source", "condition", "intensity", "excluded"]


@dataclass(frozen=True)
class Stimulus:
    """One period in which a light is on. Stimuli sort by time.

    Its `source` is "brightness" if it was found automatically, and "picture" if a person stepped to
    that frame. "none" is a stand-in just before a constriction, for a light that was not found.
    """

    start_s: float
    end_s: float
    eye: str = "unknown"  # the eye that is lit: one of `SIDES`
    source: Source = "imported"
    condition: str = ""  # its colour, or any other name for what sets it apart
    intensity: float | None = None  # in any unit that is proportional to the light
    excluded: bool = False

    def __post_init__(self) -> None:
        if self.intensity is not None and not 0 < self.intensity < math.inf:
            raise PupilError(f"an intensity must be above 0, not {self.intensity:g}")

    def __lt__(self, other: "Stimulus") -> bool:
        return (self.start_s, self.end_s, self.eye) < (other.start_s, other.end_s, other.eye)

    @property
    def condition_key(self) -> str:
        """Its condition, spelled so that letter case makes no difference."""
        return self.condition.strip().casefold()

    @property
    def is_known(self) -> bool:
        """Whether it is a light, and not a stand-in for one."""
        return self.source != "none"

    @property
    def is_timed(self) -> bool:
        """Whether its onset is exact enough for a latency."""
        return self.source not in ("hand", "none")

    @property
    def is_seen(self) -> bool:
        """Whether its onset is the first lit frame, and so may be up to a frame late."""
        return self.source in ("brightness", "picture")


def condition_label(condition: str, intensity: float | None) -> str:
    """Name a condition with its intensity, such as "blue at 100"."""
    if intensity is None:
        return condition
    return f"{condition} at {intensity:.3g}" if condition else f"intensity {intensity:.3g}"


def behind_filter(intensity: float | None, density: float | None) -> float | None:
    """Return what is left of an intensity, by default 1, behind a filter in log units."""
    return intensity if density is None else float(f"{(intensity or 1) * 10**-density:.6g}")


def stimulus_table(stimuli: Sequence[Stimulus]) -> pd.DataFrame:
    """Make the rows of ``stimuli.csv``."""
    table = pd.DataFrame(map(vars, stimuli), columns=STIMULUS_COLUMNS)
    return table.astype({"intensity": float}).round({"start_s": 6, "end_s": 6})


_LIST_TIP = "One for each light, with / between them. The list repeats."


class Protocol(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """Stimuli at even intervals, for a camera whose filter hides them."""

    first: float = Field(ge=0, title="First onset (s)")
    on: float = Field(gt=0, title="Light on (s)")
    off: float = Field(default=0, ge=0, title="Dark between (s)")
    count: int = Field(default=1, ge=1, le=10_000, title="Lights")
    eye: Literal["unknown", "right", "left", "both", "right-left", "left-right"] = Field(
        default="unknown", title="Eye"
    )
    condition: str = Field(default="", title="Conditions, such as red/blue", description=_LIST_TIP)
    intensity: str = Field(default="", title="Intensities", description=_LIST_TIP)
    filter: str = Field(default="", title="Filters (log units)", description=_LIST_TIP)
    timed: bool = Field(default=False, title="The first onset is from the device's log")

    @field_validator("intensity", "filter")
    @classmethod
    def _are_numbers(cls, text: str) -> str:
        if not all(0 <= number < 1e30 for number in _numbers(text) if number is not None):
            raise ValueError("give numbers that are not negative")
        return text

    @model_validator(mode="after")
    def _filters_are_possible(self) -> "Protocol":
        if any(density > 10 for density in filter(None, _numbers(self.filter))):
            raise ValueError("filter: give it in log units, such as 0.3")
        return self

    @classmethod
    def parse(cls, text: str) -> "Protocol":
        """Read a protocol from text such as `first=2 on=3 off=1 count=8 eye=right-left`."""
        parts = (part.strip(",;").partition("=") for part in re.split(r"[\s;]+|,(?=\D)", text))
        return cls.checked(**{k.lower(): v.lower().replace(",", ".") for k, _, v in parts if k})

    @classmethod
    def checked(cls, **values: object) -> "Protocol":
        """Make a protocol, or raise a `PupilError` that names the faulty value."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise PupilError(
                f"protocol: {first_fault(error)}; write it like "
                "first=2,on=3,off=1,count=8,eye=right-left"
            ) from None

    def stimuli(self) -> list[Stimulus]:
        """List the stimuli in order of time."""
        lists: tuple[list[Any], ...] = (
            self.eye.split("-"),
            [name.strip() for name in self.condition.split("/")],
            _numbers(self.intensity),
            _numbers(self.filter),
        )
        source: Source = "protocol" if self.timed else "hand"
        stimuli = []
        for number, (eye, condition, intensity, density) in enumerate(
            islice(zip(*map(cycle, lists), strict=False), self.count)
        ):
            at = self.first + number * (self.on + self.off)
            strength = behind_filter(intensity, density)
            stimuli.append(Stimulus(at, at + self.on, eye, source, condition, strength))
        return stimuli


def _numbers(text: str) -> list[float | None]:
    return [float(part.replace(",", ".")) if part.strip() else None for part in text.split("/")]
