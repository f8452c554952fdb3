import numpy as np
import pytest

from benchmarks.staging import random_reactions
from napari_pupil.geometry import Disc, Ellipse, Eye
from napari_pupil.simulate.surgery.film import with_pupil
from napari_pupil.simulate.surgery.picture import picture_from_labels


def flat_eye(y):
    """A pupil of 160 pixels in a limbus of 200, whose red channel is 100 times its labels."""
    labels = Eye(
        *(Disc.from_ellipse(Ellipse(150, y, size, size, 0)) for size in (160, 200))
    ).labels((300, 300))
    return picture_from_labels(np.repeat(labels[..., None] * 100, 3, axis=2), labels)


@pytest.mark.parametrize("ratio", [0.25, 0.6, 0.9])
def test_the_warp_gives_the_pupil_its_scripted_size_and_leaves_the_limbus(ratio):
    red = with_pupil(flat_eye(150), ratio)[..., 0]
    diameters = [2 * np.sqrt((red > level).sum() / np.pi) for level in (150, 50)]
    assert diameters == pytest.approx([200 * ratio, 200], abs=0.6)


def test_labels_that_the_frame_cuts_off_are_made_whole():
    assert flat_eye(85).limbus_radii == pytest.approx(100, abs=1.5)


def test_staged_reactions_are_as_the_paper_describes_them():
    reactions = random_reactions(np.random.default_rng(0), 20_000, 0.8, [])
    lengths, sizes = np.array([(r.end_s - r.start_s, abs(r.change)) for r in reactions]).T
    assert (lengths.mean(), lengths.std()) == pytest.approx((1, 0.67), abs=0.07)
    assert (sizes < 0.055).mean() == pytest.approx(0.73, abs=0.03)
    assert 0.025 <= sizes.min() < sizes.max() <= 0.18
