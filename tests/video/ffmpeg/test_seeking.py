"""Every index gives its own frame, at its own time."""

import struct
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate

import av
import numpy as np
import psutil
import pytest

from napari_pupil.video import open_video
from napari_pupil.video.ffmpeg import decoder, video_file
from tests.video.field_coded import write_field_coded
from tests.video.recordings import (
    FORMATS,
    FPS,
    HEIGHT,
    OPEN_GOP,
    WIDTH,
    number_in,
    numbers_in,
    packet_spans,
    write,
    write_format,
)

UNEVEN = list(accumulate(np.random.default_rng(0).choice([1, 1, 2, 5], 59).tolist(), initial=0))


def assert_exact(path, numbers, slots=None):
    numbers = list(numbers)
    with open_video(path) as video:
        whole = list(video.scan())
        assert numbers_in(whole) == numbers
        assert video.times == pytest.approx(np.array(slots or range(len(numbers))) / FPS)
        assert video.lost_frames == 0
        for index in np.random.default_rng(0).permutation(len(numbers))[:12]:
            video.close()  # or the cache would answer
            assert number_in(video[index]) == numbers[index]
            np.testing.assert_array_equal(next(video.scan(index)), whole[index])
        assert numbers_in(video[i] for i in reversed(range(len(video)))) == numbers[::-1]
        return video.notes


@pytest.fixture
def clip(tmp_path):
    with open_video(write(tmp_path / "clip.mp4")) as video:
        yield video


@pytest.fixture
def decoded(monkeypatch):
    """The numbers of the packets that have been decoded."""
    numbers, decode = [], decoder.decode

    def record(stream, packet, number=None):
        numbers.append(number)
        return decode(stream, packet, number)

    monkeypatch.setattr(decoder, "decode", record)
    return numbers


@pytest.mark.parametrize("name", FORMATS)
def test_frames_are_exact_under_random_access(tmp_path, name):
    assert assert_exact(write_format(tmp_path, name), range(60)) == ()


@pytest.mark.parametrize("name", FORMATS)
def test_a_seek_does_not_decode_from_the_start(tmp_path, name, decoded):
    with open_video(write_format(tmp_path, name)) as video:
        assert number_in(video[52]) == 52
    assert min(number for number in decoded if number is not None) >= 45


@pytest.mark.parametrize("name", ["mp4", "mov hevc", "mkv", "mts", "wmv", "avi mjpeg"])
def test_a_variable_frame_rate_keeps_its_times(tmp_path, name):
    path = write_format(tmp_path, name, slots=UNEVEN)
    assert assert_exact(path, range(60), UNEVEN) == ()


@pytest.mark.parametrize("name", ["mp4", "mkv", "mts", "wmv", "avi h264"])
def test_dropped_frames_and_longer_sound_are_not_damage(tmp_path, name):
    slots = [*range(30), *range(60, 90)]
    with open_video(write_format(tmp_path, name, slots=slots, sound_s=6)) as video:
        assert numbers_in(video.scan()) == list(range(60))
        assert video.times == pytest.approx(np.array(slots) / FPS)
        assert (video.lost_frames, video.notes) == (0, ())


@pytest.mark.parametrize("hidden", [5, 17])
def test_an_edit_list_hides_frames_without_raising_an_alarm(tmp_path, hidden):
    path = write(tmp_path / "trimmed.mp4", slots=range(-hidden, 60 - hidden))
    assert assert_exact(path, range(hidden, 60)) == ()


@pytest.mark.parametrize("kept", [[range(5, 30)], [range(3, 32), range(41, 55)]])
def test_an_edit_list_may_cut_the_end_and_the_middle(tmp_path, kept):
    scales = {"movie_timescale": str(FPS), "video_track_timescale": str(FPS)}
    path = write(tmp_path / "edited.mov", muxer_options=scales)
    data = bytearray(path.read_bytes())
    at = data.rindex(b"elst") + 8
    _, _, origin, speed = struct.unpack_from(">4I", data, at)
    edits = [struct.pack(">3I", len(part), origin + part.start, speed) for part in kept]
    data[at : at + 16] = len(kept).to_bytes(4) + b"".join(edits)
    for box in (b"moov", b"trak", b"edts", b"elst"):
        at = data.rindex(box) - 4
        data[at : at + 4] = (int.from_bytes(data[at : at + 4]) + 12 * len(kept) - 12).to_bytes(4)
    path.write_bytes(data)
    assert assert_exact(path, [number for part in kept for number in part]) == ()


@pytest.mark.parametrize("name", ["mts", "mts open gop", "mpg"])
@pytest.mark.parametrize("second_start", [0, 5000])
def test_joined_recordings_run_on(tmp_path, name, second_start):
    first = write_format(tmp_path, name, range(30)).read_bytes()
    path = write_format(tmp_path, name, range(30, 70), slots=range(second_start, second_start + 40))
    path.write_bytes(first + path.read_bytes())
    (note,) = assert_exact(path, range(70))
    assert "joins 2 recordings" in note


