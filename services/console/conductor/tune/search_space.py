"""Fits a group's search space to its JVM, at first and after each change of its rules."""

import math
from collections.abc import Sequence
from copy import deepcopy

from groningen.arms import BASELINE, Settings
from groningen.config.groups import is_server, resolve
from groningen.errors import InputError
from groningen.hotspot.candidates import COLLECTOR, Genome
from groningen.rpc.peers import Peers
from groningen.rpc.services import GENERATOR
from groningen.scoring.fitness import needed_metrics
from groningen.scoring.metrics import CPU_LOAD, PEAK_MEMORY
from groningen.scoring.pressure import pressure_of
from groningen.services.console.conductor import actions, notices, probes
from groningen.services.console.conductor.state import Change, GroupState
from groningen.v1.config_pb2 import HandPickedCandidate, PipelineConfig
from groningen.v1.generator_pb2 import BaselineUsage, BuildSearchSpaceRequest
from groningen.v1.jvm_pb2 import JvmProfile, SearchSpace
from groningen.v1.trial_pb2 import PURPOSE_CALIBRATION, Arm

SpaceAction = (
    actions.ProbeJvm
    | actions.SettleScoring
    | actions.BuildSpace
    | actions.TakeSnapshot
    | actions.TakeCandidate
)


class SpacePerformer:
    def __init__(self, peers: Peers, state: GroupState, change: Change) -> None:
        self._peers = peers
        self._state = state
        self._events = change.events
        self._records = change.records
        self._group = change.records.group

    async def perform(self, action: SpaceAction) -> None:
        match action:
            case actions.ProbeJvm():
                await self._probe_jvm(action)
            case actions.SettleScoring(scoring):
                self._group.config.scoring.CopyFrom(scoring)
            case actions.BuildSpace() if self._state.space:
                await self._respace(deepcopy(self._state.config))
            case actions.BuildSpace():
                self._records.space = await self._space_for(self._state.config, [])
                self._events += notices.on_calibration(self._state, self._records.space)
            case actions.TakeSnapshot():
                await self._take_snapshot()
            case actions.TakeCandidate():
                await self._take_candidate()

    async def _probe_jvm(self, action: actions.ProbeJvm) -> None:
        profile = await probes.profile_of(
            self._peers, self._group.executor, self._state.config, action.run, action.probe
        )
        await self._build(self._state.config, profile, usage=None)
        self._records.profile = profile
        if action.probe:
            self._events.append(notices.on_profile(profile))

    async def _take_snapshot(self) -> None:
        group, pipeline = self._group, self._state.pipeline
        revision = group.seen_config_revision = pipeline.config_revision
        config = next(each.config for each in resolve(pipeline.config) if each.name == group.name)
        try:
            if self._state.space is None:
                group.config.CopyFrom(config)
            else:
                await self._respace(config)
        except InputError as error:
            message = (
                f"Revision {group.config_revision} stays, as {revision} can't be used: {error}"
            )
            self._events.append(notices.warning(message))
        else:
            group.config_revision = revision
            self._events.append(notices.notice(f"Revision {revision} is now in force."))

    async def _respace(self, config: PipelineConfig) -> None:
        """New rules overrule the candidates that were added under the old."""
        config.scoring.CopyFrom(self._state.settled(config.scoring))
        for name in needed_metrics(config.scoring) - self._state.metrics_of(BASELINE)[0].keys():
            raise InputError(f"the baseline has no metric {name}")
        space, warnings = await self._space_for(config, []), []
        kept: list[HandPickedCandidate] = []
        for candidate in self._state.group.accepted_candidates:
            try:
                space = await self._space_for(config, [*kept, candidate])
                kept.append(candidate)
            except InputError as error:
                warnings.append(notices.warning(f"{' '.join(candidate.flags)} is dropped: {error}"))
        self._adopt(config, space)
        self._group.ClearField("accepted_candidates")
        self._group.accepted_candidates.extend(kept)
        self._events += warnings

    async def _take_candidate(self) -> None:
        group = self._group
        added = self._state.pipeline.added_candidates[group.seen_candidate_count]
        group.seen_candidate_count += 1
        if added.group not in ("", group.name):
            return
        candidate = HandPickedCandidate(flags=added.flags)
        try:
            space = await self._space_for(group.config, [*group.accepted_candidates, candidate])
            self._adopt(self._state.config, space)
        except InputError as error:
            self._events.append(notices.warning(f"{' '.join(added.flags)} isn't tried: {error}"))
        else:
            group.accepted_candidates.append(candidate)

    def _adopt(self, config: PipelineConfig, space: SearchSpace) -> None:
        """Raises InputError if earlier candidates would change their meaning."""
        assert self._state.space is not None
        old, new = Genome(self._state.space), Genome(space)
        for name in old.by_name.keys() & new.by_name.keys():
            labels = old.by_name[name].labels
            if labels != new.by_name[name].labels[: len(labels)]:
                raise InputError(f"the words that {name} may take can only be added to")
        self._group.config.CopyFrom(config)
        self._records.space = space
        for arm in (each for each in self._state.arms.values() if each.id != BASELINE):
            if arm.retired == _fits(new.with_room(arm.candidate.settings), new, config):
                self._records.arms.append(changed := Arm())
                changed.CopyFrom(arm)
                changed.retired = not arm.retired

    async def _space_for(
        self, config: PipelineConfig, added: Sequence[HandPickedCandidate]
    ) -> SearchSpace:
        state, whole = self._state, PipelineConfig()
        whole.CopyFrom(config)
        whole.search.candidates.extend(added)
        logs = state.calibration_logs()
        trials = [each for each in state.measured_trials() if each.purpose == PURPOSE_CALIBRATION]
        live_set = max(state.live_set_bytes(), config.search_space.known_live_set_bytes)
        allocated = max(log.allocation_bytes_per_second * log.elapsed_seconds for log in logs)
        usage = BaselineUsage(
            heap_floor_bytes=math.ceil(config.search_space.heap_floor_ratio * live_set),
            heap_capacity_bytes=max(log.heap_capacity_max_bytes for log in logs),
            peak_memory_bytes=int(max(each.validity.metrics[PEAK_MEMORY] for each in trials)),
            # A server allocates without end.
            allocated_bytes=0 if is_server(config) else round(allocated),
            heap_used_bytes=min(log.heap_before_max_bytes for log in logs),
            cpu_load=max(each.validity.metrics.get(CPU_LOAD, 0) for each in trials),
            stopped_share=max(pressure_of(each).stopped_share for each in trials),
        )
        return await self._build(whole, state.profile, usage)

    async def _build(
        self, config: PipelineConfig, profile: JvmProfile | None, usage: BaselineUsage | None
    ) -> SearchSpace:
        request = BuildSearchSpaceRequest(config=config, profile=profile, usage=usage)
        return await self._peers.call(GENERATOR, lambda stub: stub.BuildSearchSpace, request)


def _fits(settings: Settings, genome: Genome, config: PipelineConfig) -> bool:
    """Whether the owner's rules allow a candidate. It needn't lie on their grid."""
    ranges = {rule.name for rule in config.search_space.flags if rule.HasField("range")}
    for name, value in settings.items():
        if (gene := genome.by_name.get(name)) is None:
            return False
        is_within = name in ranges and gene.values[0] <= value <= gene.values[-1]
        if (gene.ruled or name == COLLECTOR) and value not in gene.values and not is_within:
            return False
    needed = (gene for gene in genome.genes if gene.required and genome.applies(gene, settings))
    return all(gene.name in settings for gene in needed)
