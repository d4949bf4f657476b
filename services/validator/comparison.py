"""Draws a comparison's outcome from its blocks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from groningen.quantities import percent
from groningen.scoring.fitness import log_limit
from groningen.scoring.metrics import change_of, metric_named
from groningen.services.validator.evidence import Evidence
from groningen.services.validator.looks import COMPARISON_EARLY_LEVEL, planned_looks
from groningen.stats.family import adjusted_p_values
from groningen.stats.paired import Differences
from groningen.stats.power import MAX_BLOCK_COUNT, MIN_BLOCK_COUNT, SIGNIFICANCE, blocks_needed
from groningen.v1 import verdict_pb2 as pb
from groningen.v1.validator_pb2 import JudgeComparisonRequest
from groningen.v1.verdict_pb2 import Outcome, Verdict

# A bound is never nearer than the end of the 95% interval that is shown.
_MAX_TAIL = SIGNIFICANCE / 2
# After this many runs with a fault, the comparison doesn't wait for its next look.
_SURE_FAULT_COUNT = 3


@dataclass(frozen=True)
class _Finding:
    """One metric at one look. Its differences are in logarithms, and positive is worse."""

    metric: str
    margin: float
    differences: Differences
    signed_p_value: float
    level: float

    @property
    def limit(self) -> float:
        return log_limit(self.metric, self.margin)

    def may_pass_margin(self, direction: int) -> bool:
        reach = self.differences.margin(min(self.level, _MAX_TAIL))
        return direction * self.differences.mean + reach > self.limit

    @property
    def outcome(self) -> Outcome.ValueType:
        """A change counts if it is proven, is about half the margin or more, and may pass it."""
        direction = 1 if self.signed_p_value > 0 else -1
        is_proven = abs(self.signed_p_value) <= self.level
        is_large = direction * self.differences.mean >= self.limit / 2
        if is_proven and is_large and self.may_pass_margin(direction):
            return pb.OUTCOME_REGRESSED if direction > 0 else pb.OUTCOME_IMPROVED
        is_open = self.may_pass_margin(1) or self.may_pass_margin(-1)
        return pb.OUTCOME_INCONCLUSIVE if is_open else pb.OUTCOME_UNCHANGED

    def deciding_block_count(self, metric_count: int) -> int:
        """For a fresh comparison, if the truth is what these blocks estimate."""
        size, deviation = abs(self.differences.mean), self.differences.deviation
        needs = [blocks_needed(deviation, self.limit - size, level=_MAX_TAIL)]
        if size >= self.limit / 2:
            needs.append(blocks_needed(deviation, size, level=_MAX_TAIL / 2 / metric_count))
        return min(needs)

    def words(self) -> str:
        change = change_of(self.metric, self.differences.mean)
        return f"{metric_named(self.metric).label} {percent(change)}"


def judge_comparison(request: JudgeComparisonRequest) -> Verdict | None:
    """None while the comparison should go on."""
    count, planned = len(request.blocks), request.planned_block_count
    looks = planned_looks(planned, COMPARISON_EARLY_LEVEL)
    must_end = count >= planned or request.out_of_time or request.stopped
    faults = [block.candidate_fault for block in request.blocks if block.candidate_fault]
    if count not in looks and not must_end and len(faults) < _SURE_FAULT_COUNT:
        return None
    verdict = Verdict(block_count=count, planned_block_count=planned)
    # The last look gets all that the earlier ones have left.
    unspent = SIGNIFICANCE - sum(share for at, share in looks.items() if at < count)
    level = verdict.comparison.significance_level = (
        unspent if must_end else looks.get(count, unspent)
    )
    evidence = Evidence(request.scoring, request.blocks, SIGNIFICANCE) if count > 1 else None
    findings = _findings(evidence, request, level) if evidence else []
    # Whoever stops it may have seen the trials, which no planned look allows for.
    may_decide = count >= MIN_BLOCK_COUNT and (count in looks or must_end) and not request.stopped
    if faults:
        verdict.outcome, verdict.comparison.fault = pb.OUTCOME_REGRESSED, faults[0]
        verdict.reason = (
            f"In {len(faults)} of {count} runs of the arm after, {faults[0].rstrip('.')}. "
            "So it may have done less work than the arm before."
        )
    elif may_decide and (decision := _decision(findings)):
        verdict.outcome, verdict.reason = decision[0], f"Over {count} blocks, {decision[1]}."
    elif must_end:
        verdict.outcome, verdict.reason = pb.OUTCOME_INCONCLUSIVE, _doubts(request, findings)
        needs = [each.deciding_block_count(len(findings)) for each in _open(findings)]
        least = planned if count < planned else math.ceil(1.2 * count)
        verdict.deciding_block_count = min(max([least, *needs]), MAX_BLOCK_COUNT)
    else:
        return None
    if evidence:
        _add_figures(verdict, evidence, findings, may_decide)
    return verdict


def _findings(evidence: Evidence, request: JudgeComparisonRequest, level: float) -> list[_Finding]:
    names = [name for name in evidence.shared_metrics() if name in request.margins]
    changes = list(map(evidence.changes, names))
    p_values = adjusted_p_values([each.values for each in changes]) if names else []
    return [
        _Finding(name, request.margins[name], differences, p_value, level)
        for name, differences, p_value in zip(names, changes, p_values, strict=True)
    ]


def _with(outcome: int, findings: Sequence[_Finding]) -> list[_Finding]:
    """The furthest beyond its margin first."""
    found = [each for each in findings if each.outcome == outcome]
    return sorted(found, key=lambda each: -abs(each.differences.mean) / each.limit)


def _open(findings: Sequence[_Finding]) -> list[_Finding]:
    undecided = _with(pb.OUTCOME_INCONCLUSIVE, findings)
    if _with(pb.OUTCOME_IMPROVED, findings):
        return [each for each in undecided if each.may_pass_margin(1)]
    return undecided


def _listed(findings: Sequence[_Finding]) -> str:
    return ", ".join(each.words() for each in findings)


def _decision(findings: Sequence[_Finding]) -> tuple[Outcome.ValueType, str] | None:
    if worse := _with(pb.OUTCOME_REGRESSED, findings):
        return pb.OUTCOME_REGRESSED, f"it got worse: {_listed(worse)}"
    if _open(findings) or not findings:
        return None
    if better := _with(pb.OUTCOME_IMPROVED, findings):
        return pb.OUTCOME_IMPROVED, f"it got better, and in nothing worse: {_listed(better)}"
    margins = (f"{metric_named(each.metric).label} {100 * each.margin:g}%" for each in findings)
    return pb.OUTCOME_UNCHANGED, f"each metric stayed within its margin: {', '.join(margins)}"


def _doubts(request: JudgeComparisonRequest, findings: Sequence[_Finding]) -> str:
    count, planned = len(request.blocks), request.planned_block_count
    cause = "It was stopped" if request.stopped else "Time ran out"
    if request.stopped or count < MIN_BLOCK_COUNT:
        return f"{cause} after {count} of {planned} blocks, so nothing is proven."
    if not findings:
        return "No metric that has a margin was measured in every run."
    opening = f"Over {count} blocks, no regression is proven"
    if count < planned:
        opening = f"{cause} after {count} of {planned} blocks. No regression is proven"
    doubts = _open(findings)
    if not any(each.may_pass_margin(1) for each in doubts):
        return f"{opening}, and nothing is worse by its margin. May be better: {_listed(doubts)}."
    gains = _listed(_with(pb.OUTCOME_IMPROVED, findings))
    return f"{opening}, but noise leaves these open: {_listed(doubts)}." + (
        gains and f" These are better: {gains}."
    )


def _add_figures(
    verdict: Verdict, evidence: Evidence, findings: Sequence[_Finding], may_decide: bool
) -> None:
    verdict.gain.CopyFrom(evidence.gain())
    verdict.guardrails.extend(evidence.guardrails())
    by_name = {each.metric: each for each in findings}
    for row in evidence.metric_changes(always=by_name):
        if finding := by_name.get(row.metric):
            row.outcome = finding.outcome if may_decide else pb.OUTCOME_INCONCLUSIVE
            row.margin, row.adjusted_p_value = finding.margin, abs(finding.signed_p_value)
        verdict.metrics.append(row)
