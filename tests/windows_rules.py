"""A pytest plugin that makes Linux refuse, as Windows does, to move or delete a file in use.

It covers calls made by napari_pupil, on files that this process has open or memory-mapped.
"""

import errno
import os
import sys
import traceback
from contextlib import suppress
from functools import wraps
from pathlib import Path

import pytest


def _is_in_use(path):
    target = path.resolve()
    mappings = os.fsdecode(Path("/proc/self/maps").read_bytes()).splitlines()
    used = [line.split(maxsplit=5)[-1] for line in mappings]
    for descriptor in Path("/proc/self/fd").iterdir():
        with suppress(OSError):  # It has been closed since.
            if descriptor.is_file():
                used.append(descriptor.readlink())
    # A folder cannot be moved while a file in it is in use, either.
    return any(f"{name}/".startswith(f"{target}/") for name in used)


def _is_our_call():
    modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(None))
    return any(name.startswith("napari_pupil") for name in modules)


def _refusing(function, path_count):
    @wraps(function)
    def refusing(*arguments, **options):
        # shutil.rmtree names files relative to an open folder.
        folder = "" if options.get("dir_fd") is None else f"/proc/self/fd/{options['dir_fd']}"
        for path in arguments[:path_count]:
            if _is_our_call() and _is_in_use(Path(folder, os.fsdecode(path))):
                raise PermissionError(errno.EACCES, "Windows would refuse: it is in use", path)
        return function(*arguments, **options)

    return refusing


@pytest.fixture(autouse=sys.platform == "linux", scope="session")
def windows_rules():
    with pytest.MonkeyPatch.context() as patch:
        for name, path_count in {"replace": 2, "rename": 2, "unlink": 1, "remove": 1}.items():
            patch.setattr(os, name, _refusing(getattr(os, name), path_count))
        yield
