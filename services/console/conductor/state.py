"""Everything stored about one group, with the questions that the procedure asks of it."""

import bisect
import math
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, field

from groningen.arms import BASELINE
from groningen.config.canaries import Canaries
from groningen.config.comparisons import ARM_IDS, arm_snapshot
from groningen.config.groups import is_live, is_server
from groningen.config.pipelines import kind_of
from groningen.config.traces import TRACING_OF_ARMS, with_input
from groningen.formatting.verdicts import format_outcome
from groningen.hotspot.flags import HEAP
from groningen.scoring.live_set import keeps_growing, largest_live_set, measured_live_set
from groningen.scoring.metrics import Metrics
from groningen.scoring.pressure import pressure_of
from groningen.scoring.reasons import BLAMELESS
from groningen.scoring.terms import settled
from groningen.store.groups import GroupRecords
from groningen.v1.config_pb2 import PipelineConfig, ScoringConfig
from groningen.v1.fleet_pb2 import Ticket
from groningen.v1.gc_pb2 import GcSummary
from groningen.v1.hypothesizer_pb2 import Observation, SearchHistory
from groningen.v1.jvm_pb2 import JvmProfile, SearchSpace
from groningen.v1.pipeline_pb2 import (
    EVENT_KIND_GROUP_ENDED,
    PIPELINE_KIND_COMPARE,
    PIPELINE_KIND_TRACE,
    PIPELINE_STATE_PAUSED,
    PIPELINE_STATE_STOPPING,
    Event,
    Failure,
    Generation,
    Pipeline,
    PipelineKind,
)
from groningen.v1.trace_pb2 import TraceAnalysis
from groningen.v1.trial_pb2 import (
    PURPOSE_CALIBRATION,
    PURPOSE_PROBE,
    PURPOSE_SEARCH,
    Arm,
    Block,
    Purpose,
    Trial,
)
from groningen.v1.verdict_pb2 import Verdict

NO_POSITION = -1
_GIVEN_ARM_IDS = {PIPELINE_KIND_COMPARE: ARM_IDS, PIPELINE_KIND_TRACE: tuple(TRACING_OF_ARMS)}


@dataclass
class Change:
    """What one action adds to a group. It is stored whole or not at all."""

    records: GroupRecords
    events: list[Event] = field(default_factory=list)

    def finish(self, verdict: Verdict) -> None:
        self.records.group.verdict.CopyFrom(verdict)
        self.end(f"{format_outcome(verdict.outcome)}: {verdict.reason}")

    def fail(self, failure: Failure, pipeline: Pipeline) -> None:
        self.records.group.failure.CopyFrom(failure)
        self.records.group.seen_resume_count = pipeline.resume_count
        self.end(failure.message)

    def end(self, message: str) -> None:
        self.events.append(Event(kind=EVENT_KIND_GROUP_ENDED, message=message))


def is_rerun(trial: Trial) -> bool:
    """Whether a judged trial failed through no fault of a candidate, and so is run again."""
    validity = trial.validity
    is_blameless = validity.reason in BLAMELESS or trial.arm_id == BASELINE
    return not validity.valid and (is_blameless or may_be_our_doing(trial) or bool(trial.injection))


def may_be_our_doing(trial: Trial) -> bool:
    """Tell whether it is a probe that failed after a version check, which a variable can upset."""
    is_direct_probe = trial.purpose == PURPOSE_PROBE and not (
        trial.injection or is_host_probe(trial)
    )
    has_failed = not trial.validity.valid and trial.validity.reason not in BLAMELESS
    return is_direct_probe and has_failed and trial.execution.checked_version


def is_host_probe(trial: Trial) -> bool:
    """A probe of a host that is new to the group. It has no place in its block, and is free."""
    return trial.block_position == NO_POSITION


def is_candidates_failure(trial: Trial) -> bool:
    return trial.HasField("validity") and not trial.validity.valid and not is_rerun(trial)


