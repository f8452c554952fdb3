"""`check`, and the launcher."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from napari_pupil.cli.view import has_display
from napari_pupil.segmentation import model_file


def test_check_passes_here(run):
    status, printed, _ = run("check")
    assert (status, "FAIL" in printed) == (0, False)
    assert "ellipse-rcnn (" in printed
    assert "ok    OpenGL" in printed or not has_display()


def test_check_says_how_to_mend_a_missing_model_and_a_broken_qt(run, monkeypatch, tmp_path):
    monkeypatch.setattr(model_file, "_WEIGHTS", tmp_path)
    monkeypatch.setenv("DISPLAY", os.environ.get("DISPLAY", ":0"))
    monkeypatch.setenv("QT_QPA_PLATFORM", "absent")
    status, printed, _ = run("check")
    failures = [line.split(":")[0] for line in printed.splitlines() if line.startswith("FAIL")]
    assert (status, failures) == (1, ["FAIL  Models", "FAIL  Qt"])
    assert printed.count("pip install") == 2


@pytest.mark.skipif(sys.platform == "win32", reason="it is a shell script")
def test_the_launcher_installs_once_and_not_again_after_it_has_worked(tmp_path):
    """With a stand-in for uv, which fails the first time."""
    home, log = tmp_path / "my home", tmp_path / "log"
    for path, script in {
        home / "uv" / "uv": f'echo "uv $1" >> "{log}"; [ "$(wc -l < "{log}")" -gt 1 ]',
        home / "env" / "bin" / "python": f'echo "$3 $4" >> "{log}"',
    }.items():
        path.parent.mkdir(parents=True)
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
    launcher = Path(__file__).parents[2] / "launchers" / "napari-pupil.command"
    environment = os.environ | {"NAPARI_PUPIL_HOME": str(home)}
    statuses = [
        subprocess.run([launcher, "a b.mp4"], env=environment, input=b"\n").returncode
        for _ in range(3)
    ]
    assert statuses == [1, 0, 0]
    assert log.read_text().splitlines() == ["uv venv", "uv venv", "uv pip", *["view a b.mp4"] * 2]
