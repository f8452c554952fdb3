"""A correction changes what was corrected, and nothing else."""

import shutil

import numpy as np
import pandas as pd
import pytest

from benchmarks.planting import plant
from napari_pupil import PupilError, analyze, cohort_table, open_analysis
from napari_pupil.analysis.doubts import find_doubts
from napari_pupil.analysis.edits import corrections, propagation
from napari_pupil.analysis.effects import find_effect, sources_around
from napari_pupil.analysis.history import Edit
from napari_pupil.analysis.suggestions import corrected_alike
from napari_pupil.exams.endpoints import EndpointOptions
from napari_pupil.export.anonymisation import Sharing
from napari_pupil.geometry import Ellipse
from napari_pupil.reactions import DetectorSettings, Trace, detect
from napari_pupil.simulate.surgery.script import ScriptedReaction, ratios
from napari_pupil.storage.store import Store
from tests.planted import planted_analysis, resize, resized, round_eye, with_predictions

OTHER = {"pupil": "limbus", "limbus": "pupil"}


def operation(path, reactions=(), seconds=40, noise=0.003):
    """A pupil of half the limbus, at 25 frames a second."""
    times = np.arange(seconds * 25) / 25
    sizes = ratios(times, 0.5, [ScriptedReaction(*reaction) for reaction in reactions])
    sizes += np.random.default_rng(0).normal(0, noise, len(times))
    return planted_analysis(path / "a.pupil", times, [round_eye(240 * size) for size in sizes])


