"""Everything a user can do with a key or a button, in one list."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from qtpy.QtCore import QObject

from napari_pupil.analysis import Analysis
from napari_pupil.analysis.doubts import find_doubts
from napari_pupil.analysis.edits import annotations, consensus, corrections, stimuli
from napari_pupil.analysis.edits.corrections import DiscName
from napari_pupil.analysis.suggestions import suggest_frames
from napari_pupil.errors import PupilError
from napari_pupil.exams.tables import find_verdicts
from napari_pupil.gui.edge_points import EdgePoints
from napari_pupil.gui.ellipses import EllipseView
from napari_pupil.gui.masks import MaskView
from napari_pupil.gui.player import Player
from napari_pupil.gui.region import BlackoutView, RegionView, RulerView
from napari_pupil.gui.runner import Runner
from napari_pupil.gui.workspace import Workspace
from napari_pupil.reactions import Reaction
from napari_pupil.storage.records import Interval


@dataclass(frozen=True)
class Span:
    """Frames that were dragged over on the plot, or the start of a mark that has no end yet."""

    start_frame: int
    end_frame: int


@dataclass(frozen=True)
class Command:
    key: str
    help: str
    run: Callable[[], object]
    shows_predictions: bool = False


class Commands(QObject):
    """Also owns the parts that work on a viewer whether or not a dock is open."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.workspace = workspace
        self.player, self.runner = Player(workspace), Runner(workspace)
        self.masks, self.ellipses = MaskView(workspace), EllipseView(workspace)
        self.edge_points, self.region = EdgePoints(workspace), RegionView(workspace)
        self.blackouts, self.ruler = BlackoutView(workspace), RulerView(workspace)
        self._suggested: list[int] = []
        self._mark_start: int | None = None
        self._doubts_seen: set[int] = set()
        self.groups = self._list()
        self.by_name = {name: c for group in self.groups.values() for name, c in group.items()}
        workspace.opened.connect(self._on_opened)
        workspace.layers_changed.connect(self._bind_layer_keys)

    def _list(self) -> dict[str, dict[str, Command]]:
        player, step = self.player, self.workspace.step_selection
        fix = partial(Command, shows_predictions=True)
        # These keys are free in napari's viewer and in its Image, Labels, Shapes and Points layers.
        return {
            "Move": {
                "play": Command("K", "Play or pause", player.toggle),
                "loop": Command("Shift+K", "Loop the selection", player.toggle_loop),
                "faster": Command("PageUp", "Faster", lambda: player.change_speed(1)),
                "slower": Command("PageDown", "Slower", lambda: player.change_speed(-1)),
                "back": Command("Shift+Left", "Back a second", lambda: player.skip(-1)),
                "forward": Command("Shift+Right", "Forward a second", lambda: player.skip(1)),
                "previous": Command(",", "Previous reaction", lambda: step(-1)),
                "next": Command(".", "Next reaction", lambda: step(1)),
            },
            "Annotate": {
                "start": Command("G", "Mark the start", self._start_mark),
                "end": Command("H", "Mark the end", self._end_mark),
                "weak": Command("8", "Weak", lambda: self._amend(strength="weak")),
                "medium": Command("9", "Medium", lambda: self._amend(strength="medium")),
                "strong": Command("0", "Strong", lambda: self._amend(strength="strong")),
                "unclear": Command(
                    "U", "Unclear, or not", lambda: self._amend(unclear=not self._own().unclear)
                ),
                "direction": Command("Shift+U", "Constriction or dilation", self._turn),
                "delete": Command("Shift+Delete", "Delete the annotation", self._delete),
                "accept": fix(
                    "J", "Accept a detection; side with the first rater", lambda: self._judge(True)
                ),
                "reject": fix(
                    "N", "Reject it; side with the second rater", lambda: self._judge(False)
                ),
            },
            "Correct": {
                "doubt": fix("Q", "Next most doubtful stretch", self._next_doubt),
                "suggest": fix("Shift+J", "Next frame worth teaching", self._next_suggestion),
                "other_eye": Command(
                    "Shift+H",
                    "The other eye",
                    lambda: self.workspace.set_eye(1 - self.workspace.eye),
                ),
                "check": fix(
                    "W", "Accept as checked", lambda: self._on_range(corrections.mark_checked)
                ),
                "no_eye": fix("Shift+N", "No eye", lambda: self._on_range(corrections.mark_no_eye)),
                "copy": fix("Shift+W", "Copy from the previous frame", self._copy),
                "fill": fix("Shift+G", "Fill between corrected frames", self._fill),
                "revert": fix(
                    "Shift+Q",
                    "Back to the prediction",
                    lambda: corrections.revert(self.analysis, *self._range(), self.workspace.eye),
                ),
            },
            "Everywhere": {
                "undo": Command("Ctrl+Z", "Undo", lambda: self._travel(back=True)),
                "redo": Command("Ctrl+Shift+Z", "Redo", lambda: self._travel(back=False)),
            },
        }

    @property
    def analysis(self) -> Analysis:
        if self.workspace.analysis is None:
            raise PupilError("Open a video first.")
        return self.workspace.analysis

    def run(self, name: str, *_: object) -> None:
        command = self.by_name[name]
        if self.workspace.analysis is None:
            return
        self.masks.save()
        if command.shows_predictions and self.workspace.blind:
            self.workspace.say("Not in blind mode.")
            return
        self.workspace.say("")
        self.workspace.attempt(command.run)

    def _on_opened(self) -> None:
        self._mark_start = None
        self._doubts_seen.clear()
        self._suggested = []
        if self.workspace.analysis is not None:
            for name in self.by_name:
                self._bind(self.workspace.viewer, name)

    def _bind_layer_keys(self) -> None:
        """The active layer's keys win, and napari's own undo would silently change other frames."""
        for layer in self.masks.layers:
            self._bind(layer, "undo")
            self._bind(layer, "redo")

    def _bind(self, owner: Any, name: str) -> None:
        key = self.by_name[name].key.replace("Ctrl", "Control").replace("+", "-")
        owner.bind_key(key, lambda _owner: self.run(name), overwrite=True)

    def _travel(self, back: bool) -> None:
        history = self.analysis.history
        edit = history.undo() if back else history.redo()
        if edit is None:
            self.workspace.say(f"Nothing to {'undo' if back else 'redo'}.")
            return
        if edit.frame is not None:
            self.workspace.go_to(edit.frame)
        self.workspace.say(f"{'Undone' if back else 'Redone'}: {edit.label}.")

    # Annotating

    def mark(self, first: int, last: int) -> None:
        workspace = self.workspace
        kind, name = (
            ("stimulus", workspace.lit) if workspace.task == "reflex" else workspace.marking
        )
        if kind == "stimulus":
            stimuli.keep_found(self.analysis, workspace.rater)
        origin = "blind" if workspace.blind else "unblinded"
        last = first if kind == "landmark" else last
        interval = annotations.annotate(
            self.analysis, first, last, workspace.rater, kind=kind, name=name, origin=origin
        )
        workspace.select(interval, go=False)
        hint = " Rate it with 8, 9 or 0; Shift+U sets the direction." if kind == "reaction" else ""
        workspace.say(f"Marked: {kind}.{hint}")

    def _start_mark(self) -> None:
        frame = self.workspace.frame
        if self.workspace.marking[0] == "landmark" and self.workspace.task != "reflex":
            self.mark(frame, frame)
            return
        self._mark_start = frame
        self.workspace.select(Span(frame, frame), go=False)
        self.workspace.say(f"The start is frame {frame}. Press H at the end.")

    def _end_mark(self) -> None:
        if self._mark_start is None:
            raise PupilError("Press G at the start first.")
        self.mark(self._mark_start, self.workspace.frame)
        self._mark_start = None

    def _own(self) -> Interval:
        interval = self.workspace.selection
        if not isinstance(interval, Interval):
            raise PupilError("Select an annotation first. J turns a detection into one.")
        if not self.workspace.may_edit(interval):
            raise PupilError(f"This is {interval.rater}'s annotation, and only they can change it.")
        return interval

    def _amend(self, **changes: Any) -> None:
        annotations.amend(self.analysis, self._own(), self.workspace.blind, **changes)

    def _turn(self) -> None:
        narrowing = self._own().direction == "constriction"
        self._amend(direction="dilation" if narrowing else "constriction")

    def _delete(self) -> None:
        annotations.delete(self.analysis, self._own())

    def _judge(self, yes: bool) -> None:
        """Give a verdict on what is selected, and go on to the next that has none."""
        workspace, analysis, chosen = self.workspace, self.analysis, self.workspace.selection
        waiting: list[Any]
        if isinstance(chosen, consensus.Event):
            consensus.settle(
                analysis, chosen, chosen.first if yes else chosen.second, workspace.rater
            )
            events = [e for e in workspace.listed["score"]() if isinstance(e, consensus.Event)]
            waiting = [e for e in events if e.difference and not consensus.settlement(analysis, e)]
        elif isinstance(chosen, Reaction):
            annotations.set_verdict(analysis, chosen, yes, workspace.rater)
            found = workspace.track.detection.reactions
            verdicts = find_verdicts(found, analysis.edits, workspace.rater)
            waiting = [r for r, verdict in zip(found, verdicts, strict=True) if verdict is None]
        else:
            raise PupilError("Select a detection first, or a difference between two raters.")
        if waiting:
            workspace.select(
                next((w for w in waiting if w.start_frame > chosen.start_frame), waiting[0])
            )
        workspace.say(f"{len(waiting)} to go." if waiting else "That was the last one.")

    # Correcting

    def _range(self) -> tuple[int, int]:
        """The range dragged on the plot while the frame on show is in it, else that frame."""
        span, frame = self.workspace.selection, self.workspace.frame
        if isinstance(span, Span) and span.start_frame <= frame <= span.end_frame:
            return span.start_frame, span.end_frame
        return frame, frame

    def _on_range(self, action: Callable[[Analysis, int, int, str, int], None]) -> None:
        action(self.analysis, *self._range(), self.workspace.rater, self.workspace.eye)

    def _copy(self) -> None:
        corrections.copy_previous(
            self.analysis, self.workspace.frame, self.workspace.rater, self.workspace.eye
        )

    def _fill(self) -> None:
        first, last = corrections.fill_between(
            self.analysis, self.workspace.frame, self.workspace.rater, self.workspace.eye
        )
        self.workspace.say(f"Filled between frames {first} and {last}.")

    def _next_doubt(self) -> None:
        doubts = find_doubts(self.workspace.track.frame_table)
        unseen = [doubt for doubt in doubts if doubt.worst_frame not in self._doubts_seen]
        if not unseen:
            self._doubts_seen.clear()
            again = " Q starts again with those not checked." if doubts else ""
            self.workspace.say(f"There are no more doubtful stretches.{again}")
            return
        doubt = unseen[0]
        self._doubts_seen.update(range(doubt.start_frame, doubt.end_frame + 1))
        self.workspace.select(doubt, go=False)
        self.workspace.go_to(doubt.worst_frame)
        where = f"Frames {doubt.start_frame} to {doubt.end_frame}"
        self.workspace.say(f"{where}: {doubt.reason}. {len(unseen) - 1} more after this.")

    def _next_suggestion(self) -> None:
        self._suggested = self._suggested or suggest_frames(self.workspace.track.frame_table)
        if not self._suggested:
            raise PupilError("Every frame is corrected or checked.")
        self.workspace.go_to(self._suggested.pop(0))
        more = len(self._suggested)
        self.workspace.say(f"Correct this frame, or press W if it is right. {more} more suggested.")

    def use_tool(
        self, role: str, mode: str, label: int | None = None, disc: DiscName | None = None
    ) -> None:
        """Make a layer the active one, in one of napari's modes."""
        self.edge_points.stop()
        self.workspace.restore_layers()
        layer = self.workspace.layer(role)
        self.workspace.viewer.layers.selection.active = layer
        layer.visible, layer.mode = True, mode
        self.ellipses.drawing = disc
        if label is not None:
            layer.selected_label = label
