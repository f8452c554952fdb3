"""What the package declares is true, and the test run enforces it."""

import ast
import os
import sys
import warnings
from configparser import ConfigParser
from importlib.metadata import packages_distributions, version
from pathlib import Path

import numpy as np
import pytest
from npe2 import PluginManifest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

import napari_pupil

PROJECT = Path(__file__).parents[1]
SOURCE = PROJECT / "src" / "napari_pupil"
SETUP = ConfigParser()
SETUP.read(PROJECT / "setup.cfg", encoding="utf-8")
REQUIRED = [Requirement(line) for line in SETUP["options"]["install_requires"].strip().splitlines()]


def imported_modules():
    for path in SOURCE.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.level == 0:
                yield node.module.partition(".")[0]


def test_every_imported_library_is_declared():
    declared = {canonicalize_name(requirement.name) for requirement in REQUIRED}
    providers = packages_distributions()
    libraries = set(imported_modules()) - sys.stdlib_module_names - {"napari_pupil"}
    undeclared = {
        library
        for library in libraries
        if declared.isdisjoint(map(canonicalize_name, [library, *providers.get(library, ())]))
    }
    assert undeclared == set()


def test_every_dependency_has_a_floor():
    assert [r.name for r in REQUIRED if ">=" not in str(r.specifier)] == []


@pytest.mark.skipif(os.environ.get("TOX_ENV_NAME") != "floors", reason="for `tox -e floors`")
def test_the_floors_are_what_is_installed():
    floors = {
        requirement.name: Version(limit.version)
        for requirement in REQUIRED
        for limit in requirement.specifier
        if limit.operator == ">="
    }
    assert {name: Version(Version(version(name)).public) for name in floors} == floors


@pytest.mark.parametrize(
    ("system", "machine", "has_torch"),
    [
        ("win32", "AMD64", True),
        ("win32", "ARM64", False),
        ("darwin", "arm64", True),
        ("darwin", "x86_64", False),
        ("linux", "x86_64", True),
        ("linux", "aarch64", True),
    ],
)
def test_torch_is_required_wherever_it_has_usable_wheels(system, machine, has_torch):
    computer = {"sys_platform": system, "platform_machine": machine}
    left_out = {r.name for r in REQUIRED if r.marker and not r.marker.evaluate(computer)}
    assert left_out == (set() if has_torch else {"timm", "torch", "torchvision"})


@pytest.mark.skipif(Path(napari_pupil.__file__).parent == SOURCE, reason="for `tox -e newest`")
def test_the_built_package_has_every_source_file():
    installed = Path(napari_pupil.__file__).parent
    files = [path for path in SOURCE.rglob("[!.]*") if path.is_file() and path.suffix != ".pyc"]
    assert [path for path in files if not (installed / path.relative_to(SOURCE)).exists()] == []


def test_every_command_in_the_plugin_manifest_exists():
    PluginManifest.from_distribution("napari-pupil").validate_imports()


@pytest.mark.parametrize("category", [DeprecationWarning, FutureWarning, EncodingWarning])
def test_a_warning_caused_by_our_code_fails_a_test(category):
    with pytest.raises(category):
        warnings.warn_explicit("old", category, "reader.py", 1, module="napari_pupil.video.reader")


@pytest.mark.skipif(sys.platform == "darwin", reason="tests/windows_rules.py needs Linux")
def test_our_code_cannot_move_or_delete_a_file_in_use_as_on_windows(tmp_path):
    ours = {"__name__": "napari_pupil.example", "path": tmp_path / "file"}
    with ours["path"].open("wb"), pytest.raises(PermissionError):
        exec("path.unlink()", ours)
    mapped = np.memmap(ours["path"], mode="w+", shape=8)
    with pytest.raises(PermissionError):
        exec("path.replace(path.with_name('other'))", ours)
    del mapped
    exec("path.unlink()", ours)
