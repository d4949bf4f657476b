from dataclasses import dataclass
from functools import cached_property

from groningen.client import AsyncClient
from groningen.config.comparisons import ARM_IDS
from groningen.scoring.measuring import gc_work
from groningen.scoring.metrics import Metrics
from groningen.v1.pipeline_pb2 import Pipeline
from groningen.v1.trial_pb2 import PURPOSE_COMPARISON, Trial


@dataclass(frozen=True)
class Block:
    # The trials by arm id, with the "before" arm first.
    trials: dict[str, Trial]

    @cached_property
    def metrics(self) -> dict[str, Metrics]:
        return {
            arm_id: gc_work(trial) | dict(trial.validity.metrics)
            for arm_id, trial in self.trials.items()
        }


async def blocks_of(client: AsyncClient, pipeline: Pipeline, group: str) -> list[Block]:
    """Return the group's comparison blocks in which both arms were measured.

    This reads whole trials, since a summary has neither its block number nor the GC's work.
    """
    if pipeline.pruned:
        return []
    found: dict[int, dict[str, Trial]] = {}
    async for trial in client.trials(pipeline.id):
        if trial.group == group and trial.purpose == PURPOSE_COMPARISON:
            # A rerun takes the place of the trial before it.
            found.setdefault(trial.block_number, {})[trial.arm_id] = trial
    return [
        Block({arm_id: trials[arm_id] for arm_id in ARM_IDS})
        for trials in found.values()
        if all(arm_id in trials and trials[arm_id].validity.metrics for arm_id in ARM_IDS)
    ]
