"""An annotation as another tool's file has it, before it is interpreted."""

import math
from dataclasses import dataclass

from napari_pupil.formats.annotations.labels import Meaning


@dataclass(frozen=True)
class Medium:
    """A video file that an event's clock runs over.

    Attributes
    ----------
    name
        The file's name or path, as written.
    origin_s
        The time on the event's clock at which the file starts.
    first_s, last_s
        In a playlist, the times on the event's clock between which this file plays.
    doubt
        Why the user must confirm the file even if its name is the video's, if they must.
    """

    name: str
    origin_s: float = 0.0
    first_s: float = -math.inf
    last_s: float = math.inf
    doubt: str = ""


@dataclass(frozen=True, kw_only=True)
class Event:
    """One row of a table, or one annotation of a tier.

    Attributes
    ----------
    place
        Where it is in the file, for messages.
    start_s, end_s, start_frame, end_frame
        NaN where the file gives none.
    played
        Whether the times are a media player's, and not the times of capture.
    meaning
        What the file says outright that it is. If there is none, `label` must be interpreted.
    label, modifiers
        What the annotator called it, and further terms such as its strength.
    name, rater, note, origin
        Fields of the interval. A name in the meaning wins over this one.
    observation, subject
        The groups that it belongs to. Events of different groups are not pooled unasked.
    media
        The video files that it may be of; none if the file names none.
    skip
        Why it is left out, if it is.
    fault
        Why it stops the import, if it is among the events to import.
    rejected
        Whether it is a detection that a person rejected.
    """

    place: str
    start_s: float = math.nan
    end_s: float = math.nan
    start_frame: float = math.nan
    end_frame: float = math.nan
    played: bool = True
    meaning: Meaning | None = None
    label: str = ""
    name: str = ""
    modifiers: tuple[str, ...] = ()
    rater: str = ""
    note: str = ""
    origin: str = "imported"
    observation: str = ""
    subject: str = ""
    media: tuple[Medium, ...] = ()
    skip: str = ""
    fault: str = ""
    rejected: bool = False
