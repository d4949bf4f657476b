"""Builds a comparison's request to the judge, and describes the arms in its verdict."""

import statistics
from collections.abc import Iterator

from groningen.config.comparisons import AFTER, ARM_IDS, BEFORE, arm_of, margins_of
from groningen.hotspot.collectors import collector_name
from groningen.hotspot.flags import merged_settings
from groningen.reasons import make_reason, sentences
from groningen.scoring.fitness import THROUGHPUT
from groningen.scoring.live_set import keeps_growing, largest_live_set
from groningen.scoring.measuring import gc_work
from groningen.scoring.metrics import GC_METRICS, LIVE_SET, PAUSE_TOTAL, Metrics
from groningen.scoring.same_work import new_exception, new_redirect_share
from groningen.services.console.conductor.block_metrics import complete_blocks
from groningen.services.console.conductor.state import GroupState
from groningen.sizes import MIB
from groningen.stats.power import MIN_BLOCK_COUNT, SIGNIFICANCE
from groningen.v1.config_pb2 import ScoringConfig
from groningen.v1.gc_pb2 import GcSummary
from groningen.v1.reason_pb2 import Reason
from groningen.v1.trial_pb2 import Trial
from groningen.v1.validator_pb2 import (
    Hypothesis,
    JudgeRequest,
    JudgeResponse,
    LookPlan,
)
from groningen.v1.verdict_pb2 import (
    OUTCOME_INCONCLUSIVE,
    OUTCOME_REGRESSED,
    Comparison,
    MetricChange,
    TestedArm,
    Verdict,
)

_MAX_FAULT_COUNT = 2
_NOTABLE_CHANGE = 0.10
# A unified log gives sizes in whole megabytes, and G1 works in whole regions.
_LIVE_SET_RESOLUTION = 4 * MIB


def hypothesis(scoring: ScoringConfig, block_count: int, margins: Metrics) -> Hypothesis:
    """Return the hypothesis that no metric of the "after" arm is worse by more than its margin."""
    return Hypothesis(
        scoring=scoring,
        margins=margins,
        looks=LookPlan(
            first_block_count=MIN_BLOCK_COUNT,
            block_count=block_count,
            significance=SIGNIFICANCE,
            max_fault_count=_MAX_FAULT_COUNT,
        ),
        rejected_outcome=OUTCOME_REGRESSED,
        undecided_outcome=OUTCOME_INCONCLUSIVE,
    )


def judge_request(state: GroupState, spare_block_count: int) -> JudgeRequest:
    """Build the request to judge the comparison's complete blocks."""
    blocks = complete_blocks(state.config, state.measured_trials(), ARM_IDS, _metrics_of)
    margins = margins_of(state.config, _have_like_jvms(state))
    live_sets = [size for each in blocks if (size := each.baseline.get(LIVE_SET))]
    if LIVE_SET in margins and live_sets:
        coarsest = round(_LIVE_SET_RESOLUTION / statistics.median(live_sets), 2)
        margins[LIVE_SET] = max(margins[LIVE_SET], coarsest)
    request = JudgeRequest(
        hypothesis=hypothesis(state.config.scoring, state.config.comparison.block_count, margins),
        blocks=blocks,
        spare_block_count=spare_block_count,
        stopped=state.is_stopping,
    )
    request.hypothesis.required_metrics.extend(filter(_expected(state).__contains__, margins))
    if faults := _faults(state):
        request.fault_count = len(faults)
        fault = make_reason(
            "ARM_AFTER_FAULTY",
            fault_count=len(faults),
            block_count=len(request.blocks),
            fault=faults[0],
        )
        request.fault.CopyFrom(fault)
    return request


def completed(state: GroupState, judged: JudgeResponse) -> Verdict:
    """Return the judge's verdict with a description of both arms and of what was tested."""
    verdict = judged.verdict
    verdict.comparison.CopyFrom(
        Comparison(
            before=_tested(state, BEFORE),
            after=_tested(state, AFTER),
            coded_collector_changes=_collector_changes(state, verdict),
            significance_level=judged.significance_level,
            gain_status=judged.gain_status,
            fault=next(iter(_faults(state)), ""),
        )
    )
    if line := _fixed_exception(state):
        remark = make_reason("ARM_BEFORE_LOST_THREAD", exception=line)
        verdict.coded_reason.CopyFrom(sentences(verdict.coded_reason, remark))
    return verdict


