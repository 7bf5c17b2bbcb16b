"""Posts into themes: spherical k-means on their latent semantic vectors, refined by EM.

The model is a mixture of multinomials over the posts' TF-IDF rows. In each E step a post is scored without
its own counts, or its rare words would hold it in the theme where it began.
"""

import numpy as np

from athdp.kernels.themes import Rows, sum_by_post, sum_by_word, sum_logs_of_others
from streams.kernels.arrays import Array

_DIMENSIONS_A_THEME, _SPARE_DIMENSIONS, _POWER_STEPS = 2, 8, 5
_STARTS, _K_MEANS_STEPS, _EM_STEPS = 8, 15, 15
_SETTLED = 1e-4  # a step of k-means that gains a smaller share is the last
_SMOOTHING = 0.3  # the prior's part of all the counts
_SHARPNESS = 1.25  # the inverse temperature
_SMALLEST_THEME = 0.1  # of the mean size


def first_guess(rows: Rows, words: int, themes: int, random: np.random.Generator) -> Array:
    """A theme for each post. There are fewer if the posts do not differ in so many ways."""
    points = _unit(_latent_vectors(rows, words, _DIMENSIONS_A_THEME * themes + 1, random))
    best = max((_k_means(points, themes, random) for _ in range(_STARTS)), key=lambda fit: fit[0])
    return np.unique(best[1], return_inverse=True)[1]


def refined(rows: Rows, words: int, guess: Array, themes: int) -> Array:
    """[word, theme]: the log-probabilities from which `posteriors` are worked out."""
    shares, sizes = np.eye(themes)[guess], by_post(rows, np.ones((words, 1)))
    prior, fewest = _SMOOTHING * sizes.sum() / (words * themes), _SMALLEST_THEME * len(guess) / themes
    for _ in range(_EM_STEPS):
        counts, scores = by_word(rows, shares, words) + prior, np.zeros_like(shares)
        sum_logs_of_others(rows, shares, counts, scores)
        updated = _softmax(scores - sizes * np.log(counts.sum(0)))
        # A theme that would starve keeps its posts, so that there are as many as were asked for.
        stays = (np.bincount(updated.argmax(1), minlength=themes) < fewest)[guess]
        updated[stays] = np.eye(themes)[guess[stays]]
        shares, guess = updated, updated.argmax(1)
    counts = by_word(rows, shares, words) + prior
    return np.asarray(np.log(counts / counts.sum(0)))


def posteriors(rows: Rows, log_probabilities: Array) -> Array:
    return _softmax(by_post(rows, log_probabilities))


def by_post(rows: Rows, values: Array) -> Array:
    sums = np.zeros((len(rows.bounds) - 1, values.shape[1]))
    sum_by_post(rows, np.ascontiguousarray(values), sums)
    return sums


def by_word(rows: Rows, values: Array, words: int) -> Array:
    sums = np.zeros((words, values.shape[1]))
    sum_by_word(rows, np.ascontiguousarray(values), sums)
    return sums


def _latent_vectors(rows: Rows, words: int, dimensions: int, random: np.random.Generator) -> Array:
    """The leading left singular vectors by subspace iteration, each times the root of its singular value."""
    vectors = random.standard_normal((words, dimensions + _SPARE_DIMENSIONS))
    for _ in range(_POWER_STEPS):
        basis = _principal(by_post(rows, vectors))[0]
        vectors = by_word(rows, basis, words)
    _, rotation, values = _principal(vectors)
    return np.asarray(basis @ (rotation * np.sqrt(values))[:, -dimensions:])


def _principal(matrix: Array) -> tuple[Array, Array, Array]:
    """U, V and the singular values, rising, of a tall matrix. Directions that it lacks are left out."""
    squares, rotation = np.linalg.eigh(matrix.T @ matrix)
    kept = squares > 1e-10 * squares[-1]
    rotation, values = rotation[:, kept], np.sqrt(squares[kept])
    return matrix @ (rotation / values), rotation, values


def _k_means(points: Array, count: int, random: np.random.Generator) -> tuple[float, Array]:
    """The points' summed cosines to their centres, and those centres' numbers. It starts like k-means++."""
    chosen: list[int] = []
    distances = np.ones(len(points))
    while len(chosen) < count and distances.max() > 1e-4:
        chosen.append(random.choice(len(points), p=distances / distances.sum()))
        distances = np.clip(1 - points @ points[chosen[-1]], 0, distances)
        distances[chosen[-1]] = 0
    centres, members = points[chosen], np.eye(len(chosen), dtype=points.dtype)
    fit = 0.0
    for _ in range(_K_MEANS_STEPS):
        nearest = (points @ centres.T).argmax(1)
        sums = members.take(nearest, 0).T @ points
        centres = np.where(sums.any(1, keepdims=True), _unit(sums), centres)
        before, fit = fit, float((sums * centres).sum())
        if fit - before < _SETTLED * fit:
            break
    return fit, nearest


def _unit(vectors: Array) -> Array:
    lengths = np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
    return np.asarray(vectors / lengths, np.float32)


def _softmax(scores: Array) -> Array:
    weights = np.exp(_SHARPNESS * (scores - scores.max(1, keepdims=True, initial=-np.inf)))
    return np.asarray(weights / weights.sum(1, keepdims=True))
