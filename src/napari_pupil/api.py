"""The functions of the Python API that go beyond one analysis."""

from collections.abc import Sequence
from functools import wraps
from pathlib import Path
from typing import Any

import pandas as pd

from napari_pupil.analysis import Analysis
from napari_pupil.analysis.opening import AnyPath
from napari_pupil.exams.endpoints import DETECTOR, EndpointOptions
from napari_pupil.pipeline import run
from napari_pupil.study.cache import read_recording_summary
from napari_pupil.study.discovery import find_cohort


@wraps(run.analyze)
def analyze(path: AnyPath | Sequence[AnyPath], **options: Any) -> Analysis:
    result = run.analyze(path, **options)
    # Summed up now, so that a study made by a script opens as quickly as any other.
    read_recording_summary(result.path, EndpointOptions(), result)
    return result


def cohort_table(
    folder: AnyPath,
    *,
    reactions_by: str = DETECTOR,
    threshold_mm: float = 6.0,
    store: AnyPath | None = None,
) -> pd.DataFrame:
    """A row for each recording under a folder, as in `cohort.csv`."""
    counting = EndpointOptions(reactions_by, float(threshold_mm))
    return find_cohort([Path(folder)], counting, None if store is None else Path(store)).table()
