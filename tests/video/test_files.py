"""A fingerprint identifies a recording by its content."""

import pytest
from PIL import Image

from napari_pupil.errors import PupilError
from napari_pupil.video import fingerprint
from tests.video.recordings import draw, overwrite


def test_a_fingerprint_follows_content_and_not_names(tmp_path):
    path = tmp_path / "a.mp4"
    path.write_bytes(bytes(3_000_000))
    seen = {fingerprint(path)}
    path = path.rename(tmp_path / "b.mov")
    assert fingerprint(path) in seen
    for position in (0, 2_999_999, 3_000_000):
        overwrite(path, position, b"\1")
        seen.add(fingerprint(path))
    assert len(seen) == 4
    with pytest.raises(PupilError, match="no such file"):
        fingerprint(tmp_path / "a.mp4")


def test_a_folders_fingerprint_follows_its_frames_only(tmp_path):
    folder = tmp_path / "a"
    folder.mkdir()
    for number in range(3):
        Image.fromarray(draw(number)).save(folder / f"{number}.bmp")
    seen = {fingerprint(folder)}
    folder = folder.rename(tmp_path / "b")
    (folder / "notes.txt").write_text("left eye")
    (folder / "._0.bmp").write_text("resource fork")
    assert fingerprint(folder) in seen
    Image.fromarray(draw(9)).save(folder / "1.bmp")
    seen.add(fingerprint(folder))
    (folder / "2.bmp").rename(folder / "20.bmp")
    seen.add(fingerprint(folder))
    assert len(seen) == 3
