"""The whole `analyze` command against threaded decoding alone, on long 720p60 videos."""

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


def run(arguments):
    results = []
    for frames in (2_700, 27_000):
        video = long_video(arguments.work, frames)
        analysis = video.with_name(f"{video.name}.pupil")
        analysis.unlink(missing_ok=True)
        decoding = decode_seconds(video)
        seconds, over_time = measure(
            "analyze", video, "--model", arguments.model, "--out", arguments.work / "results"
        )
        memory = over_time.max()
        results.append((seconds, memory))
        print(
            f"{frames:,} frames at {video.stat().st_size * 8 / (frames / 60) / 1e6:.1f} Mbit/s: "
            f"decoding {decoding:.1f} s, analyze {seconds:.1f} s, ratio {seconds / decoding:.2f}; "
            f"{memory:.0f} MB of memory; a file of {analysis.stat().st_size / 1e6:.1f} MB",
            flush=True,
        )
    (short_s, short_mb), (long_s, long_mb) = results
    print(
        f"Ten times the frames: {long_s / short_s:.1f} times as long, "
        f"{long_mb / short_mb:.2f} times the memory"
    )
