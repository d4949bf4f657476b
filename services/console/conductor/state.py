"""Everything stored about a pipeline, with the questions that the procedure asks of it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

from groningen.jvm.candidates import BASELINE
from groningen.scoring.live_set import largest_live_set
from groningen.scoring.metrics import Metrics
from groningen.scoring.pressure import pressure_of
from groningen.store.pipelines import PipelineRecords
from groningen.v1.config_pb2 import PipelineConfig
from groningen.v1.gc_pb2 import GcSummary
from groningen.v1.hypothesizer_pb2 import Observation, SearchHistory
from groningen.v1.jvm_pb2 import JvmProfile, SearchSpace
from groningen.v1.pipeline_pb2 import Event, Generation, Pipeline
from groningen.v1.trial_pb2 import (
    INVALID_REASON_LOST,
    PURPOSE_CALIBRATION,
    Arm,
    Block,
    Purpose,
    Trial,
)


@dataclass
class Change:
    """What one action adds to a pipeline. It is stored whole or not at all."""

    records: PipelineRecords
    events: list[Event] = field(default_factory=list)


def is_rerun(trial: Trial) -> bool:
    """Whether a judged trial failed through no fault of a candidate, and so is run again."""
    validity = trial.validity
    return not validity.valid and (
        validity.reason == INVALID_REASON_LOST or trial.arm_id == BASELINE
    )


def is_candidates_failure(trial: Trial) -> bool:
    return trial.HasField("validity") and not trial.validity.valid and not is_rerun(trial)


class TuningState:
    def __init__(self, records: PipelineRecords) -> None:
        self.pipeline = Pipeline()
        self.profile: JvmProfile | None = None
        # Without its flags, which are most of its size.
        self.brief_profile = JvmProfile()
        self.space: SearchSpace | None = None
        self.earlier = records.earlier
        self.arms: dict[str, Arm] = {BASELINE: Arm(id=BASELINE)}
        self.generations: list[Generation] = []
        self.blocks: list[Block] = []
        self.trials: list[Trial] = []
        self.add(records)

    def add(self, records: PipelineRecords) -> None:
        self.pipeline = records.pipeline
        if records.profile:
            self.profile = records.profile
            self.brief_profile.CopyFrom(records.profile)
            self.brief_profile.ClearField("flags")
        self.space = records.space or self.space
        self.arms |= {arm.id: arm for arm in records.arms}
        self.generations += records.generations
        self.blocks += records.blocks
        self.trials += records.trials

    def update(self, trial: Trial) -> None:
        self.trials[trial.number - 1] = trial

    def change(self) -> Change:
        """An empty change, with a copy of the pipeline to edit."""
        pipeline = Pipeline()
        pipeline.CopyFrom(self.pipeline)
        return Change(PipelineRecords(pipeline))

    @property
    def config(self) -> PipelineConfig:
        return self.pipeline.config

    @property
    def spent_trial_count(self) -> int:
        """Reruns are free, so that a failure of ours can't eat into the confirmation."""
        return sum(each.HasField("validity") and not is_rerun(each) for each in self.trials)

    def blocks_for(self, purpose: Purpose.ValueType) -> list[Block]:
        return [block for block in self.blocks if block.purpose == purpose]

    def measured_trials(self) -> Iterator[Trial]:
        return (trial for trial in self.trials if trial.validity.metrics)

    def metrics_of(self, arm_id: str) -> list[Metrics]:
        return [each.validity.metrics for each in self.measured_trials() if each.arm_id == arm_id]

    def live_set_bytes(self) -> int:
        logs: dict[bool, list[GcSummary]] = {True: [], False: []}
        for trial in self.trials:
            logs[bool(trial.validity.metrics)] += trial.gc_summaries.values()
        known = self.config.search_space.known_live_set_bytes
        if known and self.config.search.confirm_only_block_count:
            # Two arms bound it less tightly than a whole search has. Only a measurement is news.
            return max(known, largest_live_set(complete=[], cut_short=logs[True] + logs[False]))
        return max(known, largest_live_set(complete=logs[True], cut_short=logs[False]))

    def calibration_logs(self) -> list[GcSummary]:
        trials = (each for each in self.measured_trials() if each.purpose == PURPOSE_CALIBRATION)
        return [log for trial in trials for log in trial.gc_summaries.values()]

    def heap_floor_bytes(self) -> int:
        return math.ceil(self.config.search_space.heap_floor_ratio * self.live_set_bytes())

    def failed_arm_ids(self) -> set[str]:
        rejected = {arm.id for arm in self.arms.values() if arm.rejection}
        return rejected | {trial.arm_id for trial in self.trials if is_candidates_failure(trial)}

    def history(self) -> SearchHistory:
        return SearchHistory(
            config=self.config,
            space=self.space,
            candidates={arm.id: arm.candidate for arm in self.arms.values() if arm.id != BASELINE},
            generations=self.generations,
            observations=[
                Observation(
                    arm_id=each.arm_id,
                    trial_number=each.number,
                    metrics=each.validity.metrics,
                    lower_bounds=each.validity.lower_bounds,
                    pressure=pressure_of(each),
                )
                for each in self.trials
                if each.validity.metrics or each.validity.lower_bounds
            ],
            invalid_arm_ids=sorted(self.failed_arm_ids()),
            heap_floor_bytes=self.heap_floor_bytes(),
            live_set_bytes=self.live_set_bytes(),
            baseline_live_set_bytes=largest_live_set(self.calibration_logs()),
            earlier=self.earlier,
        )
