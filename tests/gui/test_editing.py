import sqlite3
import subprocess
import sys
import threading
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from qtpy.QtTest import QTest

from napari_pupil import PupilError, open_analysis
from napari_pupil.analysis.edits import corrections
from napari_pupil.gui.preferences import prefer
from tests import drawn
from tests.gui.user import LEFT, choose, note_threads, wait, wait_until


def test_a_days_work_with_mouse_and_keys_survives_a_kill(analysed, tmp_path, monkeypatch):
    prefer(rater="A")
    before = open_analysis(analysed).measurements
    monkeypatch.setenv("NAPARI_CONFIG", str(tmp_path / "napari.yaml"))
    command = [sys.executable, "-m", "tests.gui.daily_work", analysed]
    with subprocess.Popen(
        command, cwd=Path(__file__).parents[2], stdout=subprocess.PIPE, text=True
    ) as process:
        doubt, undo, ready = (process.stdout.readline().split() for _ in range(3))
        process.kill()
    assert ready == ["ready"]
    assert int(doubt[1]) in (*range(10, 26), *drawn.BLACK)
    assert undo == ["undo", "40"]

    analysis = open_analysis(analysed)
    after = analysis.measurements
    assert after.index[after["status"] == "corrected"].tolist() == [10, 11, 12, 13, 20, 24, 50, 275]
    wider = after["pupil_width_px"] - before["pupil_width_px"]
    assert wider[[10, 11, 50]].tolist() == pytest.approx([15] * 3, abs=4)
    assert analysis.labels(12)[120, 160] == 0
    assert after.loc[13, "pupil_width_px"] == pytest.approx(160, abs=5)
    assert after.loc[20, "pupil_x_px"] - before.loc[20, "pupil_x_px"] == pytest.approx(10, abs=1)
    assert after.loc[24, "pupil_diameter_px"] == pytest.approx(80, abs=2)
    assert after.loc[21:23, "status"].eq("tracked").all()
    assert after.loc[275, "pupil_limbus_ratio"] == pytest.approx(0.625, abs=0.02)
    assert after.loc[30:32, "checked"].tolist() == [True, True, False]
    assert after.index[after["reason"] == "marked as no eye"].tolist() == [31, *range(225, 241)]
    marked, accepted = analysis.edits.marked()
    assert (marked.start_frame, marked.end_frame, marked.strength, marked.unclear) == (
        75,
        115,
        "medium",
        True,
    )
    assert (accepted.origin, accepted.direction, accepted.rater) == ("detection", "dilation", "A")
    assert sorted(verdict.accepted for verdict in analysis.edits.verdicts.values()) == [False, True]


def test_a_long_stroke_is_one_undo_step_and_the_plot_follows(user):
    before = user.plot.timeline.curves[0].raw.values[0]
    user.tab("Correct")
    user.press("Other tools")
    user.press("Pupil")
    user.drag(user.on_picture(200, 120), user.on_picture(228, 120), release=False)
    wait_until(lambda: user.analysis.edits.corrections)
    user.move(user.on_picture(228, 140))
    QTest.mouseRelease(user.window.windowHandle(), LEFT, pos=user.on_picture(228, 140))
    wait()
    assert user.plot.timeline.curves[0].raw.values[0] > before + 10
    assert len(user.analysis.file.history.undo_stack) == 1
    user.keys("Ctrl+Z")
    assert user.plot.timeline.curves[0].raw.values[0] == before
    assert user.viewer.layers["Masks"].get_value((0, 120, 228)) == 1


