"""Values a candidate by the gain that a confirmation would prove, and a trial by what it adds."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import special

from groningen.arms import Settings
from groningen.services.hypothesizer.kernel import Floats
from groningen.services.hypothesizer.surrogate import Effect, Estimates, SurrogateModel
from groningen.stats.power import QUICK_BLOCK_COUNT

# A confirmation tests at about this level. It can usually afford this many blocks.
USUAL_LEVEL = 0.01
_USUAL_BLOCK_COUNT = 40
# Blocks cancel much of a noisy host's noise, so a block's trials differ by at most this much.
_MAX_PAIR_DEVIATION = 0.12
# The power of the chance of passing. It is below 1 as another candidate can follow one that fails.
_CAUTION = 0.7
# Each changed parameter is charged this much gain, so that none is set for nothing.
_CHANGE_COST = 0.004
# The results of a trial that are considered, in standard deviations.
_OUTCOMES = special.ndtri((np.arange(32) + 0.5) / 32)


def chance_of_passing(estimates: Estimates, block_count: int, level: float) -> Floats:
    """Return the chance that this many new blocks prove the gain and clear every guardrail."""
    rooms = [(estimates.gain.mean, estimates.gain)]
    for name, limit in estimates.limits.items():
        rooms.append((limit - estimates.metrics[name].mean, estimates.metrics[name]))
    chance = np.ones_like(estimates.gain.mean)
    for room, effect in rooms:
        new_error = min(np.sqrt(2) * effect.noise, _MAX_PAIR_DEVIATION) / np.sqrt(block_count)
        margin = room + special.ndtri(level) * new_error
        chance *= special.ndtr(margin / np.hypot(effect.error, new_error))
    return chance


def utility(
    estimates: Estimates, block_count: int = _USUAL_BLOCK_COUNT, level: float = USUAL_LEVEL
) -> Floats:
    """Return each gain, weighted by the chance of confirming it and of doing so quickly."""
    counts = (min(block_count, QUICK_BLOCK_COUNT), block_count)
    chance = sum(chance_of_passing(estimates, each, level) for each in counts) / len(counts)
    weighted: Floats = estimates.gain.mean * chance**_CAUTION * estimates.success_probability
    return weighted


def best_so_far(model: SurrogateModel) -> tuple[Settings, float]:
    """Return the tried arm of the highest utility and that utility, or else the baseline and 0."""
    utilities = utility(_charged(model, model.measured))
    if utilities.max(initial=0.0) <= 0:
        return model.space.baseline, 0.0
    return model.measured.arms[int(utilities.argmax())], float(utilities.max())


def expected_improvement(
    model: SurrogateModel, arms: Sequence[Settings], exploration: float = 1.0
) -> Floats:
    """Return how far each arm's utility is expected to exceed the best, after one trial of it.

    Only as much of an arm's difference from the best counts as one trial can reveal, which is most
    of it for memory and pauses, and little for a noisy time. `exploration` scales that.
    """
    leader, best = best_so_far(model)
    estimates, differences = _charged(model, model.predict(arms)), model.predict(arms, leader)
    orders = np.random.default_rng(0)
    metrics, gain_shift = {}, np.zeros((len(_OUTCOMES), len(arms)))
    for name, effect in estimates.metrics.items():
        revealed = exploration * differences.metrics[name].revealed
        shift = np.outer(orders.permutation(_OUTCOMES), revealed)
        metrics[name] = _moved(effect, shift)
        gain_shift -= model.weights.get(name, 0.0) * shift
    after = replace(estimates, gain=_moved(estimates.gain, gain_shift), metrics=metrics)
    improvement: Floats = np.maximum(utility(after) - best, 0).mean(axis=0)
    return improvement


def _moved(effect: Effect, shift: Floats) -> Effect:
    """Return the effect after each outcome of a trial, which leaves less of it unknown."""
    left = np.maximum(effect.error**2 - shift.var(axis=0), effect.error**2 / 4)
    return replace(effect, mean=effect.mean + shift, error=np.sqrt(left))


def _charged(model: SurrogateModel, estimates: Estimates) -> Estimates:
    costs = [_CHANGE_COST * len(model.space.changes(arm)) for arm in estimates.arms]
    return replace(estimates, gain=replace(estimates.gain, mean=estimates.gain.mean - costs))
