"""The chance that germs fall on both sides of a contour, without loss of digits near 0 or 1.

Both functions return log tails: log P where P < ½, and −log(1−P) elsewhere. These rise with P and never round to a tie.
"""

import numpy as np

from ..tiles.grid import Array

_LOG_HALF = float(np.log(0.5))
_BELOW_ONE = 1 - 2.0**-53


def from_log_tails(log_tails: Array) -> Array:
    probability = np.exp(np.minimum(log_tails, 0))
    probability[log_tails > 0] = -np.expm1(-log_tails[log_tails > 0])
    return probability


@np.errstate(all="ignore")
def binomial_log_tails(first: Array, second: Array, count: float) -> Array:
    """P = 1 − (1−a)^N − (1−b)^N + (1−a−b)^N, for the shares a and b of the two sides.

    With A = (1−a)^N, B = (1−b)^N and u = ab / ((1−a)(1−b)), that is (1−A)(1−B) − AB(1 − (1−u)^N), in which the second
    term is about 1/N of the first at most.
    """
    a, b = np.minimum(first, second), np.minimum(np.maximum(first, second), _BELOW_ONE)
    log_a, log_b = count * np.log1p(-a), count * np.log1p(-b)
    hit_a, hit_b = -np.expm1(log_a), -np.expm1(log_b)
    ratio_a, ratio_b = a / (1 - a), b / (1 - b)
    u = np.clip(ratio_a * ratio_b, 1e-200, 1)
    overlap = (1 - hit_a) * (ratio_a / hit_a) * (1 - hit_b) * (ratio_b / hit_b) * (-np.expm1(count * np.log1p(-u)) / u)
    log_tails = np.log(hit_a) + np.log(hit_b) + np.log1p(-overlap)
    log_tails[(a == 0) | (count < 2)] = -np.inf
    likely = log_tails >= _LOG_HALF
    # 1−P = A + B(1 − (1 − a/(1−b))^N)
    rest = -np.expm1(count * np.log1p(-np.minimum(a[likely] / (1 - b[likely]), 1)))
    log_tails[likely] = -log_a[likely] - np.log1p(np.exp(log_b[likely] - log_a[likely]) * rest)
    return log_tails


@np.errstate(all="ignore")
def poisson_log_tails(first: Array, second: Array) -> Array:
    """P = (1 − e^−x)(1 − e^−y), for the expected numbers of germs x and y on the two sides."""
    x, y = np.minimum(np.minimum(first, second), 1e300), np.maximum(first, second)
    hit_x = -np.expm1(-x)
    log_tails = np.log(hit_x) + np.log(-np.expm1(-y))
    likely = log_tails >= _LOG_HALF
    log_tails[likely] = x[likely] - np.log1p(np.exp(x[likely] - y[likely]) * hit_x[likely])
    return log_tails
