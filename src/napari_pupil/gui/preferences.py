"""What the viewer remembers between sessions, in the user's data folder."""

from pathlib import Path

from pydantic import BaseModel, ValidationError

from napari_pupil.saving import replacing
from napari_pupil.storage.location import data_folder

_FILE = "preferences.json"


class Preferences(BaseModel):
    """The last rater, the folder that holds analyses, and whether blind mode is on."""

    rater: str = ""
    store: Path | None = None
    blind: bool = False


def preferences() -> Preferences:
    """Read the stored preferences, or return the defaults."""
    try:
        return Preferences.model_validate_json((data_folder() / _FILE).read_bytes())
    except (OSError, ValidationError):
        return Preferences()


def prefer(**changes: object) -> None:
    """Change fields of the stored preferences."""
    text = preferences().model_copy(update=changes).model_dump_json(indent=2)
    with replacing(data_folder() / _FILE) as partial:
        partial.write_text(text, encoding="utf-8")
