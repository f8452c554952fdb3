"""The buttons above the tabs: open a recording or a backup, change the rater, and list the keys."""

import html
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from magicgui.widgets import ComboBox, Container, LineEdit
from natsort import natsorted
from qtpy.QtCore import QObject, Qt, QTimer
from qtpy.QtWidgets import QDialog, QFileDialog, QLabel, QVBoxLayout

from napari_pupil.analysis import Analysis
from napari_pupil.errors import Progress, PupilError, count_of, error_message
from napari_pupil.gui.dialogs import (
    Question,
    ask,
    ask_choice,
    ask_file,
    ask_folder,
    ask_rater,
    check_rater,
)
from napari_pupil.gui.keymap import GROUPS
from napari_pupil.gui.merging import merge_copy, restore_backup
from napari_pupil.gui.panels.base import Actions, Panel
from napari_pupil.gui.preferences import forget_recent, preferences
from napari_pupil.gui.session import Session
from napari_pupil.gui.widgets import row
from napari_pupil.gui.workers import wait_for
from napari_pupil.storage.backups import Backup
from napari_pupil.storage.copies import Copies, find_copies
from napari_pupil.storage.database import UnusableFileError
from napari_pupil.storage.forgetting import find_remains
from napari_pupil.storage.location import short_hash
from napari_pupil.storage.names import find_name
from napari_pupil.storage.records import CONSENSUS
from napari_pupil.study.cohort import CohortMember
from napari_pupil.study.discovery import files_of_recordings

_HERE, _EVERYWHERE = "Rename in this recording", "Rename in the whole study"
_FORGET_OPEN = "Forget the open recording"
_RATER_WIDTH_PX = 110
_OTHER_KEYS = {"Left, Right": "One frame", "Space": "Play or pause, unless a tool draws"}


class Header(Panel):
    """The Open and Rater menus, and the button for the list of keys."""

    def __init__(self, session: Session) -> None:
        super().__init__(session, margin=0)
        self.backups = BackupOffers(session)
        opening: Actions = {
            "A video or .pupil file…": lambda: session.open_files([ask_file("Open")]),
            "A folder of frames…": lambda: session.open_files([ask_folder("Open")]),
            "One operation in several files…": self._open_parts,
            "One file for each eye…": self._open_pair,
            "Restore a backup…": self.backups.restore,
            "Merge another copy…": partial(_merge_copy, session),
            "Forget a recording or a study…": partial(_forget, session),
        }
        raters: Actions = {
            "Change the rater…": lambda: session.change_rater(ask_rater()),
            "Rename or merge a rater…": partial(_rename_rater, session),
        }
        open_button, self.rater = self.menu("Open", opening), self.menu("Rater", raters)
        self.rater.setToolTip("The person whose name is stored with each mark and correction")
        self._recent = open_button.menu().addMenu("Recent")
        self._recent.aboutToShow.connect(self._list_recent)
        self.buttons = row(open_button, self.rater, self.button("Keys", self._show_keys))
        self.buttons.layout().setStretch(1, 2)
        self.add(self.buttons)
        session.changed.connect(self._show)

    def _show(self) -> None:
        name = self.session.rater or "nobody yet"
        name = self.fontMetrics().elidedText(name, Qt.TextElideMode.ElideRight, _RATER_WIDTH_PX)
        self.rater.setText(f"Rater: {name}".replace("&", "&&"))

    def _list_recent(self) -> None:
        self._recent.clear()
        for title, action in recent_actions(self.session, 10).items():
            self._recent.addAction(title, partial(self.session.perform, action))

    def _open_pair(self) -> None:
        right = ask_file("The RIGHT eye's video")
        left = ask_file("The LEFT eye's video", right.parent)
        self.session.open_files([right, left], paired=True)

    def _open_parts(self) -> None:
        chosen, _ = QFileDialog.getOpenFileNames(self, "All the files of one operation")
        if parts := [Path(name) for name in natsorted(chosen)]:
            names = "\n".join(f"{number}. {part.name}" for number, part in enumerate(parts, 1))
            text = f"These files will play one after another, as one operation:\n\n{names}"
            ask("Several files", text, "Join in this order")
            self.session.open_files(parts)

    def _show_keys(self) -> None:
        keys = {name: {c.key_name: c.help for c in g.values()} for name, g in GROUPS.items()}
        keys["Move"] = _OTHER_KEYS | keys["Move"]
        left = "<br>".join(_key_table(name, keys[name]) for name in ("Move", "Look", "Correct"))
        right = "<br>".join(_key_table(name, keys[name]) for name in ("Annotate", "Everywhere"))
        columns = QLabel(f"<table cellpadding=8><tr><td>{left}<td>{right}</table>")
        dialog = QDialog(self, windowTitle="Keys")
        QVBoxLayout(dialog).addWidget(columns)
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.show()


def _key_table(title: str, keys: dict[str, str]) -> str:
    rows = (f"<tr><td>{html.escape(key)}&nbsp;&nbsp;<td>{text}" for key, text in keys.items())
    return f"<table><tr><td colspan=2><b>{title}</b>{''.join(rows)}</table>"


def recent_actions(session: Session, count: int) -> Actions:
    """Return a way to open each of the latest recordings, by its folder and name."""
    actions = {}
    for path in (recent.path for recent in preferences().recent[:count]):
        title = f"{path.parent.name} / {path.name.removesuffix('.pupil')}".replace("&", "&&")
        actions[title] = partial(session.open_files, [path])
    return actions


