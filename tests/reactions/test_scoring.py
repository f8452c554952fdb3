import math

import numpy as np
import pandas as pd
import pytest

from napari_pupil.reactions.scoring import breakdowns, match, pair_up, paper_min_iou, remark

TRUTH = np.array([(10, 11), (13, 14), (16, 17), (30, 31)], float)
NOTHING = np.empty((0, 2))


@pytest.mark.parametrize(
    ("predicted", "recall", "precision", "gtcr", "h"),
    [
        ([(9.5, 11.5), (12.5, 14), (30, 32)], 0.75, 1, 1, 0.9),
        ([(2, 4), (9, 18), (22, 25)], 0.75, 1 / 3, 1 / 3, 0.409),
        ([(8, 33)], 1, 1, 0.25, 0.5),
    ],
)
def test_the_three_examples_of_sokolovas_figure_7(predicted, recall, precision, gtcr, h):
    # The paper prints 40.6 % for the second, having rounded a third to 33 %.
    score = match(TRUTH, np.array(predicted, float), 0).score
    assert (score.recall, score.precision, score.gtcr, score.h) == pytest.approx(
        (recall, precision, gtcr, h), abs=0.001
    )


def test_equation_2_gives_another_precision_for_the_second_example():
    assert match(TRUTH, np.array([(2, 4), (9, 18), (22, 25.0)]), 0).score.precision_eq2 == 0.6


@pytest.mark.parametrize(("end", "found"), [(10.3, 0), (10.31, 1)])
def test_a_match_needs_an_iou_strictly_above_the_threshold(end, found):
    assert match(TRUTH, np.array([(10, end)]), 0.3).score.found == found


def test_two_predictions_on_one_reaction_do_not_lift_gtcr_over_one():
    assert match(TRUTH, np.array([(10, 10.5), (10.5, 11)]), 0.3).score.gtcr == 1


def test_the_papers_threshold_is_the_ratio_of_the_mean_lengths():
    assert paper_min_iou([TRUTH], [np.array([(0, 8), (20, 32.0)])]) == pytest.approx(0.1)


def test_errors_and_lengths_are_in_seconds_and_counts_pool():
    first = match(TRUTH, np.array([(10.2, 11.4)]), 0.3).score
    assert (*first.start_errors_s, *first.end_errors_s) == pytest.approx((0.2, 0.4))
    pooled = first + match(TRUTH[:1], np.array([(10, 11), (50, 52.0)]), 0.3).score
    assert (pooled.recall, pooled.precision, pooled.mean_length_s) == pytest.approx(
        (0.4, 2 / 3, 1.4)
    )


def test_no_truth_or_no_predictions_has_a_stated_result():
    no_truth, no_predictions, neither = (
        match(*pair, 0.3).score for pair in [(NOTHING, TRUTH), (TRUTH, NOTHING), (NOTHING, NOTHING)]
    )
    assert (no_truth.precision, no_truth.h, no_predictions.recall, no_predictions.h) == (0, 0, 0, 0)
    assert all(map(math.isnan, (no_truth.recall, no_predictions.precision, neither.h)))
    assert remark(no_predictions) == "There are no detections."


def test_in_a_breakdown_detections_of_other_reactions_are_false():
    found = pd.DataFrame(TRUTH, columns=["start_s", "end_s"])
    truth = found.assign(strength=["weak", "weak", "medium", "strong"], unclear=[1, 0, 0, 0])
    scores = breakdowns(truth, found, 0.3)
    assert [score.precision for score in scores.values()] == [1, 0.5, 0.25, 0.75]


def test_raters_events_are_paired_one_to_one():
    assert pair_up(TRUTH, np.array([(10, 10.5), (10.1, 11), (30, 31)]), 0.3) == [(0, 1), (3, 2)]
