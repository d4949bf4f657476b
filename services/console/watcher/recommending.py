"""What a tuning means for the recommendation. Only confirmed flags ever enter it."""

from datetime import datetime

from groningen.config.comparisons import BEFORE
from groningen.delivery.forms import single_variable
from groningen.scoring.fitness import MIN_GAIN
from groningen.services.console.watcher import complaints
from groningen.services.console.watcher.flag_sets import are_alike, holds, overlay
from groningen.services.console.watcher.reports import Report
from groningen.v1.verdict_pb2 import OUTCOME_IMPROVED, Verdict
from groningen.v1.watch_pb2 import Recommendation
from groningen.v1.watch_record_pb2 import Tuning, WatchRecord

_REMEMBERED_FLAG_COUNT = 500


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
        return _adopt(record, new)
    # Whatever follows, the old flags have now been weighed against today's workload.
    old.metrics.update(firing.metrics)
    old.live_set_bytes = verdict.tested.live_set_bytes
    complaints.note(record, complaints.FLOOR, complaints.of_heap(record, old.live_set_bytes))
    if not new.recommendation.flags:
        return _keep(record, "No better flags were confirmed")
    if complaints.OWN_FLAGS in record.complaints:
        return _adopt(record, new)
    if are_alike(new.full_flags, old.full_flags):
        return _keep(record, "The same flags won again")
    was_baseline = holds(verdict.tested.baseline_flags, old.recommendation.flags)
    if was_baseline or complaints.FLOOR in record.complaints:
        return _adopt(record, new)
    record.work.challenger.CopyFrom(new)
    return ""


def note_runoff(record: WatchRecord, report: Report) -> str:
    """Sound flags give way only to proven better ones, and flags in doubt to any but worse."""
    new, verdict = Tuning(), report.verdict
    new.CopyFrom(record.work.challenger)
    record.work.ClearField("challenger")
    if verdict is None:
        has_old_failed = report.failure and report.failure.arm_id == BEFORE
        if has_old_failed and report.failed_probe_flags is None:
            return _adopt(record, new)
        return _keep(record, "The new flags couldn't be compared with the recommended ones")
    gain, is_within_guardrails = verdict.gain, not complaints.broken_guardrail(verdict)
    if gain.low > 0 and gain.change >= MIN_GAIN and is_within_guardrails:
        new.previous_flags[:] = record.tuning.full_flags
        return _adopt(record, new)
    if record.complaints and gain.high >= 0:
        return _adopt(record, new)
    return _keep(record, "The new flags didn't beat the recommended ones")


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
        recommendation.flags.extend(overlay(pasted, verdict.flags))
        tuning.full_flags[:] = overlay(report.kept_flags, verdict.flags)
        tuning.previous_flags.extend(report.baseline_flags)
    recommendation.environment_name = single_variable(verdict, recommendation.flags)
    return tuning


def _adopt(record: WatchRecord, tuning: Tuning) -> str:
    firing, flags = record.watch.last_firing, tuning.recommendation.flags
    record.tuning.CopyFrom(tuning)
    firing.ClearField("metrics")
    firing.metrics.update(tuning.metrics)
    known = [each for each in record.ever_recommended_flags if each not in flags]
    record.ever_recommended_flags[:] = [*known, *flags][-_REMEMBERED_FLAG_COUNT:]
    if not flags and not record.HasField("failed_release"):
        return _keep(record, "No flags were confirmed to beat the service's own", "")
    for field in ("complaints", "conceded_complaints", "failed_release"):
        record.ClearField(field)
    if not flags:
        return "No other flags were confirmed, so none are recommended."
    return f"The recommendation is now {' '.join(flags)}."


def _keep(record: WatchRecord, finding: str, result: str = ", so the recommendation stays") -> str:
    """Its complaints stay as warnings."""
    complaints.note(record, complaints.UNCHECKED, "")
    record.conceded_complaints[:] = sorted(record.complaints)
    return f"{finding}{result}."
