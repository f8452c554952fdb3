"""Small helpers for the text of messages and column names."""

import re


def count_of(number: int, singular: str, plural: str = "") -> str:
    """Write a number with its noun, such as "1 frame" or "2,000 frames"."""
    return f"{number:,} {singular if number == 1 else plural or singular + 's'}"


def column_key(text: str) -> str:
    """Turn text into a column name, so that `Start (s)`, `START_S` and `start s` are one."""
    return re.sub(r"[\W_]+", "_", text.casefold()).strip("_")
