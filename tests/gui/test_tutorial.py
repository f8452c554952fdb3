"""Steps of the manual's tutorial, on the drawn clip."""

import numpy as np
import pytest
from qtpy.QtCore import QLocale
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QDoubleSpinBox

from napari_pupil import analyze
from napari_pupil.export.video import write_video
from tests import drawn
from tests.gui.user import choose, wait


def test_choosing_millimetres_changes_the_plot_and_leaves_the_table_its_room(user):
    table = user.controls.analyse.table
    height = table.height()
    user.press("Options")
    user.will_answer("Set the scale", number=11.7)
    choose(user.controls.analyse.options.scale, "mm, from the measured limbus…")
    assert table.height() == height
    user.press("Close")
    assert not user.controls.analyse.options.isVisible()
    limbus = user.plot.timeline.curves[1].raw.values
    assert np.nanmedian(limbus) == pytest.approx(11.7, abs=0.2)


@pytest.mark.parametrize("locale", ["en_GB", "de_DE"])
def test_a_typed_number_replaces_the_usual_one_with_either_decimal_mark(user, locale):
    system = QLocale()
    QLocale.setDefault(QLocale(locale))

    def set_limbus(text):
        user.will_answer(
            "Set the scale", lambda dialog: QTest.keyClicks(dialog.findChild(QDoubleSpinBox), text)
        )
        choose(user.controls.analyse.options.scale, "mm, from the measured limbus…")
        return user.analysis.settings.scale.mm

    try:
        user.press("Options")
        assert [set_limbus(text) for text in ("12.1", "11,4", "120")] == [12.1, 11.4, 11.4]
        assert user.message == "scale: a limbus is 5 to 20 mm across, not 120"
    finally:
        QLocale.setDefault(system)


def test_the_export_dialog_grows_for_the_figures_choices_and_offers_the_whole_time(user):
    def look(dialog):
        wait(0.1)
        boxes = dialog.findChildren(QDoubleSpinBox)
        assert [box.value() for box in boxes] == pytest.approx(user.analysis.times[[0, -1]])
        assert not any(
            box.rect().height() > box.visibleRegion().boundingRect().height() for box in boxes
        )
        assert dialog.height() >= dialog.heightForWidth(dialog.width())

    user.will_answer("Cancel", look, what="A figure for a paper")
    user.press("Export")


def test_marking_a_reaction_that_one_has_accepted_does_not_make_a_second(user):
    user.keys(".", "J", "J")
    user.tab("Annotate")
    user.press("Blind")
    user.go_to(173)
    user.keys("G", "Shift+Right", "H", "Shift+D", "8")
    _, mark = user.analysis.edits.marked()
    assert (mark.start_frame, mark.end_frame, mark.strength) == (173, 198, "weak")
    assert mark.origin == "detection"  # The rater has seen it, so it is not blind work.
    user.keys("G", "Shift+Right", "H")
    assert len(user.analysis.edits.marked()) == 3


def test_one_key_confirms_the_proposed_window(open_in_viewer, tmp_path):
    eye = next(drawn.clip_frames(1))
    write_video(path := tmp_path / "late.mp4", [np.zeros_like(eye)] * 40 + [eye] * 60, 5)
    user = open_in_viewer(analyze(path, preset="surgery").path)
    wait()
    assert user.button("Count only 0:08 to 0:20").isVisible()
    assert "proposed" in [band.label for band in user.plot.timeline.lanes.bands]
    user.keys("Shift+I")
    (window,) = user.analysis.edits.marked("window")
    assert (window.start_frame, window.end_frame, window.rater) == (40, 99, "A")
    assert not user.controls.analyse.window_offer.isVisible()
