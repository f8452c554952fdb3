"""The Score tab: score the detections against a rater, or compare two raters."""

from collections.abc import Sequence
from itertools import combinations, product

from qtpy.QtWidgets import QGridLayout, QLabel, QWidget

from napari_pupil.analysis import Analysis
from napari_pupil.analysis.edits import consensus
from napari_pupil.errors import PupilError
from napari_pupil.exams.consensus import MarkPair, settlement
from napari_pupil.exams.counting import PROMPTED_ORIGINS
from napari_pupil.gui.dialogs import ask_choice
from napari_pupil.gui.keymap import COMMANDS
from napari_pupil.gui.panels.base import Panel
from napari_pupil.gui.panels.table import Column, StretchTable, time_columns
from napari_pupil.gui.session import Session, Stretch
from napari_pupil.gui.widgets import (
    combo_box,
    describe_mark,
    fold,
    format_time,
    label,
    row,
    set_items,
)
from napari_pupil.reactions import scoring
from napari_pupil.storage.records import CONSENSUS, Interval
from napari_pupil.study.truth import Outcome, compare_with_rater, outcomes

_IOU_TIP = "IoU is the time that two intervals share, divided by the time that either covers."
_CONSENSUS_TIP = "Make one agreed set from what both marked alike. Each rater's own marks stay."
_DETECTOR = "the detector"
_RULES: dict[str, scoring.MatchRule] = {
    "Match if the overlap (IoU) is above 0.3": 0.3,
    "Match as Sokolova et al. do (their Eq. 5)": "paper",
}
_SUBSETS = {
    "All": "Every true reaction",
    "Medium+": "Medium and strong reactions",
    "Strong": "Strong reactions",
    "Obvious": "Those that are not marked as unclear",
}
_SCORES = {
    "Recall": "The share of the true reactions that were detected",
    "Precision": "The share of the detections that are true",
    "GTCR": "Correct detections / true reactions found. It falls if one detection covers several.",
    "H": "The harmonic mean of recall, precision and GTCR",
    "Start error (s)": "The median distance between the true and the detected start",
    "End error (s)": "The median distance between the true and the detected end",
}
_PAPERS_SCORES = ("GTCR", "H")


