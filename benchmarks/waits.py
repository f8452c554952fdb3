"""What users wait for, each against its floor: on a clip of 5 s, and on 20 minutes."""

import shutil
import subprocess
import sys
import time

import av
import numpy as np
import pandas as pd

import napari_pupil
from benchmarks.speed import decode_seconds, measure
from benchmarks.staging import long_video

LONG_FRAMES, OVERLAID_FRAMES, TABLE_ROWS = 30_000, 3_000, 500_000


def reencode_seconds(video, out):
    """Decode and encode, with the overlay's settings and nothing in between."""
    start = time.perf_counter()
    with av.open(str(video)) as source, av.open(str(out), "w") as target:
        given = source.streams.video[0]
        stream = target.add_stream(
            "libx264", given.average_rate, {"crf": "20", "preset": "veryfast"}
        )
        stream.height, stream.width = given.height, given.width
        given.thread_type = stream.thread_type = "AUTO"
        for frame in source.decode(given):
            frame.pict_type = 0  # Or the encoder must copy the file's own choice of keyframes.
            target.mux(stream.encode(frame))
        target.mux(stream.encode())
    return time.perf_counter() - start


def pandas_seconds(table):
    """Start Python, and read a table with pandas."""
    start = time.perf_counter()
    subprocess.run(
        [sys.executable, "-c", f"import pandas; pandas.read_csv({str(table)!r})"], check=True
    )
    return time.perf_counter() - start


def show(job, arguments, floor_name, floor):
    seconds, memory = measure(*arguments)
    print(
        f"{job}: {seconds:.1f} s and {memory.max():.0f} MB; {floor_name} {floor:.1f} s; ratio "
        f"{seconds / floor:.2f}",
        flush=True,
    )
    return seconds


def time_recording(video, out):
    print(video.name)
    store, table = ("--store", out / "store"), out / video.stem / "measurements.csv"
    analysis = show(
        "  analyze", ("analyze", video, "--out", out, *store), "decoding", decode_seconds(video)
    )
    show("  report", ("report", video, "--out", out, *store), "the analysis", analysis)
    reading = pandas_seconds(table)
    show("  export", ("export", video, "--out", out / "again", *store), "pandas", reading)
    show("  detect", ("detect", table, "--out", out / "reactions.csv"), "pandas", reading)
    start = time.perf_counter()
    with napari_pupil.open_analysis(video, store=store[1]) as opened:
        rows = len(opened.measurements), len(opened.reactions)
    print(f"  In Python, its tables of {rows} rows: {time.perf_counter() - start:.2f} s")
    return table


def run(arguments):
    out = arguments.work / "waits"
    shutil.rmtree(out, ignore_errors=True)
    out.mkdir()

    def fresh(frames):
        return shutil.copy(long_video(arguments.work, frames, "540p25"), out / f"{frames}.mp4")

    for frames in (125, LONG_FRAMES):
        table = time_recording(fresh(frames), out / f"of {frames}")
    for frames in (125, OVERLAID_FRAMES):
        video = fresh(frames)
        napari_pupil.analyze(video).close()
        floor = reencode_seconds(video, out / "plain.mp4")
        show(
            f"overlay of {frames} frames",
            ("export", video, "--overlay", "--out", out / f"overlay {frames}"),
            "re-encoding",
            floor,
        )

    rows = pd.read_csv(table).iloc[np.arange(TABLE_ROWS) % LONG_FRAMES]
    rows.assign(frame=np.arange(TABLE_ROWS), time_s=np.arange(TABLE_ROWS) / 25).to_csv(
        out / "long.csv", index=False
    )
    floor = pandas_seconds(out / "long.csv")
    show(
        f"detect on {TABLE_ROWS:,} rows",
        ("detect", out / "long.csv", "--out", out / "long reactions.csv"),
        "pandas",
        floor,
    )
    trace = arguments.data / "traces" / "smi_export.txt"
    show(
        "reflex on an SMI export",
        ("reflex", trace, "--out", out / "reflexes.csv"),
        "pandas",
        pandas_seconds(out / "long reactions.csv"),
    )
