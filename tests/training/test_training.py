"""The `train` command, and the tests that need torch."""

import subprocess
import sys
from pathlib import Path

import pytest

from napari_pupil.training import requirements

UNAVAILABLE = requirements.why_training_is_unavailable()


@pytest.mark.skipif(UNAVAILABLE is not None, reason="torch, torchvision or timm is not installed")
def test_everything_that_needs_torch():
    """These run in one child process, since importing torch after Qt can crash Python."""
    plugins = ["-pno:cacheprovider", "-pno:pytest-qt", "-pno:napari", "-pno:logging"]
    command = [sys.executable, "-m", "pytest", "-q", *plugins, "with_torch.py"]
    result = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parent)
    assert result.returncode == 0, result.stdout


@pytest.mark.parametrize(
    ("system", "machine", "advice"),
    [("Darwin", "x86_64", "Intel Macs"), ("Windows", "ARM64", 'pip install ".[train]"')],
)
@pytest.mark.parametrize("absent", ["torch", "torchvision"])
def test_without_torch_train_says_why_before_reading_data(
    absent, system, machine, advice, run, monkeypatch
):
    monkeypatch.setitem(sys.modules, absent, None)
    monkeypatch.setattr("platform.system", lambda: system)
    monkeypatch.setattr("platform.machine", lambda: machine)
    status, out, error = run("train", "no-such-folder", "--out", "new.pupilmodel")
    assert (status, out, error.count("\n")) == (1, "", 1)
    assert "PyTorch" in error
    assert advice in error


def test_checking_for_torch_and_planning_a_run_do_not_import_it():
    code = (
        "import sys, napari_pupil.training.plan, napari_pupil.training.requirements as r;"
        "r.why_training_is_unavailable(); sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
