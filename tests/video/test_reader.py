"""Odd paths open, and whatever is no video gets one clear line."""

import math
import subprocess
import sys
from pathlib import Path

import av
import pytest
from PIL import Image

from napari_pupil.errors import PupilError
from napari_pupil.video import open_video
from tests.video.recordings import add_sound, cut, draw, number_in, write


def write_sound(path):
    with av.open(path, "w") as container:
        add_sound(container, 1)


def write_playlist(text):
    def make(path):
        write(path.with_name("real.ts"))
        path.write_text(text)

    return make


def write_still(format):
    return lambda path: Image.fromarray(draw(0)).save(path, format)


HLS = "#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\nreal.ts\n#EXT-X-ENDLIST\n"


@pytest.mark.parametrize(
    ("name", "make", "cause"),
    [
        ("a.mp4", lambda path: None, "no such file"),
        ("a.mp4", Path.touch, "empty"),
        ("frames", Path.mkdir, "no images"),
        ("a.mp4", write_sound, "sound but no video"),
        ("a.wav", write_sound, "sound but no video"),
        ("a.mp4", lambda path: path.write_text("Some notes.\n" * 200), "not a video"),
        ("a.txt", lambda path: path.write_text("Some notes.\n" * 200), "not a video"),
        ("a.tif", lambda path: path.write_text("Some notes.\n"), "not a TIFF"),
        ("a.png", write_still("PNG"), "a still image"),
        ("a.mp4", write_still("JPEG"), "a still image"),
        ("a.tif", write_still("TIFF"), "a still image"),
        ("a.mp4", lambda path: cut(write(path), 5000), "index (moov) is missing"),
        ("a.m3u8", write_playlist(HLS), "not a video"),
        ("a.mp4", write_playlist("ffconcat version 1.0\nfile real.ts\n"), "not a video"),
    ],
)
def test_what_is_no_video_gets_one_line(tmp_path, capfd, name, make, cause):
    make(tmp_path / name)
    with pytest.raises(PupilError) as caught:
        open_video(tmp_path / name, fps=25)
    (line,) = str(caught.value).splitlines()
    assert line.startswith(f"{name}: ")
    assert cause in line
    assert capfd.readouterr().err == ""


def test_a_forbidden_file_says_so(tmp_path, monkeypatch):
    # Modes do not bind an administrator, so the refusal is staged.
    def refuse(*arguments):
        raise PermissionError(13, "Permission denied")

    path = write(tmp_path / "a.mp4", [0])
    monkeypatch.setattr(Path, "open", refuse)
    with pytest.raises(PupilError, match=r"^a\.mp4: no permission"):
        open_video(path)


@pytest.mark.parametrize("protocol", ["file", "concat", "cache"])
def test_a_path_is_never_a_protocol(tmp_path, monkeypatch, protocol):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "a.ts")
    with pytest.raises(PupilError):
        open_video(f"{protocol}:a.ts")


def test_an_awkward_relative_path_survives_a_change_of_directory(tmp_path, monkeypatch):
    name = "œil gauche [Müller] (2) 100%d #1.Mp4"
    write(tmp_path / name)
    monkeypatch.chdir(tmp_path)
    with open_video(name) as video:
        monkeypatch.chdir(tmp_path.parent)
        assert number_in(video[30]) == 30


@pytest.mark.parametrize("name", ["a.avi", "a.mkv", "a.mp4"])
def test_a_title_in_a_legacy_encoding_does_no_harm(tmp_path, name):
    def add_titles(stream):
        stream.container.metadata["title"] = stream.metadata["title"] = "Muller"

    path = write(tmp_path / name, prepare=add_titles)
    path.write_bytes(path.read_bytes().replace(b"Muller", "Müller".encode("cp1252")))
    assert len(open_video(path)) == 60


@pytest.mark.parametrize("setting", ["fps", "aspect_ratio"])
@pytest.mark.parametrize("value", [0, -1, math.nan, math.inf, 1e9])
def test_senseless_settings_are_refused(tmp_path, setting, value):
    with pytest.raises(PupilError, match="must be from"):
        open_video(tmp_path, **{setting: value})


def test_importing_loads_no_heavy_library():
    code = "import sys, napari_pupil.video; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "napari", "qtpy"} & set(modules)
