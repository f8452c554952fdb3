"""Average the recordings' curves by group, with each patient counted once."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from napari_pupil.exams.plot_data import Course
from napari_pupil.reflex.intervals import column_means
from napari_pupil.storage.names import Spellings, folded
from napari_pupil.study.groups import FEWEST_PATIENTS
from napari_pupil.study.section import Section

_KEYS = ["group", "aligned_on", "name", "response", "unit"]
_COLUMNS = [
    *("column", *_KEYS, "time_s", "phase_percent"),
    *("patients", "mean", "low", "high", "light_s", "change", "change_low", "change_high"),
]
# A mean needs this share of its patients. Late on, only the slow operations are left.
_MIN_SHARE = 0.5


def mean_curves(sections: Sequence[Section]) -> pd.DataFrame:
    """Make the rows of ``mean_curves.csv``."""
    tables = [table for section in sections for table in _curves_of(section) if len(table)]
    table = pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()
    return table.reindex(columns=_COLUMNS).round(4)


def _curves_of(section: Section) -> Iterator[pd.DataFrame]:
    """Yield the mean of each group's courses that are alike, with the phases in their order."""
    alike: dict[tuple[str, ...], dict[str, list[Course]]] = defaultdict(lambda: defaultdict(list))
    grouping, spelled = section.grouping, Spellings()
    for member, summary, group in zip(
        section.members, section.summaries, grouping.groups, strict=True
    ):
        for course in summary.courses if group else ():
            key = group, course.aligned_on, spelled(course.name), course.response, course.unit
            alike[key][member.patient].append(course)
    places = {folded(phase): place for place, phase in enumerate(section.phases, 1)}

    def order(key: tuple[str, ...]) -> tuple[int, int]:
        group, aligned_on, name, *_ = key
        place = places.get(folded(name), 0) if aligned_on == "phase" else 0
        return grouping.names.index(group), place

    for own in sorted(alike, key=order):
        labels = dict(zip(_KEYS, own, strict=True))
        yield _average([*alike[own].values()]).assign(column=grouping.column, **labels)


def _average(by_patient: Sequence[Sequence[Course]]) -> pd.DataFrame:
    courses = [course for own in by_patient for course in own]
    first = min(course.first for course in courses)
    length = max(course.first + len(course.sizes) for course in courses) - first

    def placed(course: Course, as_change: bool) -> NDArray:
        row = np.full(length, np.nan)
        row[course.first - first :][: len(course.sizes)] = course.sizes
        return row - course.start_size if as_change else row

    def over_patients(as_change: bool) -> tuple[NDArray, NDArray, NDArray]:
        rows = ([placed(course, as_change) for course in own] for own in by_patient)
        patients = [own[0] if len(own) == 1 else column_means(np.array(own))[0] for own in rows]
        means, margins, counts = column_means(np.array(patients))
        margins[counts < FEWEST_PATIENTS] = np.nan
        means[counts < _MIN_SHARE * len(by_patient)] = np.nan
        return means, margins, counts

    (means, margins, counts), (changes, change_margins, _) = map(over_patients, (False, True))
    position = "phase_percent" if courses[0].aligned_on == "phase" else "time_s"
    lights_s = pd.Series([course.light_s for course in courses if course.light_s > 0], dtype=float)
    table = pd.DataFrame(
        {
            position: (first + np.arange(length)) * courses[0].step,
            "patients": counts,
            **{"mean": means, "low": means - margins, "high": means + margins},
            "light_s": lights_s.median(),
            "change": changes,
            **{"change_low": changes - change_margins, "change_high": changes + change_margins},
        }
    )
    known = np.flatnonzero(np.isfinite(means))
    return table.iloc[known[0] : known[-1] + 1] if len(known) else table.iloc[:0]
