import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from napari_pupil import PupilError, analyze, open_analysis
from napari_pupil.analysis.edits import annotations, corrections
from napari_pupil.export.video import write_video
from napari_pupil.geometry import Ellipse
from tests import drawn


def test_the_drawn_clip_is_measured_and_its_reactions_are_found(analysis):
    table = analysis.measurements
    black = table["frame"].isin(drawn.BLACK)
    assert table["status"].tolist() == ["missing" if dark else "measured" for dark in black]
    assert table.loc[black].filter(like="_px").isna().all(axis=None)
    assert table["time_s"].to_numpy() == pytest.approx(drawn.TIMES)
    assert table.loc[~black, "limbus_width_px"].to_numpy() == pytest.approx(160, rel=0.03)
    assert table.loc[~black, "pupil_limbus_ratio"].to_numpy() == pytest.approx(
        drawn.RATIOS[~black], abs=0.025
    )
    reactions = analysis.reactions
    assert reactions[["start_s", "end_s"]].to_numpy().ravel() == pytest.approx(
        [3, 4, 7, 8], abs=0.2
    )
    assert reactions["strength"].tolist() == ["strong", "medium"]
    assert reactions["direction"].tolist() == ["constriction", "dilation"]


def test_a_width_is_the_extent_of_the_mask(analysis):
    labels, row = analysis.labels(120), analysis.measurements.loc[120]
    widths = [(labels == 2).any(axis=0).sum(), (labels > 0).any(axis=0).sum()]
    assert widths == pytest.approx([row["pupil_width_px"], row["limbus_width_px"]], abs=1.2)


