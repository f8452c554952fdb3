"""Resolve the package's dependencies, as wheels only, for each supported system and Python.

Prints the oldest system version that the wheels' tags allow, and whether torch is included.
Exits with 1 if a combination that the manual promises cannot be installed.
"""

import os
import subprocess
import sys
from configparser import ConfigParser
from dataclasses import dataclass
from pathlib import Path

from uv import find_uv_bin

PROJECT = Path(__file__).parents[1]
PYTHONS = ("3.11", "3.12", "3.13", "3.14")


@dataclass(frozen=True)
class System:
    name: str
    platform: str  # As uv names it. A version of glibc goes in place of {}.
    versions: tuple[str, ...] = ("",)  # Of macOS or glibc, oldest first.
    pythons: tuple[str, ...] = PYTHONS  # The ones that the manual promises.
    has_torch: bool = True


MACOS = ("11.0", "12.0", "13.0", "14.0", "15.0")
GLIBC = ("2.17", "2.28", "2.31", "2.34", "2.35", "2.39")
SYSTEMS = (
    System("Windows, x64 Python", "x86_64-pc-windows-msvc"),
    System("Windows, ARM Python", "aarch64-pc-windows-msvc", pythons=(), has_torch=False),
    System("macOS, Apple silicon", "aarch64-apple-darwin", MACOS),
    System("macOS, Intel", "x86_64-apple-darwin", MACOS, PYTHONS[:3], has_torch=False),
    System("Linux glibc, x64", "x86_64-manylinux_{}", GLIBC),
    System("Linux glibc, ARM", "aarch64-manylinux_{}", GLIBC),
)


def read_requirements() -> str:
    config = ConfigParser()
    config.read(PROJECT / "setup.cfg", encoding="utf-8")
    return config["options"]["install_requires"] + config["options.extras_require"]["qt"]


def resolve(system: System, version: str, python: str) -> subprocess.CompletedProcess[str]:
    platform = system.platform.format(version.replace(".", "_"))
    command = [find_uv_bin(), "pip", "compile", "-", "--quiet", "--only-binary", ":all:"]
    command += ["--python-platform", platform, "--python-version", python, "--no-python-downloads"]
    return subprocess.run(
        command,
        input=read_requirements(),
        env=os.environ | {"MACOSX_DEPLOYMENT_TARGET": version or MACOS[0]},
        capture_output=True,
        encoding="utf-8",
    )


def report(system: System, python: str) -> bool:
    """Print the result for one system and Python, and return whether the promise is kept."""
    title = f"{system.name:22} Python {python}:"
    for version in system.versions:
        result = resolve(system, version, python)
        if result.returncode == 0:
            has_torch = "\ntorch==" in result.stdout
            oldest = f" from {version}" if version else ""
            print(f"{title} installs{oldest}, {'with' if has_torch else 'without'} torch")
            return has_torch == system.has_torch
    cause = " ".join(result.stderr.partition("Because")[2].split()) or result.stderr.strip()
    print(f"{title} does not install: {cause[:150]}")
    return python not in system.pythons


if __name__ == "__main__":
    kept = [report(system, python) for system in SYSTEMS for python in PYTHONS]
    sys.exit(0 if all(kept) else 1)
