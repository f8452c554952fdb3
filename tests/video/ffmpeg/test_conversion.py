"""Pictures come upright, with square pixels and true colours."""

from fractions import Fraction

import av
import numpy as np
import pytest

from napari_pupil.video import open_video
from tests.video.recordings import HEIGHT, WIDTH, draw, numbers_in, write

LOSSLESS = {"qp": "0"}
INTERLACED = {"qp": "4", "flags": "+ildct+ilme"}


def rgb(grey):
    return np.dstack([np.asarray(grey, np.uint8)] * 3)


def blob(x, y, shape):
    rows, columns = np.indices(shape) + 0.5
    return rgb(np.round(250 * np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / 200)))


def centre(picture):
    weights = np.maximum(picture[..., 1].astype(float) - 20, 0)
    rows, columns = np.indices(weights.shape) + 0.5
    return np.average(columns, weights=weights), np.average(rows, weights=weights)


def first_picture(path, shape=None, **settings):
    with open_video(path, **settings) as video:
        picture = next(video.scan(shape=shape))
        assert (picture.shape, picture.dtype) == ((*(shape or video.shape), 3), np.uint8)
        if shape is None:
            np.testing.assert_array_equal(video[0], picture)
        return picture


@pytest.mark.parametrize("turns", range(4))
@pytest.mark.parametrize("mirror", [False, True])
def test_a_turned_video_comes_upright(tmp_path, turns, mirror):
    def turn(stream):
        stream.set_display_rotation(90 * turns, hflip=mirror)

    path = write(tmp_path / "a.mov", [3], options=LOSSLESS, prepare=turn)
    expected = np.rot90(draw(3), turns)[:, :: -1 if mirror else 1]
    np.testing.assert_allclose(first_picture(path), expected, atol=2)
    with open_video(path) as video:
        assert video[0].flags.c_contiguous


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.mts", "a.avi"])
def test_wide_pixels_are_made_square(tmp_path, name):
    def widen(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(3, 2)

    path = write(tmp_path / name, range(5), prepare=widen)
    assert first_picture(path).shape[:2] == (HEIGHT, WIDTH * 3 // 2)
    assert first_picture(path, aspect_ratio=1.25).shape[:2] == (HEIGHT, 80)


def test_aspect_ratios_apply_to_the_upright_picture(tmp_path):
    def turn_and_widen(stream):
        stream.set_display_rotation(90)
        stream.codec_context.sample_aspect_ratio = Fraction(2)

    path = write(tmp_path / "a.mp4", [0], prepare=turn_and_widen)
    assert first_picture(path).shape[:2] == (WIDTH, HEIGHT // 2)
    assert first_picture(path, aspect_ratio=2).shape[:2] == (WIDTH, 2 * WIDTH)


@pytest.mark.parametrize("options", [LOSSLESS, INTERLACED])
@pytest.mark.parametrize("shape", [(128, 192), (45, 77), (32, 48), (200, 250)])
def test_scaling_moves_nothing(tmp_path, options, shape):
    path = write(tmp_path / "a.mp4", [blob(140.3, 41.6, (128, 192))], options=options)
    x, y = centre(first_picture(path, shape))
    assert (x * 192 / shape[1], y * 128 / shape[0]) == pytest.approx((140.3, 41.6), abs=0.1)


def test_shrinking_does_not_alias(tmp_path):
    stripes = rgb(np.tile([0, 0, 240], (96, 64)))
    path = write(tmp_path / "a.mp4", [stripes], options=LOSSLESS)
    np.testing.assert_allclose(first_picture(path, (13, 27))[:, 1:-1], 80, atol=8)


@pytest.mark.parametrize(
    ("codec", "options", "pix_fmt"),
    [
        ("libx264", INTERLACED, "yuv420p"),
        ("libx264", INTERLACED, "yuv422p10le"),
        ("mpeg2video", {"flags": "+ildct+ilme", "qmax": "2"}, "yuv420p"),
    ],
)
def test_interlaced_frames_show_one_field(tmp_path, codec, options, pix_fmt):
    frames = [draw(number) for number in range(8)]
    for number, frame in enumerate(frames):
        frame[1::2] = draw(255 - number)[1::2]
    path = write(tmp_path / "a.mkv", frames, codec, options, pix_fmt=pix_fmt)
    with open_video(path) as video:
        assert numbers_in(video.scan(shape=(16, 24))) == list(range(8))
        np.testing.assert_allclose(video[5][:24], draw(5)[:24], atol=12)


@pytest.mark.parametrize("options", [LOSSLESS, INTERLACED])
@pytest.mark.parametrize(
    ("matrix", "full_range", "yuv"),
    # R, G, B = 200, 60, 40 by the equations of ITU-R BT.601 (6) and BT.709 (1).
    [(6, False, (102, 98, 191)), (1, False, (92, 105, 190)), (1, True, (88, 102, 199))],
)
def test_colours_follow_the_stated_matrix_and_range(tmp_path, options, matrix, full_range, yuv):
    planes = np.tile(np.array(yuv, np.uint8)[:, None, None], (1, HEIGHT, WIDTH))
    frame = av.VideoFrame.from_ndarray(planes, "yuv444p")

    def tag(stream):
        for target in (frame, stream.codec_context):
            target.colorspace, target.color_range = matrix, 1 + full_range

    path = write(tmp_path / "a.mp4", [frame], options=options, pix_fmt="yuv444p", prepare=tag)
    assert first_picture(path)[10, 10].tolist() == pytest.approx([200, 60, 40], abs=2)


@pytest.mark.parametrize("pix_fmt", ["gray", "gray10le", "yuv420p10le", "yuv444p16le", "bgr0"])
def test_grey_and_deep_video_keeps_its_brightness(tmp_path, pix_fmt):
    path = write(tmp_path / "a.mkv", [3], "ffv1", {}, pix_fmt=pix_fmt)
    np.testing.assert_allclose(first_picture(path), draw(3), atol=2)


@pytest.mark.parametrize("bits", [10, 12, 16])
def test_16_bit_video_has_one_scale_that_fits_its_data(tmp_path, bits):
    shares = [0.02, 0.2, 0.8, 0.4]
    levels = [np.full((HEIGHT, WIDTH), share * 2**bits, np.uint16) for share in shares]
    frames = [av.VideoFrame.from_ndarray(level, "gray16le") for level in levels]
    with open_video(write(tmp_path / "a.mkv", frames, "ffv1", {}, pix_fmt="gray16le")) as video:
        for pictures in (video, video.scan(shape=(20, 30))):
            assert [p.mean() for p in pictures] == pytest.approx([5, 51, 204, 102], abs=1)


def test_odd_sizes_are_kept(tmp_path):
    picture = draw(3, (45, 67))
    path = write(tmp_path / "a.mkv", [picture], "ffv1", {})
    np.testing.assert_allclose(first_picture(path), picture, atol=2)


@pytest.mark.parametrize(
    ("name", "packing", "tag", "layout"),
    [
        ("a.mp4", 3, None, "side_by_side"),
        ("a.mts", 4, None, "top_bottom"),
        ("a.mkv", -1, "left_right", "side_by_side"),
        ("a.mkv", -1, "bottom_top", "top_bottom"),
        ("a.mkv", -1, "mono", None),
        ("a.mp4", -1, None, None),
    ],
)
def test_a_stereo_tag_is_reported(tmp_path, name, packing, tag, layout):
    def add_tag(stream):
        if tag:
            stream.metadata["stereo_mode"] = tag

    options = {"x264-params": f"frame-packing={packing}"}
    path = write(tmp_path / name, range(3), options=options, prepare=add_tag)
    assert open_video(path).stereo_layout == layout


@pytest.mark.parametrize(("shape", "expected"), [((128, 192), [3, 4, 5]), ((96, 96), [None] * 3)])
def test_frames_of_another_size_are_resized_but_never_distorted(tmp_path, shape, expected):
    first = write(tmp_path / "a.mts", range(3)).read_bytes()
    path = write(tmp_path / "a.mts", [draw(n, shape) for n in (3, 4, 5)], slots=range(3, 6))
    path.write_bytes(first + path.read_bytes())
    with open_video(path) as video:
        assert numbers_in(video.scan()) == [0, 1, 2, *expected]
