"""How names that people type are compared, and how files' names become text."""

import re
import unicodedata
from collections.abc import Iterable, Sequence


def column_key(text: str) -> str:
    """Turn text into a column name, so that `Start (s)`, `START_S` and `start s` are one."""
    return re.sub(r"[\W_]+", "_", text.casefold()).strip("_")


def folded(text: str) -> str:
    """Normalise text, so that spellings which differ only in case or spacing are equal."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def find_name(wanted: str, known: Iterable[str]) -> str | None:
    """Return a name as it is already spelled: exactly so, or else in another case or spacing."""
    alike = [name for name in known if folded(name) == folded(wanted)]
    return wanted if wanted in alike else next(iter(alike), None)


class Spellings:
    """Maps each spelling of a name, in any letter case or spacing, to the first one seen."""

    def __init__(self, known: Sequence[str] = ()) -> None:
        self._first = {folded(name): name for name in reversed(known)}

    def __call__(self, name: str) -> str:
        return self._first.setdefault(folded(name), name)


def readable(name: str) -> str:
    """Turn a file's name into proper text. Bytes that are not UTF-8 are read as Latin-1."""
    return re.sub("[\udc80-\udcff]", lambda byte: chr(ord(byte[0]) - 0xDC00), name)


def folder_name(name: str) -> str:
    """Make a name fit for a folder. On Windows, that cannot end in a space or a full stop."""
    return readable(name).rstrip(" .") or "_"
