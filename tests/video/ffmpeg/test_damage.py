"""Files that are cut short or damaged give what they can, at the right indices."""

import numpy as np
import pytest

from napari_pupil.errors import PupilError
from napari_pupil.video import UnreadableFrameError, open_video
from tests.video.recordings import (
    FORMATS,
    FPS,
    cut,
    number_in,
    numbers_in,
    overwrite,
    packet_spans,
    write,
    write_format,
)

COUNT = 96
INDEX_FIRST = {"movflags": "faststart"}


def write_long(folder, name):
    is_mov = name.startswith(("mp4", "mov"))
    options = INDEX_FIRST if is_mov else None
    return write_format(folder, name, range(COUNT), noise=12, muxer_options=options)


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("share", [0.43, 0.58, 0.71])
def test_a_cut_file_gives_its_first_frames_and_says_so(tmp_path, name, share):
    path = write_long(tmp_path, name)
    with open_video(path) as video:
        sound = list(video.scan())
    cut(path, int(share * path.stat().st_size) | 1)
    with open_video(path) as video:
        # The last packet is partial, and up to three frames wait for B-frames that never come.
        assert 0 <= len(packet_spans(path)) - len(video) <= 4
        np.testing.assert_array_equal(list(video.scan()), sound[: len(video)])
        assert video.times == pytest.approx(np.arange(len(video)) / FPS)
        (note,) = video.notes
    assert note.startswith(f"{path.name}: the file is cut short: {len(video)} frames are readable")
    if name.startswith(("mts", "mpg")):
        assert video.lost_frames == 0
        assert note.endswith("does not say how many are lost")
    else:
        assert video.lost_frames == COUNT - len(video)
        assert note.endswith(f"about {COUNT - len(video)} are lost")


def test_a_fragmented_file_that_is_cut_inside_its_sound_says_so(tmp_path):
    fragments = {"movflags": "frag_keyframe+empty_moov+delay_moov"}
    path = write(tmp_path / "a.mp4", muxer_options=fragments, sound_s=3)
    position, size = packet_spans(path)[23]  # the last of the second fragment, before its sound
    cut(path, position + size + 100)
    with open_video(path) as video:
        assert numbers_in(video.scan()) == list(range(24))
        assert "cut short" in video.notes[0]


def test_frames_hidden_by_an_edit_list_do_not_count_as_lost(tmp_path):
    path = write(tmp_path / "a.mp4", slots=range(-17, 43), muxer_options=INDEX_FIRST)
    cut(path, packet_spans(path)[-10][0])
    with open_video(path) as video:
        assert video.lost_frames > 0
        assert len(video) + video.lost_frames == 43


def test_a_file_cut_inside_its_first_frame_is_refused(tmp_path):
    path = write(tmp_path / "a.mp4", muxer_options=INDEX_FIRST)
    position, size = packet_spans(path)[0]
    cut(path, position + size - 200)
    with pytest.raises(PupilError, match=r"^a\.mp4: .*frame"):
        open_video(path)


@pytest.mark.parametrize("name", [name for name in FORMATS if name != "mpg h264"])
def test_a_blank_stretch_does_not_shift_later_frames(tmp_path, name, capfd):
    path = write_long(tmp_path, name)
    overwrite(path, path.stat().st_size * 2 // 5, bytes(6000))
    with open_video(path) as video:
        whole = list(video.scan())
        lost = [index for index, picture in enumerate(whole) if picture is None]
        assert 0 < len(lost) < 50
        assert numbers_in(whole[:12] + whole[-12:]) == [*range(12), *range(COUNT - 12, COUNT)]
        assert video.times == pytest.approx(np.arange(COUNT) / FPS)
        for start in range(max(lost[0] - 5, 0), lost[-1] + 5, 4):
            for picture, expected in zip(video.scan(start, start + 6), whole[start:], strict=False):
                np.testing.assert_array_equal(picture, expected)
        with pytest.raises(UnreadableFrameError, match=f"frame {lost[0]} cannot be read"):
            video[lost[0]]
        np.testing.assert_array_equal(video[lost[-1] + 1], whole[lost[-1] + 1])
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    ("packet", "lost"),
    [
        (0, range(12)),
        (24, range(24, 36)),
        # Stored as I24 P28 B26 B25 B27 P32 B30 ...: the B-frames before P32 are built on it.
        (29, range(29, 36)),
        (30, [29, 30, 31, 33, 34, 35]),
    ],
)
def test_frames_that_may_be_built_on_a_destroyed_one_are_unreadable(tmp_path, packet, lost):
    path = write(tmp_path / "a.mp4")
    position, size = packet_spans(path)[packet]
    overwrite(path, position, bytes(size))
    with open_video(path) as video:
        assert numbers_in(video.scan()) == [None if i in lost else i for i in range(60)]


def test_a_concealed_frame_is_unreadable_rather_than_wrong(tmp_path):
    options = {"x264-params": "keyint=12:scenecut=0:bframes=0:slices=4"}
    path = write(tmp_path / "a.mp4", options=options, noise=12)
    position, _ = packet_spans(path)[30]
    # Relabel the first slice as filler data, which leaves the decoder to paint over its rows.
    overwrite(path, position + 4, b"\x0c")
    with open_video(path) as video:
        assert numbers_in(video.scan()) == [None if 30 <= i < 36 else i for i in range(60)]


def test_destroyed_frames_are_reported(tmp_path):
    path = write_format(tmp_path, "avi mjpeg")
    spans = packet_spans(path)
    overwrite(path, spans[20][0] - 8, bytes(spans[25][0] - spans[20][0]))
    with open_video(path) as video:
        assert video.notes == ("a.avi: the file is damaged: about 5 frames are destroyed",)
        assert numbers_in(video.scan()) == [None if 20 <= i < 25 else i for i in range(60)]


@pytest.mark.parametrize("change", [lambda path: path.unlink(), lambda path: cut(path, 9000)])
def test_a_file_that_goes_away_is_an_error_and_not_missing_frames(tmp_path, change):
    path = write(tmp_path / "a.mkv")
    data = path.read_bytes()
    with open_video(path) as video:
        change(path)
        with pytest.raises(PupilError, match=r"no such file|changed"):
            list(video.scan())
        with pytest.raises(PupilError, match=r"no such file|changed"):
            video[50]
        path.write_bytes(data)
        assert number_in(video[50]) == 50
