import getpass
import re
from pathlib import Path

import pandas as pd
import pytest

from napari_pupil import PupilError, gui, open_analysis
from napari_pupil.gui.dialogs import check_rater
from napari_pupil.gui.preferences import preferences
from tests import drawn
from tests.gui.user import wait, wait_until


def marks(user):
    return [(m.rater, m.start_frame) for m in open_analysis(user.analysis.path).edits.marked()]


def test_undo_and_redo_reach_only_the_present_raters_edits(user):
    user.tab("Annotate")
    user.press("Blind")
    user.drag(user.on_plot(3), user.on_plot(4))
    user.become("B")
    user.press("Undo")
    assert marks(user) == [("A", 75)]
    user.drag(user.on_plot(7), user.on_plot(8))
    user.keys("Ctrl+Z", "Ctrl+Z")
    user.become("a")  # Another spelling is the same rater.
    user.keys("Ctrl+Shift+Z")
    assert marks(user) == [("A", 75)]
    user.keys("Ctrl+Z")
    assert marks(user) == []


def test_blind_mode_hides_the_model_everywhere_and_is_recorded(user, analysed, files, tmp_path):
    timeline = user.plot.timeline
    user.tab("Annotate")
    user.press("Blind")
    for _ in range(2):
        assert not timeline.bands.bands
        assert not timeline.lanes.bands
        assert not any(len(curve.raw.values) for curve in timeline.curves)
        assert not user.layer("masks").data[0].any()
        assert not user.layer("ellipses").nshapes
        assert not user.controls.analyse.table.rows.items
        user.open(analysed)
    user.drag(user.on_plot(3), user.on_plot(4))
    (mine,) = user.analysis.edits.marked()
    assert (mine.origin, mine.direction, mine.start_frame, mine.end_frame) == ("blind", "", 75, 100)

    user.layer("masks").paint((0, 5, 5), 1)
    wait()
    user.keys("W", "Shift+N")
    assert not user.analysis.edits.corrections
    user.tab("Analyse")
    offered = []
    user.will_answer("Cancel", lambda dialog: offered.extend(user.items(dialog)))
    user.press("Export")
    assert {kind.split(",")[0] for kind in offered} == {"Annotations"}
    user.tab("Annotate")
    user.press("Blind")
    assert user.layer("masks").data[0].any()
    assert user.layer("ellipses").nshapes == 2


def test_nothing_of_the_last_rater_shows_after_a_change_of_rater(new_user, analysed):
    user = new_user("Quill").open(analysed)
    user.analysis.annotate(200, 210, rater="Quill", kind="excluded", name="hooks", note="Quill saw")
    user.controls.open_study(analysed.parent)
    wait_until(lambda: user.controls.study.table.rows.items)
    user.tab("Annotate")
    user.press("Blind")
    user.press("I have watched")
    user.drag(user.on_plot(3), user.on_plot(4))
    user.keys("Shift+K", "G")
    assert "Quill" in user.everything_written()

    user.become("B")
    timeline = user.plot.timeline
    assert (user.session.selection, user.session.frame, user.message) == (None, 0, "")
    assert not timeline.region.isVisible()
    assert not user.plugin.player.playing
    assert [band.label for band in timeline.lanes.bands] == ["hooks"]  # It applies to everyone.
    user.keys("H")
    assert user.message == "Press G at the start first."
    user.click(user.on_cell(user.controls.annotate.table, 0, 0))
    user.keys("Shift+Del")
    for tab in ("Analyse", "Correct", "Score", "Study", "Annotate"):
        user.tab(tab)
        wait_until(lambda: not user.controls.study.reader.running)
        assert "Quill" not in user.everything_written()
    assert marks(user) == [("Quill", 75), ("Quill", 200)]

    user.drag(user.on_plot(7), user.on_plot(8))
    user.will_answer("Export with names")
    user.press("Export")
    assert pd.read_csv(analysed.with_name(f"{analysed.stem}_annotations.csv"))[
        "rater"
    ].tolist() == ["B"]


