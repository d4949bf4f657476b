"""A Gaussian process of each metric's logarithm: trial = baseline + arm + block + noise.

One trial of a job whose time varies by 15% says little. Candidates with the same collector, a
like heap or the same flags behave alike, though, so each trial also says something of those.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, special
from threadpoolctl import ThreadpoolController

from groningen.jvm.candidates import COLLECTOR, Genome, Settings
from groningen.jvm.flags import HEAP

Floats = NDArray[np.float64]

# Variances as multiples of the noise's. Each metric is averaged over all combinations, weighted
# by how well they explain it: memory is nearly all signal, time may be nearly all noise.
_COLLECTOR_AND_HEAP = (0.1, 1.0, 10.0, 100.0, 1e3, 1e4)
_OTHER_FLAGS_SHARE = (0.003, 0.03, 0.3)
_DRIFT = (0.05, 1.0)
_UNKNOWN_LEVEL = 100.0

_HEAP_DOUBLINGS_ALIKE = 1.2
_RANGE_SHARE_ALIKE = 0.3
_LEAST_NOISE = 1e-4


@dataclass(frozen=True)
class Posterior:
    # For each arm and metric: the difference from the baseline, and its standard error.
    means: Floats
    errors: Floats
    # For each metric: the standard deviation of one trial.
    noise: Floats


# More threads gain nothing at this size, and go on spinning while the next trial starts.
@ThreadpoolController().wrap(limits=1)  # type: ignore[untyped-decorator]
def fit(
    genome: Genome,
    arms: Sequence[Settings],
    arm_of: Sequence[int],
    block_of: Sequence[int],
    values: Floats,
) -> Posterior:
    """Each row of `values` is a trial. `arm_of` indexes `arms`; -1 is the baseline."""
    main, minor = (np.pad(kernel, (0, 1)) for kernel in _kernels(genome, arms))
    rows = np.asarray(arm_of)
    same_block = np.equal.outer(block_of, block_of)
    centred = values - values[rows == -1].mean(axis=0)
    count = len(rows)

    evidence, means, variances, noises = [], [], [], []
    for size, share, drift in itertools.product(_COLLECTOR_AND_HEAP, _OTHER_FLAGS_SHARE, _DRIFT):
        prior = size * (main + share * minor)
        to_trials = prior[:-1, rows]
        covariance = prior[np.ix_(rows, rows)] + drift * same_block + _UNKNOWN_LEVEL + np.eye(count)
        lower = np.linalg.cholesky(covariance)
        solved = linalg.solve_triangular(
            lower, np.hstack([centred, to_trials.T]), lower=True, check_finite=False
        )
        whitened, gains = np.hsplit(solved, [values.shape[1]])
        noise = np.maximum((whitened**2).sum(axis=0) / max(1, count - 1), _LEAST_NOISE**2)
        unexplained = np.maximum(prior.diagonal()[:-1] - (gains**2).sum(axis=0), 0)
        evidence.append(-(count - 1) / 2 * np.log(noise) - np.log(lower.diagonal()).sum())
        means.append(gains.T @ whitened)
        variances.append(np.outer(unexplained, noise))
        noises.append(noise)

    weights = special.softmax(evidence, axis=0)
    mean = np.einsum("hm,ham->am", weights, means)
    variance = np.einsum("hm,ham->am", weights, np.array(variances) + (means - mean) ** 2)
    return Posterior(mean, np.sqrt(variance + 1e-18), np.sqrt((weights * noises).sum(axis=0)))


def _kernels(genome: Genome, arms: Sequence[Settings]) -> tuple[Floats, Floats]:
    """How alike the arms are in collector and heap, and how alike in everything else."""
    collectors = [arm[COLLECTOR] for arm in arms]
    same = np.equal.outer(collectors, collectors).astype(float)
    like_heap = _closeness(np.log2([arm[HEAP] for arm in arms]) / _HEAP_DOUBLINGS_ALIKE)
    main = 0.2 + 0.3 * same + (0.2 + 0.3 * same) * like_heap

    shared = np.zeros_like(same)
    flag_counts = np.zeros(len(arms))
    for gene in genome.genes:
        is_set = np.array([gene.name in arm for arm in arms])
        if gene.name not in (COLLECTOR, HEAP) and is_set.any():
            ranks = np.searchsorted(gene.values, [arm.get(gene.name, 0) for arm in arms])
            like_value = _closeness(ranks / len(gene.values) / _RANGE_SHARE_ALIKE)
            shared += np.outer(is_set, is_set) * (0.5 + 0.5 * like_value)
            flag_counts += is_set
    # The last two: departing from the defaults may cost as such, and every arm has its quirks.
    minor = (
        shared * (0.4 + 0.6 * same)
        + 0.2 * np.outer(flag_counts, flag_counts)
        + 0.5 * np.eye(len(arms))
    )
    return main, minor


def _closeness(positions: Floats) -> Floats:
    closeness: Floats = np.exp(-0.5 * np.subtract.outer(positions, positions) ** 2)
    return closeness
