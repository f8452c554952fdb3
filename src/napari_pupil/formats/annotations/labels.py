"""What an annotator's label means: an exact known term, or whatever the user has mapped it to."""

import csv
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from napari_pupil.errors import PupilError
from napari_pupil.formats.sheet import FORMULA
from napari_pupil.formats.tables import read_sheet
from napari_pupil.reactions import DIRECTIONS, STRENGTHS
from napari_pupil.storage.location import data_folder
from napari_pupil.storage.names import column_key, folded
from napari_pupil.storage.records import INTERVAL_KINDS
from napari_pupil.storage.saving import replacing

_REACTIONS = ("reaction", *DIRECTIONS)
MEANINGS = (
    *_REACTIONS,
    *(f"{strength} {noun}" for noun in _REACTIONS for strength in STRENGTHS),
    *("phase", "landmark", "excluded", "window", "blink", "ignore"),
)
"""What a label can be mapped to."""

NO_LABEL = "(no label)"
# The words that a reaction's label may consist of, and the field that each one sets.
_WORDS: dict[str, tuple[str, object]] = {
    **dict.fromkeys(("reaction", "reactions"), ("kind", "reaction")),
    **dict.fromkeys(
        ("constriction", "constrictions", "contraction"), ("direction", "constriction")
    ),
    **dict.fromkeys(("dilation", "dilations", "dilatation"), ("direction", "dilation")),
    **{strength: ("strength", strength) for strength in STRENGTHS},
    "unclear": ("unclear", True),
}
# Cataract-1K's phases, and the usual short names.
_PHASES = {
    *("incision", "viscoelastic", "capsulorhexis", "hydrodissection", "phacoemulsification"),
    *("irrigation_aspiration", "capsule_pulishing", "capsule_polishing", "lens_implantation"),
    *("lens_positioning", "viscoelastic_suction", "anterior_chamber_flushing"),
    *("tonifying_antibiotics", "phaco", "rhexis"),
}


@dataclass(frozen=True)
class Meaning:
    """The fields of an interval that a label gives. `kind` may also be "ignore"."""

    kind: str = "reaction"
    direction: str = ""
    strength: str = ""
    unclear: bool = False
    name: str = ""


class UnknownLabelsError(PupilError):
    """A file has labels that are neither known nor mapped. `labels` has the count of each."""

    def __init__(self, path: Path, labels: Mapping[str, int]) -> None:
        listed = ", ".join(f"{label!r} ({count})" for label, count in labels.items())
        super().__init__(
            f"{path}: unknown labels: {listed}; say what each means with --label "
            f'"{folded(next(iter(labels)))}=MEANING" or --labels FILE, where MEANING is reaction, '
            "constriction, dilation, phase, landmark, excluded, window, blink or ignore"
        )
        self.labels = dict(labels)


def _reaction_terms(text: str) -> set[tuple[str, object]] | None:
    """Return the fields that a label sets, or None if it has any word that is not known."""
    words = re.split(r"[\s_,;/()]+|(?<=\w)-(?=\w)", folded(text).removesuffix("."))
    words = [word for word in words if word not in ("", "pupil", "pupillary")]
    return {_WORDS[word] for word in words} if words and set(words) <= set(_WORDS) else None


def _with_terms(meaning: Meaning, terms: set[tuple[str, object]]) -> Meaning | None:
    """Add fields to a reaction. Returns None if they contradict it or each other."""
    terms = terms | {(name, value) for name, value in vars(meaning).items() if value}
    fields: dict = dict(terms)
    return Meaning(**fields) if len(fields) == len(terms) else None


def known_meaning(label: str) -> Meaning | None:
    """Look up an exact known term, such as "Strong constriction" or "excluded: iris hooks"."""
    terms = _reaction_terms(label)
    if terms and any(name in ("kind", "direction") for name, _ in terms):
        return _with_terms(Meaning(), terms)
    kind, _, name = label.partition(":")
    if folded(kind) in INTERVAL_KINDS and folded(kind) not in ("reaction", "stimulus"):
        return Meaning(folded(kind), name=name.strip())
    return Meaning("phase", name=label) if column_key(folded(label)) in _PHASES else None


def is_qualifier(label: str) -> bool:
    """Return whether a label, such as "strong", only says more about a reaction."""
    return _reaction_terms(label) is not None and known_meaning(label) is None


def _parse_meaning(label: str, text: str) -> Meaning:
    meaning = Meaning("ignore") if folded(text) == "ignore" else known_meaning(text)
    if meaning is None:
        raise PupilError(f"{label!r} is mapped to {text!r}, not one of: {', '.join(MEANINGS)}")
    return meaning


