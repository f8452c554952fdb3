"""What a free-text label from BORIS or ELAN means here."""

import re
from typing import Any

from napari_pupil.reactions.settings import STRENGTHS
from napari_pupil.storage.records import INTERVAL_KINDS

_STEMS = {
    "constriction": ("constrict", "contract", "miosis", "narrow"),
    "dilation": ("dilat", "mydriasis", "widen"),
}


def describe_label(label: str, modifiers: str, instant: bool) -> dict[str, Any]:
    """The fields of an interval that a label gives.

    "phase: phaco" names its kind. Otherwise a label that speaks of a reaction, its direction or its
    strength is one. Any other is kept as a phase or a landmark, so that it never counts as a
    reaction.
    """
    kind, _, name = (part.strip() for part in label.partition(":"))
    if kind.casefold() in INTERVAL_KINDS and kind.casefold() != "reaction":
        return {"kind": kind.casefold(), "name": name}
    words = re.findall(r"[^\W_]+", f"{label} {modifiers}".casefold())
    direction = next((d for d, stems in _STEMS.items() for w in words if w.startswith(stems)), "")
    strength = next((word for word in words if word in STRENGTHS), "")
    if direction or strength or any("react" in word or "reakt" in word for word in words):
        return {
            "kind": "reaction",
            "direction": direction,
            "strength": strength,
            "unclear": "unclear" in words,
            "name": name,
        }
    return {"kind": "landmark" if instant else "phase", "name": label}
