from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest
from qtpy.QtTest import QTest

from napari_pupil import analyze, open_analysis
from napari_pupil.export.video import write_video
from napari_pupil.gui.preferences import preferences
from napari_pupil.gui.workers import ChildProcess
from tests import drawn
from tests.gui.user import LEFT, choose, wait_until
from tests.studies import planted_study


def states(user):
    study = user.controls.study
    wait_until(lambda: not (study.batch.running or study.reader.running))
    return [cells[1] for cells in study.table.rows.cells]


def test_a_folder_is_analysed_settled_reviewed_and_exported(user, analysed, files, tmp_path):
    study, files.folder = user.controls.study, analysed.parent
    drawn.write_clip(analysed.with_name("second.mp4"), 20)
    analysed.with_name("torn.avi").write_text("no video")
    write_video(analysed.with_name("wall.mp4"), [np.full((96, 128, 3), 120, np.uint8)] * 6, 25)
    user.tab("Study")
    user.press("Folder")
    assert states(user) == ["to review", *["not analysed"] * 3]
    user.press("Sheet")
    user.press("Analyse folder")
    assert states(user) == ["to review", "to review", "failed", "choose its kind"]
    assert user.message.startswith("Not analysed: 2.")

    user.will_answer("Measure as surgical")
    user.click(user.on_cell(study.table, 3, 0))
    assert user.analysis.name == "wall.mp4"
    assert "no eye" in user.questions[-1]
    assert "--preset" not in user.everything_written()
    assert states(user)[3] == "not analysed"
    assert (
        analyze(analysed.with_name("wall.mp4"), study={"study_id": "S004"}).preset.name == "surgery"
    )

    user.click(user.on_cell(study.table, 0, 0))
    assert user.analysis.name == analysed.name
    user.tab("Annotate")
    user.press("I have watched")
    user.tab("Study")
    assert states(user)[0] == "open verdicts"
    for number in range(len(user.analysis.reactions)):
        user.analysis.accept(number, rater=user.session.rater)
    user.tab("Annotate")
    user.tab("Study")
    assert states(user)[0] == "reviewed"

    files.folder = tmp_path / "study_anonymous"
    user.will_answer("Export anonymously", folder=tmp_path)
    user.press("Export")
    assert files.shown[-1] == files.folder / "cohort.html"
    shared = pd.read_csv(files.folder / "cohort.csv")
    assert shared["recording"].tolist() == ["S001", "S002", "S003", "S004"]
    assert shared["status"][2] == "failed"
    assert not [p for p in files.folder.rglob("*.*") if b"torn.avi" in p.read_bytes()]

    sheet = analysed.with_name("study.xlsx")
    pd.read_excel(sheet).assign(group="late").to_excel(sheet, index=False)
    user.will_answer("Export with names")
    user.press("Export")
    assert "the study sheet has changed" in user.message


def test_each_group_of_files_is_asked_about_with_buttons_that_name_the_choice(
    new_user, video, tmp_path, files
):
    for number, name in enumerate(("eye0", "eye1", "op_part1", "op_part2")):
        drawn.namesake(video, tmp_path / "study" / f"{name}.mp4", number)
    user = new_user()
    user.controls.open_study(tmp_path / "study")
    user.will_answer("Keep them separate")
    user.will_answer("Join them")
    user.press("Sheet")
    assert "at the same time" in user.questions[0]
    rows = pd.read_excel(files.shown[0])["files"].tolist()
    assert rows == ["eye0.mp4", "eye1.mp4", "op_part1.mp4 | op_part2.mp4"]


def test_each_rater_measures_the_whole_sample_blind(user, analysed, files, tmp_path):
    def click_round(radius):
        for x, y in ((1, 0), (0.6, 0.8), (-0.6, 0.8), (-1, 0), (0, -1)):
            user.click(user.on_picture(160 + radius * x, 120 + radius * y))

    validate = user.controls.study.validate
    user.controls.open_study(analysed.parent)
    user.will_answer("Draw the sample", number=2)
    user.pick("Validate", "Measure")
    assert not user.layer("masks").data[user.session.frame].any()
    assert not user.plot.timeline.lines
    for radius in (50, 80):
        click_round(radius)
        user.press("Done")
    click_round(30)

    user.become("B")
    assert validate.instruction.text().startswith("Frame 1 of 2")
    assert (len(user.layer("edge").data), user.layer("fit").nshapes) == (0, 0)
    assert not user.plot.timeline.lines
    user.press("Cannot be measured")
    user.press("Cannot be measured")
    assert user.message == "You have measured the whole sample."
    assert user.plot.timeline.lines
    assert not preferences().blind
    assert not open_analysis(analysed).edits.corrections

    files.folder = tmp_path / "out"
    user.pick("Validate", "Report")
    own = pd.read_csv(files.folder / "validation_readings.csv").query("by == 'A'")
    assert own["size"].dropna().tolist() == pytest.approx([50 / 80], abs=0.02)


