"""The command that says whether this computer can run the product, and what to mend."""

import json
import platform
import subprocess
import sys
import tempfile
from collections.abc import Callable
from importlib.metadata import PackageNotFoundError, version

from typer import Exit

from napari_pupil.errors import PupilError, error_message

_PACKAGES = ("napari-pupil", "napari", "av", "onnxruntime", "numpy", "torch", "distributed")
_REINSTALL = 'Run: pip install --force-reinstall "napari-pupil[qt]" from where you first got it.'
_MENDS = {
    "win32": {
        "runtime": "Install Microsoft's Visual C++ Redistributable (x64).",
        "qt": 'Run: pip install "napari[pyqt6]"',
        "opengl": "Update the graphics driver. Over Remote Desktop, set QT_OPENGL=software.",
    },
    "darwin": {"opengl": "Run it on the Mac's own screen, not over ssh."},
    "linux": {
        "qt": 'Run: pip install "napari[pyqt6]"; install libxcb-cursor0 and libxkbcommon-x11-0.',
        "opengl": "Install libgl1, libegl1 and libgl1-mesa-dri, or set LIBGL_ALWAYS_SOFTWARE=1.",
    },
}


def _versions() -> str:
    try:
        return ", ".join(f"{name} {version(name)}" for name in _PACKAGES)
    except PackageNotFoundError as error:
        raise PupilError(f"{error.name} is not installed") from error


def _models() -> str:
    from napari_pupil.segmentation import load_model, make_segmenter
    from napari_pupil.segmentation.model_file import MODEL_NAMES
    from napari_pupil.segmentation.presets import PRESETS

    files = {}
    for name in MODEL_NAMES:
        for preset in PRESETS:
            model = load_model(name, preset)
            make_segmenter(model, preset)  # Runs it on a test picture.
            files[model.path.stem] = model.sha256[:12]
    return ", ".join(f"{name} ({digest})" for name, digest in files.items())


def _data_folder() -> str:
    from napari_pupil.storage.location import data_folder

    data_folder().mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=data_folder()).close()
    return str(data_folder())


def _probe() -> dict[str, str]:
    """In a child process: without a display or a library, Qt ends the program that loads it."""
    command = [sys.executable, "-m", "napari_pupil.gui.probe"]
    try:
        result = subprocess.run(
            command, capture_output=True, text=True, errors="replace", timeout=90
        )
    except subprocess.TimeoutExpired:
        return {"error": "it did not start within 90 s"}
    found = {
        "error": next(
            iter(result.stderr.strip().splitlines()[-1 if result.returncode == 1 else 0 :]),
            "it failed",
        )
    }
    for line in result.stdout.splitlines():
        found |= json.loads(line) if line.startswith("{") else {}
    return found


def check() -> None:
    """Report versions, the models, Qt and OpenGL, and say how to mend what is wrong."""
    from napari_pupil.cli.view import has_display

    mends, failed = _MENDS.get(sys.platform, _MENDS["linux"]), False
    print(f"ok    System: Python {platform.python_version()} on {platform.platform()}")
    checks: list[tuple[str, Callable[[], str], str]] = [
        ("Packages", _versions, _REINSTALL),
        ("Models", _models, f"{mends.get('runtime', '')} {_REINSTALL}".strip()),
        ("Data folder", _data_folder, "Set NAPARI_PUPIL_DATA to a folder that you can write to."),
    ]
    for title, run, mend in checks:
        try:
            print(f"ok    {title}: {run()}")
        except (PupilError, OSError, ImportError) as error:
            print(f"FAIL  {title}: {error_message(error)}\n      {mend}")
            failed = True
    if not has_display():
        print("note  Qt and OpenGL: there is no display. Every command but view works without one.")
        raise Exit(failed)
    found = _probe()
    for title, name in (("Qt", "qt"), ("OpenGL", "opengl")):
        if name not in found:
            print(
                f"FAIL  {title}: {found['error']}\n      {mends.get(name, _MENDS['win32'][name])}"
            )
            raise Exit(1)
        print(f"ok    {title}: {found[name]}")
    raise Exit(failed)
