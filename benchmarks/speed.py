"""The whole `analyze` command against threaded decoding alone, on long 720p60 videos."""

import subprocess
import sys
import time

import av
import psutil

from benchmarks.staging import long_video


def decode_seconds(path):
    start = time.perf_counter()
    with av.open(str(path)) as container:
        container.streams.video[0].thread_type = "AUTO"
        for _ in container.decode(video=0):
            pass
    return time.perf_counter() - start


def measure(command):
    """The seconds that a command takes, and the most memory that it holds, in MB."""
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(command, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.1)
    if process.returncode:
        raise SystemExit(f"{command} failed")
    return time.perf_counter() - start, peak / 1e6


def run(arguments):
    results = []
    for frames in (2_700, 27_000):
        video = long_video(arguments.work, frames)
        analysis = video.with_name(f"{video.name}.pupil")
        analysis.unlink(missing_ok=True)
        decoding = decode_seconds(video)
        command = [
            sys.executable,
            "-m",
            "napari_pupil",
            "analyze",
            video,
            "--model",
            arguments.model,
        ]
        seconds, memory = measure([*command, "--out", arguments.work / "results"])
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
