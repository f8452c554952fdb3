"""Take the manual's pictures, of the drawn samples: `python -m docs.screenshots`."""

import os
import tempfile
from pathlib import Path

import napari
import numpy as np
from qtpy.QtCore import QEvent
from qtpy.QtWidgets import QApplication

from napari_pupil import analyze
from napari_pupil.analysis.edits.annotations import set_reviewed
from napari_pupil.gui.preferences import prefer
from napari_pupil.simulate.samples import draw_sample
from tests.drawn import namesake
from tests.gui.user import User, wait, wait_until


def shoot(user, name):
    # With no event loop running, the last video's slider would still be there.
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    wait(1)
    user.viewer.screenshot(
        Path(__file__).with_name("images") / f"{name}.png", canvas_only=False, flash=False
    )


with tempfile.TemporaryDirectory() as folder:
    os.environ["NAPARI_PUPIL_DATA"] = folder
    prefer(rater="A")
    user = User(napari.Viewer()).open(analyze(draw_sample(Path(folder)), limbus_mm=11.7).path)
    wait(1)
    user.click(user.on_plot(8.6))
    user.keys("Shift+Right")
    shoot(user, "sample")

    user.tab("Correct")
    user.go_to(330)
    pupil = user.analysis.eye(330).pupil.ellipse
    user.press("Pupil", 1)
    for x, y in pupil.points(6) + np.random.default_rng(0).normal(0, 0.5, (6, 2)):
        user.click(user.on_picture(x, y))
    shoot(user, "correct")

    user.tab("Annotate")
    user.press("Blind")
    user.analysis.annotate(25, 1175, rater="A", kind="window")
    for start, end, keys in (
        (8, 9.2, ["0", "Shift+U"]),
        (23, 24, ["8", "U"]),
        (18, 19.4, ["9", "Shift+U", "Shift+U"]),
    ):
        user.drag(user.on_plot(start), user.on_plot(end))
        user.keys(*keys)
    shoot(user, "annotate")

    user.press("Blind")
    user.viewer.theme = "light"
    user.tab("Score")
    user.keys(".")
    shoot(user, "score")
    user.viewer.theme = "dark"

    user.controls.open(analyze(draw_sample(Path(folder), "infrared"), limbus_mm=12).path)
    wait(1)
    user.tab("Reflex")
    user.keys(".", ".", "Shift+Right")
    shoot(user, "infrared")

    sample = Path(folder) / "sample_surgery.mp4"
    for number in range(4):
        video = namesake(sample, Path(folder) / "study" / f"{number}.mp4", number)
        if number < 3:
            analysis = analyze(
                video, limbus_mm=11.4 + 0.3 * number, study={"study_id": f"S00{number + 1}"}
            )
            set_reviewed(analysis, "A", number == 0)
    user.controls.open_study(Path(folder) / "study")
    wait_until(lambda: user.session.cohort)
    user.press("Next to review")
    shoot(user, "study")
    user.viewer.close()
