"""Every index gives its own frame, at its own time."""

import numpy as np
import pytest

from napari_pupil.video import open_video
from tests.video.recordings import FORMATS, FPS, number_in, numbers_in, write, write_format


def assert_exact(path, numbers, slots=None):
    numbers = list(numbers)
    with open_video(path) as video:
        assert numbers_in(video.scan()) == numbers
        assert video.times == pytest.approx(np.array(slots or range(len(numbers))) / FPS)
        assert video.lost_frames == 0
        whole = list(video.scan())
        for index in np.random.default_rng(0).permutation(len(numbers))[:12]:
            video.close()  # or the cache would answer
            assert number_in(video[index]) == numbers[index]
            np.testing.assert_array_equal(next(video.scan(index)), whole[index])
        assert numbers_in(video[i] for i in reversed(range(len(video)))) == numbers[::-1]
        return video.notes


@pytest.mark.parametrize("name", FORMATS)
def test_frames_are_exact_under_random_access(tmp_path, name):
    assert assert_exact(write_format(tmp_path, name), range(60)) == ()
