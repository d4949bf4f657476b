"""Keeps each candidate for live traffic within one step of settings that have run safely."""

import itertools
import math

import numpy as np

from groningen.arms import BASELINE, Settings, arm_id
from groningen.parameters.space import Parameter
from groningen.scoring.metrics import PEAK_MEMORY
from groningen.services.hypothesizer.surrogate import SurrogateModel

_CAPACITY_STEP = 1.5
_MAX_CHANGED_COUNT = 2
# One step covers this share of a parameter's range.
_STEP_SHARE = 0.25
# A candidate that is this far past a guardrail, in logarithms, ran but did harm.
_HARMFUL_EXCESS = 0.25
_BRANCH_DISTANCE = 4


class TrustRegion:
    def __init__(self, model: SurrogateModel) -> None:
        self._is_on = model.history.config.search.cautious
        self._space = model.space
        if not self._is_on:
            return
        measured, seen = model.measured, model.history.observations
        is_safe = np.ones(len(measured.arms), bool)
        for name, limit in measured.limits.items():
            is_safe &= measured.metrics[name].mean <= limit + _HARMFUL_EXCESS
        self._safe: dict[str, Settings] = {BASELINE: self._space.baseline}
        self._safe |= {arm_id(arm): arm for arm in itertools.compress(measured.arms, is_safe)}
        self._memory = {each.arm_id: each.metrics[PEAK_MEMORY] for each in seen if each.metrics}

    def within_one_step(self, wanted: Settings) -> Settings:
        """Return `wanted`, or in a cautious search a small move to it from the nearest safe arm."""
        if not self._is_on:
            return wanted
        name = min(self._safe, key=lambda name: self._distance(self._safe[name], wanted))
        space, safe = self._space, self._safe[name]
        is_same_branch = space.branch_of(wanted) == space.branch_of(safe)
        step = space.in_branch(safe, space.branch_of(wanted))
        if capacity := space.capacity:
            # A capacity that is never filled is, in effect, no larger than the memory in use.
            used = min(safe[capacity], self._memory[name])
            low = used / _CAPACITY_STEP if is_same_branch else used
            high = _CAPACITY_STEP * safe[capacity]
            step[capacity] = _clamp(space.by_name[capacity], wanted[capacity], low, high)
        changes_left = _MAX_CHANGED_COUNT if is_same_branch else 0
        for each in sorted(space.parameters, key=lambda each: -each.influence):
            before, after = safe.get(each.name), wanted.get(each.name)
            if each.name in (space.selector, capacity) or before == after:
                continue
            is_forced = each.required and before not in each.values
            # A container's size has floors of its own, so it doesn't count as a change.
            if changes_left > 0 or is_forced or each.resource:
                changes_left -= not each.resource
                step.pop(each.name, None)
                step |= {} if after is None else {each.name: _towards(each, before, after)}
        return space.normalize(step)

    def _distance(self, safe: Settings, wanted: Settings) -> float:
        changed = {name for name, _ in safe.items() ^ wanted.items()}
        capacity = self._space.capacity
        steps = abs(math.log(wanted[capacity] / safe[capacity], _CAPACITY_STEP)) if capacity else 0
        is_other_branch = self._space.selector in changed
        return steps + len(changed - {capacity}) + _BRANCH_DISTANCE * is_other_branch


def _clamp(parameter: Parameter, wanted: int, low: float, high: float) -> int:
    """Return the value nearest to `wanted` within the bounds, or else the nearest to the bounds."""
    return min(parameter.values, key=lambda v: (max(low - v, v - high, 0), abs(v - wanted)))


def _towards(parameter: Parameter, before: int | None, after: int) -> int:
    """Move from `before` towards `after`, by at most a quarter of an ordered parameter's values."""
    if not parameter.is_ordered:
        return after
    values = parameter.values
    # An unset size starts from the top of its range, and any other parameter from the middle.
    unset = len(values) - 1 if parameter.is_part_of_capacity else len(values) // 2
    start = unset if before is None else values.index(parameter.nearest(before))
    reach = math.ceil(_STEP_SHARE * len(values))
    return values[min(max(values.index(parameter.nearest(after)), start - reach), start + reach)]
