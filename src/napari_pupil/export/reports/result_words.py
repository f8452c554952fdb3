"""A study's results as tables to be read, for the report and for the viewer."""

import math

import pandas as pd

from napari_pupil.exams.endpoints import Row
from napari_pupil.export.figures.study import main_scores
from napari_pupil.export.glossary import heading
from napari_pupil.study.groups import SHARES
from napari_pupil.study.results import StudyResults
from napari_pupil.study.section import Section

_SCORE_STYLES = {"recall": ".0%", "precision": ".0%", "gtcr": ".0%", "h": ".0%"}
_SCORE_STYLES |= {
    "median_start_error_s": ".2f",
    "median_end_error_s": ".2f",
    "strength_kappa": ".2f",
}


def _with_interval(value: float, low: float, high: float, style: str) -> str:
    if math.isnan(value):
        return ""
    text = format(value, style)
    return text if math.isnan(low) else f"{text} ({low:{style}} to {high:{style}})"


def _number_style(endpoint: str) -> str:
    if endpoint.endswith(SHARES):
        return ".0%"
    return ".3f" if endpoint.endswith(("_ratio", "_size", "latency_s")) else ".2f"


def _mean_with_count(mean: float, count: int, style: str) -> str:
    return f"{mean:{style}} (n = {count})" if count else ""


def _p_value(p: float) -> str:
    return "" if math.isnan(p) else "< 0.001" if p < 0.001 else f"{p:.3f}"


def _rate_ratio(row: Row) -> str:
    if math.isnan(row["events"] + row["reference_events"]):
        return ""
    exposure = " against ".join(
        f"{row[f'{side}events']:.0f} in {row[f'{side}exposure_min']:.1f} min"
        for side in ("", "reference_")
    )
    if math.isnan(row["rate_ratio"]):
        return exposure
    ratio = _with_interval(row["rate_ratio"], row["rate_ratio_low"], row["rate_ratio_high"], ".2f")
    p = f"p = {_p_value(row['rate_ratio_p'])}".replace("= <", "<")
    return f"{ratio}, {p}; {exposure}"


def _rows_on_show(table: pd.DataFrame, section: Section) -> list[Row]:
    """Keep a section's rows for the groups on show. Of a phase, only the main endpoints are."""
    main = section.exam.main_endpoints(section.rows)
    firsts = {name: rows[0] for name, rows in section.values.items()}
    names = [name for name, row in firsts.items() if not row["phase"] or row["endpoint"] in main]
    is_own = (table["exam"] == section.exam.name) & (table["column"] == section.grouping.column)
    return table[is_own & table["endpoint"].isin(names)].to_dict("records")  # type: ignore[return-value]


def readable_differences(results: StudyResults, section: Section) -> pd.DataFrame:
    """Return a section's differences between the groups on show, with one column of estimates."""
    rows = []
    for row in _rows_on_show(results.group_differences, section):
        style = _number_style(row["endpoint"])
        difference = _with_interval(row["difference"], row["low"], row["high"], f"+{style}")
        rows.append(
            {
                "endpoint": heading(row["endpoint"]),
                "group": row["group"],
                "mean": _mean_with_count(row["mean"], row["patients"], style),
                "reference": row["reference"],
                "its mean": _mean_with_count(
                    row["reference_mean"], row["reference_patients"], style
                ),
                "difference (95 % interval)": difference,
                "p": _p_value(row["p"]),
                "note": row["note"],
                "adjusted for": row["adjusted_for"],
                "rate ratio (95 % interval)": _rate_ratio(row),
            }
        )
    return pd.DataFrame(rows)


def readable_groups(results: StudyResults, section: Section) -> pd.DataFrame:
    """Account for each group in a section's main endpoints."""
    main, rows = section.exam.main_endpoints(section.rows), []
    for row in _rows_on_show(results.group_means, section):
        style = _number_style(row["endpoint"])
        quartiles = row["median"], row["lower_quartile"], row["upper_quartile"]
        numbers = {"mean": style, "sd": style, "measured_share": ".0%"}
        numbers |= {"covered_s": ".0f", "frame_rate_hz": ".0f"}
        texts = {n: "" if math.isnan(row[n]) else format(row[n], s) for n, s in numbers.items()}
        if row["endpoint"] in main:
            rows.append(
                {
                    "endpoint": heading(row["endpoint"]),
                    **{name: row[name] for name in ("group", "patients", "eyes")},
                    **{"mean": texts["mean"], "s.d.": texts["sd"]},
                    "median (quartiles)": _with_interval(*quartiles, style),
                    "measured": texts["measured_share"],
                    **{"length_s": texts["covered_s"], "frames a second": texts["frame_rate_hz"]},
                    "missing": row["missing_because"],
                }
            )
    return pd.DataFrame(rows)


def readable_scores(results: StudyResults) -> pd.DataFrame:
    """Return the main scores, with each figure and its interval in one cell."""
    rows = [
        {
            "scored": row["label"],
            "truth": f"{row['truth']}, made {row['truth_made']}",
            "reactions": row["subset"].replace("_", " "),
            "recordings": row["recordings"],
            "true": row["true"],
        }
        | {
            name: _with_interval(row[name], row[f"{name}_low"], row[f"{name}_high"], style)
            for name, style in _SCORE_STYLES.items()
        }
        | {"note": row["note"]}
        for row in main_scores(results).to_dict("records")
    ]
    return pd.DataFrame(rows)


def readable_review(results: StudyResults) -> pd.DataFrame:
    """Return every recording with what it needs, or why it is left out."""
    names = ["recording", "need_of_review", "review_because", "reviewed_by", "excluded_because"]
    return results.review[names]


def without_empty_columns(table: pd.DataFrame) -> pd.DataFrame:
    return table.loc[:, (table.notna() & (table != "")).any()]
