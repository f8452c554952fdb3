"""Score the detections against a rater, or compare two raters."""

from collections.abc import Sequence

from qtpy.QtWidgets import QGridLayout, QLabel, QWidget

from napari_pupil.analysis import Analysis
from napari_pupil.analysis.edits import consensus
from napari_pupil.evaluation.truth import Truth, outcomes
from napari_pupil.gui.commands import Commands
from napari_pupil.gui.controls import Panel, choice, row, text
from napari_pupil.gui.table import Column, StretchTable, time_columns
from napari_pupil.gui.workspace import Stretch
from napari_pupil.reactions import scoring
from napari_pupil.storage.records import CONSENSUS, Interval

_DETECTOR = "the detector"
_RULES: dict[str, scoring.MatchRule] = {"IoU above 0.3": 0.3, "The paper's Eq. 5": "paper"}
_SUBSETS = ("All", "Med.+", "Strong", "Obvious")
_FIGURES = ("Recall", "Precision", "GTCR", "H", "Start error (s)", "End error (s)")


class ScorePanel(Panel):
    def __init__(self, commands: Commands) -> None:
        super().__init__(commands)
        self.first, self.second, self.rule = choice(), choice(), choice(_RULES)
        self.summary = text()
        self.table = StretchTable(self.workspace)
        self._listed: Sequence[Stretch] = ()
        times = time_columns(self.workspace)
        self._outcome_columns = [*times, Column("Result", lambda outcome: outcome.result)]
        self._event_columns = [
            times[0],
            Column("First (J)", lambda event: _version(event.first)),
            Column("Second (N)", lambda event: _version(event.second)),
            Column("Settled", lambda e: "yes" * bool(consensus.settlement(commands.analysis, e))),
        ]
        self._figures = QWidget()
        grid = QGridLayout(self._figures)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setVerticalSpacing(0)
        grid.addWidget(self.rule, 0, 0, 1, 5)
        self.cells = {(name, n): QLabel() for name in _FIGURES for n in range(len(_SUBSETS))}
        for number, subset in enumerate(_SUBSETS, 1):
            grid.addWidget(QLabel(subset), 1, number)
        for line, name in enumerate(_FIGURES, 2):
            grid.addWidget(QLabel(name), line, 0)
            for number in range(len(_SUBSETS)):
                grid.addWidget(self.cells[name, number], line, number + 1)
        self._settling = row(
            self.button(
                "Start consensus", self._start_consensus, "Take over what both marked alike"
            ),
            self.command("accept", "First"),
            self.command("reject", "Second"),
        )
        self.add(row(self.first, "against", self.second), self._figures, self.summary)
        self.add(self.table, stretch=1)
        self.add(self._settling)
        for box in (self.first, self.second, self.rule):
            box.activated.connect(lambda: self.workspace.changed.emit())
        self.workspace.listed["score"] = lambda: self._listed
        self.workspace.changed.connect(self._show)

    def _show(self) -> None:
        workspace, analysis = self.workspace, self.workspace.analysis
        usable = analysis is not None and not workspace.blind and workspace.task == "score"
        raters = analysis.edits.raters() if analysis is not None and usable else []
        self._listed, columns, marks = (), self._outcome_columns, []
        if raters:
            self._offer(raters)
        between_raters = bool(raters) and self.second.currentText() != _DETECTOR
        if analysis is None or not raters:
            self.summary.setText(
                "Blind mode hides the scores."
                if workspace.blind
                else "Annotate the video, or import annotations, to score."
            )
        elif between_raters:
            self._listed, columns = self._compare(analysis), self._event_columns
        else:
            self._listed = marks = self._score(analysis)
        workspace.set_outcomes(marks)
        self.first.parentWidget().setVisible(bool(raters))
        self._figures.setVisible(bool(raters) and not between_raters)
        self._settling.setVisible(between_raters)
        self.table.rows.fill(self._listed, columns)

    def _offer(self, raters: list[str]) -> None:
        preferred = (self.first.currentText(), CONSENSUS, self.workspace.rater, raters[0])
        first = next(name for name in preferred if name in raters)
        others = [_DETECTOR, *(rater for rater in raters if rater not in (first, CONSENSUS))]
        for box, names, current in (
            (self.first, raters, first),
            (self.second, others, self.second.currentText()),
        ):
            if [box.itemText(n) for n in range(box.count())] != names:
                box.clear()
                box.addItems(names)
            box.setCurrentText(current)

    def _score(self, analysis: Analysis) -> list:
        truth = Truth.from_annotations(analysis.annotations, self.first.currentText())
        found = truth.counted(analysis.reactions)
        rule = _RULES[self.rule.currentText()]
        min_iou = scoring.resolve(rule, [scoring.spans(truth.reactions)], [scoring.spans(found)])
        scores = scoring.breakdowns(truth.reactions, found, min_iou)
        table = scoring.score_table(scores)
        for (name, number), cell in self.cells.items():
            cell.setText(str(table.loc[name].iloc[number]))
        notes = [
            f"True: {len(truth.reactions)}. Detected: {len(found)}, of mean length "
            f"{table.loc['Mean length (s)'].iloc[0]} s. A match needs IoU > {min_iou:.2g}.",
            scoring.remark(scores["all"]),
            "The analysis is not finished." * (not analysis.predictions.analysed.all()),
            "Accepted detections in the truth flatter the score."
            * bool((truth.reactions["origin"] == "detection").any()),
        ]
        self.summary.setText(" ".join(filter(None, notes)))
        return outcomes(truth.reactions, found, min_iou)

    def _events(self) -> list[consensus.Event]:
        return consensus.compare(
            self.commands.analysis, self.first.currentText(), self.second.currentText()
        )

    def _compare(self, analysis: Analysis) -> list[consensus.Event]:
        events = self._events()
        both = sum(len(event.marks) == 2 for event in events)
        differences = [event for event in events if event.difference]
        open_ones = sum(not consensus.settlement(analysis, event) for event in differences)
        self.summary.setText(
            f"Both marked {both} of {len(events)} reactions, and rated "
            f"{len(events) - len(differences)} alike. Differences left to settle: {open_ones}."
        )
        return differences

    def _start_consensus(self) -> None:
        analysis, events = self.commands.analysis, self._events()
        consensus.settle_agreed(analysis, events, self.workspace.rater)
        self.workspace.select(
            next((e for e in events if not consensus.settlement(analysis, e)), None)
        )


def _version(mark: Interval | None) -> str:
    if mark is None:
        return "none"
    return (
        " ".join(filter(None, (mark.strength, mark.direction[:5], "?" * mark.unclear))) or "marked"
    )
