"""Gives the reason for each of the judge's decisions."""

from collections.abc import Sequence

from groningen.formatting.headline import headline
from groningen.quantities import percent
from groningen.scoring.metrics import allowed_change, metric_named
from groningen.services.validator.findings import Claim, Finding, Status, undecided, with_status
from groningen.stats.power import MIN_BLOCK_COUNT
from groningen.v1.validator_pb2 import JudgeRequest
from groningen.v1.verdict_pb2 import Verdict


class Explainer:
    def __init__(self, request: JudgeRequest, findings: list[Finding], figures: Verdict) -> None:
        self._request, self._findings, self._figures = request, findings, figures
        self._count, self._planned = figures.block_count, figures.planned_block_count
        self._claims_gain = request.hypothesis.HasField("min_gain")
        cause = "It was stopped" if request.stopped else "Time ran out"
        self._cut_short = f"{cause} after {self._count} of {self._planned} blocks"

    def refuted(self) -> str:
        refuted = with_status(self._findings, Status.REFUTED)
        first = refuted[0]
        if first.claim == Claim.MARGIN:
            return f"Over {self._count} blocks, it got worse: {_listed(refuted)}."
        text = f"No gain of {first.limit:.0%} or more was proven in {self._count} fresh blocks."
        if first.claim == Claim.GUARDRAIL:
            text = (
                f"The candidate changed {metric_named(first.metric).label} by {first.change:+.1%}, "
                f"beyond the guardrail of {allowed_change(first.metric, first.limit)}."
            )
        return self._led(text, "the best candidate: ")

    def unpromising(self) -> str:
        text = f"{self._cut_short}, which showed no gain within the guardrails."
        return self._led(text, "the best candidate: ")

    def proven(self) -> str:
        if self._claims_gain:
            return self._led(
                f"{self._count} fresh blocks prove the gain, and every guardrail holds."
            )
        opening = f"Over {self._count} blocks"
        if better := with_status(self._findings, Status.BETTER):
            return f"{opening}, it got better, and in nothing worse: {_listed(better)}."
        margins = (f"{metric_named(e.metric).label} {100 * e.limit:g}%" for e in self._findings)
        return f"{opening}, each metric stayed within its margin: {', '.join(margins)}."

    def undecided(self) -> str:
        doubts, is_cut_short = undecided(self._findings), self._count < self._planned
        if self._claims_gain and is_cut_short:
            return self._led(
                f"{self._cut_short}, so neither the gain nor the guardrails are proven."
            )
        if self._claims_gain:
            text = " and ".join(
                f"{metric_named(e.metric).label} changed by {e.change:+.1%} and may be as much as "
                f"{e.worst_change:+.1%} (its one-sided bound), where "
                f"{allowed_change(e.metric, e.limit)} is allowed"
                for e in doubts
            )
            return self._led(
                f"{self._count} fresh blocks prove the gain, but noise leaves a guardrail open: "
                f"{text}."
            )
        if self._request.stopped or self._count < MIN_BLOCK_COUNT:
            return f"{self._cut_short}, so nothing is proven."
        if not self._findings:
            return "No metric that has a margin was measured in every run."
        opening = f"Over {self._count} blocks, no regression is proven"
        if is_cut_short:
            opening = f"{self._cut_short}. No regression is proven"
        if not any(each.may_be_worse for each in doubts):
            return (
                f"{opening}, and nothing is worse by its margin. May be better: {_listed(doubts)}."
            )
        gains = _listed(with_status(self._findings, Status.BETTER))
        return f"{opening}, but noise leaves these open: {_listed(doubts)}." + (
            gains and f" These are better: {gains}."
        )

    def _led(self, text: str, opening: str = "") -> str:
        if not self._findings:
            return text
        lead = opening + headline(self._figures, self._request.hypothesis.scoring)
        return f"{lead[:1].upper()}{lead[1:]}. {text}"


def unmeasured(metrics: Sequence[str]) -> str:
    return f" Not every run showed {' or '.join(metrics)}, so its margin is untested."


def _listed(findings: Sequence[Finding]) -> str:
    return ", ".join(f"{metric_named(e.metric).label} {percent(e.change)}" for e in findings)
