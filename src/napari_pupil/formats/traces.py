"""Read a trace: our `measurements.csv`, or any table of times and two widths."""

from pathlib import Path

import numpy as np
import pandas as pd

from napari_pupil.analysis.tables import EYE, STATUSES
from napari_pupil.errors import PupilError
from napari_pupil.formats.sheet import read_sheet
from napari_pupil.reactions.trace import FLAG_COLUMNS, NUMBER_COLUMNS, REQUIRED_COLUMNS, Trace


def read_traces(path: Path) -> dict[str, Trace]:
    """A trace for each eye in the file. Rows may be in any order."""
    known = (*NUMBER_COLUMNS, *FLAG_COLUMNS, "status", "eye")
    sheet = read_sheet(path, {name: name for name in known}, [REQUIRED_COLUMNS])
    if not len(sheet):
        raise PupilError(f"{path}: there are no rows under the header")
    table = pd.DataFrame(
        {name: sheet.numbers(name, whole=name == "frame") for name in NUMBER_COLUMNS}
        | {name: sheet.flags(name) for name in FLAG_COLUMNS}
        | {"status": sheet.choices("status", STATUSES)}
        | {"eye": [eye.casefold() or EYE for eye in sheet.texts("eye")]}
    )
    faults = {
        "time_s is empty": table["time_s"].isna(),
        "an earlier row has the same time_s": table.duplicated(["eye", "time_s"]),
        "a width is negative": (table[list(REQUIRED_COLUMNS[1:])] < 0).any(axis=1),
    }
    for cause, rows in faults.items():
        if rows.any():
            raise sheet.fault(int(np.argmax(rows)), cause)
    eyes = table.sort_values("time_s").groupby("eye")
    return {str(eye): Trace.from_table(rows) for eye, rows in eyes}
