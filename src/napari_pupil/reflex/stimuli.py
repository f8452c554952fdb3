"""Light stimuli, and protocols that describe a regular series of them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import pandas as pd
from pydantic import BaseModel, Field, ValidationError

from napari_pupil.errors import PupilError

SIDES = ("right", "left", "both", "unknown")
Source = Literal["brightness", "imported", "protocol", "hand", "none"]


@dataclass(frozen=True, order=True)
class Stimulus:
    """One period in which a light is on.

    Attributes
    ----------
    start_s, end_s
        When the light goes on and off.
    eye
        The eye that is lit: one of `SIDES`.
    source
        Where the times come from. "none" marks a stand-in just before a constriction, for a light
        that was not found.
    """

    start_s: float
    end_s: float
    eye: str = "unknown"
    source: Source = "imported"

    @property
    def is_timed(self) -> bool:
        """Whether its onset is exact enough for a latency."""
        return self.source not in ("hand", "none")


def stimulus_table(stimuli: Sequence[Stimulus]) -> pd.DataFrame:
    """Make the rows of ``stimuli.csv``."""
    table = pd.DataFrame(map(vars, stimuli), columns=["start_s", "end_s", "eye", "source"])
    return table.round(6)


class Protocol(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """Stimuli at even intervals, for a camera whose filter hides them."""

    first: float = Field(ge=0, title="First onset (s)")
    on: float = Field(gt=0, title="Light on (s)")
    off: float = Field(default=0, ge=0, title="Dark between (s)")
    count: int = Field(default=1, ge=1, le=10_000, title="Lights")
    eye: Literal["right", "left", "both", "right-left", "left-right"] = Field(
        default="right-left", title="Eye"
    )
    timed: bool = Field(default=False, title="The first onset is from the device's log")

    @classmethod
    def parse(cls, text: str) -> "Protocol":
        """Read a protocol from text such as `first=2 on=3 off=1 count=8 eye=right-left`."""
        parts = (part.strip(",;").partition("=") for part in re.split(r"[\s;]+|,(?=\D)", text))
        try:
            return cls.model_validate(
                {k.lower(): v.lower().replace(",", ".") for k, _, v in parts if k}
            )
        except ValidationError as error:
            fault = error.errors()[0]
            raise PupilError(
                f"protocol: {fault['loc'][0]}: {fault['msg']}; write it like "
                "first=2,on=3,off=1,count=8,eye=right-left"
            ) from None

    def stimuli(self) -> list[Stimulus]:
        """List the stimuli in order of time."""
        eyes = self.eye.split("-")
        starts = (self.first + number * (self.on + self.off) for number in range(self.count))
        return [
            Stimulus(at, at + self.on, eyes[n % len(eyes)], "protocol" if self.timed else "hand")
            for n, at in enumerate(starts)
        ]
