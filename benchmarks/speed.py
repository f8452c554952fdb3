"""The whole `analyze` command against threaded decoding alone, on long drawn videos."""

import subprocess
import sys
import time
from contextlib import suppress

import av
import numpy as np
import psutil

from benchmarks.staging import long_video


def decode_seconds(path):
    start = time.perf_counter()
    with av.open(str(path)) as container:
        container.streams.video[0].thread_type = "AUTO"
        for _ in container.decode(video=0):
            pass
    return time.perf_counter() - start


def measure(*arguments):
    """A command's seconds, and the memory of all its processes over time, in MB."""
    start, memory = time.perf_counter(), []
    process = psutil.Popen(
        [sys.executable, "-m", "napari_pupil", *map(str, arguments)], stdout=subprocess.DEVNULL
    )
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            memory.append(
                sum(p.memory_info().rss for p in [process, *process.children(True)]) / 1e6
            )
        time.sleep(0.1)
    if process.returncode:
        raise SystemExit(f"{arguments} failed")
    return time.perf_counter() - start, np.array(memory)


def time_analysis(arguments, kind, frames, *options):
    video = long_video(arguments.work, frames, kind)
    analysis = video.with_name(f"{video.name}.pupil")
    analysis.unlink(missing_ok=True)
    decoding = decode_seconds(video)
    out = arguments.work / "results"
    seconds, memory = measure("analyze", video, "--model", arguments.model, "--out", out, *options)
    print(
        f"{kind}, {frames:,} frames: decoding {decoding:.1f} s, analyze {seconds:.1f} s, ratio "
        f"{seconds / decoding:.2f}; {memory.max():.0f} MB of memory; a file of "
        f"{analysis.stat().st_size / 1e6:.1f} MB",
        flush=True,
    )
    return seconds


def run(arguments):
    for kind, frames in (("720p60", 2_700), ("720p60", 27_000), ("infrared", 3_000)):
        time_analysis(arguments, kind, frames)
    on_all = time_analysis(arguments, "540p25", 11_250)
    process = psutil.Process()
    if hasattr(process, "cpu_affinity"):  # macOS has none.
        cores = process.cpu_affinity()
        process.cpu_affinity(cores[:1])
        print("On one core:")
        on_one = time_analysis(arguments, "540p25", 11_250, "--workers", 1)
        process.cpu_affinity(cores)
        print(f"{len(cores)} cores are {on_one / on_all:.2f} times as fast as one")
