"""Every key of the plugin. The buttons run the same commands."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from app_model.types import KeyBinding, KeyCode, KeyMod, OperatingSystem

if TYPE_CHECKING:
    from napari_pupil.gui.plugin import Plugin


@dataclass(frozen=True)
class Command:
    """Something that a key or a button does."""

    key: int
    help: str
    run: Callable[["Plugin"], object]
    repeats: bool = False
    """Whether holding the key runs it again. Never so for a command that writes human work."""

    @property
    def key_name(self) -> str:
        """The key as this computer's keyboard names it, such as Ctrl+Z or Cmd+Z."""
        return KeyBinding.from_int(self.key).to_text(OperatingSystem.current())

    def with_key(self, text: str) -> str:
        """Add the key to a button's text, in short."""
        return f"{text} ({self.key_name.replace('Shift+', '⇧').replace('Delete', 'Del')})"


Key, SHIFT, CTRL_CMD = KeyCode, KeyMod.Shift, KeyMod.CtrlCmd

# These keys are free in napari's viewer and in its Image, Labels, Shapes and Points layers.
GROUPS = {
    "Move": {
        "play": Command(Key.KeyK, "Play or pause", lambda p: p.player.toggle()),
        "loop": Command(SHIFT | Key.KeyK, "Loop the selection", lambda p: p.player.toggle_loop()),
        "faster": Command(Key.PageUp, "Faster", lambda p: p.player.change_speed(1)),
        "slower": Command(Key.PageDown, "Slower", lambda p: p.player.change_speed(-1)),
        "back": Command(SHIFT | Key.LeftArrow, "Back a second", lambda p: p.player.skip(-1), True),
        "forward": Command(
            SHIFT | Key.RightArrow, "Forward a second", lambda p: p.player.skip(1), True
        ),
        "previous": Command(
            Key.Comma, "Previous reaction", lambda p: p.session.select_next(-1), True
        ),
        "next": Command(Key.Period, "Next reaction", lambda p: p.session.select_next(1), True),
    },
    "Look": {
        "steady": Command(SHIFT | Key.KeyS, "Hold the eye steady", lambda p: p.steady.toggle()),
        "flip": Command(
            SHIFT | Key.KeyF, "Flip between before and after", lambda p: p.steady.flip()
        ),
        "outlines": Command(
            SHIFT | Key.KeyO, "Hide or show the outlines", lambda p: p.tools.toggle_outlines()
        ),
    },
    "Annotate": {
        "start": Command(
            Key.KeyG, "Mark the start, or light on here", lambda p: p.marker.start_mark()
        ),
        "end": Command(Key.KeyH, "Mark the end, or light off here", lambda p: p.marker.end_mark()),
        "weak": Command(Key.Digit8, "Weak", lambda p: p.annotator.rate("weak")),
        "medium": Command(Key.Digit9, "Medium", lambda p: p.annotator.rate("medium")),
        "strong": Command(Key.Digit0, "Strong", lambda p: p.annotator.rate("strong")),
        "unclear": Command(
            Key.KeyU, "Unclear or clear; exclude a trial", lambda p: p.editor.toggle_unclear()
        ),
        "constriction": Command(
            SHIFT | Key.KeyC, "Constriction", lambda p: p.annotator.amend(direction="constriction")
        ),
        "dilation": Command(
            SHIFT | Key.KeyD, "Dilation", lambda p: p.annotator.amend(direction="dilation")
        ),
        "direction": Command(
            SHIFT | Key.KeyU, "The other direction", lambda p: p.annotator.toggle_direction()
        ),
        "delete": Command(SHIFT | Key.Delete, "Delete the mark", lambda p: p.editor.delete()),
        "accept": Command(
            Key.KeyJ,
            "Accept a detection, or side with the first rater",
            lambda p: p.annotator.give_verdict(True),
        ),
        "reject": Command(
            Key.KeyN,
            "Reject a detection, or side with the second rater",
            lambda p: p.annotator.give_verdict(False),
        ),
    },
    "Correct": {
        "doubt": Command(Key.KeyQ, "Next problem to review", lambda p: p.corrector.next_doubt()),
        "suggest": Command(
            SHIFT | Key.KeyJ, "Next frame worth teaching", lambda p: p.corrector.next_suggestion()
        ),
        "other_eye": Command(
            SHIFT | Key.KeyH, "The other eye", lambda p: p.session.set_eye(1 - p.session.eye)
        ),
        "check": Command(Key.KeyW, "Accept the prediction", lambda p: p.corrector.mark_checked()),
        "no_eye": Command(SHIFT | Key.KeyN, "No eye", lambda p: p.corrector.mark_no_eye()),
        "copy": Command(
            SHIFT | Key.KeyW, "Copy the previous frame", lambda p: p.corrector.copy_previous()
        ),
        "pull": Command(SHIFT | Key.KeyE, "Drag an edge", lambda p: p.tools.choose("pull")),
        "carry": Command(
            SHIFT | Key.KeyG, "Carry the keyframe forwards", lambda p: p.carrier.carry(1)
        ),
        "carry_back": Command(
            SHIFT | Key.KeyB, "Carry the keyframe backwards", lambda p: p.carrier.carry(-1)
        ),
        "revert": Command(
            SHIFT | Key.KeyQ, "Back to the prediction", lambda p: p.corrector.revert()
        ),
    },
    "Everywhere": {
        "undo": Command(CTRL_CMD | Key.KeyZ, "Undo", lambda p: p.undo()),
        "redo": Command(CTRL_CMD | SHIFT | Key.KeyZ, "Redo", lambda p: p.undo(redo=True)),
    },
}
COMMANDS = {name: command for group in GROUPS.values() for name, command in group.items()}


def bind_key(owner: Any, name: str, run: Callable[[str], None]) -> None:
    """Make the key of the command `name` call `run(name)`, in a viewer or a layer."""

    def each_time(_owner: object) -> None:
        run(name)

    # napari drops a key's auto-repeat while a generator binding waits for its release.
    def once(_owner: object) -> Iterator[None]:
        run(name)
        yield

    command = COMMANDS[name]
    owner.bind_key(command.key, each_time if command.repeats else once, overwrite=True)
