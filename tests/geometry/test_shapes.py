from dataclasses import astuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage import draw

from napari_pupil.geometry import Disc, Ellipse, Eye, disc_from_mask, fit_ellipse

ellipses = st.builds(
    lambda x, y, major, share, angle: Ellipse(x, y, major, major * share, angle),
    *(st.floats(*limits) for limits in [(-50, 250), (-50, 250), (20, 300), (0.4, 0.95), (1, 179)]),
)


def painted(ellipse, shape=(200, 200)):
    """By scikit-image, whose rotation runs the other way."""
    mask = np.zeros(shape, bool)
    radii, turn = (ellipse.minor / 2, ellipse.major / 2), -np.radians(ellipse.angle_deg)
    mask[draw.ellipse(ellipse.y, ellipse.x, *radii, shape, turn)] = True
    return mask


@given(ellipses)
def test_five_points_or_four_corners_give_the_ellipse_back(ellipse):
    for found in (fit_ellipse(ellipse.points(5)), Ellipse.from_corners(ellipse.corners())):
        assert astuple(found) == pytest.approx(astuple(ellipse), abs=1e-4)


@given(ellipses)
def test_a_mask_has_the_pixels_inside_the_outline_wherever_it_lies(ellipse):
    drawn = Eye(pupil=Disc(ellipse.points(720), ellipse)).labels((200, 200)) == 2
    assert (drawn != painted(ellipse)).sum() <= 12


def test_a_dent_from_an_instrument_barely_moves_the_fit():
    points = Ellipse(0, 0, 200, 200, 0).points(64)
    points[:6] *= 0.8
    assert fit_ellipse(points).minor == pytest.approx(200, abs=1.5)


@pytest.mark.parametrize("points", [np.zeros((8, 2)), np.arange(16.0).reshape(8, 2), np.eye(2)])
def test_points_that_are_no_ellipse_give_none(points):
    assert fit_ellipse(points) is None


def test_a_painted_disc_is_as_wide_as_its_pixels_despite_holes_and_specks():
    mask = painted(Ellipse(100, 100, 121, 100, 0))
    mask[95:105, 95:105], mask[5:8, 5:8] = False, True
    left, _, right, _ = disc_from_mask(mask).box
    assert right - left == 121


def test_a_painted_disc_that_the_frame_cuts_off_keeps_its_whole_width():
    left, _, right, _ = disc_from_mask(painted(Ellipse(40, 100, 130, 120, 0))).box
    assert right - left == pytest.approx(130, abs=1.5)