def test_a_cancelled_run_keeps_its_chunks_and_resumes_to_the_clean_result(video, analysed_once):
    def cancel(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        analyze(video, progress=cancel)
    with open_analysis(video) as analysis:
        assert analysis.measurements["reason"].tolist() == [""] * 64 + ["not analysed"] * 236
    totals = set()
    resumed = analyze(video, progress=lambda _, total: totals.add(total))
    assert totals == {236}
    pd.testing.assert_frame_equal(resumed.measurements, open_analysis(analysed_once).measurements)


def test_a_run_that_is_killed_resumes_to_the_clean_result(video, analysed_once):
    code = "import sys, time, napari_pupil as p\n"
    code += "p.analyze(sys.argv[1], progress=lambda *_: (print(flush=True), time.sleep(0.5)))"
    with subprocess.Popen([sys.executable, "-c", code, video], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.kill()
    assert 0 < open_analysis(video).predictions.analysed.sum() < drawn.FRAMES
    pd.testing.assert_frame_equal(
        analyze(video).measurements, open_analysis(analysed_once).measurements
    )


def test_analysing_again_replaces_predictions_and_keeps_all_human_work(analysis, analysed):
    corrections.set_ellipses(analysis.file, 5, {"pupil": Ellipse(160, 120, 50, 40, 0)}, "A")
    corrections.mark_no_eye(analysis.file, 6, 6, "A")
    corrections.mark_checked(analysis.file, 7, 7, "A")
    annotations.set_verdict(analysis, analysis.exam.tracks[0].detection.reactions[0], False, "A")
    annotations.delete(analysis, annotations.annotate(analysis, 1, 2, "A"))
    kept = annotations.annotate(analysis, 20, 30, "A")
    before = analysis.measurements.filter(regex="status|diameter_px")
    again = analyze(analysed, region=(0, 0, 60, 60))
    after = again.measurements.filter(regex="status|diameter_px")
    pd.testing.assert_frame_equal(after.loc[5:7], before.loc[5:7])
    assert after.loc[8:, "status"].eq("missing").all()
    assert again.edits.marked() == [kept]
    whole = analyze(analysed, region=(0, 0, 320, 240))
    assert whole.reactions["verdict"].tolist()[-2:] == ["rejected", ""]


def test_a_region_picks_one_of_two_pictures_and_measures_in_frame_pixels(tmp_path):
    def side_by_side():
        for frame in drawn.clip_frames(4):
            yield np.asarray(Image.fromarray(np.hstack([frame, frame])).resize((1920, 720)))

    write_video(tmp_path / "3d.mp4", side_by_side(), 25)
    for x, middle in ((0, 479.5), (960, 1439.5)):
        row = analyze(tmp_path / "3d.mp4", region=(x, 0, 960, 720)).measurements.loc[2]
        assert (row["pupil_x_px"], row["pupil_y_px"]) == pytest.approx((middle, 359.5), abs=2)
        assert row["limbus_width_px"] == pytest.approx(480, rel=0.03)
    with pytest.raises(PupilError, match="region must cover"):
        analyze(tmp_path / "3d.mp4", region=(5000, 0, 100, 100))


def test_overriding_the_aspect_ratio_measures_again_and_stretches_corrections(tmp_path):
    squeezed = (np.asarray(Image.fromarray(f).resize((240, 240))) for f in drawn.clip_frames(4))
    write_video(tmp_path / "squeezed.mp4", squeezed, 25)
    with pytest.raises(PupilError, match=r"stretched.*--aspect-ratio 4:3"):
        analyze(tmp_path / "squeezed.mp4")
    first = analyze(tmp_path / "squeezed.mp4", aspect_ratio=1)
    corrections.paint(
        first.file, 0, np.pad(np.full((60, 30), 2, np.uint8), ((90, 90), (105, 105))), "A"
    )
    second = analyze(tmp_path / "squeezed.mp4", aspect_ratio=4 / 3)
    assert second.measurements.loc[1, "limbus_width_px"] == pytest.approx(160, rel=0.03)
    assert second.measurements.loc[0, "pupil_width_px"] == pytest.approx(40, abs=0.1)
    assert (second.labels(0) == 2).any(axis=0).sum() == 40
    assert open_analysis(second.path).video.shape == (240, 320)


def test_an_unreadable_frame_is_missing_and_the_run_goes_on(tmp_path):
    (tmp_path / "frames").mkdir()
    for number, frame in enumerate(drawn.clip_frames(3)):
        Image.fromarray(frame).save(tmp_path / "frames" / f"f{number * 10}.png")
    (tmp_path / "frames" / "f10.png").write_bytes(b"broken")
    table = analyze(tmp_path / "frames", fps=20, numbered=True).measurements
    assert table["reason"].tolist() == ["", "unreadable frame", ""]
    assert table["time_s"].tolist() == [0, 0.5, 1]


@pytest.mark.parametrize("name", ["capsulorhexis", "phacoemulsification"])
def test_real_clips_are_measured_throughout_and_too_short_for_extrema(real_data, tmp_path, name):
    analysis = analyze(
        real_data / "videos" / f"surgery_{name}.mp4", store=tmp_path, detector="extrema"
    )
    assert analysis.measurements["pupil_limbus_ratio"].between(0.6, 0.85).mean() > 0.97
    assert "Too short" in analysis.exam.tracks[0].detection.message


def test_the_real_operation_shows_its_constriction(real_data, tmp_path):
    analysis = analyze(real_data / "surgery/val/images", store=tmp_path, fps=30, numbered=True)
    ratio = analysis.measurements.set_index("time_s")["pupil_limbus_ratio"]
    # By the data set's labels, it falls from about 0.84 to about 0.48.
    assert (ratio.loc[:100].median(), ratio.loc[1000:].median()) == pytest.approx(
        (0.84, 0.48), abs=0.04
    )
    for detector in ("steps", "extrema"):
        analysis.file.set_detector(detector=detector)
        strongest = max(
            analysis.exam.tracks[0].detection.reactions, key=lambda reaction: reaction.size
        )
        assert (strongest.direction, strongest.strength) == ("constriction", "strong")
