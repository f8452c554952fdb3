"""The options and the form of a recording's endpoints, for every exam."""

from dataclasses import dataclass
from typing import Any

DETECTOR = "detector"

Row = dict[str, Any]


@dataclass(frozen=True)
class EndpointOptions:
    """The choices that endpoints depend on."""

    reactions_by: str = DETECTOR
    """Whose reactions count: "detector", "consensus", or a rater's name."""
    threshold_mm: float = 6.0
    """The pupil size under which the time is added up."""


def with_reasons(row: Row, reasons: list[str]) -> Row:
    """Round a row of endpoints, and add the column that says why any of them is empty."""
    rounded = {name: round(float(v), 4) if isinstance(v, float) else v for name, v in row.items()}
    return rounded | {"reason": "; ".join(reasons)}