def test_only_the_filter_and_the_session_know_whether_blind_mode_is_on():
    asks = re.compile(r"(session|visible|self)\._?blind\b")
    sources = Path(gui.__file__).parent.rglob("*.py")
    askers = {path.name for path in sources if asks.search(path.read_text(encoding="utf-8"))}
    assert askers == {"blind.py", "session.py"}


@pytest.mark.parametrize("first_edit", ["verdict", "stroke"])
def test_the_first_edit_asks_once_for_the_raters_name(new_user, analysed, first_edit):
    user = new_user(rater="").open(analysed)

    def edit():
        if first_edit == "verdict":
            user.keys("N")
        else:
            user.plugin.layers.activate("masks", "paint")
            user.drag(user.on_picture(200, 120), user.on_picture(228, 120))

    user.keys(".")
    user.will_answer("Cancel")
    edit()
    assert not user.analysis.edits.records()
    user.will_answer("Use this name", name="  Dr  Ö ")
    edit()
    user.keys("G", "H")
    assert len(user.analysis.edits.records()) == 2
    assert user.analysis.edits.contributors() == [preferences().rater] == ["Dr Ö"]
    assert getpass.getuser() not in user.controls.header.rater.text()


def test_a_rater_is_renamed_in_one_recording_and_merged_in_a_whole_study(user, analysed):
    second = drawn.namesake(analysed, analysed.with_name("second.mp4"), 1)
    open_analysis(second).annotate(5, 9, rater="jdoe")
    user.analysis.annotate(10, 20, rater="jdoe")
    user.analysis.annotate(30, 40, rater="A")
    user.will_answer("Rename in this recording", old="A", new="Ada")
    user.pick("Rater", "Rename")
    assert (marks(user), user.session.rater) == ([("jdoe", 10), ("Ada", 30)], "Ada")

    user.controls.open_study(analysed.parent)
    wait_until(lambda: user.session.cohort)
    user.will_answer("Rename in the whole study", old="jdoe", new="ada")
    user.will_answer("Merge jdoe into Ada")
    user.pick("Rater", "Rename")
    assert marks(user) == [("Ada", 10), ("Ada", 30)]
    assert open_analysis(second).edits.contributors() == ["Ada"]


def test_two_raters_compare_and_settle_with_nothing_of_the_model(user):
    for rater, start in (("B", 75), ("B", 175), ("Third", 30)):
        user.analysis.annotate(start, start + 25, rater=rater, direction="dilation", blind=True)
    user.tab("Annotate")
    user.press("Blind")
    user.drag(user.on_plot(3), user.on_plot(4))
    assert "1 unfinished" in user.everything_written()
    assert [band.style for band in user.plot.timeline.lanes.bands] == ["hatched"]
    user.keys("Shift+D")
    user.tab("Score")
    user.will_answer("Show their marks")
    user.press("Compare two raters")
    timeline = user.plot.timeline
    assert timeline.lane_names == ["A ", "B "]
    user.press("Start consensus")
    user.keys("N")
    assert (timeline.lines, timeline.bands.bands, user.layer("ellipses").nshapes) == ([], [], 0)
    assert not re.search(
        "Third|the detector|Detected", user.everything_written().replace("Detector", "")
    )
    stored = open_analysis(user.analysis.path)
    assert [mark.start_frame for mark in stored.edits.marked(rater="consensus")] == [75, 175]
    assert [v.blind for v in stored.edits.verdicts.values() if v.start_frame == 175] == [True]
    user.become("Third")
    assert timeline.lane_names == ["Third "]


def test_the_table_of_marks_can_be_filtered(user):
    for start, strength in ((10, "weak"), (50, "strong"), (130, "weak")):
        user.analysis.annotate(start, start + 5, rater="A", direction="dilation", strength=strength)
    user.tab("Annotate")
    panel = user.controls.annotate
    user.click(user.at(panel.filter))
    user.keys(*"WEAK", "Return", ".", ".")
    assert [mark.start_frame for mark in panel.table.rows.items] == [10, 130]
    assert user.session.frame == 130


@pytest.mark.parametrize("name", ["Analyze", "detector", "CONSENSUS", " "])
def test_a_person_cannot_take_a_name_that_the_program_uses(name):
    with pytest.raises(PupilError, match="Choose another"):
        check_rater(name)
