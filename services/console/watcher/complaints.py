"""What can be wrong with the recommended flags, and whether that calls for a retune.

Six blocks seldom prove a gain anew, so it is the loss of one that needs proof.
"""

from collections.abc import Iterable, Mapping

from groningen.config.watches import group_of
from groningen.delivery.outlines import applied_flags
from groningen.hotspot.flags import HEAP, MAX_PERCENTAGE, merged_settings, settings_of
from groningen.quantities import percent
from groningen.scoring.metrics import ALLOCATION, LIVE_SET, change_of, log_of, metric_named
from groningen.sizes import megabytes, parse_size
from groningen.v1.verdict_pb2 import (
    GAIN_STATUS_LOSS,
    GAIN_STATUS_RULED_OUT,
    GUARDRAIL_STATUS_BROKEN,
    Verdict,
)
from groningen.v1.watch_record_pb2 import WatchRecord

# The kinds, which sort by their weight.
FAILURE = "1-failure"
# Only in records from before confirmations.
UNCHECKED = "2-unchecked"
FLOOR = "3-floor"
OWN_FLAGS = "4-own-flags"
PREVIOUS = "5-previous"
DEFAULTS = "6-defaults"

# A search often ends right at the floor, where any noise would pass it.
_LIVE_SET_NOISE = 0.15


def has_failed(record: WatchRecord) -> bool:
    """On the running firing's release. Another one gives the flags another chance."""
    return record.HasField("failed_release") and (
        record.failed_release == record.watch.last_firing.release
    )


def reason_to_retune(record: WatchRecord) -> str:
    """Empty if there is none."""
    if not record.HasField("tuning"):
        return "It hadn't been tuned before."
    if has_failed(record):
        return record.complaints[FAILURE]
    kinds = sorted(record.complaints.keys() - {UNCHECKED, *record.conceded_complaints})
    reasons = [
        record.work.drift,
        record.work.collector_blame,
        *(record.complaints[kind] for kind in kinds),
    ]
    scheduled = "The retune schedule asked for it." if record.work.retune_is_due else ""
    return " ".join(filter(None, reasons)) or scheduled


def note(record: WatchRecord, kind: str, complaint: str) -> None:
    """With no complaint, that kind is mended."""
    if complaint:
        record.complaints[kind] = complaint
        return
    record.complaints.pop(kind, None)
    if kind in record.conceded_complaints:
        record.conceded_complaints.remove(kind)


def broken_guardrail(verdict: Verdict) -> str:
    """In words; empty if there is none."""
    broken = (each for each in verdict.guardrails if each.status == GUARDRAIL_STATUS_BROKEN)
    return ", ".join(f"{metric_named(e.metric).label} {percent(e.change)}" for e in broken)


def of_gain(verdict: Verdict, rival: str, claims_gain: bool = True) -> str:
    gain = verdict.gain
    bad = (GAIN_STATUS_LOSS, GAIN_STATUS_RULED_OUT) if claims_gain else (GAIN_STATUS_LOSS,)
    if verdict.comparison.gain_status not in bad:
        return ""
    return (
        f"The flags don't beat {rival}: fitness {percent(gain.change)} "
        f"({percent(gain.low)} to {percent(gain.high)})."
    )


def of_guardrails(verdict: Verdict, rival: str) -> str:
    broken = broken_guardrail(verdict)
    return broken and f"Against {rival}, the flags break a guardrail: {broken}."


def of_own_flags(record: WatchRecord, flags: Iterable[str]) -> str:
    """A check runs the flags as they were tuned, and so without any that a release has added."""
    recommendation = record.tuning.recommendation
    known = {*recommendation.verdict.tested.baseline_flags, *record.ever_recommended_flags}
    added = [each for each in flags if each not in known]
    if record.edits:
        # A pod's JVM shows our patch in its own spelling, and hides what that overrides.
        applied = applied_flags(record.sighting.found.container, record.edits)
        names = merged_settings([*applied, *recommendation.flags]).keys()
        added = [each for each in added if not settings_of(each).keys() <= names]
    if not (added and recommendation.flags):
        return ""
    return f"The flags are untested beside the release's own {' '.join(added)}."


def of_drift(then: Mapping[str, float], now: Mapping[str, float], max_drift: float) -> str:
    """Both are of runs on the same flags. Halving counts as much as doubling."""
    moves = [
        f"{metric.label} has gone from {metric.format(then[name])} to {metric.format(now[name])}"
        for name, metric in ((name, metric_named(name)) for name in (LIVE_SET, ALLOCATION))
        if max(_growth(name, then, now), _growth(name, now, then)) > max_drift
    ]
    return f"Since the tuning, the {' and the '.join(moves)}." if moves else ""


def live_set_now(record: WatchRecord, metrics: Mapping[str, float], bound: int) -> int:
    """A few runs also count garbage, so only their growth is applied to the search's figure."""
    tuning = record.tuning
    growth = _growth(LIVE_SET, tuning.metrics, metrics)
    if abs(growth) <= _LIVE_SET_NOISE:
        return tuning.live_set_bytes
    scaled = round(tuning.live_set_bytes * (1 + growth))
    return min(scaled, bound or scaled)


def of_heap(record: WatchRecord, live_set_bytes: int) -> str:
    """Complain of a maximum heap that the flags set below the floor. The owner's is not ours."""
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
        return ""
    return (
        f"The heap of {megabytes(heap)} is below the heap floor of {megabytes(floor)}, "
        f"as the live set is {megabytes(live_set)}."
    )


def _growth(name: str, then: Mapping[str, float], now: Mapping[str, float]) -> float:
    if name not in then or name not in now:
        return 0.0
    return change_of(name, log_of(now, name) - log_of(then, name))
