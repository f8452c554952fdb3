"""TIFF stacks."""

from contextlib import suppress

import numpy as np
import pytest
import tifffile
from PIL import Image

from napari_pupil.errors import PupilError
from napari_pupil.video import (
    FrameRateNeededError,
    is_tiff_stack,
    open_video,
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


def save_ome(path, stack=STACK, axes="TYX", **metadata):
    tifffile.imwrite(path, stack, ome=True, metadata={"axes": axes, **metadata})


def save_page_by_page(path):
    for frame in STACK:
        tifffile.imwrite(path, frame, append=True)


@pytest.mark.parametrize(
    "store",
    [
        save_with_pillow,
        save_with_imagej,
        lambda path: save_with_imagej(path, truncate=True),
        lambda path: tifffile.imwrite(path, STACK, bigtiff=True),
        lambda path: tifffile.imwrite(path, STACK, byteorder=">", tile=(16, 16)),
        lambda path: tifffile.imwrite(path, np.stack([STACK] * 3, -1) * np.uint16(16)),
        lambda path: save_with_pillow(path, "tiff_adobe_deflate"),
        lambda path: save_with_imagej(path, axes="ZYX"),
        lambda path: tifffile.imwrite(path, STACK, imagej=True),
        lambda path: tifffile.imwrite(path, STACK * np.uint16(257), byteorder=">", truncate=True),
        lambda path: tifffile.imwrite(path, STACK[..., None]),
        save_page_by_page,
        save_ome,
        lambda path: save_ome(path, np.stack([STACK] * 3, -1), "TYXS"),
    ],
    ids=[
        "lzw",
        "imagej",
        "imagej over 4 GB",
        "bigtiff",
        "tiled",
        "12-bit colour",
        "deflate",
        "imagej slices",
        "imagej by default",
        "16-bit unlisted",
        "trailing axis",
        "page by page",
        "ome",
        "ome colour",
    ],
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
    ("store", "metadata"),
    [
        (save_with_imagej, {"finterval": 0.05, "fps": 7}),
        (save_with_imagej, {"finterval": 50, "tunit": "ms"}),
        (save_with_imagej, {"finterval": 50, "tunit": "milliseconds"}),
        (save_with_imagej, {"finterval": 50_000, "tunit": r"\u00B5s"}),
        (save_with_imagej, {"finterval": 0.05 / 60, "tunit": "Minutes"}),
        (save_ome, {"TimeIncrement": 0.05}),
        (save_ome, {"TimeIncrement": 50, "TimeIncrementUnit": "ms"}),
        (save_ome, {"TimeIncrement": 50_000, "TimeIncrementUnit": "µs"}),
        (save_ome, {"TimeIncrement": 0.05, "Plane": {"DeltaT": [0] * 12}}),
    ],
)
def test_a_stack_states_the_frame_rate_unless_the_user_does(tmp_path, store, metadata):
    store(tmp_path / "a.tif", **metadata)
    assert open_video(tmp_path / "a.tif").times[10] == pytest.approx(0.5)
    assert open_video(tmp_path / "a.tif", fps=10).times[10] == pytest.approx(1)


def test_ome_planes_keep_their_own_times(tmp_path):
    elapsed_ms = np.arange(12) ** 2
    planes = {"DeltaT": (elapsed_ms + 500).tolist(), "DeltaTUnit": ["ms"] * 12}
    save_ome(tmp_path / "a.ome.tif", TimeIncrement=1, Plane=planes)
    assert open_video(tmp_path / "a.ome.tif").times == pytest.approx(elapsed_ms / 1000)


@pytest.mark.parametrize(
    ("store", "metadata", "cause"),
    [
        (save_with_imagej, {"fps": 20}, "does not state"),
        (save_with_imagej, {"finterval": 2, "tunit": "frames"}, "'frames', is not known"),
        (save_ome, {"axes": "ZYX", "TimeIncrement": 1}, "does not state"),
    ],
)
def test_a_playback_rate_or_an_unknown_unit_is_no_recording_rate(tmp_path, store, metadata, cause):
    store(tmp_path / "a.tif", **metadata)
    with pytest.raises(FrameRateNeededError, match=f"{cause}.*--fps"):
        open_video(tmp_path / "a.tif")
    assert open_video(tmp_path / "a.tif", fps=10).times[10] == pytest.approx(1)


def test_a_stack_has_one_brightness_scale(tmp_path):
    levels = np.array([80, 800, 3200, 1600, 80], np.uint16)
    save_with_imagej(tmp_path / "a.tif", np.tile(levels[:, None, None], (1, 8, 8)), finterval=1)
    assert [picture.max() for picture in open_video(tmp_path / "a.tif")] == [5, 50, 199, 100, 5]


def test_a_still_with_a_thumbnail_is_no_stack(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as writer:
        writer.write(STACK[0])
        writer.write(STACK[0, ::4, ::4], subfiletype=1)
    save(tmp_path / "a.png", 0)
    assert not any(is_tiff_stack(tmp_path / name) for name in ("a.tif", "a.png", "absent.tif"))


@pytest.mark.parametrize("store", [save_with_imagej, save_ome])
@pytest.mark.parametrize(
    ("axes", "shape", "cause"),
    [
        ("TCYX", (6, 2), "6 frames and 2 channels"),
        ("TZYX", (6, 2), "6 frames and 2 slices"),
        ("CYX", (2,), "2 channels"),
    ],
)
def test_channels_and_slices_never_become_frames(tmp_path, store, axes, shape, cause):
    store(tmp_path / "a.tif", np.resize(STACK, (*shape, HEIGHT, WIDTH)), axes)
    assert is_tiff_stack(tmp_path / "a.tif")  # so that a batch reports it
    with pytest.raises(PupilError, match=f"hyperstack of {cause}"):
        open_video(tmp_path / "a.tif", fps=1)


@pytest.mark.parametrize(("store", "name"), [(save_with_imagej, "a.tif"), (save_ome, "a.ome.tif")])
@pytest.mark.parametrize("share", [0.5, 0.995])
def test_a_cut_hyperstack_is_refused_too(tmp_path, store, name, share):
    path = tmp_path / name
    store(path, STACK.reshape(6, 2, HEIGHT, WIDTH), "TCYX")
    cut(path, int(share * path.stat().st_size))
    with pytest.raises(PupilError, match="channels"):
        open_video(path, fps=1)


def test_two_ome_stacks_are_not_run_together(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as writer:
        for half in (STACK[:6], STACK[6:]):
            writer.write(half, metadata={"axes": "TYX"})
    with pytest.raises(PupilError, match="2 stacks"):
        open_video(tmp_path / "a.ome.tif", fps=1)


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


def test_random_damage_to_the_tags_never_gives_a_traceback(tmp_path):
    path, random = tmp_path / "a.tif", np.random.default_rng(0)
    tifffile.imwrite(path, STACK[:5, :8, :8])
    intact = np.fromfile(path, np.uint8)
    for _ in range(150):
        data = intact.copy()
        data[random.integers(len(data), size=6)] = random.choice([0, 1, 3, 255], 6)
        data.tofile(path)
        with suppress(PupilError):
            video = open_video(path, fps=1)
            assert len(list(video.scan())) == len(video)


def test_a_damaged_page_is_unreadable(tmp_path, capfd):
    path = tmp_path / "a.tif"
    save_with_pillow(path)
    with tifffile.TiffFile(path) as tiff:
        start = tiff.pages[4].dataoffsets[0]
    overwrite(path, start, b"\xff" * 500)
    assert numbers_in(open_video(path, fps=1).scan(3, 6)) == [3, None, 5]
    assert capfd.readouterr().err == ""
