"""Builds the reason for each of the judge's decisions from its findings."""

from groningen.reasons import make_reason, sentences
from groningen.scoring.fitness import log_limits, measures_of, weights_of
from groningen.scoring.metrics import metric_named
from groningen.services.validator.claims import Claim, Finding, Status, undecided, with_status
from groningen.stats.power import MIN_BLOCK_COUNT
from groningen.v1.reason_pb2 import Reason
from groningen.v1.validator_pb2 import JudgeRequest
from groningen.v1.verdict_pb2 import Verdict


class Explainer:
    """Gives the reason for a decision. It has one method for each way in which a test can end."""

    def __init__(self, request: JudgeRequest, findings: list[Finding], figures: Verdict) -> None:
        self._request, self._findings, self._figures = request, findings, figures
        self._count = figures.block_count
        self._claims_gain = request.hypothesis.HasField("min_gain")
        self._cut_short = make_reason(
            "CUT_SHORT",
            stopped=request.stopped,
            block_count=self._count,
            planned_block_count=figures.planned_block_count,
        )

    def refuted(self) -> Reason:
        refuted = with_status(self._findings, Status.REFUTED)
        first = refuted[0]
        if first.claim == Claim.MARGIN:
            return make_reason("METRICS_WORSE", block_count=self._count, changes=_changes(refuted))
        reason = make_reason("GAIN_NOT_PROVEN", min_gain=first.limit, block_count=self._count)
        if first.claim == Claim.GUARDRAIL:
            reason = make_reason(
                "GUARDRAIL_BROKEN",
                metric=first.metric,
                change=first.change,
                max_worsening=first.limit,
            )
        return self._with_headline(reason, is_rejected=True)

    def unpromising(self) -> Reason:
        reason = make_reason("GAIN_NOT_SEEN", cut_short=self._cut_short)
        return self._with_headline(reason, is_rejected=True)

    def proven(self) -> Reason:
        if self._claims_gain:
            return self._with_headline(make_reason("GAIN_PROVEN", block_count=self._count))
        if better := with_status(self._findings, Status.BETTER):
            return make_reason("METRICS_BETTER", block_count=self._count, changes=_changes(better))
        margins = [
            make_reason("METRIC_MARGIN", metric=e.metric, margin=e.limit) for e in self._findings
        ]
        return make_reason("METRICS_UNCHANGED", block_count=self._count, margins=margins)

    def undecided(self) -> Reason:
        still_open = undecided(self._findings)
        plan, request = self._request.hypothesis.looks, self._request
        has_no_blocks = request.HasField("spare_block_count") and not request.spare_block_count
        is_cut_short = self._count < plan.block_count and (request.stopped or has_no_blocks)
        if self._claims_gain and (request.stopped or self._count < plan.first_block_count):
            return self._with_headline(make_reason("GAIN_UNTESTED", cut_short=self._cut_short))
        if self._claims_gain:
            reason = make_reason("GAIN_OPEN", block_count=self._count)
            if with_status(self._findings, Status.BETTER):
                bounds = list(map(_bound, still_open))
                reason = make_reason("GUARDRAIL_OPEN", block_count=self._count, bounds=bounds)
            cause = make_reason("SENTENCE", text=self._cut_short) if is_cut_short else None
            return self._with_headline(sentences(cause, reason))
        if self._request.stopped or self._count < MIN_BLOCK_COUNT:
            return make_reason("METRICS_UNTESTED", cut_short=self._cut_short)
        if not self._findings:
            return make_reason("NO_METRIC_MEASURED")
        return make_reason(
            "METRICS_OPEN",
            block_count=self._count,
            cut_short=self._cut_short if is_cut_short else None,
            may_be_worse=any(each.may_be_worse for each in still_open),
            undecided=_changes(still_open),
            better=_changes(with_status(self._findings, Status.BETTER)),
        )

    def _with_headline(self, reason: Reason, is_rejected: bool = False) -> Reason:
        """Return the reason, preceded by the changes in the scored metrics, the best first."""
        scoring = self._request.hypothesis.scoring
        scored = {*weights_of(scoring), *measures_of(scoring)[1:], *log_limits(scoring)}
        rows = [row for row in self._figures.metrics if row.metric in scored]
        rows.sort(key=lambda e: (e.low * e.high <= 0, metric_named(e.metric).sign * e.change))
        changes = [
            make_reason(
                "METRIC_ESTIMATE",
                metric=row.metric,
                baseline=row.baseline,
                candidate=row.candidate,
                low=row.low,
                high=row.high,
            )
            for row in rows
            if row.baseline or row.candidate
        ]
        headline = make_reason("HEADLINE", changes=changes, is_rejected=is_rejected)
        return sentences(headline if changes else None, reason)


def _changes(findings: list[Finding]) -> list[Reason]:
    return [make_reason("METRIC_CHANGE", metric=e.metric, change=e.change) for e in findings]


def _bound(guardrail: Finding) -> Reason:
    return make_reason(
        "GUARDRAIL_BOUND",
        metric=guardrail.metric,
        change=guardrail.change,
        worst_change=guardrail.worst_change,
        max_worsening=guardrail.limit,
    )
