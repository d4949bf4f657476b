"""Finds problems with a watch's recommended flags, and decides whether they call for a retune.

A check has too few blocks to prove a gain again. So the flags count as good unless the check proves
that their gain is lost.
"""

from collections.abc import Iterable, Mapping

from groningen.config.watches import group_of
from groningen.delivery.outlines import applied_flags
from groningen.hotspot.flags import HEAP, MAX_PERCENTAGE, merged_settings, settings_of
from groningen.reasons import make_reason, reason_in, sentences
from groningen.scoring.metrics import ALLOCATION, LIVE_SET, change_of, log_of
from groningen.sizes import parse_size
from groningen.v1.reason_pb2 import Reason
from groningen.v1.verdict_pb2 import (
    GAIN_STATUS_LOSS,
    GAIN_STATUS_RULED_OUT,
    GUARDRAIL_STATUS_BROKEN,
    Verdict,
)
from groningen.v1.watch_record_pb2 import WatchRecord

# The kinds of problem. They are stored as keys, and sort with the most serious first.
FAILURE = "1-failure"
# Only records that were stored before `confirmed_releases` existed have this kind.
UNCHECKED = "2-unchecked"
FLOOR = "3-floor"
OWN_FLAGS = "4-own-flags"
PREVIOUS = "5-previous"
DEFAULTS = "6-defaults"

# A smaller change of the live set is ignored. A search often ends right at the heap floor, where
# any noise would put the heap below the floor.
_LIVE_SET_NOISE = 0.15


def has_failed(record: WatchRecord) -> bool:
    """Return whether the flags have failed on the release of the current watch run."""
    return record.HasField("failed_release") and (
        record.failed_release == record.watch.last_firing.release
    )


def reason_to_retune(record: WatchRecord) -> Reason | None:
    """Return why the current watch run should tune, or None if it shouldn't."""
    if not record.HasField("tuning"):
        return make_reason("WATCH_NEVER_TUNED")
    if has_failed(record):
        return record.problems.get(FAILURE)
    kinds = sorted(record.problems.keys() - {UNCHECKED, *record.unfixable_problems})
    reasons = [
        reason_in(record.work, "drift"),
        reason_in(record.work, "gc_slowdown"),
        *(record.problems[kind] for kind in kinds),
    ]
    if any(reasons):
        return sentences(*reasons)
    return make_reason("WATCH_RETUNE_SCHEDULED") if record.work.retune_is_due else None


def set_problem(record: WatchRecord, kind: str, problem: Reason | None) -> None:
    """Store the problem of one kind, or remove the stored one if `problem` is None."""
    if problem:
        record.problems[kind].CopyFrom(problem)
        return
    record.problems.pop(kind, None)
    if kind in record.unfixable_problems:
        record.unfixable_problems.remove(kind)


def lost_gain(verdict: Verdict, against_defaults: bool, claims_gain: bool = True) -> Reason | None:
    """Return a problem if the comparison proves a loss, or rules out a gain that was claimed."""
    gain = verdict.gain
    bad = (GAIN_STATUS_LOSS, GAIN_STATUS_RULED_OUT) if claims_gain else (GAIN_STATUS_LOSS,)
    if verdict.comparison.gain_status not in bad:
        return None
    return make_reason(
        "WATCH_GAIN_LOST",
        against_defaults=against_defaults,
        change=gain.change,
        low=gain.low,
        high=gain.high,
    )


def broken_guardrails(verdict: Verdict, against_defaults: bool) -> Reason | None:
    """Return a problem if the comparison shows that the flags break a guardrail."""
    changes = [
        make_reason("WATCH_METRIC_CHANGE", metric=each.metric, change=each.change)
        for each in verdict.guardrails
        if each.status == GUARDRAIL_STATUS_BROKEN
    ]
    if not changes:
        return None
    return make_reason("WATCH_GUARDRAIL_BROKEN", against_defaults=against_defaults, changes=changes)


def untested_own_flags(record: WatchRecord, flags: Iterable[str]) -> Reason | None:
    """Return a problem if the release has added flags of its own since the tuning.

    A check runs the flags as they were tuned, so it doesn't test them together with the added ones.
    """
    recommendation = record.tuning.recommendation
    known = {*recommendation.verdict.tested.baseline_flags, *record.ever_recommended_flags}
    added = [each for each in flags if each not in known]
    if record.edits:
        # A pod's JVM reports our patch's flags in another spelling, so they are matched by name.
        applied = applied_flags(record.inspection.found.container, record.edits)
        names = merged_settings([*applied, *recommendation.flags]).keys()
        added = [each for each in added if not settings_of(each).keys() <= names]
    if not (added and recommendation.flags):
        return None
    return make_reason("WATCH_UNTESTED_OWN_FLAGS", flags=added)


def drift_between(
    then: Mapping[str, float], now: Mapping[str, float], max_drift: float
) -> Reason | None:
    """Return a reason if the live set or the allocation has changed by more than `max_drift`.

    Both sets of metrics come from runs with the same flags. Halving counts as much as doubling.
    """
    moves = [
        make_reason("WATCH_METRIC_DRIFT", metric=name, before=then[name], after=now[name])
        for name in (LIVE_SET, ALLOCATION)
        if max(_growth(name, then, now), _growth(name, now, then)) > max_drift
    ]
    return make_reason("WATCH_DRIFT", changes=moves) if moves else None


def live_set_now(record: WatchRecord, metrics: Mapping[str, float], bound: int) -> int:
    """Estimate the current live set, by scaling the tuning's figure by the growth since then.

    The check's own figure, `bound`, comes from few runs and includes garbage, so it is only a cap.
    """
    tuning = record.tuning
    growth = _growth(LIVE_SET, tuning.metrics, metrics)
    if abs(growth) <= _LIVE_SET_NOISE:
        return tuning.live_set_bytes
    scaled = round(tuning.live_set_bytes * (1 + growth))
    return min(scaled, bound or scaled)


def heap_below_floor(record: WatchRecord, live_set_bytes: int) -> Reason | None:
    """Return a problem if our flags, and not the owner's, put the maximum heap below its floor."""
    space, tuning = group_of(record.work.config).config.search_space, record.tuning
    live_set = max(live_set_bytes, space.known_live_set_bytes)
    settings, tested = (
        merged_settings(tuning.recommendation.flags),
        tuning.recommendation.verdict.tested,
    )
    heap = parse_size(settings.get(HEAP, ""))
    if not heap and MAX_PERCENTAGE in settings:
        heap = tested.candidate_max_heap_bytes
    is_raised = tested.candidate_max_heap_bytes > tested.baseline_max_heap_bytes
    floor = space.heap_floor_ratio * live_set
    if not heap or is_raised or heap >= floor:
        return None
    return make_reason("WATCH_HEAP_BELOW_FLOOR", heap=heap, floor=floor, live_set=live_set)


def _growth(name: str, then: Mapping[str, float], now: Mapping[str, float]) -> float:
    if name not in then or name not in now:
        return 0.0
    return change_of(name, log_of(now, name) - log_of(then, name))
