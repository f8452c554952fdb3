import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from napari_pupil import analyze, open_analysis
from napari_pupil.analysis.edits import annotations, corrections
from napari_pupil.evaluation.sampling import SAMPLE, SampledFrame, read_sample, store_reading
from napari_pupil.evaluation.statistics import bland_altman, intraclass_correlation, weighted_kappa
from napari_pupil.exams.endpoints import EndpointOptions
from napari_pupil.formats.annotations import import_intervals
from napari_pupil.study.discovery import find_cohort
from tests import drawn


def test_bland_and_altmans_peak_flow_example():
    large = [494, 395, 516, 434, 476, 557, 413, 442, 650, 433, 417, 656, 267, 478, 178, 423, 427]
    mini = [512, 430, 520, 428, 500, 600, 364, 380, 658, 445, 432, 626, 260, 477, 259, 350, 451]
    found = bland_altman(np.array(large), np.array(mini))
    assert (found.bias, found.deviation) == pytest.approx((-2.1, 38.8), abs=0.05)
    assert (found.bias_margin, found.limit_margin) == pytest.approx(
        (2.12 * 9.4, 2.12 * 16.3), abs=0.1
    )


def test_shrout_and_fleisss_four_judges():
    ratings = [[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]]
    assert intraclass_correlation(np.array(ratings, float)) == pytest.approx(
        (0.29, 0.019, 0.76), abs=0.002
    )


def test_cohens_three_diagnoses():
    """The table of Cohen 1968, with the quadratically weighted kappa of R's `psych` example."""
    counts = np.array([[88, 14, 18], [10, 40, 10], [2, 6, 12]])
    assert weighted_kappa(counts) == pytest.approx(0.45, abs=0.005)


def test_a_sample_is_seeded_drawn_once_and_compared_with_the_uncorrected_model(run, analysed):
    folder = analysed.parent
    analysis = analyze(analysed, limbus_mm=12)
    annotations.annotate(analysis, 0, 99, "A", kind="excluded")
    run("validate", folder, "--draw", 12, "--seed", 4)
    drawn_first = (folder / SAMPLE).read_text()
    assert "drawn once" in run("validate", folder, "--draw", 12)[2]
    (folder / SAMPLE).unlink()
    run("validate", folder, "--draw", 12, "--seed", 4)
    assert (folder / SAMPLE).read_text() == drawn_first

    sample = read_sample(folder / SAMPLE, find_cohort([folder], EndpointOptions()))
    assert len(sample) == 12
    assert min(item.frame for item in sample) >= 100
    for item in sample:
        for rater, bias_mm in (("A", 0), ("B", 0.3)):
            store_reading(
                analysis, item, rater, 160 * (drawn.RATIOS[item.frame] + bias_mm / 12), 160
            )
    corrections.mark_no_eye(analysis, 0, 299, "A")
    for rater, marks in {
        "A": [(110, "weak"), (150, "strong"), (200, "weak")],
        "B": [(112, "weak"), (150, "strong")],
    }.items():
        for first, strength in marks:
            annotations.annotate(
                analysis, first, first + 20, rater, strength=strength, origin="blind"
            )

    assert run("validate", folder, "--out", "out")[0] == 0
    sizes = pd.read_csv("out/validation_sizes.csv").set_index(["first", "second"])
    assert sizes.loc[("A", "B"), ["bias", "lower_limit", "frames"]].tolist() == pytest.approx(
        [-0.3, -0.3, 12], abs=1e-3
    )
    model = sizes.loc["(model)", "A"]
    assert model["frames"] + model["only_second"] == 12
    assert abs(model["bias"]) < 0.25
    reactions = pd.read_csv("out/validation_reactions.csv").iloc[0]
    assert reactions[
        ["both_marked", "only_first", "positive_agreement", "strength_kappa"]
    ].tolist() == [2, 1, 0.8, 1]
    assert "measured white-to-white diameter" in Path("out/validation.html").read_text()


def test_a_colleagues_file_brings_their_readings_once(analysis, tmp_path):
    theirs = open_analysis(shutil.copy(analysis.path, tmp_path))
    store_reading(theirs, SampledFrame(theirs.path, 7, 0), "B", 100, 160)
    for _ in range(2):
        import_intervals(analysis, theirs.path, "A")
    assert [(r.rater, r.pupil_px) for r in analysis.edits.readings.values()] == [("B", 100)]