def test_learning_says_why_it_cannot_run_without_torch(open_in_viewer, analysed, monkeypatch):
    looked_up = "napari_pupil.training.requirements.find_spec"
    monkeypatch.setattr(looked_up, lambda name: None if name == "torch" else find_spec(name))
    user = open_in_viewer(analysed)
    user.tab("Correct")
    user.press("Teach the model")
    assert not user.button("Learn").isEnabledTo(user.controls.correct)
    assert "PyTorch" in user.everything_written()


@pytest.mark.skipif(find_spec("torch") is None, reason="training needs torch")
def test_learning_shows_both_scores_can_be_cancelled_and_leaves_human_work_alone(
    user, monkeypatch, own_data_folder
):
    start = ChildProcess.start
    monkeypatch.setattr(
        ChildProcess, "start", lambda self, arguments: start(self, [*arguments, "--steps", 3])
    )
    user.tab("Correct")
    user.press("Teach the model")
    user.press("Learn")
    assert "at least 3" in user.message
    suggested = set()
    for _ in range(8):
        user.keys("Shift+J", "W")
        suggested.add(user.session.frame)
    frames = sorted(frame for frame, _ in user.analysis.edits.corrections)
    assert len(suggested) == 8
    assert np.diff(sorted(suggested)).min() >= drawn.FPS / 2
    assert frames == sorted(suggested - set(drawn.BLACK))
    assert max(suggested) - min(suggested) > 200
    work = dict(user.analysis.edits.corrections)

    user.press("Learn")
    dialog = user.controls.correct.learning
    QTest.mouseClick(dialog.leave, LEFT)
    assert not dialog.process.running
    user.window.activateWindow()
    user.press("Learn")
    dialog = user.controls.correct.learning
    wait_until(lambda: not dialog.process.running)
    assert len(dialog.curve.getData()[1]) == 3
    assert "pupil: old 0.9" in dialog.status.text() or "pupil: old 1.0" in dialog.status.text()
    assert user.analysis.settings.run.model == "default"
    QTest.mouseClick(dialog.use, LEFT)
    user.wait_for_run()
    (model,) = (own_data_folder / "models").iterdir()
    stored = open_analysis(user.analysis.path)
    assert (stored.settings.run.model, stored.edits.corrections) == (str(model), work)
    assert stored.predictions.analysed.all()


def test_results_are_read_tuned_and_saved_from_the_study_tab(new_user, files, tmp_path):
    files.folder, user = planted_study(tmp_path / "study", 8), new_user()
    user.controls.open_study(files.folder)
    assert states(user) == ["open verdicts"] * 8
    user.press("Results")
    window = user.controls.study.results_window
    assert "rest on 8, from 8 patients" in window.account.text()
    assert not window.groups.picture.pixmap().isNull()
    assert window.groups.table.rows.cells[0][1:3] == ["Pupil at the start (mm)", "drug"]
    choose(window.by, "surgeon")
    assert window.groups.table.rows.cells[0][2] == "Q"
    offered = [action.text() for action in window.adjust_for.menu().actions()]
    assert ("group" in offered, "surgeon" in offered) == (True, False)
    window.adjust_for.menu().actions()[0].trigger()
    assert set(window.results.group_differences["adjusted_for"]) == {"", "start_mm"}
    choose(window.patient, "group")
    assert "from 2 patients" in window.account.text()
    choose(window.patient, "")

    user.will_answer("Search")
    user.will_answer("Apply to the whole study")
    user.press("Tune the detector")
    assert "each video left out" in user.questions[-1]
    assert window.message.text().startswith("Applied: sensitivity")
    files.folder = tmp_path / "study_anonymous"
    user.will_answer("Export anonymously", folder=tmp_path, keep="surgeon")
    user.press("Save the report")
    assert set(pd.read_csv(files.folder / "mean_curves.csv")["group"]) == {"P", "Q"}
    assert "A" not in set(pd.read_csv(files.folder / "detector_scores.csv")["truth"])
    user.session.set_blind(True)
    assert not window.isVisible()
