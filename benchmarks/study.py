"""A batch against its videos run singly, and the table and report of a large study."""

import shutil
import sqlite3
import time
from contextlib import closing

import numpy as np

from benchmarks.speed import measure
from napari_pupil import analyze, open_analysis
from napari_pupil.exams.endpoints import EndpointOptions
from napari_pupil.simulate.surgery import script
from napari_pupil.simulate.surgery.eye import Look, draw_eye
from napari_pupil.simulate.surgery.film import film
from napari_pupil.study.cache import read_recording_summary
from napari_pupil.video.writer import write_video

VIDEOS, FRAMES, ANALYSES, REPEATS = 20, 768, 1_000, 36


def draw_videos(folder):
    """One drawn clip, with another number in a box of each file that players skip."""
    first, rng, times = folder / "00.mp4", np.random.default_rng(0), np.arange(FRAMES) / 25
    if not first.exists():
        moves = [script.ScriptedReaction(8, 9, -0.1), script.ScriptedReaction(20, 21, 0.1)]
        plan = script.disturb(rng, times, script.ratios(times, 0.7, moves), roughness=0.3)
        write_video(first, film(draw_eye(rng, Look(), (700, 900), 90), plan, (288, 384), 88), 25)
    for number in range(1, VIDEOS):
        box = (12).to_bytes(4) + b"free" + number.to_bytes(4)
        (folder / f"{number:02}.mp4").write_bytes(first.read_bytes() + box)
    return sorted(folder.glob("*.mp4"))


def long_analysis(video, path):
    """The clip's predictions, repeated to the length of an operation."""
    shutil.copy(analyze(video).path, path)
    with closing(sqlite3.connect(path)) as database, database:
        times = np.arange(FRAMES * REPEATS, dtype="<f8") / 25
        database.execute("UPDATE files SET frame_times = ?", (times.tobytes(),))
        # The outlines are not read, and a thousand copies of them would take 16 GB.
        database.execute("UPDATE predictions SET outlines = x''")
        for repeat in range(1, REPEATS):
            database.execute(
                "INSERT INTO predictions SELECT eye, first_frame + ?, unreadable, measures, "
                "outlines, scene, flags FROM predictions WHERE first_frame < ?",
                (repeat * FRAMES, FRAMES),
            )
    with closing(sqlite3.connect(path)) as database:
        database.execute("VACUUM")
    start = time.perf_counter()
    read_recording_summary(open_analysis(path), EndpointOptions())
    return time.perf_counter() - start


def run(arguments):
    videos, work = draw_videos(arguments.work / "study"), arguments.work / "study_runs"
    shutil.rmtree(work, ignore_errors=True)
    singles = [
        measure("analyze", video, "--store", work / "one", "--out", work / "single")
        for video in videos
    ]
    batch = ("analyze", videos[0].parent, "--store", work / "all", "--out", work / "batch")
    (together, memory), alone = measure(*batch), sum(seconds for seconds, _ in singles)
    quarters = ", ".join(f"{part.max():.0f}" for part in np.array_split(memory, 4))
    print(
        f"{VIDEOS} videos: singly {alone:.0f} s, together {together:.0f} s, ratio "
        f"{together / alone:.2f}"
    )
    print(
        f"Most memory in each quarter of the batch: {quarters} MB. Again, all finished: "
        f"{measure(*batch)[0]:.1f} s"
    )

    (work / "many").mkdir()
    first = long_analysis(videos[0], work / "long.pupil")
    for number in range(ANALYSES):
        shutil.copy(work / "long.pupil", work / "many" / f"{number:04}.mp4.pupil")
    unread, _ = measure("report", work / "many", "--out", work / "report")
    seconds, memory = measure("report", work / "many", "--out", work / "report")
    size = (work / "report" / "cohort.html").stat().st_size / 1e6
    print(
        f"Table and report of {ANALYSES:,} analyses of {FRAMES * REPEATS:,} frames: {seconds:.1f} "
        "s, "
        f"{memory.max():.0f} MB of memory, a page of {size:.1f} MB. One that has changed takes "
        f"{first:.2f} s more. The first time, with nothing cached: {unread:.0f} s."
    )
    shutil.rmtree(work / "many")
