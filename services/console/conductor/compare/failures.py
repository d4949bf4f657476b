"""Describes why a comparison can't go on."""

from groningen.config.comparisons import format_arm
from groningen.scoring.reasons import BLAMELESS
from groningen.services.console.conductor import failures
from groningen.stats.power import MIN_BLOCK_COUNT
from groningen.v1.config_pb2 import PipelineConfig
from groningen.v1.pipeline_pb2 import Failure
from groningen.v1.trial_pb2 import Trial


def of_arm(trial: Trial, config: PipelineConfig) -> Failure:
    """Describe a failed trial. The failure names the trial's arm only if that arm is to blame."""
    failure = failures.of_run(format_arm(config, trial.arm_id), trial, config)
    failure.arm_id = "" if trial.validity.reason in BLAMELESS else trial.arm_id
    return failure


def too_few_blocks(count: int) -> Failure:
    """Fail a comparison that ran out of time, so that a very slow arm doesn't pass it."""
    return Failure(
        message=(
            f"the time budget is too small to compare anything: {MIN_BLOCK_COUNT} blocks are "
            f"needed, and {count} fitted"
        ),
        bad_input=True,
    )