class Labels:
    """Interprets labels by the user's mapping first, and then by the known terms."""

    def __init__(self, mapping: Mapping[str, str]) -> None:
        self._mapping = {
            folded(label): (text, _parse_meaning(label, text)) for label, text in mapping.items()
        }
        self.used: dict[str, str] = {}

    def _look_up(self, label: str) -> Meaning | None:
        if folded(label) not in self._mapping:
            return known_meaning(label)
        meaning = self._mapping[folded(label)][1]
        is_named = meaning.kind in ("phase", "landmark", "excluded")
        return replace(meaning, name=meaning.name or label) if is_named else meaning

    def is_reaction(self, label: str) -> bool:
        """Return whether a label on its own means a reaction."""
        return self.kind_of(label) == "reaction"

    def kind_of(self, label: str) -> str:
        """Return the kind of interval that a label on its own means, or "" if it is not known."""
        meaning = self._look_up(label)
        return meaning.kind if meaning else ""

    def interpret(self, label: str, modifiers: Sequence[str]) -> Meaning | str:
        """Return the meaning of a label with its modifiers, or else the text to map."""
        label = label or NO_LABEL
        whole = " + ".join([label, *modifiers])
        if folded(whole) in self._mapping:
            label, modifiers = whole, ()
        meaning = self._look_up(label)
        if meaning is None:
            return label
        if meaning.kind == "reaction":
            for modifier in modifiers:
                mapped = self._mapping.get(folded(modifier))
                terms = _reaction_terms(mapped[0] if mapped else modifier)
                if not terms or (meaning := _with_terms(meaning, terms)) is None:
                    return whole
        elif meaning.kind != "ignore":
            if any(map(self.is_reaction, modifiers)):
                return whole
            meaning = replace(meaning, name=", ".join(filter(None, [meaning.name, *modifiers])))
        for text in (label, *modifiers):
            if folded(text) in self._mapping:
                self.used[text] = self._mapping[folded(text)][0]
        return meaning


def remembered_labels_path() -> Path:
    """Return the path of the file in which the viewer remembers the user's mapping."""
    return data_folder() / "labels.csv"


def load_labels(path: Path | None = None) -> dict[str, str]:
    """Read a table of labels and their meanings: by default the remembered one, if there is one."""
    if path is None and not remembered_labels_path().exists():
        return {}
    columns = ("label", "meaning")
    sheet = read_sheet(path or remembered_labels_path(), {c: c for c in columns}, [columns])
    mapping: dict[str, str] = {}
    meanings: dict[str, Meaning] = {}
    for row, (label, text) in enumerate(zip(*map(sheet.texts, columns), strict=True)):
        if not text:
            continue
        try:
            meaning = _parse_meaning(label, text)
        except PupilError as error:
            raise sheet.fault(row, str(error)) from None
        if meanings.setdefault(folded(label), meaning) != meaning:
            raise sheet.fault(row, f"an earlier row gives {label!r} another meaning")
        mapping[label] = folded(text) if folded(text) in MEANINGS else text
    return mapping


def save_labels(labels: Mapping[str, str]) -> None:
    """Add entries to the remembered mapping."""
    Labels(labels)  # Raises for an unknown meaning.
    path, earlier = remembered_labels_path(), load_labels()
    rows = {folded(label): (label, text) for label, text in [*earlier.items(), *labels.items()]}
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as partial, partial.open("w", encoding="utf-8-sig", newline="") as file:
        guarded = ((FORMULA.sub("'", a), b) for a, b in rows.values())
        csv.writer(file).writerows([("label", "meaning"), *guarded])


def choose_labels(file: Path | None, entries: Sequence[str] | None) -> dict[str, str]:
    """Make the mapping that the options `--labels` and `--label` ask for."""
    mapping = load_labels(file)
    for entry in entries or ():
        label, _, meaning = (part.strip() for part in entry.rpartition("="))
        if not label:
            raise PupilError(f'--label {entry}: write it as "TEXT=MEANING"')
        mapping = {k: v for k, v in mapping.items() if folded(k) != folded(label)}
        mapping[label] = meaning
    return mapping


def describe_label_source(file: Path | None, entries: Sequence[str] | None) -> str:
    """Say where the mapping that `choose_labels` makes of the same arguments comes from."""
    sources = ["--label"] if entries else []
    if file is not None:
        sources.append(str(file))
    elif remembered_labels_path().exists():
        sources.append(f"{remembered_labels_path()} (remembered by the viewer)")
    return f"Labels are mapped by {' and '.join(sources)}"
