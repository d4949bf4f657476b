"""Carries an earlier pipeline's trials over to this pipeline's search space."""

import math
import statistics

from groningen.arms import BASELINE, Settings
from groningen.parameters.space import Space
from groningen.reasons import make_reason
from groningen.scoring.fitness import measures_of
from groningen.v1.hypothesizer_pb2 import SearchHistory
from groningen.v1.jvm_pb2 import GENE_KIND_LABEL
from groningen.v1.reason_pb2 import Reason

# A baseline that is this factor beyond all the earlier trials is taken for another program's.
_MAX_CHANGE = 3.0
_LIVE_SET_NOISE = 0.1
_CORRELATIONS = (0.2, 0.85, 0.98)


def is_same_program(history: SearchHistory) -> bool:
    """Return whether this pipeline only confirms an earlier one's result, on the same program."""
    return bool(history.config.search.confirm_only_block_count)


def mismatch(history: SearchHistory) -> Reason | None:
    """Return why the earlier pipeline seems to have run another program, if it does.

    The baseline is compared with all earlier trials, as the owner may have adopted a candidate.
    """
    baselines = [each for each in history.observations if each.arm_id == BASELINE]
    for name in measures_of(history.config.scoring)[1:]:
        before = [e.metrics[name] for e in history.earlier.observations if name in e.metrics]
        if not before:
            return make_reason("EARLIER_LACKS_METRIC", metric=name)
        now = statistics.median(each.metrics[name] for each in baselines if name in each.metrics)
        low, high = min(before), max(before)
        if not low / _MAX_CHANGE <= now <= high * _MAX_CHANGE:
            return make_reason("EARLIER_METRIC_DIFFERS", metric=name, low=low, high=high, now=now)
    return None


def is_warm(history: SearchHistory) -> bool:
    """Return whether the search has an earlier pipeline's trials that it can use."""
    return history.HasField("earlier") and (is_same_program(history) or not mismatch(history))


def correlations(history: SearchHistory) -> tuple[float, ...]:
    """Return the correlations to consider between the earlier pipeline's effects and this one's."""
    return _CORRELATIONS if is_warm(history) and not is_same_program(history) else (1.0,)


def live_set_growth(history: SearchHistory) -> float:
    """Return by what factor the live set has grown since the earlier pipeline, or 1 if unclear.

    Live sets are comparable only between baselines that have the same settings.
    """
    if is_same_program(history):
        return 1.0
    now, before = history.baseline_live_set_bytes, history.earlier.baseline_live_set_bytes
    is_alike = Space(history.space).baseline == Space(history.earlier.space).baseline
    is_clear = is_alike and now and before and abs(math.log(now / before)) > _LIVE_SET_NOISE
    return now / before if is_clear else 1.0


def earlier_arms(history: SearchHistory, space: Space) -> dict[str, Settings]:
    """Return the earlier pipeline's candidates and baseline by id, translated to this space.

    Parameters and labels that this space lacks are dropped, but values may lie outside its ranges.
    If the earlier search couldn't lower the heap, an arm that left it alone gets the present heap.
    """
    earlier, capacity = Space(history.earlier.space), space.capacity
    arms = {name: dict(each.settings) for name, each in history.earlier.candidates.items()}
    carried: dict[str, Settings] = {}
    for arm, settings in (arms | {BASELINE: earlier.baseline}).items():
        carried[arm] = {
            name: value
            for name in settings
            if (value := _carried_value(name, settings[name], earlier, space)) is not None
        }
        if earlier.keeps_room and settings[capacity] == earlier.baseline[capacity]:
            # The arm left the capacity to the owner, who may since have changed it.
            carried[arm] = {**carried[arm], capacity: space.baseline[capacity]}
    return carried


def fitted(settings: Settings, space: Space, size_scale: float) -> dict[str, int] | None:
    """Fit an earlier arm to this space, scaling its heap sizes by `size_scale`.

    Return None if this space doesn't have the arm's collector.
    """
    if space.branch_of(settings) not in space.branches:
        return None
    inside, capacity = {}, space.capacity
    for name, value in settings.items():
        parameter = space.by_name[name]
        scale = size_scale if name == capacity or parameter.is_part_of_capacity else 1
        if parameter.is_ordered and not parameter.labels:
            inside[name] = parameter.nearest(scale * value)
        elif value in parameter.values:
            inside[name] = value
    if space.keeps_room and settings[capacity] <= space.baseline[capacity]:
        # Normalizing turns a lower capacity into settings that keep the room.
        inside[capacity] = settings[capacity]
    return space.normalize(inside)


def _carried_value(name: str, value: int, earlier: Space, space: Space) -> int | None:
    parameter = space.by_name.get(name)
    if parameter is None or parameter.kind != earlier.by_name[name].kind:
        return None
    if parameter.kind != GENE_KIND_LABEL:
        return value
    label = earlier.by_name[name].labels[value]
    return parameter.labels.index(label) if label in parameter.labels else None
