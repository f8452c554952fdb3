"""Measures of agreement. The tests hold each against a published worked example."""

import math
from dataclasses import dataclass

import numpy as np
import scipy
from numpy.typing import NDArray


@dataclass(frozen=True)
class BlandAltman:
    bias: float
    deviation: float
    """The standard deviation of the differences."""
    bias_margin: float
    limit_margin: float
    """Half the 95 % interval of the bias, and of each limit."""

    @property
    def limits(self) -> tuple[float, float]:
        return self.bias - 1.96 * self.deviation, self.bias + 1.96 * self.deviation


def bland_altman(one: NDArray, other: NDArray) -> BlandAltman:
    """Of `one` minus `other` (Bland and Altman 1986)."""
    differences, count = one - other, len(one)
    deviation, t = float(differences.std(ddof=1)), float(scipy.stats.t.ppf(0.975, count - 1))
    margin = t * deviation / math.sqrt(count)
    return BlandAltman(float(differences.mean()), deviation, margin, margin * math.sqrt(3))


def intraclass_correlation(ratings: NDArray) -> tuple[float, float, float]:
    """ICC(2,1) of (subjects, raters), and its 95 % interval (Shrout and Fleiss 1979).

    It is for single measures and absolute agreement, so a bias lowers it.
    """
    n, k = ratings.shape
    between, judges = k * ratings.mean(1).var(ddof=1), n * ratings.mean(0).var(ddof=1)
    error = (ratings.var() * n * k - between * (n - 1) - judges * (k - 1)) / ((n - 1) * (k - 1))
    if not between > 1e-12:
        return math.nan, math.nan, math.nan
    icc = float((between - error) / (between + (k - 1) * error + k * (judges - error) / n))
    if icc > 1 - 1e-9:
        return 1.0, 1.0, 1.0
    a = k * icc / (n * (1 - icc)) * judges
    b = (1 + k * icc * (n - 1) / (n * (1 - icc))) * error
    freedom = (a + b) ** 2 / (a**2 / (k - 1) + b**2 / ((n - 1) * (k - 1)))
    lower, upper = scipy.stats.f.ppf(0.975, [n - 1, freedom], [freedom, n - 1])
    rest = k * judges + (k * n - k - n) * error
    low = n * (between - lower * error) / (lower * rest + n * between)
    high = n * (upper * between - error) / (rest + n * upper * between)
    return icc, float(low), float(high)


def weighted_kappa(counts: NDArray) -> float:
    """Cohen's, with quadratic weights, from a table of one rater's grades against the other's."""
    grades = np.arange(len(counts))
    weights = (grades[:, None] - grades) ** 2
    by_chance = (weights * np.outer(counts.sum(1), counts.sum(0))).sum()
    return float(1 - (weights * counts).sum() * counts.sum() / by_chance) if by_chance else math.nan
