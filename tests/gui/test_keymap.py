import pytest
from app_model.types import KeyBinding, OperatingSystem, _constants

from napari_pupil.gui.keymap import COMMANDS
from tests.gui.user import wait


@pytest.fixture
def on_macos(monkeypatch):
    monkeypatch.setattr(_constants, "_CURRENT", OperatingSystem.MACOS)


def test_on_macos_undo_is_cmd_z_and_naparis_own_undo_never_repaints_a_frame(on_macos, user):
    masks, corrections = user.layer("masks"), lambda: user.analysis.edits.corrections
    user.plugin.layers.activate("masks", "paint")
    for keymap in (user.viewer.keymap, masks.keymap):
        assert KeyBinding.from_str("Meta+Z") in keymap
        assert KeyBinding.from_str("Ctrl+Z") not in keymap
    assert user.button("Undo").toolTip() == "Undo (Cmd+Z)"

    # Qt reports the Cmd key as Ctrl. `masks.undo` is what napari's own key would call.
    for undo in (lambda: user.keys("Ctrl+Z"), masks.undo):
        user.go_to(3)
        masks.paint((3, 5, 5), 1)
        wait()
        assert list(corrections()) == [(3, 0)]
        user.go_to(7)
        undo()
        wait()
        assert (corrections(), user.session.frame) == ({}, 3)


def test_a_held_key_or_a_double_click_writes_once_but_held_arrows_keep_moving(user):
    user.keys(".")
    user.hold("N")
    assert len(user.analysis.edits.verdicts) == 1
    user.keys("G", "H")
    user.hold("H")
    user.keys("G")
    user.hold("H")
    user.hold("U", repeats=3)
    assert [mark.unclear for mark in user.analysis.edits.marked()].count(True) == 1
    user.hold("Ctrl+Z")
    assert [mark.unclear for mark in user.analysis.edits.marked()] == [False, False]

    user.go_to(0)
    user.keys(".")
    user.double_click(user.at(user.button("Accept")))
    assert [verdict.accepted for verdict in user.analysis.edits.verdicts.values()] == [True]
    user.go_to(0)
    user.hold("Shift+Right")
    assert user.session.frame == 5 * 25


def test_no_two_commands_share_a_key():
    assert len({command.key for command in COMMANDS.values()}) == len(COMMANDS)
