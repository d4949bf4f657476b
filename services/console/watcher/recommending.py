"""What a tuning means for the recommendation. Only confirmed flags ever enter it."""

from copy import deepcopy
from datetime import datetime

from groningen.config.comparisons import BEFORE
from groningen.delivery.forms import single_variable
from groningen.delivery.outlines import applied_flags, without_edits
from groningen.services.console.control.watches import confirmations
from groningen.services.console.watcher import complaints
from groningen.services.console.watcher.flag_sets import are_alike, holds, overlay
from groningen.services.console.watcher.reports import Report
from groningen.v1.container_pb2 import ContainerEdit
from groningen.v1.verdict_pb2 import (
    GAIN_STATUS_PROVEN,
    GUARDRAIL_STATUS_CLEARED,
    OUTCOME_IMPROVED,
    Verdict,
)
from groningen.v1.watch_pb2 import Recommendation
from groningen.v1.watch_record_pb2 import Tuning, WatchRecord

_REMEMBERED_FLAG_COUNT = 500
_REMEMBERED_EDIT_COUNT = 50


def note_tuning(record: WatchRecord, report: Report, verdict: Verdict, now: datetime) -> str:
    """Gives what came of it, in words; nothing if the new flags must first meet the old."""
    firing, old = record.watch.last_firing, record.tuning
    firing.java_version = verdict.tested.java_version
    if verdict.HasField("estimates"):
        record.warm_start_pipeline_id = verdict.pipeline_id
    new = _tuning_of(record, report, verdict, now)
    if not old.recommendation.flags or record.HasField("failed_release"):
        if not new.recommendation.flags:
            new.recommendation.warning = record.complaints.get(complaints.FAILURE, "")
        return _adopt(record, new, now)
    # Whatever follows, the old flags have now been weighed against today's workload.
    old.metrics.update(firing.metrics)
    old.live_set_bytes = verdict.tested.live_set_bytes
    complaints.note(record, complaints.FLOOR, complaints.of_heap(record, old.live_set_bytes))
    if not new.recommendation.flags:
        return _keep(record, "No better flags were confirmed")
    if complaints.OWN_FLAGS not in record.complaints and are_alike(new.full_flags, old.full_flags):
        return _keep(record, "The same flags won again")
    # With a complaint the old flags are withdrawn, so the new have beaten what the service is on.
    if record.complaints or holds(verdict.tested.baseline_flags, old.recommendation.flags):
        return _adopt(record, new, now)
    record.work.challenger.CopyFrom(new)
    return ""


def note_runoff(record: WatchRecord, report: Report, now: datetime) -> str:
    """Adopt the new flags if they are proven better, and proven to be within every guardrail."""
    new, verdict = deepcopy(record.work.challenger), report.verdict
    record.work.ClearField("challenger")
    if verdict is None:
        has_old_failed = report.failure and report.failure.arm_id == BEFORE
        if has_old_failed and report.failed_probe_flags is None:
            return _adopt(record, new, now)
        return _keep(record, "The new flags couldn't be compared with the recommended ones")
    if verdict.comparison.fault or verdict.comparison.gain_status != GAIN_STATUS_PROVEN:
        return _keep(record, "The new flags didn't beat the recommended ones")
    if any(each.status != GUARDRAIL_STATUS_CLEARED for each in verdict.guardrails):
        return _keep(record, "The new flags weren't shown to be within the guardrails")
    new.previous_flags[:] = record.tuning.full_flags
    return _adopt(record, new, now)


def _tuning_of(record: WatchRecord, report: Report, verdict: Verdict, now: datetime) -> Tuning:
    tuning = Tuning(
        recommendation=Recommendation(verdict=verdict, release=record.watch.last_firing.release),
        full_flags=report.baseline_flags,
        metrics=report.metrics,
        live_set_bytes=verdict.tested.live_set_bytes,
    )
    recommendation, baseline = tuning.recommendation, overlay(verdict.tested.baseline_flags)
    recommendation.tune_time.FromDatetime(now)
    if verdict.outcome == OUTCOME_IMPROVED:
        # The answer replaces the last one, so it repeats what the baseline had from that.
        pasted = [flag for flag in baseline if flag in record.ever_recommended_flags]
        patched = applied_flags(record.sighting.found.container, record.edits)
        recommendation.flags.extend(overlay(pasted, patched, verdict.flags))
        tuning.full_flags[:] = overlay(report.kept_flags, verdict.flags)
        tuning.previous_flags.extend(report.baseline_flags)
    recommendation.environment_name = single_variable(verdict, recommendation.flags)
    return tuning


def _adopt(record: WatchRecord, tuning: Tuning, now: datetime) -> str:
    firing, flags = record.watch.last_firing, tuning.recommendation.flags
    record.tuning.CopyFrom(tuning)
    record.ClearField("confirmed_releases")
    firing.ClearField("metrics")
    firing.metrics.update(tuning.metrics)
    known = [each for each in record.ever_recommended_flags if each not in flags]
    record.ever_recommended_flags[:] = [*known, *flags][-_REMEMBERED_FLAG_COUNT:]
    if not flags and not record.HasField("failed_release"):
        return _keep(record, "No flags were confirmed to beat the service's own")
    for field in ("complaints", "conceded_complaints", "failed_release"):
        record.ClearField(field)
    confirmations.confirm(record, now)
    if not flags:
        return "No other flags were confirmed, so none are recommended."
    if tuning.recommendation.verdict.HasField("workload_change"):
        _remember_edit(record, tuning.recommendation)
    return f"The recommendation is now {' '.join(flags)}."


def _remember_edit(record: WatchRecord, recommendation: Recommendation) -> None:
    verdict = recommendation.verdict
    edit = ContainerEdit(
        flags=recommendation.flags,
        tested=verdict.tested.container,
        resources=verdict.workload_change.after,
        own=without_edits(record.sighting.found.container, record.edits),
    )
    if not record.sighting.found.HasField("container"):
        # An executor of an earlier version doesn't describe it.
        edit.own.resources.CopyFrom(verdict.workload_change.before)
    record.edits.append(edit)
    del record.edits[:-_REMEMBERED_EDIT_COUNT]


def _keep(record: WatchRecord, finding: str) -> str:
    """Leave the tuning as it is. Its complaints stay, and call for no other retune."""
    complaints.note(record, complaints.UNCHECKED, "")
    record.conceded_complaints[:] = sorted(record.complaints)
    if not record.tuning.recommendation.flags:
        return f"{finding}."
    result = "none are recommended" if record.complaints else "the recommendation stays"
    return f"{finding}, so {result}."
