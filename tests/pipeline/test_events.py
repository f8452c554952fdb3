"""What happens to an operation's picture must not happen to its trace."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.events import moved, ramp, with_overlay
from benchmarks.variants import measure_variants
from napari_pupil import analyze, open_video
from napari_pupil.export.video import write_video
from napari_pupil.reactions import DetectorSettings, Trace, detect
from napari_pupil.simulate.surgery.eye import Look, draw_eye
from napari_pupil.simulate.surgery.film import film
from napari_pupil.simulate.surgery.script import ScriptedReaction, disturb, ratios

FPS, SHAPE, RADIUS, CENTRE = 15, (160, 208), 50, np.array([104, 80])
TIMES = np.arange(8 * FPS) / FPS
RATIOS = ratios(TIMES, 0.7, [ScriptedReaction(3.5, 4.5, -0.12)])


def drawn_frames(sway):
    """A pupil that constricts from 3.5 to 4.5 s, in an eye that circles by `sway` limbus radii."""
    rng = np.random.default_rng(1)
    eye = draw_eye(rng, Look(), (260, 320), RADIUS)
    script = disturb(rng, TIMES, RATIOS, roughness=0)
    shift = sway * np.column_stack([np.cos(2 * TIMES), np.sin(2 * TIMES)])
    script = replace(script, shift=shift, instrument=script.instrument + 9)
    return list(film(eye, script, SHAPE, RADIUS))


@pytest.fixture(scope="module")
def frames():
    return drawn_frames(0.1)


@pytest.fixture
def analysed(tmp_path):
    def analyse(frames, fps=FPS, **options):
        write_video(path := tmp_path / "events.mp4", frames, fps, **options)
        return analyze(path, preset="surgery")

    return analyse


def assert_whole(analysis):
    (reaction,) = analysis.reactions.itertuples()
    assert (analysis.measurements["status"] == "measured").all()
    assert (reaction.start_s, reaction.end_s) == pytest.approx((3.5, 4.5), abs=0.25)
    assert reaction.size == pytest.approx(0.12, abs=0.02)
    assert not reaction.unclear


@pytest.mark.parametrize("degrees", [6, -30])
def test_a_roll_and_an_overlay_during_a_reaction_are_no_cut(analysed, frames, degrees):
    angles = degrees * ramp(TIMES, 3.9, 0.2)
    rolled = [moved(frame, CENTRE, angle) for frame, angle in zip(frames, angles, strict=True)]
    assert_whole(analysed(rolled[:60] + [with_overlay(frame, 0) for frame in rolled[60:]]))


def test_doubled_frames_are_measured_but_marked(analysed, frames):
    analysis = analysed([frame for frame in frames for _ in range(2)], 2 * FPS, crf="0")
    assert_whole(analysis)
    assert analysis.measurements["repeated"].tolist() == [False, True] * len(frames)


def test_an_eye_that_lies_perfectly_still_is_not_frozen(analysed):
    assert_whole(analysed(drawn_frames(0)))


def test_a_freeze_is_a_gap_and_a_reaction_in_it_is_unclear(analysed, frames):
    analysis = analysed(frames[:46] + [frames[45]] * 30 + frames[76:], g="12")
    table = analysis.measurements
    assert (table["reason"][49:76] == "frozen picture").all()
    assert table["mean_diameter_ratio"][49:76].isna().all()
    assert (table["status"][76:] == "measured").all()
    (reaction,) = analysis.reactions.itertuples()
    assert reaction.unclear
    assert reaction.start_s < 3.5 < 4.5 < reaction.end_s
    assert np.isnan(reaction.peak_speed_per_s)
    (again,) = detect(Trace.from_table(table), DetectorSettings()).reactions
    assert (again.start_s, again.end_s) == (reaction.start_s, reaction.end_s)


def test_a_still_picture_from_which_the_pupil_jumps_was_frozen(analysed):
    still = drawn_frames(0)
    analysis = analysed([still[45]] * 30 + still[76:], g="12")
    assert (analysis.measurements["reason"][3:30] == "frozen picture").all()
    assert analysis.reactions["unclear"].all()


def test_a_still_picture_from_which_the_zoom_jumps_was_frozen(analysed):
    still = drawn_frames(0)[:40]
    frames = [still[0]] * 30 + [moved(frame, CENTRE, zoom=1.04) for frame in still]
    assert (analysed(frames, g="12").measurements["reason"][3:30] == "frozen picture").all()


def test_a_picture_that_stays_frozen_to_the_end_is_a_gap(analysed, frames):
    table = analysed(frames[:31] + [frames[30]] * 30).measurements
    assert (table["status"][:31] == "measured").all()
    assert (table["reason"][34:] == "frozen picture").all()


@pytest.mark.parametrize("share_out", [1 / 3, 1 / 2])
def test_an_eye_that_slides_out_of_the_frame_is_right_or_missing(analysed, frames, share_out):
    shifts = (CENTRE[0] + (2 * share_out - 1) * RADIUS) * ramp(TIMES, 5, 2)
    analysis = analysed(
        [moved(f, CENTRE, shift=(-x, 0)) for f, x in zip(frames, shifts, strict=True)]
    )
    errors = analysis.measurements["mean_diameter_ratio"] - RATIOS
    assert errors[shifts < CENTRE[0] - RADIUS].notna().all()
    assert (errors - errors[70:75].mean())[75:].abs().max() < 0.0125
    assert len(analysis.reactions) == 1


def test_a_real_eye_that_slides_half_out_of_the_frame_is_no_cut(real_data, tmp_path):
    wanted = ["half out of the frame"]
    (row,) = measure_variants(real_data, "dark_pupil", tmp_path, "default", wanted)
    assert (row["cut"], row["reactions"]) == (0, 0)


def test_the_start_of_a_real_clip_has_no_cut(real_data, analysed):
    with open_video(real_data / "videos" / "surgery_capsulorhexis.mp4") as video:
        analysis = analysed(list(video)[:182], 60)
    assert (analysis.measurements["reason"] == "").all()
    assert analysis.reactions.empty


def test_the_frames_that_a_damaged_stream_smears_are_missing_and_not_wrong(real_data, tmp_path):
    """The pupil / limbus of this clip is 0.72 throughout."""
    video = real_data.parent / "faults" / "hevc-damage" / "damaged.mp4"
    if not video.exists():
        pytest.skip(f"there is no {video}")
    with analyze(video, store=tmp_path) as analysis:
        ratios = analysis.measurements["pupil_limbus_ratio"]
    assert 0.5 < ratios.notna().mean() < 1
    assert (ratios.dropna() - 0.72).abs().max() < 0.05
