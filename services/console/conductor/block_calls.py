"""Calls the executor and the validator to run, stop and validate the trials of a block."""

import logging
import time
from collections.abc import Sequence

from groningen.errors import GroningenError
from groningen.rpc.service_context import ServiceContext
from groningen.rpc.services import EXECUTOR, VALIDATOR
from groningen.services.console.conductor.hosts.tickets import Tickets
from groningen.services.console.conductor.leased_pipeline import LeasedPipeline
from groningen.services.console.conductor.overlap import should_record
from groningen.services.console.conductor.procedure import kind_for
from groningen.services.console.conductor.server_turns import warmup_count
from groningen.services.console.conductor.state import GroupState
from groningen.services.console.conductor.traced_blocks import traced_names
from groningen.store.journal import Changes
from groningen.telemetry.tracing import tracer
from groningen.v1.executor_pb2 import StartBlockRequest, StopBlockRequest, TrialSpec
from groningen.v1.trial_pb2 import PURPOSE_PROBE, Trial
from groningen.v1.validator_pb2 import ValidateTrialRequest

# How often the registry is read while a trial runs, or while no executor suits the group.
REGISTRY_POLL_SECONDS = 2
# StartBlock is repeated this often, and whenever the executor has been restarted.
_REMINDER_SECONDS = 60

log = logging.getLogger(__name__)


class BlockCalls:
    def __init__(
        self, context: ServiceContext, leased: LeasedPipeline, state: GroupState, tickets: Tickets
    ) -> None:
        self._store = context.store
        self._peers = context.peers
        self._leased = leased
        self._state = state
        self._tickets = tickets
        # The last StartBlock: its trials' numbers, the executor's incarnation, and its time.
        self._sent: set[int] = set()
        self._incarnation = ""
        self._sent_at = 0.0

    async def run(self, trials: Sequence[Trial], changes: Changes) -> None:
        """Hand trials to the executor, and return when they or the pipeline may have changed."""
        executor, numbers = self._state.group.executor, {each.number for each in trials}
        may_have_changed = False
        while not may_have_changed and self._state.pipeline is self._leased.pipeline:
            live = await self._peers.live(EXECUTOR)
            incarnation = next((each.incarnation for each in live if each.name == executor), "")
            is_due = time.monotonic() - self._sent_at > _REMINDER_SECONDS
            if is_due or incarnation != self._incarnation or not numbers <= self._sent:
                if not await self._tickets.unless_moved(self._start(trials)):
                    break
                # A trial may have ended before this console began to wait for it.
                may_have_changed = bool(numbers & self._sent) or any(
                    each.HasField("execution") for each in trials
                )
                self._sent, self._incarnation = numbers, incarnation
                self._sent_at = time.monotonic()
            may_have_changed = may_have_changed or await changes.wait(REGISTRY_POLL_SECONDS)
        await self.read(trials)

    async def read(self, trials: Sequence[Trial]) -> None:
        """Reload these trials from the store into the group's in-memory state."""
        numbers = [trial.number for trial in trials]
        for latest in await self._store.trials.get_many(self._state.pipeline.id, numbers):
            self._state.update(latest)

    async def stop(self, trials: Sequence[Trial]) -> None:
        """Ask the executor to stop the trials, and mark those that haven't ended as lost.

        If the executor is gone, their keeper processes or their deadlines end their JVMs.
        """
        numbers = [trial.number for trial in trials]
        request = StopBlockRequest(pipeline_id=self._state.pipeline.id, trial_numbers=numbers)
        try:
            if numbers and (executor := self._state.group.executor):
                await self._peers.call(EXECUTOR, lambda s: s.StopBlock, request, replica=executor)
        except GroningenError as error:
            log.warning("Block %d is given up: %s", len(self._state.blocks), error)
        await self.lose(trials, "its executor didn't answer")

    async def lose(self, trials: Sequence[Trial], why: str) -> None:
        """Mark the trials that haven't ended as lost. The store then refuses their results."""
        for trial in trials:
            latest = await self._store.trials.get(trial.pipeline_id, trial.number)
            await self._store.trials.mark_lost(latest, why)
        await self.read(trials)

    async def validate(self, trial: Trial) -> None:
        request = ValidateTrialRequest(
            pipeline_id=trial.pipeline_id,
            trial_number=trial.number,
            config=self._state.config_for(trial),
            java_version=self._state.profile_of(trial.arm_id).version,
            baseline_trial_numbers=kind_for(self._state).reference_trial_numbers(trial),
        )
        trial.validity.CopyFrom(
            await self._peers.call(VALIDATOR, lambda stub: stub.ValidateTrial, request)
        )

    async def _start(self, trials: Sequence[Trial]) -> None:
        request = StartBlockRequest(trials=map(self._spec_of, trials))
        with tracer.start_as_current_span("StartBlock"):
            await self._peers.call(
                EXECUTOR, lambda stub: stub.StartBlock, request, replica=self._state.group.executor
            )

    def _spec_of(self, trial: Trial) -> TrialSpec:
        state, arm_id = self._state, trial.arm_id
        spec = TrialSpec(trial=trial, config=state.config_for(trial))
        spec.records_sharing = should_record(state, trial)
        if trial.purpose != PURPOSE_PROBE:
            spec.args.CopyFrom(state.arms[arm_id].args)
            spec.profile.CopyFrom(state.profile_of(arm_id))
            if spec.args.uses_class_archive:
                spec.class_list.CopyFrom(state.class_list)
            spec.traced_names.extend(traced_names(state, trial))
        if trial.takes_turns:
            spec.concurrent_warmup_count = warmup_count(state)
        return spec