@pytest.fixture(
    scope="module",
    params=["scripted", "drawn", "planted", "surgery_dark_pupil", "surgery_capsulorhexis"],
)
def clip_once(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("clip")
    if request.param == "scripted":
        # Sizes round the detector's limit, which a tenth more or less would tip over.
        sizes = np.linspace(0.014, 0.034, 9) * np.resize([-1, 1], 9)
        return operation(folder, [(2 + 4 * n, 3.2 + 4 * n, size) for n, size in enumerate(sizes)])
    if request.param == "drawn":
        video = shutil.copy(request.getfixturevalue("analysed_once"), folder)
        shutil.copy(f"{request.getfixturevalue('analysed_once')}.pupil", folder)
        return open_analysis(video)
    data = request.getfixturevalue("real_data")
    if request.param == "planted":
        return analyze(plant(data, "dark_pupil", folder, seed=1, seconds=35).path)
    return analyze(data / "videos" / f"{request.param}.mp4", store=folder)


@pytest.fixture
def clip(clip_once):
    yield clip_once
    undo_all(clip_once)
    clip_once.close()


def undo_all(analysis):
    while analysis.undo(rater="A"):
        pass


def reactions_of(analysis):
    return analysis.reactions[["start_frame", "end_frame", "direction"]].to_numpy().tolist()


def random_corrections(analysis, count):
    """Correct one disc of a frame by up to 15 %, and yield it with a frame to carry it to."""
    rng, table = np.random.default_rng(len(analysis)), analysis.measurements
    for number in range(count):
        frame = int(rng.choice(np.flatnonzero(table["status"] == "measured")))
        name, factor = ("pupil", "limbus")[number % 2], rng.choice([0.85, 0.9, 0.97, 1.05, 1.15])
        ratio = table.loc[frame, "pupil_limbus_ratio"] * factor ** (1 if name == "pupil" else -1)
        resize(analysis, frame, name, factor if ratio < 0.9 else 2 - factor, rng.normal(0, 1, 2))
        yield name, frame, int(rng.integers(len(analysis)))
        undo_all(analysis)


def test_the_other_disc_the_other_frames_and_the_reactions_stay_exactly_as_they_were(clip):
    before, reactions = clip.measurements, reactions_of(clip)
    for name, frame, stop in random_corrections(clip, 8):
        reached = clip.propagate(frame, stop, rater="A")
        after, inside = clip.measurements, before["frame"].between(*sorted((frame, stop)))
        own = before[inside & (before["status"] == "measured")].index.drop(frame)
        assert reached == own.tolist()
        other = [column for column in before if column.startswith(OTHER[name])]
        other = [
            column for column in other if not column.endswith(("ratio", "inside_limbus", "mm"))
        ]
        pd.testing.assert_frame_equal(after[other], before[other], check_exact=True)
        pd.testing.assert_frame_equal(after[~inside], before[~inside], check_exact=True)
        assert after.loc[own, "confidence"].equals(before.loc[own, "confidence"])
        growth = (after[f"{name}_major_px"] * after[f"{name}_minor_px"]) / (
            before[f"{name}_major_px"] * before[f"{name}_minor_px"]
        )
        assert growth[own].to_numpy() == pytest.approx(growth[frame], rel=2e-4)
        assert abs(growth[frame] - 1) > 0.05
        assert reactions_of(clip) == reactions


def test_a_correction_of_the_whole_recording_adds_and_removes_no_reaction(clip):
    before, reactions = clip.measurements, clip.reactions
    for name, frame, _ in random_corrections(clip, 4):
        propagation.apply_to_recording(clip.file, frame, "A")
        after = clip.measurements
        growth = (after["mean_diameter_ratio"] / before["mean_diameter_ratio"]).dropna()
        assert growth.to_numpy() == pytest.approx(growth[frame], rel=2e-4)
        assert len(growth) == (before["status"] == "measured").sum()
        assert after[f"{OTHER[name]}_width_px"].equals(before[f"{OTHER[name]}_width_px"])
        assert clip.reactions["start_frame"].equals(reactions["start_frame"])
        sizes = reactions["size"].to_numpy(float) * growth[frame]
        assert clip.reactions["size"].to_numpy(float) == pytest.approx(sizes, abs=3e-5)


def test_carrying_an_unchanged_keyframe_changes_no_number(clip):
    before, reactions, rng = clip.measurements, clip.reactions, np.random.default_rng(1)
    numbers = [column for column in before if column.endswith(("_px", "_ratio"))]
    for frame in rng.choice(np.flatnonzero(before["status"] == "measured"), 3).tolist():
        clip.correct(frame, clip.labels(frame), rater="A")
        assert clip.propagate(frame, 0, rater="A") + clip.propagate(frame, len(clip) - 1, rater="A")
        pd.testing.assert_frame_equal(clip.measurements[numbers], before[numbers], check_exact=True)
        pd.testing.assert_frame_equal(clip.reactions, reactions, check_exact=True)
        undo_all(clip)


def test_a_label_image_changes_only_the_disc_whose_pixels_differ(analysis):
    before = analysis.measurements
    analysis.correct(
        20, resized(analysis.eyes.discs(20), "limbus", 1.08).labels((240, 320)), rater="A"
    )
    assert analysis.propagate(20, 200, rater="A") == list(range(21, 201))
    after = analysis.measurements
    assert after["pupil_diameter_px"].equals(before["pupil_diameter_px"])
    growth = (after["limbus_width_px"] / before["limbus_width_px"]).loc[20:200]
    assert growth.to_numpy() == pytest.approx(1.08, abs=0.01)
    left, _, right, _ = analysis.eyes.discs(150).limbus.box
    assert right - left == pytest.approx(after.loc[150, "limbus_width_px"], abs=0.1)
    assert np.array_equal(
        analysis.labels(150) == 2, analysis.predictions.eye(150, 0).labels((240, 320)) == 2
    )


def test_one_discs_correction_passes_through_a_painted_keyframe_of_the_other(analysis):
    before = analysis.measurements
    painted = resized(analysis.eyes.discs(50), "pupil", 0.9).labels((240, 320))
    analysis.correct(50, painted, rater="A")
    resize(analysis, 10, "limbus", 1.1)
    assert analysis.propagate(10, 60, rater="A") == [*range(11, 50), *range(51, 61)]
    growth = analysis.measurements["limbus_diameter_px"] / before["limbus_diameter_px"]
    assert growth.loc[10:60].to_numpy() == pytest.approx(1.1, abs=1e-4)
    assert np.array_equal(analysis.labels(50) == 2, painted == 2)
    assert (analysis.labels(50) > 0).sum() == pytest.approx(1.21 * (painted > 0).sum(), rel=0.01)


@pytest.mark.parametrize(
    ("every", "factor"), [(25, 0.9), (25, 0.75), (5, 0.9), (5, 0.85), (1, 0.9), (1, 0.75)]
)
def test_a_reaction_that_a_person_draws_in_is_detected_and_its_end_is_not(tmp_path, every, factor):
    analysis = operation(tmp_path, [(30, 31, 0.06)])
    (own,) = reactions_of(analysis)
    frames = range(200, 226, every)
    for frame in frames:
        size = 120 * np.interp(frame, (200, 225), (1, factor))
        corrections.set_ellipses(
            analysis.file, frame, {"pupil": Ellipse(320, 240, size, size, 0)}, "A"
        )
    for frame in frames[:-1]:
        analysis.propagate(frame, 225, rater="A")
    drawn_in, later = analysis.reactions.iloc[0], reactions_of(analysis)[1:]
    assert later == [own]
    assert drawn_in["direction"] == "constriction"
    assert (drawn_in["start_frame"], drawn_in["end_frame"]) == pytest.approx((200, 225), abs=6)
    assert drawn_in["size"] == pytest.approx(0.5 * (1 - factor), rel=0.2)


def test_a_false_reaction_goes_when_the_models_jump_is_corrected(tmp_path):
    quiet = operation(tmp_path)
    analysis = with_predictions(
        quiet, lambda f, eye: resized(eye, "pupil", 1.12 if 200 <= f < 250 else 1)
    )
    assert [direction for *_, direction in reactions_of(analysis)] == ["dilation", "constriction"]
    resize(analysis, 200, "pupil", 1 / 1.12)
    analysis.propagate(200, 249, rater="A")
    assert reactions_of(analysis) == []
    both = [change for edit in analysis.file.history.undo_stack for change in edit.changes]
    before, after = sources_around(analysis.file.sources, Edit("", None, both))
    effect = find_effect(*map(analysis.preset.exam, (before, after)), EndpointOptions())
    assert (effect.added, [r.direction for r in effect.removed]) == (
        [],
        ["dilation", "constriction"],
    )
    assert effect.endpoints["largest_drop_mm"] == pytest.approx((0.72, 0), abs=0.1)


@pytest.mark.parametrize("detector", ["steps", "extrema"])
def test_the_ends_of_a_correction_are_no_reaction_in_the_exported_table_either(tmp_path, detector):
    analysis, settings = (
        operation(tmp_path, [(30, 31, 0.1)], noise=0),
        DetectorSettings(detector=detector),
    )
    expected = detect(Trace.from_table(analysis.measurements), settings).reactions
    resize(analysis, 200, "pupil", 1.15)
    analysis.propagate(200, 400, rater="A")
    found = detect(Trace.from_table(analysis.measurements), settings).reactions
    assert [r.direction for r in found] == [r.direction for r in expected] != []


def test_results_after_each_edit_are_those_of_the_analysis_opened_anew(tmp_path):
    """The model's own track is kept from one correction to the next, but not past other edits."""
    analysis = operation(tmp_path, [(10, 11, 0.1), (30, 31, -0.1)])
    edits = [
        lambda: resize(analysis, 100, "pupil", 1.1),
        lambda: analysis.propagate(100, 400, rater="A"),
        lambda: corrections.mark_no_eye(analysis.file, 240, 290, "A"),
        lambda: analysis.undo(rater="A"),
        lambda: analysis.annotate(700, 800, rater="A", kind="excluded"),
        lambda: analysis.undo(rater="A"),
        lambda: analysis.file.set_detector(sensitivity=4),
    ]
    for edit in edits:
        edit()
        with open_analysis(analysis.path) as anew:
            pd.testing.assert_frame_equal(analysis.reactions, anew.reactions)
            pd.testing.assert_frame_equal(analysis.measurements, anew.measurements)


def test_between_two_keyframes_of_the_whole_recording_the_difference_changes_evenly(tmp_path):
    analysis = operation(tmp_path)
    for frame, size in ((200, 264), (600, 240)):
        corrections.set_ellipses(
            analysis.file, frame, {"limbus": Ellipse(320, 240, size, size, 0)}, "A"
        )
        propagation.apply_to_recording(analysis.file, frame, "A")
    resize(analysis, 800, "limbus", 0.9)  # This one is not applied, so it moves no other frame.
    sizes = analysis.measurements.loc[[0, 200, 400, 600, 799, 801, 999], "limbus_diameter_px"]
    assert sizes.tolist() == pytest.approx([264, 264, (264 * 240) ** 0.5, *[240] * 4], abs=0.01)
    (doubt,) = find_doubts(analysis.exam)
    assert (doubt.worst_frame, doubt.reason) == (
        800,
        "a correction disagrees with the frames beside it",
    )
    corrections.mark_checked(analysis.file, doubt.start_frame, doubt.end_frame, "A")
    assert find_doubts(analysis.exam) == []


def test_the_whole_recording_is_one_record_one_undo_and_outlives_a_new_analysis(tmp_path):
    analysis = operation(tmp_path, noise=0)
    resize(analysis, 500, "limbus", 1.1)
    size = analysis.path.stat().st_size
    propagation.apply_to_recording(analysis.file, 500, "A")
    assert analysis.path.stat().st_size == size
    analysis.undo()
    assert (analysis.measurements["status"] == "measured").sum() == 999
    analysis.redo()
    # The new model has learnt half of the correction, and finds another pupil.
    again = with_predictions(
        analysis, lambda _, eye: resized(resized(eye, "limbus", 1.05), "pupil", 0.9)
    )
    assert again.measurements["limbus_diameter_px"].to_numpy() == pytest.approx(264, abs=0.01)
    assert again.measurements["pupil_diameter_px"].to_numpy() == pytest.approx(108, abs=0.01)


def test_a_keyframe_on_another_structure_is_not_applied_to_the_whole_recording(tmp_path):
    analysis = operation(tmp_path)
    resize(analysis, 500, "pupil", 0.6)
    with pytest.raises(PupilError, match="does not fit its other frames"):
        propagation.apply_to_recording(analysis.file, 500, "A")
    assert not analysis.edits.carries


def test_taking_back_a_part_leaves_the_rest_and_the_keyframe_takes_all_with_it(tmp_path):
    analysis = operation(tmp_path)
    before = analysis.measurements["pupil_diameter_px"]
    resize(analysis, 100, "pupil", 1.1)
    resize(analysis, 300, "pupil", 1.02)
    analysis.propagate(100, 300, rater="A")
    expected = analysis.measurements["pupil_diameter_px"].copy()
    expected.loc[150:200] = before.loc[150:200]
    corrections.revert(analysis.file, 150, 200)
    assert open_analysis(analysis.path).measurements["pupil_diameter_px"].equals(expected)
    corrections.revert(analysis.file, 100, 100)
    assert not analysis.edits.carries
    assert analysis.measurements["pupil_diameter_px"].drop(300).equals(before.drop(300))


def test_a_frame_that_an_earlier_version_tracked_keeps_the_disc_that_is_not_carried(tmp_path):
    analysis = operation(tmp_path, noise=0)
    old = [
        corrections.make_change(analysis.file, f, 0, "tracked", "A", round_eye(100, 230))
        for f in (5, 6)
    ]
    analysis.file.apply(Edit("", None, old))
    resize(analysis, 0, "limbus", 1.1)
    propagation.apply_to_recording(analysis.file, 0, "A")
    analysis.propagate(0, 5, rater="A")
    sizes = analysis.measurements.loc[4:7, ["pupil_diameter_px", "limbus_diameter_px"]]
    assert sizes.to_numpy().tolist() == [[120, 264], [100, 264], [100, 230], [120, 264]]


@pytest.mark.parametrize(
    ("name", "ellipse"),
    [
        ("pupil", Ellipse(560, 240, 100, 100, 0)),
        ("pupil", Ellipse(320, 240, 260, 260, 0)),
        ("limbus", Ellipse(320, 240, 122, 121, 0)),
        ("limbus", Ellipse(320, 240, 240, 60, 0)),
        ("limbus", Ellipse(-300, 240, 240, 240, 0)),
    ],
)
def test_an_impossible_eye_is_refused(tmp_path, name, ellipse):
    analysis = operation(tmp_path, seconds=1)
    with pytest.raises(PupilError, match="nothing was changed"):
        corrections.set_ellipses(analysis.file, 5, {name: ellipse}, "A")
    assert not analysis.edits.corrections


def test_carries_are_merged_restored_renamed_and_shared_like_other_work(analysis, run, tmp_path):
    copy = shutil.copy(analysis.path, tmp_path / "copy.pupil")
    resize(analysis, 10, "limbus", 1.1)
    propagation.apply_to_recording(analysis.file, 10, "A")
    resize(analysis, 20, "pupil", 0.9)
    analysis.propagate(20, 60, rater="A")
    analysis.rename_rater("A", "Anna")
    expected = analysis.measurements

    analysis.file.configure(study={"study_id": "S1"})
    shared = Sharing(b"key").apply(analysis)
    assert "Anna" not in {carry.rater for carry in shared.edits.carries.values()}
    assert shared.measurements["pupil_limbus_ratio"].equals(expected["pupil_limbus_ratio"])

    analysis.file.copies.back_up()
    backup = analysis.backups()[0]
    assert len(backup.contents.records) == 4
    corrections.revert(analysis.file, 0, 299)
    assert analysis.restore(backup) == 4
    assert analysis.measurements.equals(expected)

    assert run("merge", copy, analysis.path, "--take", "all")[0] == 0
    assert set(Store(copy).contents().records) == set(analysis.edits.records())


def test_a_studys_cached_summary_notices_a_carry_and_its_undoing(analysis):
    def summary():
        return (
            cohort_table(analysis.path.parent).iloc[0][["start_ratio", "corrected_frames"]].tolist()
        )

    resize(analysis, 150, "limbus", 1.1)
    start, _ = before = summary()
    propagation.apply_to_recording(analysis.file, 150, "A")
    assert summary() == pytest.approx(
        [start / 1.1, analysis.exam.tracks[0].measured.sum()], abs=1e-3
    )
    analysis.undo()
    assert summary() == before


def test_the_same_correction_in_several_frames_is_recognised(tmp_path):
    analysis = operation(tmp_path, seconds=1)
    for frame, name, factor in (
        (1, "limbus", 0.95),
        (2, "limbus", 1.05),
        (3, "pupil", 0.9),
        (4, "limbus", 0.9),
    ):
        resize(analysis, frame, name, factor)
    resize(analysis, 5, "limbus", 0.995)
    assert corrected_alike(analysis) == (2, "the limbus smaller")


def test_a_blink_stays_a_blink_under_a_correction_of_one_of_two_eyes(swinging):
    before = swinging.measurements
    resize(swinging, 20, "pupil", 1.15, eye_index=1)
    swinging.propagate(20, len(swinging) - 1, rater="A")
    after, is_own = swinging.measurements, before["eye"] == swinging.eyes.names[1]
    assert (before["status"] == "blink").any()
    assert (after["status"] == "blink").equals(before["status"] == "blink")
    assert after[~is_own].equals(before[~is_own])
    growth = (after["pupil_diameter_px"] / before["pupil_diameter_px"])[
        is_own & (before["frame"] >= 20)
    ]
    assert growth.dropna().to_numpy() == pytest.approx(1.15, abs=1e-3)
