"""Pairs the trials of each block, and gives what the judge needs of them."""

import collections
import math
from collections.abc import Callable, Iterable

from groningen.config.groups import is_server_command
from groningen.scoring.metrics import Metrics
from groningen.v1.config_pb2 import PipelineConfig
from groningen.v1.trial_pb2 import Execution, Trial
from groningen.v1.validator_pb2 import BlockMetrics


def complete_blocks(
    config: PipelineConfig,
    trials: Iterable[Trial],
    arm_ids: tuple[str, str],
    metrics: Callable[[Trial], Metrics],
) -> list[BlockMetrics]:
    """Return the metrics of each block that has a trial of both arms. The baseline is the first."""
    blocks: dict[int, dict[str, Trial]] = collections.defaultdict(dict)
    for trial in trials:
        blocks[trial.block_number][trial.arm_id] = trial
    return [
        _block_metrics(config, each[arm_ids[0]], each[arm_ids[1]], metrics)
        for each in blocks.values()
        if each.keys() >= set(arm_ids)
    ]


def _block_metrics(
    config: PipelineConfig, baseline: Trial, candidate: Trial, metrics: Callable[[Trial], Metrics]
) -> BlockMetrics:
    old, new = baseline.execution, candidate.execution
    return BlockMetrics(
        baseline=metrics(baseline),
        candidate=metrics(candidate),
        took_turns=bool(old.suspended_seconds or new.suspended_seconds),
        covariate=_covariate(config, old, new),
    )


def _covariate(config: PipelineConfig, old: Execution, new: Execution) -> float:
    if old.reference_loop_seconds and new.reference_loop_seconds:
        return math.log(new.reference_loop_seconds / old.reference_loop_seconds)
    # Two releases or JDKs may well differ in how much they compile.
    is_one_server = is_server_command(config) and not config.HasField("comparison")
    if not is_one_server or (old.window.settled and new.window.settled):
        return 0.0
    before, after = (each.window.compile_seconds / each.window.seconds for each in (old, new))
    return after - before
