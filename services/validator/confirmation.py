"""Draws the outcome from the confirmation blocks, and from nothing else."""

from groningen.formatting.headline import headline
from groningen.scoring.fitness import MIN_GAIN
from groningen.scoring.metrics import allowed_change, metric_named
from groningen.services.validator.evidence import Evidence
from groningen.services.validator.looks import planned_looks
from groningen.stats.power import SIGNIFICANCE
from groningen.v1 import verdict_pb2 as pb
from groningen.v1.validator_pb2 import JudgeConfirmationRequest
from groningen.v1.verdict_pb2 import GuardrailCheck, Outcome, Verdict

Decision = tuple[Outcome.ValueType, str]


def judge_confirmation(request: JudgeConfirmationRequest) -> Verdict | None:
    """None while the confirmation should go on."""
    count, planned = len(request.blocks), request.planned_block_count
    level = planned_looks(planned).get(count)
    is_cut_short = request.out_of_time or request.stopped or bool(request.candidate_failure)
    must_end = count >= planned or is_cut_short
    if level is None and not must_end:
        return None

    verdict = Verdict(block_count=count, planned_block_count=planned)
    evidence = (
        Evidence(request.scoring, request.blocks, level or SIGNIFICANCE) if count > 1 else None
    )
    if evidence:
        verdict.gain.CopyFrom(evidence.gain())
        verdict.guardrails.extend(evidence.guardrails())
        verdict.detectable_gain = evidence.detectable_gain()
        verdict.metrics.extend(evidence.metric_changes())

    decision: Decision | None = None
    if request.candidate_failure:
        decision = (
            pb.OUTCOME_KEEP_CURRENT,
            f"The candidate failed when run again ({request.candidate_failure}).",
        )
    elif evidence and level:
        decision = _at_a_look(verdict, evidence)
    if decision is None and must_end:
        decision = (
            _at_the_end(verdict) if count >= planned else _cut_short(verdict, request.stopped)
        )
    if decision is None:
        return None

    verdict.outcome, verdict.reason = decision
    if evidence and not request.candidate_failure:
        opening = "the best candidate: " * (verdict.outcome == pb.OUTCOME_KEEP_CURRENT)
        lead = opening + headline(verdict, request.scoring)
        verdict.reason = f"{lead[:1].upper()}{lead[1:]}. {verdict.reason}"
    if verdict.outcome == pb.OUTCOME_UNCONFIRMED:
        verdict.deciding_block_count = evidence.deciding_block_count() if evidence else planned
    return verdict


def _is_proven(gain: pb.Gain) -> bool:
    return gain.p_value <= gain.significance_level and gain.change >= MIN_GAIN


def _with_status(verdict: Verdict, status: int) -> list[GuardrailCheck]:
    return [check for check in verdict.guardrails if check.status == status]


def _at_a_look(verdict: Verdict, evidence: Evidence) -> Decision | None:
    """The outcome, if more blocks couldn't change it."""
    for check in _with_status(verdict, pb.GUARDRAIL_STATUS_BROKEN):
        return pb.OUTCOME_KEEP_CURRENT, (
            f"The candidate changed {metric_named(check.metric).label} by {check.change:+.1%}, "
            f"beyond the guardrail of {allowed_change(check.metric, check.max_worsening)}."
        )
    if _is_proven(verdict.gain) and not _with_status(verdict, pb.GUARDRAIL_STATUS_OPEN):
        return pb.OUTCOME_IMPROVED, f"{_proven_words(verdict)}, and every guardrail holds."
    return _no_gain(verdict) if evidence.most_gain() < MIN_GAIN else None


def _at_the_end(verdict: Verdict) -> Decision:
    if not _is_proven(verdict.gain):
        return _no_gain(verdict)
    doubts = " and ".join(
        f"{metric_named(check.metric).label} changed by {check.change:+.1%} and may be as much as "
        f"{check.worst_change:+.1%} (its one-sided bound), where "
        f"{allowed_change(check.metric, check.max_worsening)} is allowed"
        for check in _with_status(verdict, pb.GUARDRAIL_STATUS_OPEN)
    )
    return (
        pb.OUTCOME_UNCONFIRMED,
        f"{_proven_words(verdict)}, but noise leaves a guardrail open: {doubts}.",
    )


def _cut_short(verdict: Verdict, was_stopped: bool) -> Decision:
    cause = "It was stopped" if was_stopped else "Time ran out"
    stopped = f"{cause} after {verdict.block_count} of {verdict.planned_block_count} blocks"
    broken = _with_status(verdict, pb.GUARDRAIL_STATUS_BROKEN)
    if verdict.HasField("gain") and (verdict.gain.change < MIN_GAIN or broken):
        return pb.OUTCOME_KEEP_CURRENT, f"{stopped}, which showed no gain within the guardrails."
    return pb.OUTCOME_UNCONFIRMED, f"{stopped}, so neither the gain nor the guardrails are proven."


def _proven_words(verdict: Verdict) -> str:
    return f"{verdict.block_count} fresh blocks prove the gain"


def _no_gain(verdict: Verdict) -> Decision:
    return pb.OUTCOME_KEEP_CURRENT, (
        f"No gain of {MIN_GAIN:.0%} or more was proven in {verdict.block_count} fresh blocks."
    )
