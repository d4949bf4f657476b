"""Updates a watch's record with the result of a check of its flags, or of a new release."""

from groningen.config.comparisons import AFTER, BEFORE
from groningen.reasons import make_reason, reason_in, set_reason, verbatim
from groningen.services.console.watcher import problems
from groningen.services.console.watcher.flag_sets import includes
from groningen.services.console.watcher.reports import Report
from groningen.v1 import watch_pb2 as pb
from groningen.v1.pipeline_pb2 import Failure
from groningen.v1.reason_pb2 import Reason
from groningen.v1.verdict_pb2 import Verdict
from groningen.v1.watch_pb2 import Question
from groningen.v1.watch_record_pb2 import WatchRecord

# The kind of problem that each comparison with other flags can find.
_PROBLEM_KINDS = {
    pb.QUESTION_PREVIOUS_FLAGS: problems.PREVIOUS,
    pb.QUESTION_DEFAULT_FLAGS: problems.DEFAULTS,
}


def apply_verdict(
    record: WatchRecord, question: Question.ValueType, report: Report, verdict: Verdict
) -> None:
    """Record the metrics, the drift and any problems that a finished comparison shows."""
    watch_run, tuning, arms = record.watch.last_firing, record.tuning, verdict.comparison
    watch_run.java_version = arms.after.java_version
    watch_run.metrics.update(report.metrics)
    record.ClearField("failed_release")
    problems.set_problem(record, problems.FAILURE, None)
    problems.set_problem(record, problems.UNCHECKED, None)
    # If the tuning's runs didn't show a metric, its drift is measured from this check.
    tuning.metrics.update(report.metrics | dict(tuning.metrics))
    max_drift = record.work.config.max_drift
    drift = problems.drift_between(tuning.metrics, report.metrics, max_drift)
    set_reason(record.work, "drift", drift)
    live_set = problems.live_set_now(record, report.metrics, arms.after.live_set_bytes)
    problems.set_problem(record, problems.FLOOR, problems.heap_below_floor(record, live_set))
    if question != pb.QUESTION_REGRESSION:
        added = problems.untested_own_flags(record, verdict.tested.baseline_flags)
        problems.set_problem(record, problems.OWN_FLAGS, added)
    if question in _PROBLEM_KINDS:
        problems.set_problem(
            record, _PROBLEM_KINDS[question], _comparison_problem(record, question, verdict)
        )


def apply_failure(
    record: WatchRecord, question: Question.ValueType, report: Report, failure: Failure
) -> bool:
    """Withdraw the flags if they made a check fail. Return whether the watch run can go on."""
    flags, probed = record.tuning.recommendation.flags, report.failed_probe_flags
    if question == pb.QUESTION_REGRESSION and failure.arm_id != AFTER:
        return True
    if probed is not None:
        # A retune would start from the same command, so it would fail too.
        if includes(probed, flags):
            _withdraw(record, reason_in(failure, "message"))
        return False
    if failure.arm_id == BEFORE and question in _PROBLEM_KINDS:
        problems.set_problem(record, _PROBLEM_KINDS[question], None)
        return True
    if failure.arm_id and flags:
        _withdraw(record, reason_in(failure, "message"))
        return True
    return False


def apply_fault(record: WatchRecord, verdict: Verdict) -> None:
    """Withdraw the flags because only runs with them failed the owner's check or lost a thread."""
    if record.tuning.recommendation.flags:
        _withdraw(record, verbatim(verdict.comparison.fault))


def _comparison_problem(
    record: WatchRecord, question: Question.ValueType, verdict: Verdict
) -> Reason | None:
    """Return the problem, if any, that a comparison with the previous or default flags shows."""
    tuning = record.tuning
    flags, is_default = tuning.recommendation.flags, question == pb.QUESTION_DEFAULT_FLAGS
    if not flags:
        # No gain was claimed for the owner's flags, so only a loss is a problem.
        return problems.lost_gain(verdict, is_default, claims_gain=False)
    if includes(verdict.comparison.before.flags, flags):
        # Both arms ran our flags, as they can't be removed from a start script or an argument file.
        return None
    # Guardrails were promised only against the JVM that the flags beat.
    has_guardrails = not (is_default and tuning.previous_flags)
    broken = problems.broken_guardrails(verdict, is_default) if has_guardrails else None
    return problems.lost_gain(verdict, is_default) or broken


def _withdraw(record: WatchRecord, cause: Reason | None) -> None:
    watch_run = record.watch.last_firing
    record.failed_release.CopyFrom(watch_run.release)
    watch_run.ClearField("metrics")
    record.ClearField("problems")
    flags, release = record.tuning.recommendation.flags, watch_run.release.name
    problem = make_reason("WATCH_FLAGS_FAIL", flags=flags, release=release, cause=cause)
    problems.set_problem(record, problems.FAILURE, problem)
