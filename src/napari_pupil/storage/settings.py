"""What a user has chosen for an analysis, and how its predictions were made."""

from collections.abc import Mapping
from enum import Flag, auto
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, ValidationError, model_validator

from napari_pupil.errors import PupilError, first_fault
from napari_pupil.geometry import Region
from napari_pupil.reactions import DetectorSettings
from napari_pupil.video.multi_file import Pairing

Side = Literal["unknown", "right", "left"]
Regions = tuple[Region | None, ...]
READER_VERSION = 1
"""Rises when videos come to be timed differently, so that `analyze` reads their times again."""


class VideoOptions(BaseModel, frozen=True, allow_inf_nan=False):
    """The options of `open_video`."""

    fps: float | None = None
    numbered: bool = False
    aspect_ratio: float | None = None
    paired: bool = False


def parse_aspect_ratio(text: str) -> float:
    """Read an aspect ratio written as "16:9", "16/9" or "1.78"."""
    width, _, height = text.replace(",", ".").replace("/", ":").partition(":")
    try:
        return float(width) / float(height or 1)
    except (ValueError, ZeroDivisionError):
        raise PupilError(f"aspect ratio {text}: give width:height, such as 4:3") from None


class Scale(BaseModel, frozen=True, allow_inf_nan=False):
    """Millimetres, from the size of a pixel or from the limbus (white-to-white) diameter."""

    source: Literal["scale", "ruler", "limbus", "assumed limbus"]
    mm: float = Field(gt=0)
    """The size of a pixel, or of the limbus, in millimetres."""

    @model_validator(mode="after")
    def _is_an_eye(self) -> "Scale":
        if self.by_limbus and not 5 <= self.mm <= 20:
            raise ValueError(f"a limbus is 5 to 20 mm across, not {self.mm:g}")
        return self

    @property
    def by_limbus(self) -> bool:
        """Whether `mm` is the limbus diameter, and not the size of a pixel."""
        return self.source.endswith("limbus")

    @property
    def unit(self) -> str:
        """The unit to show with sizes, which says if the limbus diameter was only assumed."""
        return "mm, limbus assumed" if self.source == "assumed limbus" else "mm"

    def __str__(self) -> str:
        return f"{self.source} {self.mm:.4g} {'mm' if self.by_limbus else 'mm/px'}"


class Run(BaseModel, frozen=True, allow_inf_nan=False):
    """What made the stored predictions."""

    model: str
    model_sha256: str
    preset: str = "surgery"
    regions: Regions = Field(min_length=1, max_length=2)
    """Where each eye was looked for, from the picture's left."""
    eye_px: float | None = None
    """Roughly how wide the limbus is, for segmenters that need to know."""
    method: int = 0
    """The segmenter's `method`."""
    estimates_error: bool = False
    """Whether the model's confidence stands for an expected error."""
    chunk_frames: int
    software_version: str
    asked: tuple[str | None, int | None, Regions] | None = None
    """The user's choices of preset, eyes and regions, from which the above were decided."""

    @model_validator(mode="before")
    @classmethod
    def _from_format_1(cls, stored: Any) -> Any:
        is_old = isinstance(stored, dict) and "region" in stored
        return stored | {"regions": (stored["region"],)} if is_old else stored

    def continues(self, other: "Run | None") -> bool:
        """Tell whether the two give the same predictions, so that one may resume the other."""
        return other is not None and self.method_used == other.method_used

    @property
    def method_used(self) -> dict[str, Any]:
        """The fields that the predictions depend on."""
        return self.model_dump(exclude={"model", "software_version", "asked"})


class Use(Flag):
    """Where a setting goes, besides its own analysis."""

    SHARE = auto()
    """Into an anonymous export."""
    PAIR = auto()
    JOIN = auto()
    """From single files into their pair, or into their joined recording, if they agree."""
    PREDICT = auto()
    """With the predictions, which it describes, when copies are merged."""
    EVERYWHERE = SHARE | PAIR | JOIN


class Settings(BaseModel, frozen=True, allow_inf_nan=False):
    """All the settings of an analysis. Each field is one row of the file's `settings` table."""

    reading: Annotated[VideoOptions, Use.SHARE | Use.PREDICT] = VideoOptions()
    reader_version: Annotated[int, Use.SHARE | Use.PREDICT] = 0
    pairing: Annotated[Pairing, Use.SHARE | Use.PREDICT] = Pairing()
    detector: Annotated[DetectorSettings, Use.EVERYWHERE] = DetectorSettings()
    preset: Annotated[str | None, Use.SHARE | Use.PAIR | Use.JOIN] = None
    """The kind of video, or None to detect it automatically."""
    eyes: Annotated[Literal[1, 2] | None, Use.SHARE | Use.JOIN] = None
    """The number of eyes, or None to detect it automatically."""
    regions: Annotated[Regions, Use.SHARE | Use.JOIN] = Field(
        default=(None,), min_length=1, max_length=2
    )
    """Where the user said to look, for each eye."""
    side: Annotated[Side, Use.SHARE | Use.JOIN] = "unknown"
    """Which eye it is, if the video shows one."""
    mirrored: Annotated[bool, Use.SHARE | Use.JOIN] = False
    """Of two eyes, the patient's right one is on the picture's right."""
    scale: Annotated[Scale | None, Use.EVERYWHERE] = None
    find_light: Annotated[bool, Use.SHARE | Use.PAIR | Use.JOIN] = True
    """Take the stimuli from the picture's brightness, while none are stored."""
    study: Annotated[dict[str, str], Use.EVERYWHERE] = {}
    """The recording's row of the study sheet: `study_id`, `group` and any other columns."""
    sheet_values: Annotated[dict[str, str | float], Use.PAIR | Use.JOIN] = {}
    """The sheet's name and the options last taken from it, to notice when a cell changes."""
    blackouts: Annotated[tuple[Region, ...], Use.SHARE] = ()
    """Parts of the frame that are black in every exported picture."""
    run: Annotated[Run | None, Use.SHARE | Use.PREDICT] = None

    @classmethod
    def checked(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        """Validate some of the fields and return them, or raise `PupilError`."""
        if unknown := values.keys() - cls.model_fields.keys():
            raise PupilError(f"there is no setting named {min(unknown)}")
        try:
            settings = cls.model_validate(values)
        except ValidationError as error:
            raise PupilError(first_fault(error)) from None
        return {name: getattr(settings, name) for name in values}

    @classmethod
    def names_for(cls, use: Use) -> list[str]:
        """List the settings that have a use."""
        uses = {name: field.metadata for name, field in cls.model_fields.items()}
        return [n for n in uses if any(isinstance(own, Use) and use in own for own in uses[n])]

    @property
    def eye_regions(self) -> Regions:
        """Where each eye is: as it was analysed, else as it is set. None is the whole frame."""
        return (self.run or self).regions

    def eye_names(self, eyes: int) -> tuple[str, ...]:
        """Name each eye's side, starting from the picture's left."""
        if eyes == 1:
            return (self.side,)
        return ("left", "right") if self.mirrored else ("right", "left")

    @property
    def asked(self) -> tuple[str | None, int | None, Regions]:
        """The choices that a run is planned from."""
        return self.preset, self.eyes, self.regions
