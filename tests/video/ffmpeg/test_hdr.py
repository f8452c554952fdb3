"""HDR video reads as the standard video that it shows."""

import av
import numpy as np
import pytest

from napari_pupil.video import open_video
from tests.video.recordings import write

# Code points of ITU-T H.273.
BT709, UNSPECIFIED, BT2020, P3 = 1, 2, 9, 12
GAMMA, PQ, HLG = 14, 16, 18
# The chromaticities of red, green and blue.
PRIMARIES = {
    BT709: [(0.64, 0.33), (0.30, 0.60), (0.15, 0.06)],
    BT2020: [(0.708, 0.292), (0.170, 0.797), (0.131, 0.046)],
    P3: [(0.68, 0.32), (0.265, 0.69), (0.15, 0.06)],
}
LUMA = np.array([0.2627, 0.6780, 0.0593])
COLOURS = np.array(
    [(0, 0, 0), (24, 20, 18), (200, 60, 40), (90, 120, 160), (128, 128, 128), (255, 255, 255)]
)


def to_xyz(primaries):
    *colours, white = [
        (x / y, 1, (1 - x - y) / y) for x, y in [*PRIMARIES[primaries], (0.3127, 0.329)]
    ]
    columns = np.transpose(colours)
    return columns * np.linalg.solve(columns, white)


def encode(colours, transfer, primaries=BT2020, white_nits=203):
    """Map standard colours into an HDR signal by display light, as ITU-R BT.2408 does."""
    light = (colours / 255) ** 2.4 @ np.linalg.solve(to_xyz(primaries), to_xyz(BT709)).T
    light = light.clip(1e-12)
    if transfer == PQ:
        power = (light * white_nits / 10_000) ** 0.1593017578125
        return ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375
    if transfer == HLG:
        display = light * white_nits / 1000
        scene = display * (display @ LUMA)[:, None] ** (-0.2 / 1.2)
        bright = 0.17883277 * np.log((12 * scene - 0.28466892).clip(1e-9)) + 0.55991073
        return np.where(scene <= 1 / 12, np.sqrt(3 * scene), bright)
    return light ** (1 / 2.4)


def write_bars(path, signals, transfer, primaries=BT2020, matrix=BT2020):
    """Write a 10-bit frame of bars, 16 pixels wide, for each array of R'G'B' signals."""
    frames = []
    for signal in signals:
        luma = signal @ LUMA
        blue, red = (signal[:, 2] - luma) / 1.8814, (signal[:, 0] - luma) / 1.4746
        codes = np.round([64 + 876 * luma, 512 + 896 * blue, 512 + 896 * red]).astype("<u2")
        frame = av.VideoFrame(16 * len(signal), 32, "yuv420p10le")
        for plane, row in zip(frame.planes, codes, strict=True):
            pixels = np.frombuffer(memoryview(plane), "<u2").reshape(plane.height, -1)
            pixels[:, : plane.width] = row.repeat(plane.width // len(row))
        frames.append(frame)

    def tag(stream):
        for target in (*frames, stream.codec_context):
            target.color_trc, target.color_primaries = transfer, primaries
            target.colorspace, target.color_range = matrix, 1

    return write(path, frames, options={"qp": "0"}, pix_fmt="yuv420p10le", prepare=tag)


def bars(picture, count=6):
    step = picture.shape[1] // count
    return picture[len(picture) // 2, step // 2 :: step]


@pytest.mark.parametrize(
    ("transfer", "primaries"), [(PQ, BT2020), (HLG, BT2020), (GAMMA, BT2020), (PQ, P3), (PQ, BT709)]
)
def test_hdr_video_has_the_colours_of_its_standard_original(tmp_path, transfer, primaries):
    signals = [encode(COLOURS, transfer, primaries)] * 3
    with open_video(write_bars(tmp_path / "a.mov", signals, transfer, primaries)) as video:
        np.testing.assert_allclose(bars(video[1]), COLOURS, atol=3)
        np.testing.assert_allclose(bars(next(video.scan(shape=(16, 48)))), COLOURS, atol=3)
        np.testing.assert_array_equal(next(video.scan(1)), video[1])


def test_hdr_video_that_states_only_its_transfer_function_is_bt2020(tmp_path):
    path = write_bars(tmp_path / "a.mkv", [encode(COLOURS, PQ)], PQ, UNSPECIFIED, UNSPECIFIED)
    with open_video(path) as video:
        np.testing.assert_allclose(bars(video[0]), COLOURS, atol=3)


@pytest.mark.parametrize("transfer", [PQ, HLG])
def test_a_bright_recording_is_dimmed_as_a_whole_and_not_clipped(tmp_path, transfer):
    scenes = [COLOURS // 2, COLOURS]
    signals = [encode(colours, transfer, white_nits=800) for colours in scenes]
    with open_video(write_bars(tmp_path / "a.mp4", signals, transfer)) as video:
        np.testing.assert_allclose([bars(picture) for picture in video], scenes, atol=3)


def test_a_small_highlight_does_not_dim_the_picture(tmp_path):
    signal = np.full((40, 3), 0.38)  # In BT.2408, an 18 % grey card is at 38 % and 26 nits.
    signal[0] = 1
    with open_video(write_bars(tmp_path / "a.mp4", [signal], PQ)) as video:
        grey = 255 * (26 / 203) ** (1 / 2.4)
        assert bars(video[0], 40)[[0, 20], 1] == pytest.approx([255, grey], abs=2)
