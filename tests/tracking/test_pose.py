from dataclasses import astuple

import numpy as np
import pytest

from napari_pupil.geometry import Disc, Ellipse
from napari_pupil.tracking import pose

ELLIPSE = Ellipse(50, 40, 60, 36, 125)


def test_a_pose_gives_its_ellipse_back_and_is_scaled_as_a_disc_is():
    assert pose.to_ellipses(pose.to_pose(ELLIPSE)) == pytest.approx(astuple(ELLIPSE))
    scaled = Disc.from_ellipse(ELLIPSE).scaled(2.5, (7, 9)).ellipse
    moved = pose.scaled(pose.to_pose(ELLIPSE), 2.5, (7, 9))
    assert pose.to_ellipses(moved) == pytest.approx(astuple(scaled))


def test_an_outline_with_a_dent_is_kept():
    outline = ELLIPSE.points(256)
    dent = 1 - 0.1 * np.exp(-(((np.arange(256) - 64) / 16) ** 2))
    disc = Disc(ELLIPSE.centre + (outline - ELLIPSE.centre) * dent[:, None], ELLIPSE)
    found = pose.outlines(pose.to_pose(ELLIPSE), pose.outline_shape(disc))
    distances = np.linalg.norm(found[:, None] - disc.outline, axis=2).min(axis=1)
    assert distances.max() < 0.4
