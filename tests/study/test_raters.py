"""Only what people did themselves is the truth."""

import numpy as np
import pytest

from napari_pupil import report
from napari_pupil.analysis.edits import annotations, consensus
from napari_pupil.reactions.scoring import breakdowns
from napari_pupil.study.review import account
from napari_pupil.study.truth import compare_with_rater
from tests.operations import operation

# The drawn operation has a constriction in these frames, and then a dilation.
FIRST, SECOND = (300, 310), (600, 610)


@pytest.fixture
def analysis(tmp_path):
    return operation(tmp_path / "op.pupil")


def scores(analysis):
    return report(analysis.path.parent).detector_scores.query("subset == 'all'")


@pytest.mark.parametrize(
    ("blind", "made", "kappa"), [(True, "independently", 1), (False, "without blinding", np.nan)]
)
def test_only_blind_marks_are_independent_and_have_a_kappa(analysis, blind, made, kappa):
    for rater in "AB":
        for frames, strength in ((FIRST, "strong"), (SECOND, "weak"), ((800, 810), "medium")):
            grade = {"strength": strength} if blind else {}
            analysis.annotate(*frames, rater=rater, blind=blind, **grade)
    table = scores(analysis)
    assert set(table["truth_made"]) == {made}
    found = table.query("other_rater == 'B'")["strength_kappa"].item()
    assert found == pytest.approx(kappa, nan_ok=True)


def test_a_recording_with_open_verdicts_is_not_reviewed_and_is_no_truth(analysis):
    analysis.accept(0, rater="A")
    annotations.set_reviewed(analysis, "A")
    results = report(analysis.path.parent)
    assert "Reviewed: 0 of" in account(results.cohort)
    assert results.review["need_of_review"].item() > 0
    assert results.detector_scores.empty
    analysis.reject(1, rater="A")
    assert "Reviewed: 1 of" in account(report(analysis.path.parent).cohort)
    row = scores(analysis).iloc[0]
    assert (row["truth_made"], row["precision"]) == ("by accepting detections", 0.5)


def test_a_dilation_does_not_match_a_constriction_except_under_the_papers_rule(analysis):
    analysis.annotate(*FIRST, rater="A", direction="dilation", blind=True)
    analysis.annotate(*SECOND, rater="A", blind=True)  # With no direction, it matches any.
    true, found = compare_with_rater(analysis, "A")
    assert breakdowns(true, found, 0.3)["all"].found == 1
    assert breakdowns(true, found, 0.3, any_direction=True)["all"].found == 2
    assert scores(analysis).query("detector == 'steps'")["found"].item() == 1


def test_a_reaction_that_one_has_accepted_and_marked_is_one(analysis):
    analysis.accept(0, rater="A")
    for rater in "AB":
        analysis.annotate(298, 313, rater=rater)
    assert len(analysis.counted_reactions("A")) == 1
    assert len(compare_with_rater(analysis, "A")[0]) == 1
    assert [pair.matched for pair in consensus.compare(analysis, "A", "B")] == [True]


@pytest.mark.parametrize(("blind", "made"), [(True, "independently"), (False, "without blinding")])
def test_finding_nothing_is_independent_only_if_it_was_done_blind(analysis, blind, made):
    annotations.set_reviewed(analysis, "A", blind=blind)
    assert set(scores(analysis)["truth_made"]) == {made}