def _metrics_of(trial: Trial) -> Metrics:
    return gc_work(trial) | dict(trial.validity.metrics)


def _faults(state: GroupState) -> list[str]:
    """List the "after" arm's failed checks, new exceptions and redirects, in complete blocks."""
    before = [each.execution for each in state.trials if each.arm_id == BEFORE]
    paired = {each.block_number for each in _trials_of(state, BEFORE)}
    faults = []
    for run in (e.execution for e in _trials_of(state, AFTER) if e.block_number in paired):
        if run.work.check_failure:
            faults.append(run.work.check_failure)
        elif line := new_exception(before, run):
            faults.append(f"a thread died: {line}")
        elif share := new_redirect_share(before, run):
            faults.append(f"{share:.0%} of the replies were redirects")
    return faults


def _fixed_exception(state: GroupState) -> str:
    """Return an uncaught exception that only the "before" arm had, or ""."""
    after = [each.execution for each in state.trials if each.arm_id == AFTER]
    lines = (new_exception(after, each.execution) for each in _trials_of(state, BEFORE))
    return next(filter(None, lines), "")


def _expected(state: GroupState) -> set[str]:
    """Return the metrics that every run must have: any with a given margin, and the "before" arm's.

    Metrics from the GC log count only if given a margin, as a run with no collection has none.
    """
    named = {each.metric for each in state.config.comparison.margins}
    shown = {name for each in _trials_of(state, BEFORE) for name in each.validity.metrics}
    return (named | (shown - GC_METRICS.keys())) - {THROUGHPUT}


def _trials_of(state: GroupState, arm_id: str) -> list[Trial]:
    return [trial for trial in state.measured_trials() if trial.arm_id == arm_id]


def _logs_of(state: GroupState, arm_id: str) -> list[GcSummary]:
    return [log for trial in _trials_of(state, arm_id) for log in trial.gc_summaries.values()]


def _flags_of(state: GroupState, arm_id: str) -> list[str]:
    """Return all flags that an arm's JVM got: the arm's, and the command's that weren't dropped."""
    args, profile = state.arms[arm_id].args, state.arms[arm_id].profile
    kept = list(profile.owner_flags)
    for trial in _trials_of(state, arm_id)[:1] if args.drop_owner_flags else ():
        kept = [flag for run in trial.execution.runs if run.tuned for flag in run.flags]
    return list(dict.fromkeys([*(flag for flag in kept if flag not in args.flags), *args.flags]))


def _have_like_jvms(state: GroupState) -> bool:
    before, after = (
        (state.arms[each].profile.version, merged_settings(_flags_of(state, each)))
        for each in ARM_IDS
    )
    return before == after


def _tested(state: GroupState, arm_id: str) -> TestedArm:
    profile = state.arms[arm_id].profile
    return TestedArm(
        label=arm_of(state.config, arm_id).label,
        command=state.config_of(arm_id).command.args,
        image=profile.container.image,
        java_version=profile.version,
        java_home=profile.java_home,
        flags=_flags_of(state, arm_id),
        live_set_bytes=largest_live_set(
            (each for each in state.measured_trials() if each.arm_id == arm_id), arm_id
        ),
    )


def _collector_changes(state: GroupState, verdict: Verdict) -> Iterator[Reason]:
    before, after = (_logs_of(state, each) for each in ARM_IDS)
    if before and after and before[0].collector != after[0].collector:
        old, new = (collector_name(logs[0].collector) for logs in (before, after))
        yield make_reason("COLLECTOR_CHANGED", before=old, after=new)
    for row in verdict.metrics:
        if row.metric in (*GC_METRICS, PAUSE_TOTAL) and _is_notable(row):
            yield make_reason(
                "COLLECTOR_METRIC_CHANGED",
                metric=row.metric,
                before=row.baseline,
                after=row.candidate,
                is_comparable=row.metric != LIVE_SET or _have_like_jvms(state),
            )
    if keeps_growing(after) and not keeps_growing(before):
        yield make_reason("LIVE_SET_NOW_GROWS")


def _is_notable(row: MetricChange) -> bool:
    is_clear = row.low * row.high > 0 and row.effect_size == "large"
    return is_clear and abs(row.change) >= _NOTABLE_CHANGE
