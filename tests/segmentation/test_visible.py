"""Light reflexes in ordinary light, on drawn eyes."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from napari_pupil import analyze
from napari_pupil.export.video import write_video
from napari_pupil.simulate.infrared.swinging_light import SwingingTest, film_eyes
from napari_pupil.simulate.visible import VisibleLook

TEST = SwingingTest(first_s=1, on_s=1.2, off_s=0.8, lights=1, fps=15)


def film_in_colour(test, shape, radius, look):
    films = [film_eyes(test, shape, radius, look.in_grey(weights)) for weights in np.eye(3)]
    for channels in zip(*films, strict=True):
        yield np.stack([channel[..., 0] for channel in channels], axis=2)


def filmed(path, test=TEST, look=None, zoom=lambda _: 1):
    def frames():
        for time_s, frame in zip(
            test.times, film_in_colour(test, (160, 480), 34, look or VisibleLook()), strict=True
        ):
            width, height = np.array([240, 80]) / zoom(time_s)
            box = 240 - width, 80 - height, 240 + width, 80 + height
            yield np.asarray(Image.fromarray(frame).resize((480, 160), box=box))

    write_video(path, frames(), test.fps)
    return path


def test_the_reflexes_of_two_brown_eyes_have_the_drawn_size(tmp_path):
    with analyze(filmed(tmp_path / "phone.mp4"), preset="visible") as analysis:
        ratios = TEST.ratios()[0]
        drawn = 100 * (1 - ratios.min() / ratios[:15].mean())
        assert analysis.reflexes["amplitude_percent"].tolist() == pytest.approx([drawn] * 2, abs=4)


def test_a_hand_that_draws_back_makes_no_reflex(tmp_path):
    dark = replace(TEST, afferent=(0, 0), light_shows=0)
    path = filmed(tmp_path / "phone.mp4", dark, zoom=lambda t: np.interp(t, [1, 1.6], [1.3, 1]))
    with analyze(path, preset="visible") as analysis:
        sizes = analysis.measurements.groupby("eye")["pupil_diameter_px"]
        assert (sizes.last() / sizes.first()).tolist() == pytest.approx([1 / 1.3] * 2, abs=0.06)
        assert analysis.reactions.empty


def test_a_pupil_that_cannot_be_told_from_its_iris_is_missing(tmp_path):
    look = VisibleLook(iris=(0.05, 0.04, 0.04), pupil=(0.05, 0.04, 0.04))
    look = replace(look, form=replace(look.form, iris_texture=0.02))
    with analyze(filmed(tmp_path / "dark.mp4", look=look), preset="visible") as analysis:
        assert (analysis.measurements["status"] == "measured").mean() < 0.05


def test_shut_lids_are_a_blink(tmp_path):
    test = replace(TEST, blinks_s=(1.5,))
    with analyze(filmed(tmp_path / "blink.mp4", test), preset="visible") as analysis:
        blinks = analysis.measurements.query("status == 'blink'")
        assert blinks["eye"].nunique() == 2
        assert blinks["time_s"].between(1.35, 2).all()


def test_a_real_dark_eye_that_looks_about_is_neither_measured_nor_shut(real_data, tmp_path):
    clip = real_data / "videos" / "phone_dark_iris.mp4"
    with analyze(clip, store=tmp_path) as analysis:
        status = analysis.measurements["status"]
        assert not (status == "measured").any()
        # The eye is open in these frames, and looks far up, down and to both sides.
        assert not (status[[*range(103), *range(128, 132), *range(154, 185)]] == "blink").any()
