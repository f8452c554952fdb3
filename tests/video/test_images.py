"""Still images, folders of frames and TIFF stacks."""

import shutil

import av
import numpy as np
import pytest
import tifffile
from PIL import Image
from PIL.ExifTags import Base as Tag

from napari_pupil.errors import PupilError
from napari_pupil.video import (
    FrameRateNeededError,
    UnreadableFrameError,
    is_tiff_stack,
    list_images,
    open_video,
    read_image,
)
from tests.video.recordings import HEIGHT, WIDTH, cut, draw, number_in, numbers_in, overwrite

STACK = np.array([draw(number)[..., 0] for number in range(12)])


def save(path, number, shape=(HEIGHT, WIDTH)):
    Image.fromarray(draw(number, shape)).save(path)


def save_with_pillow(path, compression="tiff_lzw", stack=STACK):
    first, *rest = map(Image.fromarray, stack)
    first.save(path, save_all=True, append_images=rest, compression=compression)


def save_with_imagej(path, stack=STACK, axes="TYX", truncate=False, **metadata):
    metadata["axes"] = axes
    tifffile.imwrite(path, stack, imagej=True, truncate=truncate, metadata=metadata)


@pytest.mark.parametrize(
    ("suffix", "mode"),
    [(".png", mode) for mode in ("L", "LA", "P", "RGB", "RGBA")]
    + [(".bmp", "P"), (".JPG", "RGB"), (".jpg", "CMYK"), (".tif", "L")],
)
def test_any_still_comes_as_rgb(tmp_path, suffix, mode):
    Image.fromarray(STACK[5]).convert(mode).save(tmp_path / f"a{suffix}", quality=100)
    picture = read_image(tmp_path / f"a{suffix}")
    assert picture.dtype == np.uint8
    np.testing.assert_allclose(picture, draw(5), atol=2)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
def test_exif_orientation_is_applied(tmp_path, suffix):
    exif = Image.Exif()
    exif[Tag.Orientation] = 6  # to be turned a quarter clockwise
    Image.fromarray(draw(5)).save(tmp_path / f"a{suffix}", exif=exif, quality=100)
    np.testing.assert_allclose(read_image(tmp_path / f"a{suffix}"), np.rot90(draw(5), -1), atol=2)


def save_deep_png(path, pixels):
    format = "rgb48be" if pixels.ndim == 3 else "gray16be"
    encoder = av.CodecContext.create("png", "w")
    encoder.height, encoder.width, encoder.pix_fmt = HEIGHT, WIDTH, format
    packets = encoder.encode(av.VideoFrame.from_ndarray(pixels, format)) + encoder.encode()
    path.write_bytes(bytes(packets[0]))


@pytest.mark.parametrize("bits", [10, 12, 16])
@pytest.mark.parametrize("colour", [False, True])
@pytest.mark.parametrize(
    ("name", "store"),
    [
        ("a.png", save_deep_png),
        ("a.tif", tifffile.imwrite),
        ("a.tif", lambda *given: tifffile.imwrite(*given, byteorder=">")),
        ("a.tif", lambda *given: tifffile.imwrite(*given, compression="zlib")),
    ],
)
def test_16_bit_stills_are_scaled_by_the_bits_they_use(tmp_path, name, store, colour, bits):
    pixels = np.round(draw(5) / 255 * (2**bits - 1)).astype(np.uint16)
    store(tmp_path / name, pixels if colour else pixels[..., 0].copy())
    np.testing.assert_allclose(read_image(tmp_path / name), draw(5), atol=1)


def test_floating_point_stills_run_from_0_to_1(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.array([[0, 0.2, 1, np.nan]], np.float32))
    assert read_image(tmp_path / "a.tif")[0, :, 0].tolist() == [0, 51, 255, 0]


def test_a_broken_still_gets_one_line(tmp_path):
    save(tmp_path / "a.png", 0)
    cut(tmp_path / "a.png", 500)
    with pytest.raises(PupilError, match=r"^a\.png: not an image, or a damaged one$"):
        read_image(tmp_path / "a.png")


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


@pytest.mark.parametrize(
    "store",
    [
        save_with_pillow,
        save_with_imagej,
        lambda path: save_with_imagej(path, truncate=True),
        lambda path: tifffile.imwrite(path, STACK, bigtiff=True),
        lambda path: tifffile.imwrite(path, STACK, byteorder=">", tile=(16, 16)),
        lambda path: tifffile.imwrite(path, np.stack([STACK] * 3, -1) * np.uint16(16)),
    ],
    ids=["lzw", "imagej", "imagej over 4 GB", "bigtiff", "tiled", "12-bit colour"],
)
def test_a_tiff_stack_is_a_video(tmp_path, store):
    path = tmp_path / "a.TIF"
    store(path)
    assert is_tiff_stack(path)
    with pytest.raises(FrameRateNeededError, match="--fps"):
        open_video(path)
    video = open_video(path, fps=4)
    assert (video.times[-1], video.lost_frames, video.notes) == (11 / 4, 0, ())
    assert number_in(video[7]) == 7
    np.testing.assert_allclose(np.array(list(video.scan()))[..., 1], STACK, atol=1)


@pytest.mark.parametrize(
    "metadata", [{"finterval": 0.05, "fps": 7}, {"finterval": 50, "tunit": "ms"}, {"fps": 20}]
)
def test_imagej_states_the_frame_rate_unless_the_user_does(tmp_path, metadata):
    save_with_imagej(tmp_path / "a.tif", **metadata)
    assert open_video(tmp_path / "a.tif").times[10] == pytest.approx(0.5)
    assert open_video(tmp_path / "a.tif", fps=10).times[10] == pytest.approx(1)


def test_a_stack_has_one_brightness_scale(tmp_path):
    levels = np.array([80, 800, 3200, 1600, 80], np.uint16)
    save_with_imagej(tmp_path / "a.tif", np.tile(levels[:, None, None], (1, 8, 8)), fps=1)
    assert [picture.max() for picture in open_video(tmp_path / "a.tif")] == [5, 50, 199, 100, 5]


def test_a_still_with_a_thumbnail_is_no_stack(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as writer:
        writer.write(STACK[0])
        writer.write(STACK[0, ::4, ::4], subfiletype=1)
    save(tmp_path / "a.png", 0)
    assert not any(is_tiff_stack(tmp_path / name) for name in ("a.tif", "a.png", "absent.tif"))


def test_a_hyperstack_is_refused(tmp_path):
    save_with_imagej(tmp_path / "a.tif", STACK.reshape(6, 2, HEIGHT, WIDTH), "TCYX")
    with pytest.raises(PupilError, match="hyperstack"):
        open_video(tmp_path / "a.tif", fps=1)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("store", "ending"),
    [(save_with_imagej, "about 6 are lost"), (save_with_pillow, "how many are lost")],
)
def test_a_cut_stack_gives_its_first_frames_and_says_so(tmp_path, store, ending):
    path = tmp_path / "a.tif"
    store(path)
    cut(path, path.stat().st_size * 13 // 24)
    video = open_video(path, fps=1)
    assert numbers_in(video) == list(range(6))
    assert video.notes[0].endswith(ending)


def test_a_damaged_page_is_unreadable(tmp_path):
    path = tmp_path / "a.tif"
    save_with_pillow(path)
    with tifffile.TiffFile(path) as tiff:
        start = tiff.pages[4].dataoffsets[0]
    overwrite(path, start, b"\xff" * 500)
    assert numbers_in(open_video(path, fps=1).scan(3, 6)) == [3, None, 5]
