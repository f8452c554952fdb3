import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from napari_pupil.signals import running_percentile


@pytest.mark.parametrize("ends", ["reflect", "edge"])
@pytest.mark.parametrize("window", [3, 7, 25, 61])
def test_a_running_median_is_right_even_if_its_window_is_longer_than_the_values(window, ends):
    for count in range(1, 14):
        values = np.random.default_rng(count).random(count)
        windows = sliding_window_view(np.pad(values, window // 2, ends), window)
        found = running_percentile(values, window, ends=ends)
        assert found.tolist() == np.median(windows, axis=1).tolist()
