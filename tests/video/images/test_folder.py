"""Folders of frames."""

import shutil

import numpy as np
import pytest
from PIL import Image

from napari_pupil.errors import PupilError
from napari_pupil.video import (
    FrameRateNeededError,
    UnreadableFrameError,
    list_images,
    open_video,
)
from tests.video.recordings import HEIGHT, WIDTH, cut, draw, numbers_in


def save(path, number, shape=(HEIGHT, WIDTH)):
    Image.fromarray(draw(number, shape)).save(path)


def test_images_are_listed_in_natural_order_without_clutter(tmp_path):
    names = ["f1.png", "F2.JPG", "f10.Tif", "f100.bmp"]
    for name in [*names, "._f1.png", ".hidden.png", "Thumbs.db"]:
        (tmp_path / name).touch()
    (tmp_path / "f3.png").mkdir()
    assert [path.name for path in list_images(tmp_path)] == names


def test_a_folder_is_a_video_once_it_has_a_frame_rate(tmp_path):
    for number in range(12):
        save(tmp_path / f"é [{number}].png", number)
    with pytest.raises(FrameRateNeededError, match="--fps"):
        open_video(tmp_path)
    video = open_video(tmp_path, fps=4, aspect_ratio=2)
    assert video.times.tolist() == [number / 4 for number in range(12)]
    assert video[-1].shape == (HEIGHT, 2 * HEIGHT, 3)
    assert numbers_in(video) == list(range(12))
    assert numbers_in(video.scan(9, shape=(32, 48))) == [9, 10, 11]


def test_numbered_frames_take_their_time_and_order_from_the_last_number(tmp_path):
    for name, number in [("z7_010", 10), ("b7_25", 25), ("a7_200_left", 200)]:
        save(tmp_path / f"{name}.png", number)
    video = open_video(tmp_path, fps=5, numbered=True)
    assert video.times.tolist() == [2, 5, 40]
    assert numbers_in(video) == [10, 25, 200]


@pytest.mark.parametrize(
    ("name", "cause"), [("title.png", "no frame number"), ("b01.png", "same frame number")]
)
def test_numbered_frames_need_a_number_each(tmp_path, name, cause):
    save(tmp_path / "a1.png", 0)
    save(tmp_path / name, 0)
    with pytest.raises(PupilError, match=f"^{name}: .*{cause}"):
        open_video(tmp_path, fps=5, numbered=True)


def test_odd_images_in_a_folder_are_resized_or_unreadable(tmp_path):
    for number in range(7):
        save(tmp_path / f"{number}.png", number)
    save(tmp_path / "0.png", 0, (HEIGHT, HEIGHT))
    save(tmp_path / "2.png", 2, (2 * HEIGHT, 2 * WIDTH + 2))
    cut(tmp_path / "4.png", 100)
    video = open_video(tmp_path, fps=5)
    assert numbers_in(video.scan()) == [None, 1, 2, 3, None, 5, 6]
    assert video[2].shape == (HEIGHT, WIDTH, 3)
    with pytest.raises(UnreadableFrameError):
        video[4]


def test_a_folder_of_broken_images_is_refused(tmp_path):
    (tmp_path / "1.png").touch()
    with pytest.raises(PupilError, match="none of its images"):
        open_video(tmp_path, fps=5)


def test_a_folder_that_goes_away_is_an_error_and_not_missing_frames(tmp_path):
    save(tmp_path / "1.png", 1)
    video = open_video(tmp_path, fps=5)
    shutil.rmtree(tmp_path)
    with pytest.raises(PupilError, match="no longer there"):
        next(video.scan())


def test_frames_that_a_counter_skips_leave_gaps_in_time(tmp_path):
    counter = [*range(100, 106), *range(109, 115)]
    for number in counter:
        save(tmp_path / f"cam2_{number}.png", number)
    video = open_video(tmp_path, fps=10)
    assert numbers_in(video) == counter
    assert video.times == pytest.approx((np.array(counter) - 100) / 10)
    assert "skips 3 of 15 frames" in video.notes[0]


@pytest.mark.parametrize(
    "names",
    [
        ["0", "10", "20", "30"],
        ["1", "2", "10"],
        ["a1", "a2", "a3", "a4", "a5", "b7"],
        ["first", "second"],
        [f"{clock}" for clock in (1255, 1256, 1257, 1258, 1259, 1300, 1301)],
    ],
)
def test_numbers_that_may_not_count_frames_are_not_taken_for_time(tmp_path, names):
    for name in names:
        save(tmp_path / f"{name}.png", 0)
    assert open_video(tmp_path, fps=1).times.tolist() == list(range(len(names)))