class BackupOffers(QObject):
    """Lists the backups on request, and offers them once if the open file becomes unusable."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session = session
        self._offered_for: Analysis | None = None
        self._later = QTimer(self, interval=0, singleShot=True, timeout=self._offer)
        session.failed.connect(self._on_error)

    def restore(self) -> None:
        """Let the user choose a backup, and what to bring back from it."""
        analysis = self._session.visible.require_results()
        backups, problems = wait_for("Reading the backups", lambda _: _describe(analysis.backups()))
        if not backups:
            raise PupilError(
                " ".join(problems) or f"{analysis.name} has no backup on this computer."
            )
        text = "You will see how the backup differs from this analysis, and choose what to keep."
        text = "\n".join([text, *problems])
        index = ask_choice("Backups", text, list(backups.values()), "Compare the two")
        count = restore_backup(analysis, list(backups)[index])
        restored = count_of(count, "mark or correction", "marks and corrections")
        self._session.show_message(f"Restored: {restored}.")

    def _on_error(self, error: Exception) -> None:
        analysis = self._session.analysis
        if isinstance(error, UnusableFileError) and analysis and error.path == analysis.path:
            if analysis is not self._offered_for:
                self._later.start()
            self._offered_for = analysis

    def _offer(self) -> None:
        if (analysis := self._session.analysis) is not None:
            self._session.attempt(partial(self._session.open_files, [analysis.path]))


def _describe(backups: list[Backup]) -> tuple[dict[Backup, str], list[str]]:
    """Return a description of each backup that can be read, and a line for each other one."""
    descriptions, problems = {}, []
    for backup in backups:
        try:
            descriptions[backup] = str(backup)
        except PupilError as error:
            problems.append(str(error))
    return descriptions, problems


def _merge_copy(session: Session) -> None:
    """Ask for another `.pupil` file of the open recording, and merge it as the user chooses."""
    analysis = session.visible.require_results()
    path = ask_file("Merge another copy", analysis.path.parent, "Analyses (*.pupil)")
    if Copies(analysis.file.copies.location).disagreement():  # Opening it again asks about these.
        session.open_files([analysis.file.copies.location.home])
        return
    count = merge_copy(analysis, find_copies(path, None))
    session.show_message(f"Taken from {path.name}: {count_of(count, 'record')}.")


def _forget(session: Session) -> None:
    """Delete what the data folder holds of the open recording, or of a folder's recordings."""
    text = (
        "This computer keeps backups of your work, with file names, notes and the study sheet's "
        "columns. Forgetting deletes them. Videos, and the analyses beside them, stay."
    )
    scopes = [*([_FORGET_OPEN] if session.analysis else []), "Forget a folder's recordings…"]
    if ask("Forget", text, *scopes) == _FORGET_OPEN:
        analysis = session.require_analysis()
        places = files = [
            *analysis.file.copies.paths,
            analysis.file.copies.location.home.with_suffix(""),
        ]
    else:
        places = [ask_folder("Forget")]
        files = wait_for("Reading", lambda _: files_of_recordings(places[0]))
    remains = wait_for("Reading", lambda _: find_remains(places, files))
    described = str(remains)
    warning = " Those analyses may be the only copies of that work." if remains.analyses else ""
    ask(
        "Forget", f"The data folder has {described}.{warning} This cannot be undone.", "Delete them"
    )
    if session.analysis and short_hash(session.analysis.recording.fingerprint) in remains.keys:
        session.open(None)
    forget_recent(remains)
    wait_for("Deleting", lambda _: remains.delete())
    session.show_message(f"Deleted from the data folder: {described}.")


def _rename_rater(session: Session) -> None:
    """Ask which rater gets which name, and where."""
    analysis, members = session.analysis, session.cohort.analysed if session.cohort else []
    known = {name for member in members if member.summary for name in member.summary.contributors}
    known = known.union(analysis.edits.contributors() if analysis else ()) - {CONSENSUS, ""}
    if not (names := session.visible.raters(sorted(known))):
        raise PupilError("There is no rater's work here to rename.")
    old_box = ComboBox(name="old", label="Rater", choices=names)
    form = Container(widgets=[old_box, LineEdit(name="new", label="New name")])
    text = "All of the rater's marks, verdicts and corrections get the new name."
    scopes = [scope for scope, present in ((_HERE, analysis), (_EVERYWHERE, members)) if present]
    scope = Question("Rename a rater", text, scopes, form.native).ask()
    old, new = old_box.value, check_rater(form["new"].value)
    if other := find_name(new, known - {old}):
        session.visible.require_all()
        text = f"{other} has work of their own. The two will be one rater from now on."
        ask("Merge two raters", text, f"Merge {old} into {other}")
        new = other
    count, errors = 0, list[str]()
    if analysis and (scope == _HERE or any(m.path in analysis.file.copies.paths for m in members)):
        count = analysis.rename_rater(old, new)
    if scope == _EVERYWHERE:
        renamed, errors = wait_for("Renaming", partial(_rename_in, members, old, new))
        count += renamed
    if session.rater == old:
        session.change_rater(new)
    session.study_changed.emit()
    session.show_outcome(f"{old} is now {new} in {count_of(count, 'record')}.", errors)


def _rename_in(
    members: Sequence[CohortMember], old: str, new: str, progress: Progress
) -> tuple[int, list[str]]:
    """Return how many records were renamed, and a line for each file that could not be changed."""
    count, errors = 0, []
    for done, member in enumerate(members):
        progress(done, len(members))
        try:
            if old in (analysis := member.open()).edits.contributors():
                count += analysis.rename_rater(old, new)
        except (PupilError, OSError) as error:
            errors.append(error_message(error))
    return count, errors