class ScorePanel(Panel):
    """Shows the scores. Rejected detections count here only, since the detector is judged."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.first, self.second, self.rule = combo_box(), combo_box(), combo_box(_RULES)
        self.summary, self.table = label(), StretchTable(self.session)
        self._stretches: Sequence[Stretch] = ()
        times = time_columns(self.session)
        self._outcome_columns = [*times, Column("Result", lambda outcome: outcome.result)]
        self.cells = {place: QLabel() for place in product(_SCORES, range(len(_SUBSETS)))}
        usual = self._grid([name for name in _SCORES if name not in _PAPERS_SCORES])
        self._scores = Panel(session, margin=0)
        self._scores.add(usual, fold("The paper's scores", self._grid(_PAPERS_SCORES), self.rule))
        start = self.button("Start consensus", self._start_consensus, _CONSENSUS_TIP)
        self._compare_button = self.button("Compare two raters, blind…", self._compare_blind)
        self.rule.setToolTip(_IOU_TIP)
        self._sides = {name: self.command(name, "") for name in ("accept", "reject")}
        self._settling = row(start, *self._sides.values())
        self._raters = row(self.first, "against", self.second)
        self.add(self._raters, self._scores, self.summary, self._compare_button)
        self.add(self.table, stretch=1)
        self.add(self._settling)
        for box in (self.first, self.second, self.rule):
            box.activated.connect(self._on_choice)
        self.session.stretches_by_tab["score"] = lambda: self._stretches
        self.session.changed.connect(self._show)

    def _grid(self, scores: Sequence[str]) -> QWidget:
        grid = QGridLayout(holder := QWidget())
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setVerticalSpacing(0)
        grid.setColumnMinimumWidth(0, 100)
        for column, (subset, tip) in enumerate(_SUBSETS.items()):
            grid.addWidget(QLabel(subset, toolTip=tip), 0, column + 1)
            grid.setColumnStretch(column + 1, 1)
        for line, name in enumerate(scores, 1):
            grid.addWidget(QLabel(name, toolTip=_SCORES[name]), line, 0)
            for column in range(len(_SUBSETS)):
                grid.addWidget(self.cells[name, column], line, column + 1)
        return holder

    def _name_raters(self) -> list[Column]:
        """Put the two raters' names on their buttons, and return the columns for their marks."""
        first, second = names = self.first.currentText(), self.second.currentText()
        for (command, button), name in zip(self._sides.items(), names, strict=True):
            button.setText(COMMANDS[command].with_key(name[:12].replace("&", "&&")))
        return [
            self._outcome_columns[0],
            Column(first, lambda event: self._version(event, event.first)),
            Column(second, lambda event: self._version(event, event.second)),
            Column("Settled", lambda event: "yes" if self._is_settled(event) else ""),
        ]

    def _on_choice(self) -> None:
        self.session.select(None)
        self._show()

    def _show(self) -> None:
        session = self.session
        visible = session.visible
        results = visible.comparison if session.tab == "score" else None
        raters = [] if results is None else visible.raters(results.edits.raters())
        if compared := raters and visible.compared:
            for box, name in zip((self.first, self.second), compared, strict=True):
                set_items(box, [name], name)
        else:
            self._offer(raters)
        self._compare_button.setVisible(visible.hides_model and not compared)
        between_raters = self.second.currentText() != _DETECTOR
        scored: list[Outcome] | None = None
        self._stretches = ()
        if results is None or not raters:
            hint = "Annotate the video, or import annotations, to score."
            self.summary.setText(session.visible.notice or hint)
        elif between_raters:
            self._stretches = self._compare(results)
        else:
            try:
                self._stretches = scored = self._score(results)
            except PupilError as error:  # Such as a consensus that is not finished.
                self.summary.setText(str(error))
        session.set_outcomes(scored or [])
        self._raters.setVisible(bool(raters))
        self._scores.setVisible(scored is not None)
        self._settling.setVisible(between_raters)
        columns = self._name_raters() if between_raters else self._outcome_columns
        self.table.rows.fill(self._stretches, columns)

    def _compare_blind(self) -> None:
        raters = [r for r in self.session.require_analysis().edits.raters() if r != CONSENSUS]
        if len(raters) < 2:
            raise PupilError("Two raters must have annotated this recording first.")
        raters.sort(key=lambda rater: rater != self.session.rater)
        pairs = list(combinations(raters, 2))
        text = (
            "This shows both raters' marks, and nothing of the model. Finish your own first: any "
            "that you make or change from now on no longer count as blind."
        )
        choice = ask_choice("Compare", text, [" and ".join(p) for p in pairs], "Show their marks")
        self.session.compare_blind(*pairs[choice])

    def _offer(self, raters: list[str]) -> None:
        preferred = (self.first.currentText(), CONSENSUS, self.session.rater, *raters)
        first = next((name for name in preferred if name in raters), "")
        others = [] if first == CONSENSUS else [r for r in raters if r not in (first, CONSENSUS)]
        set_items(self.first, raters, first)
        set_items(self.second, [_DETECTOR, *others], self.second.currentText())

    def _score(self, results: Analysis) -> list[Outcome]:
        true, found = compare_with_rater(results, self.first.currentText())
        rule = _RULES[self.rule.currentText()]
        min_iou = scoring.resolve(rule, [scoring.spans(true)], [scoring.spans(found)])
        scores = scoring.breakdowns(true, found, min_iou, rule == "paper")
        table = scoring.score_table(scores)
        for (name, subset), cell in self.cells.items():
            cell.setText(str(table.loc[name].iloc[subset]))
        notes = [
            f"True: {len(true)}. Detected, rejected ones too: {len(found)}, of mean length "
            f"{table.loc['Mean length (s)'].iloc[0]} s. A match needs IoU > {min_iou:.2g}.",
            scoring.remark(scores["all"]),
        ]
        if not results.predictions.analysed.all():
            notes.append("The analysis is not finished.")
        if true["origin"].isin(PROMPTED_ORIGINS).any():
            notes.append("Accepted detections in the truth flatter the score.")
        self.summary.setText(" ".join(filter(None, notes)))
        return outcomes(true, found, min_iou, rule == "paper")

    def _events(self, results: Analysis) -> list[MarkPair]:
        return consensus.compare(results, self.first.currentText(), self.second.currentText())

    def _is_settled(self, event: MarkPair) -> bool:
        return settlement(self.session.require_analysis().edits, event) is not None

    def _compare(self, results: Analysis) -> list[MarkPair]:
        events = self._events(results)
        both = sum(len(event.marks) == 2 for event in events)
        differences = [event for event in events if event.difference]
        unsettled = sum(not self._is_settled(event) for event in differences)
        self.summary.setText(
            f"Both marked {both} of {len(events)} reactions, and rated "
            f"{len(events) - len(differences)} alike. Differences left to settle: {unsettled}."
        )
        return differences

    def _start_consensus(self) -> None:
        visible, rater = self.session.visible, self.session.require_rater()
        results = visible.comparison or visible.require_results()
        events = self._events(results)
        consensus.settle_agreed(results, events, rater)
        self.session.select(next((event for event in events if not self._is_settled(event)), None))

    def _version(self, event: MarkPair, mark: Interval | None) -> str:
        """Describe one rater's mark, with its times if it is the ends that they differ on."""
        if mark is None:
            return "No reaction"
        if not event.ends_differ:
            return describe_mark(mark)
        times = self.session.require_analysis().times[[mark.start_frame, mark.end_frame]]
        return f"{'–'.join(map(format_time, times))} {describe_mark(mark)}"
