"""Hyperparameters: a stop prior for each depth, and a discount and a strength for each bucket.

Restaurants of one depth and one band of sizes form a bucket, and share its two values. The last depth's
values serve all deeper ones.
"""

import math

import numpy as np

from imm.kernels.tree.layout import Tree
from streams.kernels.arrays import Record, record
from streams.kernels.jit.decorators import kernel

DEPTHS = 16
BANDS = 24

PRIOR = record(alpha=np.float64, beta=np.float64)
# The squares are sums of squared gradients. Infinite ones mark a value as fixed.
BUCKET = record(
    discount=np.float64, strength=np.float64, discount_squares=np.float64, strength_squares=np.float64
)

DISCOUNTS = (0.01, 0.99)
STRENGTHS = (0.001, 1e6)
_RATE = 0.03
_MEMORY = 1 - 1e-6  # old gradients fade, so that an endless stream is still followed
_SIZE_BAND = np.array([min(max(size - 1, 0).bit_length(), 7) for size in range(66)], np.uint8)


@kernel
def prior_at(tree: Tree, depth: int) -> Record:
    return tree.priors[min(depth, DEPTHS - 1)]


@kernel
def stop_probability(prior: Record, stops: int, passes: int) -> float:
    """q = (a + alpha) / (a + b + alpha + beta)"""
    return float((stops + prior.alpha) / (stops + passes + prior.alpha + prior.beta))


@kernel
def bucket_of(depth: int, customers: int, dishes: int) -> int:
    variety = int(2 * dishes > customers) + int(dishes > 1)
    return min(depth, DEPTHS - 1) * BANDS + 3 * int(_SIZE_BAND[min(customers, 65)]) + variety


@kernel
def _clamped(value: float, limits: tuple[float, float]) -> float:
    return min(max(value, limits[0]), limits[1])


@kernel
def adapt(bucket: Record, by_discount: float, by_strength: float) -> None:
    """One AdaGrad step up the gradient of a token's log-probability; the strength moves on a log scale."""
    if bucket.discount_squares < math.inf:
        bucket.discount_squares = bucket.discount_squares * _MEMORY + by_discount * by_discount
        step = _RATE * by_discount / math.sqrt(bucket.discount_squares)
        bucket.discount = _clamped(bucket.discount + step, DISCOUNTS)
    if bucket.strength_squares < math.inf:
        by_log = by_strength * (bucket.strength + 1)
        bucket.strength_squares = bucket.strength_squares * _MEMORY + by_log * by_log
        step = 4 * _RATE * by_log / math.sqrt(bucket.strength_squares)
        bucket.strength = _clamped(bucket.strength + step * (bucket.strength + 1), STRENGTHS)
