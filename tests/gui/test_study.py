import pandas as pd
import pytest
from qtpy.QtTest import QTest

from napari_pupil import open_analysis
from napari_pupil.analysis.edits import annotations
from napari_pupil.gui.preferences import preferences
from tests import drawn
from tests.gui.user import LEFT, wait_until


def rows(user):
    return [cells[:2] for cells in user.controls.study.table.rows.cells]


def test_a_folder_is_analysed_reviewed_validated_and_exported(user, analysed, answers, tmp_path):
    study, answers.folder = user.controls.study, analysed.parent
    drawn.write_clip(analysed.with_name("second.mp4"), 60)
    analysed.with_name("torn.avi").write_text("no video")
    user.tab("Study")
    user.press("Folder")
    wait_until(lambda: rows(user))
    assert rows(user)[1:] == [["second", "not analysed"], ["torn", "not analysed"]]
    user.press("Sheet")
    user.press("Analyse folder")
    wait_until(
        lambda: (
            rows(user)[:2] == [["S001", "to review"], ["S002", "to review"]]
            and not study.child.running
        )
    )
    assert rows(user)[2] == ["S003", "failed"]
    assert user.message.startswith("Failed: 1;")
    annotations.set_reviewed(user.analysis, "A")
    user.press("Next to review")
    assert user.analysis.name == "second.mp4"
    wait_until(lambda: rows(user)[0] == ["S001", "reviewed"])

    answers.number = 3
    user.pick("Validate", "Measure")
    for _ in range(2):
        wait_until(lambda: user.workspace.layer("edge"))
        assert not user.viewer.layers["Masks"].visible
        assert not user.plot.timeline.lines
        for radius in (50, 80):
            for x, y in ((1, 0), (0.6, 0.8), (-0.6, 0.8), (-1, 0), (0, -1)):
                user.click(user.on_picture(160 + radius * x, 120 + radius * y))
            user.press("Done")
    user.press("Cannot be measured")
    assert user.message == "You have measured the whole sample."
    assert (user.workspace.blind, preferences().blind) == (False, False)
    assert not open_analysis(analysed).edits.corrections
    answers.folder = tmp_path / "out"
    user.pick("Validate", "Report")
    own = pd.read_csv(answers.folder / "validation_readings.csv").query("by == 'A'")
    assert own["size"].dropna().tolist() == pytest.approx([50 / 80] * 2, abs=0.02)

    user.press("IDs, not names")
    answers.folder = tmp_path / "shared"
    user.press("Export study")
    wait_until(lambda: not study.child.running)
    assert answers.shown[-1] == tmp_path / "shared" / "cohort.html"
    shared = pd.read_csv(tmp_path / "shared" / "cohort.csv")
    assert shared["recording"].tolist() == ["S001", "S002", "S003"]
    assert shared["status"][2] == "failed"
    assert not [p for p in (tmp_path / "shared").rglob("*.*") if b"torn.avi" in p.read_bytes()]

    sheet = analysed.with_name("study.xlsx")
    pd.read_excel(sheet).assign(group="late").to_excel(sheet, index=False)
    user.press("Export study")
    assert user.message.startswith("The sheet has changed")


def test_learning_shows_both_scores_can_be_cancelled_and_leaves_human_work_alone(
    user, monkeypatch, own_data_folder
):
    child = type(user.controls.study.child)
    start = child.start
    monkeypatch.setattr(
        child, "start", lambda self, arguments: start(self, [*arguments, "--steps", 3])
    )
    user.tab("Correct")
    user.press("Learn")
    assert "at least 5" in user.message
    for _ in range(8):
        user.keys("Shift+J", "W")
    frames = sorted(frame for frame, _ in user.analysis.edits.corrections)
    assert len(frames) == 8
    assert frames[-1] - frames[0] > 200
    work = dict(user.analysis.edits.corrections)

    user.press("Learn")
    dialog = user.controls.correct.learning
    QTest.mouseClick(dialog.leave, LEFT)
    assert not dialog.child.running
    user.window.activateWindow()
    user.press("Learn")
    dialog = user.controls.correct.learning
    wait_until(lambda: not dialog.child.running)
    assert len(dialog.curve.getData()[1]) == 3
    assert "pupil: old 0.9" in dialog.words.text() or "pupil: old 1.0" in dialog.words.text()
    assert user.analysis.settings.run.model == "default"
    QTest.mouseClick(dialog.use, LEFT)
    wait_until(lambda: not user.commands.runner.running)
    (model,) = (own_data_folder / "models").iterdir()
    stored = open_analysis(user.analysis.path)
    assert (stored.settings.run.model, stored.edits.corrections) == (str(model), work)
    assert stored.predictions.analysed.all()