def test_a_click_on_an_ellipse_is_no_edit_but_resizing_turning_and_deleting_are(user):
    layer = user.viewer.layers["Ellipses"]
    user.tab("Correct")
    user.press("Other tools")
    user.press("Adjust")
    user.click(user.on_picture(160, 120))
    assert not user.analysis.edits.corrections
    before, (row, column) = user.analysis.eyes.discs(0).pupil.ellipse, layer.data[1][0]
    user.drag(user.on_picture(column, row), user.on_picture((column + 160) / 2, (row + 120) / 2))
    assert user.analysis.eyes.discs(0).pupil.ellipse.major == pytest.approx(
        0.75 * before.major, abs=4
    )
    turned = replace(before, minor=60, angle_deg=90)
    layer.data = [(layer.data[0], "ellipse"), (turned.corners()[:, ::-1], "ellipse")]
    wait()
    assert (user.analysis.labels(0) == 2).any(axis=0).sum() == pytest.approx(60, abs=1)
    user.click(user.on_picture(160, 120))
    user.keys("Del")
    assert set(np.unique(user.analysis.labels(0))) == {0, 1}


def test_an_edit_that_cannot_be_stored_is_said_and_not_shown_as_done(user, monkeypatch):
    def refuse(*_):
        raise PupilError("the disk is full")

    monkeypatch.setattr(type(user.analysis.file.store), "write", refuse)
    user.viewer.layers["Masks"].paint((0, 5, 5), 1)
    wait()
    assert "disk is full" in user.message
    assert user.viewer.layers["Masks"].data[0][5, 5] == 0


def test_annotating_needs_no_analysis_and_the_table_is_editable(open_in_viewer, video):
    user = open_in_viewer(video)
    panel = user.controls.annotate
    user.tab("Annotate")
    user.keys("G", "Shift+Right", "H", "Shift+U")
    user.double_click(user.on_cell(panel.table, 0, 6))
    user.keys("G", "H", "Return")
    panel.kind.setCurrentText("landmark")
    user.keys("Shift+Right", "G")
    user.press("I have watched")
    stored = open_analysis(video)
    assert stored.annotations[
        ["kind", "end_frame", "direction", "note", "name"]
    ].to_numpy().tolist() == [
        ["reaction", 25, "constriction", "gh", ""],
        ["landmark", 25, "", "", "incision"],
    ]
    assert list(stored.edits.reviews) == ["A"]


def test_scores_are_live_and_only_a_finished_consensus_is_a_truth(user):
    for start in (75, 230):
        user.analysis.annotate(start, start + 25, rater="A")
    colleague = open_analysis(user.analysis.path)
    colleague.annotate(75, 100, rater="B", direction="constriction", strength="strong")
    colleague.annotate(175, 200, rater="B")
    user.analysis.refresh()
    user.tab("Annotate")
    user.click(user.on_cell(user.controls.annotate.table, 2, 0))
    user.keys("Shift+Del")
    assert "B's mark" in user.message

    panel = user.controls.score
    user.tab("Score")
    user.go_to(0)
    assert (panel.cells["Recall", 0].isVisible(), panel.cells["H", 0].isVisible()) == (True, False)
    user.press("The paper's scores")
    assert (panel.cells["H", 0].text(), panel.cells["H", 0].isVisible()) == ("60.0%", True)
    seen = []
    for _ in range(3):
        user.keys(".")
        seen.append(user.session.selection.result)
    assert seen == ["hit", "false alarm", "miss"]
    choose(panel.second, "B")
    assert [column.title for column in panel.table.rows.columns[1:3]] == ["A", "B"]
    user.press("Start consensus")
    user.press("B (N)")
    choose(panel.first, "consensus")
    assert "not finished" in panel.summary.text()
    assert not user.session.outcomes
    assert not panel.cells["H", 0].isVisible()
    choose(panel.first, "A")
    choose(panel.second, "B")
    user.press("Start consensus")
    user.keys("N")
    assert [i.start_frame for i in user.analysis.edits.marked(rater="consensus")] == [75, 175]
    choose(panel.first, "consensus")
    assert panel.cells["H", 0].text() == "100.0%"


def test_another_viewers_edit_appears_and_is_read_in_a_worker(user, analysed, monkeypatch):
    corrections.mark_no_eye(open_analysis(analysed).file, 0, 0, "C")
    threads = note_threads(monkeypatch, sqlite3, "connect")
    wait_until(lambda: user.viewer.layers["Ellipses"].nshapes == 0)
    assert threads
    assert threading.main_thread() not in threads
    assert np.isnan(user.plot.timeline.curves[0].raw.values[0])
