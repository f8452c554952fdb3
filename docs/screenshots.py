"""Take the manual's pictures, of the drawn samples: `python -m docs.screenshots`."""

import os
import sqlite3
import tempfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import napari
from PIL import Image
from qtpy.QtCore import QEvent
from qtpy.QtWidgets import QApplication

from napari_pupil import analyze, plot
from napari_pupil.analysis.edits.annotations import set_reviewed
from napari_pupil.gui.preferences import prefer
from napari_pupil.simulate.samples import draw_sample
from napari_pupil.storage.measures import Chunk
from tests.drawn import namesake
from tests.gui.user import User, wait, wait_until
from tests.studies import planted_study

IMAGES = Path(__file__).with_name("images")


def grab(user, settle_s=1.5):
    # With no event loop running, the last video's slider would still be there.
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    wait(settle_s)
    return Image.fromarray(user.viewer.screenshot(canvas_only=False, flash=False)).convert("RGB")


def shoot(user, name):
    grab(user).save(IMAGES / f"{name}.png", optimize=True)


def pull(user, name, share):
    """Drag the right end of the pupil's or the limbus's outline, by a share of its radius."""
    disc = getattr(user.analysis.eyes.discs(user.session.frame), name)
    x, y = disc.box[2], disc.ellipse.y
    user.drag(user.on_picture(x, y), user.on_picture(x + share * disc.ellipse.major / 2, y))


def spoil(analysis, frames):
    """Make the model's pupil too small in some frames, so that there is something to correct."""
    run, predictions = analysis.settings.run, analysis.predictions
    first = frames[0] // run.chunk_frames * run.chunk_frames
    eyes = [predictions.eye(frame, 0) for frame in range(first, first + run.chunk_frames)]
    for frame in frames:
        eye = eyes[frame - first]
        smaller = eye.pupil.scaled(0.8, 0.2 * (eye.pupil.ellipse.centre + 0.5))
        eyes[frame - first] = replace(eye, pupil=smaller, confidence=0.5)
    with closing(sqlite3.connect(analysis.path)) as database, database:
        database.execute("DELETE FROM predictions WHERE first_frame = ?", (first,))
    flags = predictions.flags[0, first : first + run.chunk_frames].astype("u1").tobytes()
    analysis.file.store.add_chunks(
        run, [Chunk.pack(first, 0, eyes, [False] * len(eyes), flags=flags)]
    )


def operation(user, folder):
    with analyze(draw_sample(folder), limbus_mm=11.7) as analysis:
        plot(analysis, folder / "figure", pictures=3)
        Image.open(folder / "figure" / "plot.png").reduce(2).save(IMAGES / "figure.png")
    user.session.open_files([analysis.path])
    wait(1)
    film = [(grab(user), 1200)]
    user.click(user.on_plot(8.6))
    reaction = user.session.selection
    for frame in (reaction.end_frame, reaction.start_frame) * 2:
        wait_until(lambda frame=frame: user.session.frame == frame)
        film.append((grab(user, 0.05), 700))
    film[1][0].save(IMAGES / "sample.png", optimize=True)

    user.tab("Correct")
    user.press("Show all")
    wait(1)
    pull(user, "limbus", 0.1)
    user.press("Apply to the whole")
    shoot(user, "keyframe")
    user.keys("Ctrl+Z", "Ctrl+Z")

    user.session.open(None)
    with analyze(analysis.path) as analysis:
        spoil(analysis, range(330, 375))
    user.session.open_files([analysis.path])
    user.tab("Correct")
    user.keys("Q", "Shift+E")
    user.go_to(user.session.selection.start_frame)
    film.append((grab(user), 1500))
    pull(user, "pupil", 0.25)
    film.append((grab(user, 0.5), 1200))
    user.press("Carry on")
    wait_until(lambda: not user.plugin.carrier.worker.running)
    shoot(user, "correct")
    film.append((grab(user, 0), 2500))
    pictures = [picture.resize((1024, 576), Image.Resampling.LANCZOS) for picture, _ in film]
    lengths = [length for _, length in film]
    pictures[0].save(
        IMAGES / "demo.webp",
        save_all=True,
        append_images=pictures[1:],
        duration=lengths,
        quality=70,
    )

    user.tab("Annotate")
    user.press("Blind")
    user.analysis.annotate(25, 1175, rater="A", kind="window")
    for start, end, keys in (
        (8, 9.2, ["0", "Shift+C"]),
        (23, 24, ["8", "U", "Shift+C"]),
        (18, 19.4, ["9", "Shift+D"]),
    ):
        user.drag(user.on_plot(start), user.on_plot(end))
        user.keys(*keys)
    shoot(user, "annotate")

    user.press("Blind")
    user.viewer.theme = "light"
    user.tab("Score")
    user.keys(".")
    user.press("Show all")
    shoot(user, "score")
    user.viewer.theme = "dark"


def light_test(user, folder):
    user.session.open_files([analyze(draw_sample(folder, "infrared"), limbus_mm=12).path])
    wait(1)
    user.tab("Reflex")
    user.keys(".", ".", "Shift+Right")
    user.press("Show all")
    shoot(user, "infrared")


def study(user, folder):
    for number in range(4):
        video = namesake(folder / "sample_surgery.mp4", folder / "study" / f"{number}.mp4", number)
        if number < 3:
            sheet = {"study_id": f"S00{number + 1}"}
            set_reviewed(
                analyze(video, limbus_mm=11.4 + 0.3 * number, study=sheet), "A", number == 0
            )
    user.controls.open_study(folder / "study")
    wait_until(lambda: user.session.cohort)
    user.press("Review")
    user.keys("J")
    shoot(user, "study")

    user.press("Stop")
    user.controls.open_study(planted_study(folder / "trial"))
    wait_until(lambda: user.session.cohort)
    user.press("Results")
    window = user.controls.study.results_window
    window.groups.names.setCurrentRow(1)
    wait(1)
    window.grab().save(str(IMAGES / "results.png"))


with tempfile.TemporaryDirectory() as name:
    os.environ["NAPARI_PUPIL_DATA"] = name
    prefer(rater="A")
    user = User(napari.Viewer())
    shoot(user, "welcome")
    for part in (operation, light_test, study):
        part(user, Path(name))
    user.viewer.close()
