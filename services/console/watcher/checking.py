"""What a check of the recommended flags, or a comparison of releases, means for a watch."""

from groningen.config.comparisons import AFTER, BEFORE
from groningen.services.console.watcher import complaints
from groningen.services.console.watcher.flag_sets import holds
from groningen.services.console.watcher.reports import Report
from groningen.v1 import watch_pb2 as pb
from groningen.v1.pipeline_pb2 import Failure
from groningen.v1.verdict_pb2 import Verdict
from groningen.v1.watch_pb2 import Question
from groningen.v1.watch_record_pb2 import WatchRecord

_RIVALS = {
    pb.QUESTION_PREVIOUS_FLAGS: (complaints.PREVIOUS, "the previous ones"),
    pb.QUESTION_DEFAULT_FLAGS: (complaints.DEFAULTS, "the JVM's defaults"),
}


def note_verdict(
    record: WatchRecord, question: Question.ValueType, report: Report, verdict: Verdict
) -> None:
    firing, tuning, arms = record.watch.last_firing, record.tuning, verdict.comparison
    firing.java_version = arms.after.java_version
    firing.metrics.update(report.metrics)
    record.ClearField("failed_release")
    complaints.note(record, complaints.FAILURE, "")
    complaints.note(record, complaints.UNCHECKED, "")
    # A figure that the tuning's runs didn't show starts from here.
    tuning.metrics.update(report.metrics | dict(tuning.metrics))
    max_drift = record.work.config.max_drift
    record.work.drift = complaints.of_drift(tuning.metrics, report.metrics, max_drift)
    live_set = complaints.live_set_now(record, report.metrics, arms.after.live_set_bytes)
    complaints.note(record, complaints.FLOOR, complaints.of_heap(record, live_set))
    if question != pb.QUESTION_REGRESSION:
        added = complaints.of_own_flags(record, verdict.tested.baseline_flags)
        complaints.note(record, complaints.OWN_FLAGS, added)
    if question in _RIVALS:
        kind, rival = _RIVALS[question]
        complaints.note(record, kind, _against(rival, record, question, verdict))


def note_failure(
    record: WatchRecord, question: Question.ValueType, report: Report, failure: Failure
) -> bool:
    """Whether the firing can go on."""
    flags, probed = record.tuning.recommendation.flags, report.failed_probe_flags
    if question == pb.QUESTION_REGRESSION and failure.arm_id != AFTER:
        return True
    if probed is not None:
        # A retune starts from that same command, so it would fail too.
        if holds(probed, flags):
            _withdraw(record, failure)
        return False
    if failure.arm_id == BEFORE and question in _RIVALS:
        complaints.note(record, _RIVALS[question][0], "")
        return True
    if failure.arm_id and flags:
        _withdraw(record, failure)
        return True
    return False


def note_fault(record: WatchRecord, verdict: Verdict) -> None:
    """Withdraw the flags, as only runs on them failed the owner's check or lost a thread."""
    if record.tuning.recommendation.flags:
        _withdraw(record, Failure(message=verdict.comparison.fault))


def _against(
    rival: str, record: WatchRecord, question: Question.ValueType, verdict: Verdict
) -> str:
    tuning = record.tuning
    flags = tuning.recommendation.flags
    if not flags:
        # Nobody has claimed a gain for the owner's own.
        return complaints.of_gain(verdict, rival, claims_gain=False)
    is_default = question == pb.QUESTION_DEFAULT_FLAGS
    if holds(verdict.comparison.before.flags, flags):
        # They are in a start script or an argument file, from which they can't be dropped.
        return ""
    # Guardrails were promised only against the JVM that the flags beat.
    has_guardrails = not (is_default and tuning.previous_flags)
    broken = complaints.of_guardrails(verdict, rival) if has_guardrails else ""
    return complaints.of_gain(verdict, rival) or broken


def _withdraw(record: WatchRecord, failure: Failure) -> None:
    firing = record.watch.last_firing
    record.failed_release.CopyFrom(firing.release)
    firing.ClearField("metrics")
    record.ClearField("complaints")
    record.complaints[complaints.FAILURE] = (
        f"The flags {' '.join(record.tuning.recommendation.flags)} are withdrawn, as they fail on "
        f"release {firing.release.name}: {failure.message.splitlines()[0].rstrip('.')}."
    )
