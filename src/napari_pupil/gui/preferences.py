"""What the docks remember between videos, in the user's data folder."""

import getpass
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, ValidationError

from napari_pupil.saving import replacing
from napari_pupil.storage.location import data_folder


class Preferences(BaseModel):
    rater: str = ""
    store: Path | None = None
    blind: bool = False


def _path() -> Path:
    return data_folder() / "preferences.json"


def preferences() -> Preferences:
    try:
        return Preferences.model_validate_json(_path().read_bytes())
    except (OSError, ValidationError):
        return Preferences()


def prefer(**changes: object) -> None:
    text = preferences().model_copy(update=changes).model_dump_json(indent=2)
    with replacing(_path()) as partial:
        partial.write_text(text, encoding="utf-8")


def current_rater() -> str:
    """The name that was typed in the dock, else the login name."""
    with suppress(OSError, KeyError):
        return preferences().rater or getpass.getuser()
    return "unnamed"
