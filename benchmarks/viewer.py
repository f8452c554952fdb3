"""A real viewer on 27,000 analysed frames of 720p: opening, stepping, editing and memory."""

import os
import shutil
import time
from dataclasses import replace

import napari
import numpy as np
import psutil
from qtpy.QtWidgets import QApplication

from benchmarks.staging import long_video
from napari_pupil import analyze
from napari_pupil.gui.docks import show_docks
from napari_pupil.gui.preferences import prefer


def milliseconds(action):
    """Until the window has been drawn again."""
    start = time.perf_counter()
    action()
    for _ in range(3):
        QApplication.processEvents()
    return 1000 * (time.perf_counter() - start)


def idle(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        QApplication.processEvents()
        time.sleep(0.01)


def step_costs(viewer, start):
    """The median of 24 steps forward, and of as many back."""
    viewer.dims.set_point(0, start)
    idle(1)
    forward = [milliseconds(lambda n=n: viewer.dims.set_point(0, start + n)) for n in range(1, 25)]
    back = [
        milliseconds(lambda n=n: viewer.dims.set_point(0, start + n)) for n in range(23, -1, -1)
    ]
    return np.median(forward), np.median(back)


def edit_costs(viewer, session):
    """From a dab of paint, or a resized ellipse, to the new curve and reactions on the screen."""
    analysis, painting, resizing = session.analysis, [], []
    for frame in range(13_000, 13_020):
        session.go_to(frame)
        idle(0.1)
        pupil, before = (
            analysis.eye(frame).pupil.ellipse,
            analysis.tracks[0].trace.pupil_width[frame],
        )
        if frame % 2:
            dab = frame, pupil.y, pupil.x + pupil.major / 2
            painting.append(milliseconds(lambda at=dab: viewer.layers["Masks"].paint(at, 2)))
        else:
            layer = viewer.layers["Ellipses"]
            wider = replace(pupil, major=pupil.major + 20, minor=pupil.minor + 20).corners()[
                :, ::-1
            ]
            shapes = [(layer.data[0], "ellipse"), (wider, "ellipse")]
            resizing.append(milliseconds(lambda to=shapes, of=layer: setattr(of, "data", to)))
        assert analysis.tracks[0].trace.pupil_width[frame] > before + 5
    return painting, resizing


def run(arguments):
    video = long_video(arguments.work, 27_000)
    scratch = arguments.work / "edits" / "edited.pupil"
    shutil.rmtree(scratch.parent, ignore_errors=True)  # Or the viewer offers the last backup.
    scratch.parent.mkdir()
    os.environ["NAPARI_PUPIL_DATA"] = str(scratch.parent)
    shutil.copy(analyze(video, model=arguments.model).path, scratch)
    prefer(rater="A")
    viewer = napari.Viewer()
    viewer.window.resize(1366, 768)
    idle(1)
    unanalysed = video.with_name("unanalysed.mp4")
    if not unanalysed.exists():
        unanalysed.hardlink_to(video)
    for what, path in (("the video, with new docks", unanalysed), ("its analysis", scratch)):
        opening = milliseconds(lambda file=path: viewer.open(file, plugin="napari-pupil"))
        print(f"From opening {what} to the first frame: {opening / 1000:.2f} s")
        idle(1)
    plugin = show_docks(viewer)
    session = plugin.session
    ours = step_costs(viewer, 12_010)
    for name, costs in zip(("painting", "an ellipse"), edit_costs(viewer, session), strict=True):
        print(
            f"After {name}: {np.median(costs):.0f} ms (median), {max(costs):.0f} ms (worst of 10)"
        )

    frames = np.stack([session.analysis.video[n] for n in range(12_010, 12_036)])
    session.analysis.configure(run=None)
    plugin.runner.choose_model(arguments.model)
    plugin.runner.start()
    peak = 0
    for frame in range(100, 27_000, 900):
        session.go_to(frame)
        idle(0.7)
        peak = max(peak, psutil.Process().memory_info().rss - frames.nbytes)
    print(f"Memory while analysing and jumping about: {peak / 1e6:.0f} MB")

    session.open(None)
    viewer.add_image(frames, rgb=True)
    plain = step_costs(viewer, 0)
    for name, cost, baseline in zip(("forward", "back"), ours, plain, strict=True):
        print(
            f"A step {name}: {cost:.1f} ms, in memory {baseline:.1f}, ratio {cost / baseline:.2f}"
        )
    viewer.close()