def test_a_clock_that_wraps_round_changes_nothing(tmp_path):
    wrap = 2**33 * FPS // 90_000
    path = write(tmp_path / "a.mts", slots=range(wrap - 40, wrap + 20))
    assert assert_exact(path, range(60)) == ()


def test_a_recording_that_starts_between_keyframes_starts_at_the_next(tmp_path):
    path = write(tmp_path / "late.mts", options=OPEN_GOP)
    path.write_bytes(path.read_bytes()[packet_spans(path)[4][0] :])
    assert assert_exact(path, range(12, 60)) == ()


def test_keyframes_that_only_begin_a_refresh_are_not_trusted(tmp_path):
    options = {"x264-params": "keyint=12:intra-refresh=1:bframes=0:scenecut=0"}
    assert_exact(write(tmp_path / "refresh.mkv", options=options), range(60))


def test_b_frames_stamped_in_storage_order_are_put_right(tmp_path):
    path = tmp_path / "remuxed.mp4"
    with av.open(write(tmp_path / "a.mp4")) as source, av.open(path, "w") as target:
        stream = target.add_stream_from_template(source.streams.video[0])
        for number, packet in enumerate(p for p in source.demux() if p.size):
            packet.stream = stream
            packet.pts = packet.dts = number * packet.duration
            target.mux(packet)
    assert_exact(path, range(60))


@pytest.mark.parametrize("name", ["camcorder.MTS", "camcorder.mp4"])
def test_two_field_packets_make_one_frame(tmp_path, name):
    assert assert_exact(write_field_coded(tmp_path / name, 30), range(30)) == ()


@pytest.mark.parametrize("name", ["mp4", "mkv", "mts", "mpg", "avi h264", "wmv"])
def test_a_video_may_have_one_frame(tmp_path, name):
    assert assert_exact(write_format(tmp_path, name, [7]), [7]) == ()


def test_indices_work_as_in_a_list(clip):
    assert numbers_in([clip[-1], clip[-60], clip[np.int64(5)]]) == [59, 0, 5]
    assert numbers_in(clip) == list(range(60))
    for index in (60, -61):
        with pytest.raises(IndexError):
            clip[index]


def test_a_scan_covers_the_range_asked_for(clip):
    assert numbers_in(clip.scan(10, 15)) == [10, 11, 12, 13, 14]
    assert numbers_in(clip.scan(58, 100)) == [58, 59]
    assert list(clip.scan(60)) == list(clip.scan(7, 7)) == []


def test_callers_cannot_change_what_is_cached(tmp_path):
    # Stored as RGB, so that no conversion makes a copy along the way.
    with open_video(write(tmp_path / "rgb.mov", [9], "png", {}, pix_fmt="rgb24")) as video:
        video[0][:] = 0
        assert number_in(video[0]) == 9
        with pytest.raises(ValueError, match="read-only"):
            video.times[0] = 1


def test_stepping_decodes_each_frame_once(clip, decoded):
    for index in [*range(20, 40), *range(39, 11, -1)]:
        clip[index]
    numbers = [number for number in decoded if number is not None]
    assert numbers == list(range(12, 12 + len(numbers)))


@pytest.mark.parametrize("name", ["mp4", "mkv", "mts open gop", "mpg", "avi h264", "wmv"])
def test_a_full_cache_drops_the_furthest_frames(tmp_path, monkeypatch, decoded, name):
    monkeypatch.setattr(video_file, "CACHE_BYTES", 12 * HEIGHT * WIDTH)
    with open_video(write_format(tmp_path, name)) as video:
        video[32]
        decoded.clear()
        assert (number_in(video[30]), decoded) == (30, [])
        assert number_in(video[24]) == 24
        assert decoded
        order = np.random.default_rng(0).permutation(60).tolist()
        assert numbers_in(video[index] for index in order) == order


def test_threads_may_read_while_another_scans(clip):
    order = np.random.default_rng(0).integers(60, size=100).tolist()
    with ThreadPoolExecutor(4) as pool:
        scanned = pool.submit(numbers_in, clip.scan())
        assert numbers_in(pool.map(clip.__getitem__, order)) == order
        assert scanned.result() == list(range(60))


def test_closing_releases_the_file_until_the_next_read(clip):
    def is_open():
        return str(clip.path.resolve()) in [file.path for file in psutil.Process().open_files()]

    scan = clip.scan()
    next(scan)
    clip[3]
    assert is_open()
    scan.close()
    clip.close()
    assert not is_open()
    assert number_in(clip[4]) == 4