class GroupState:
    def __init__(self, pipeline: Pipeline, records: GroupRecords) -> None:
        # For what its owner has asked of it. Its copy of the group may be out of date.
        self.pipeline = pipeline
        self.group = records.group
        self.profile: JvmProfile | None = None
        # Without its flags, which are most of its size.
        self.brief_profile = JvmProfile()
        self.space: SearchSpace | None = None
        self.earlier = records.earlier
        self.analysis = TraceAnalysis()
        given = _GIVEN_ARM_IDS.get(self.kind, ())
        self.arms = {name: Arm(id=name) for name in (BASELINE, *given)}
        self.generations: list[Generation] = []
        self.blocks: list[Block] = []
        self.trials: list[Trial] = []
        self.ticket: Ticket | None = None
        self.add(records)

    def add(self, records: GroupRecords) -> None:
        self.group = records.group
        if records.profile:
            self.profile = records.profile
            self.brief_profile.CopyFrom(records.profile)
            self.brief_profile.ClearField("flags")
        self.space = records.space or self.space
        self.analysis = records.analysis or self.analysis
        self.arms |= {arm.id: arm for arm in records.arms}
        self.generations += records.generations
        for block in records.blocks:
            self.blocks[block.number - 1 : block.number] = [block]
        self.trials += records.trials
        for trial in records.set_aside:
            self.update(trial)

    def update(self, trial: Trial) -> None:
        index = bisect.bisect_left(self.trials, trial.number, key=lambda each: each.number)
        self.trials[index] = trial

    def change(self) -> Change:
        """An empty change, with a copy of the group to edit."""
        group = deepcopy(self.group)
        group.progress.ClearField("waiting_for")
        group.progress.ClearField("awaited_generation_number")
        return Change(GroupRecords(group))

    @property
    def config(self) -> PipelineConfig:
        return self.group.config

    @property
    def kind(self) -> PipelineKind.ValueType:
        return kind_of(self.config)

    def config_of(self, arm_id: str, input_text: str = "") -> PipelineConfig:
        config = arm_snapshot(self.counted_config(), arm_id)
        config.ClearField("trace")
        return with_input(config, input_text) if input_text else config

    def profile_of(self, arm_id: str) -> JvmProfile:
        """Without its flags."""
        arm = self.arms[arm_id]
        return arm.profile if arm.HasField("profile") else self.brief_profile

    def failure_since_resume(self) -> Trial | None:
        since = self.group.resumed_after_trial_number
        return next((t for t in self.trials if t.number > since and is_candidates_failure(t)), None)

    @property
    def canaries(self) -> Canaries | None:
        """Of a group in live traffic."""
        return Canaries(self.config, self.group.subject_count) if is_live(self.config) else None

    def counted_config(self) -> PipelineConfig:
        """With the number of subjects that its executor found."""
        config = deepcopy(self.config)
        config.subjects.count = self.group.subject_count or config.subjects.count
        return config

    def settled(self, scoring: ScoringConfig) -> ScoringConfig:
        """By what a server's calibration has shown; with none, by its probes."""
        probes = (t for t in self.trials if t.purpose == PURPOSE_PROBE and t.validity.valid)
        trials = probes if self.kind == PIPELINE_KIND_COMPARE else self._calibration_trials()
        windows = [each.execution.window for each in trials if each.execution.HasField("window")]
        return settled(scoring, windows, self.brief_profile.cpu_count)

    @property
    def is_paused(self) -> bool:
        return self.pipeline.state == PIPELINE_STATE_PAUSED

    @property
    def is_stopping(self) -> bool:
        return self.pipeline.state == PIPELINE_STATE_STOPPING

    @property
    def has_unseen_revision(self) -> bool:
        return self.group.seen_config_revision < self.pipeline.config_revision

    @property
    def has_outdated_space(self) -> bool:
        """Tell whether the stored space lacks the bounds that keep a candidate safe."""
        return self.space is not None and not self.space.useful_heap_bytes

    def has_measured_a_candidate(self) -> bool:
        return any(trial.arm_id != BASELINE for trial in self.measured_trials())

    @property
    def spent_trial_count(self) -> int:
        """Count the trials against the budget, of which reruns and further probes take nothing."""
        judged = (each for each in self.trials if each.HasField("validity"))
        return sum(not (is_rerun(each) or is_host_probe(each) or each.injection) for each in judged)

    def blocks_for(self, purpose: Purpose.ValueType) -> list[Block]:
        return [block for block in self.blocks if block.purpose == purpose]

    def measured_trials(self) -> Iterator[Trial]:
        return (trial for trial in self.trials if trial.validity.metrics)

    def metrics_of(self, arm_id: str) -> list[Metrics]:
        return [each.validity.metrics for each in self.measured_trials() if each.arm_id == arm_id]

    def live_set_bytes(self) -> int:
        """Return the largest live set that the trials, or the owner's logs, have shown."""
        known = self.config.search_space.known_live_set_bytes
        if known and self.config.search.confirm_only_block_count:
            # Two arms bound it less tightly than a whole search has. Only a measurement is news.
            logs = (log for trial in self.trials for log in trial.gc_summaries.values())
            return max(known, measured_live_set(logs))
        return max(known, largest_live_set(self.trials, BASELINE))

    def calibration_logs(self) -> list[GcSummary]:
        return [log for trial in self._calibration_trials() for log in trial.gc_summaries.values()]

    def _calibration_trials(self) -> Iterator[Trial]:
        return (each for each in self.measured_trials() if each.purpose == PURPOSE_CALIBRATION)

    def is_live_set_growing(self) -> bool:
        logs = (log for trial in self.measured_trials() for log in trial.gc_summaries.values())
        return is_server(self.config) and keeps_growing(list(logs))

    def heap_floor_bytes(self) -> int:
        floor = math.ceil(self.config.search_space.heap_floor_ratio * self.live_set_bytes())
        if self.profile and self.is_live_set_growing():
            return max(floor, int(self.profile.flags[HEAP].value))
        return floor

    def failed_arm_ids(self) -> set[str]:
        rejected = {arm.id for arm in self.arms.values() if arm.rejection}
        return rejected | {trial.arm_id for trial in self.trials if is_candidates_failure(trial)}

    def _search_config(self) -> PipelineConfig:
        """A live generation has one candidate for each canary, so it takes more of them."""
        if not (canaries := self.canaries) or canaries.subject_count == 1:
            return self.config
        config = self.counted_config()
        search, size = config.search, min(config.search.population_size, canaries.candidate_count)
        search.stagnant_generation_count *= math.ceil(search.population_size / size)
        search.population_size, search.elite_count = size, min(search.elite_count, size - 1)
        return config

    def history(self) -> SearchHistory:
        # What a signal or the clock cut out before it could run may be proposed again.
        tried = {trial.arm_id for trial in self.trials} | self.failed_arm_ids()
        allowed = {name for name in tried if not self.arms[name].retired}
        run_blocks = {trial.block_number for trial in self.trials if trial.arm_id != BASELINE}
        generations = [
            generation
            for generation, block in zip(
                self.generations, self.blocks_for(PURPOSE_SEARCH), strict=True
            )
            if block.number in run_blocks or set(block.arm_ids) == {BASELINE}
        ]
        return SearchHistory(
            config=self._search_config(),
            space=self.space,
            candidates={name: self.arms[name].candidate for name in sorted(allowed - {BASELINE})},
            generations=generations,
            observations=[
                Observation(
                    arm_id=each.arm_id,
                    trial_number=number,
                    metrics=each.validity.metrics,
                    lower_bounds=each.validity.lower_bounds,
                    pressure=pressure_of(each),
                )
                for number, each in enumerate(self.trials, 1)
                if each.validity.metrics or each.validity.lower_bounds
                if each.arm_id in allowed
            ],
            invalid_arm_ids=sorted(self.failed_arm_ids() & allowed),
            heap_floor_bytes=self.heap_floor_bytes(),
            live_set_bytes=self.live_set_bytes(),
            baseline_live_set_bytes=largest_live_set(self._calibration_trials(), BASELINE),
            earlier=self.earlier,
        )
