import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from napari_pupil import analyze, open_analysis
from napari_pupil.analysis.edits import annotations, corrections
from napari_pupil.analysis.edits.importing import import_annotations
from napari_pupil.exams.endpoints import EndpointOptions
from napari_pupil.export.shared_folder import replacing_export
from napari_pupil.study.collecting import find_cohort
from napari_pupil.study.validation import (
    SAMPLE,
    SampledFrame,
    collect_readings,
    reaction_agreement,
    read_sample,
    size_agreement,
    store_reading,
)
from tests import drawn
from tests.planted import planted_analysis, round_eye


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
    corrections.mark_no_eye(analysis.file, 0, 299, "A")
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
    # All frames are from one recording, which says nothing about the spread between recordings.
    assert model[["bias_margin", "limit_margin", "icc_low"]].isna().all()
    reactions = pd.read_csv("out/validation_reactions.csv").iloc[0]
    assert reactions[
        ["both_marked", "only_first", "positive_agreement", "strength_kappa"]
    ].tolist() == [2, 1, 0.8, 1]
    assert "measured white-to-white diameter" in Path("out/validation.html").read_text()


def test_validation_pools_a_raters_spellings_and_obeys_the_sheets_exclusions(run, tmp_path):
    for number, first in enumerate(("Ann", "ann", "Ann")):
        times = np.arange(100 + number) / 25
        path = tmp_path / f"{number}.mp4.pupil"
        with planted_analysis(path, times, [round_eye(120)] * len(times)) as analysis:
            for rater in (first, "Ben"):
                store_reading(analysis, SampledFrame(path, 7, 0), rater, 120, 240)
                annotations.annotate(analysis, 10, 30, rater, origin="blind")
    run("validate", tmp_path, "--draw", 303)
    with open_analysis(path) as analysis:
        analysis.file.configure(study={"exclude": "hazy"})
    cohort = find_cohort([tmp_path], EndpointOptions())
    sample = read_sample(tmp_path / SAMPLE, cohort)
    assert Counter(item.path.name for item in sample) == {"0.mp4.pupil": 100, "1.mp4.pupil": 101}
    assert set(collect_readings(sample, cohort)["by"]) == {"(model)", "Ann", "Ben"}
    assert reaction_agreement(cohort)[["first", "second", "recordings"]].to_numpy().tolist() == [
        ["Ann", "Ben", 2]
    ]


def test_more_frames_of_the_same_recordings_do_not_narrow_the_interval_of_the_bias():
    errors = {"a": -0.1, "b": 0.1, "c": 0.3}
    rows = [
        (recording, frame, 0, who, 5 + frame / 10 + offset, "mm")
        for recording, error in errors.items()
        for frame in range(10)
        for who, offset in (("(model)", error), ("A", 0))
    ]
    columns = ["recording", "frame", "eye_index", "by", "size", "unit"]
    (row,) = size_agreement(pd.DataFrame(rows, columns=columns)).itertuples()
    # Student's t for two degrees of freedom is 4.303, and the three errors' deviation is 0.2.
    assert (row.bias, row.bias_margin) == pytest.approx((0.1, 4.303 * 0.2 / 3**0.5), abs=1e-3)


def test_the_report_is_not_written_into_a_folder_for_sharing(run, analysed):
    with replacing_export(Path("shared")) as staging:
        (staging / "cohort.csv").write_text("study_id\nP1\n")
    before = sorted(Path("shared").rglob("*"))
    assert run("validate", analysed.parent, "--out", "shared/validation")[0] != 0
    assert sorted(Path("shared").rglob("*")) == before


def test_a_colleagues_file_brings_their_readings_once(analysis, tmp_path):
    theirs = open_analysis(shutil.copy(analysis.path, tmp_path))
    store_reading(theirs, SampledFrame(theirs.path, 7, 0), "B", 100, 160)
    for _ in range(2):
        import_annotations(analysis.file, theirs.path, rater="A")
    assert [(r.rater, r.pupil_px) for r in analysis.edits.readings.values()] == [("B", 100)]
