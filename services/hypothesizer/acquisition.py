"""Chooses which of many offspring are worth a trial."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from groningen.arms import Settings, arm_id
from groningen.services.hypothesizer.kernel import Floats
from groningen.services.hypothesizer.surrogate import SurrogateModel

# Each changed parameter is charged this much gain, so that none is set for nothing.
_CHANGE_COST = 0.003
_SHORT_LIST = 80
# Trials of candidates that are nearer than this, in prior variance, tell much the same.
_REDUNDANT_DISTANCE = 0.3


def expected_improvement(model: SurrogateModel, arms: Sequence[Settings]) -> Floats:
    """Return each arm's expected gain over the best arm so far.

    A failure or a broken guardrail counts as no gain.
    """
    estimates, measured = model.predict(arms), model.measured
    best = (measured.penalized_gain - _change_costs(model, measured.arms)).max(initial=0.0)
    lead = estimates.gain.mean - _change_costs(model, arms) - best
    error = estimates.gain.error
    density = np.exp(-0.5 * (lead / error) ** 2) / np.sqrt(2 * np.pi)
    improvement: Floats = lead * special.ndtr(lead / error) + error * density
    return improvement * estimates.feasibility() * estimates.success_probability


def _change_costs(model: SurrogateModel, arms: Sequence[Settings]) -> Floats:
    return np.array([_CHANGE_COST * len(model.space.changes(arm)) for arm in arms], np.float64)


def diverse_batch(
    model: SurrogateModel, arms: Sequence[Settings], scores: Floats, count: int, max_repeats: int
) -> list[Settings]:
    """Choose up to `count` arms by score, lowering the scores of arms like each chosen one.

    At most `max_repeats` of them have been tried before.
    """
    order = np.argsort(-scores, kind="stable")[: max(_SHORT_LIST, 4 * count)]
    listed = [arms[index] for index in order]
    points = model.samples.embed(listed)
    alike = model.samples.kernel.covariance(points, points).total(minor_weight=0.2)
    distances = np.add.outer(alike.diagonal(), alike.diagonal()) - 2 * alike
    is_repeat = np.array([arm_id(arm) in model.history.candidates for arm in listed])
    left = np.maximum(scores[order], 1e-30)
    chosen: list[int] = []
    while len(chosen) < count:
        if is_repeat[chosen].sum() >= max_repeats:
            left[is_repeat] = 0
        if not left.any():
            break
        chosen.append(int(left.argmax()))
        left *= 1 - np.exp(-np.maximum(distances[chosen[-1]], 0) / _REDUNDANT_DISTANCE)
        left[chosen[-1]] = 0
    return [listed[index] for index in chosen]
