import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from scipy import signal

from napari_pupil.signals import find_peaks, running_percentile, savitzky_golay


@pytest.mark.parametrize("ends", ["reflect", "edge"])
@pytest.mark.parametrize("window", [3, 7, 25, 61])
def test_a_running_median_is_right_even_if_its_window_is_longer_than_the_values(window, ends):
    for count in range(1, 14):
        values = np.random.default_rng(count).random(count)
        windows = sliding_window_view(np.pad(values, window // 2, ends), window)
        found = running_percentile(values, window, ends=ends)
        assert found.tolist() == np.median(windows, axis=1).tolist()


@given(st.lists(st.integers(0, 6), min_size=1, max_size=60), st.integers(4, 20))
def test_peaks_are_those_that_scipy_finds(numbers, reach):
    values = np.array(numbers, float)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # It warns of a top that is wider than the reach.
        peaks, about = signal.find_peaks(values, width=0, wlen=2 * reach + 1, rel_height=0.6)
    expected = [peaks, about["prominences"], about["left_ips"], about["right_ips"]]
    assert np.array(find_peaks(values, reach, 0.6)) == pytest.approx(np.array(expected))


@pytest.mark.parametrize("derivative", [0, 1, 2])
def test_smoothing_and_derivatives_are_scipys(derivative):
    values = np.random.default_rng(0).normal(size=50)
    expected = signal.savgol_filter(values, 7, 2, derivative, 0.04, mode="nearest")
    assert savitzky_golay(values, 7, derivative, 0.04) == pytest.approx(expected)
