"""Has a group's trials run, stopped and judged by the other services."""

import logging
import time
from collections.abc import Sequence

from groningen.errors import GroningenError
from groningen.rpc.service_context import ServiceContext
from groningen.rpc.services import EXECUTOR, VALIDATOR
from groningen.services.console.conductor.hosts.performer import HostPerformer
from groningen.services.console.conductor.leased_pipeline import LeasedPipeline
from groningen.services.console.conductor.repeating import reference_numbers
from groningen.services.console.conductor.state import GroupState
from groningen.services.console.conductor.trace.plan import traced_names
from groningen.store.journal import Changes
from groningen.telemetry.tracing import tracer
from groningen.v1.executor_pb2 import StartTrialRequest, StopTrialRequest
from groningen.v1.trial_pb2 import PURPOSE_PROBE, Trial
from groningen.v1.validator_pb2 import ValidateTrialRequest

# How often the registry is consulted while a trial runs, or no executor suits the group.
LOOKOUT_SECONDS = 2
# StartTrial is repeated this often, and whenever the executor has been restarted.
_REMINDER_SECONDS = 60

log = logging.getLogger(__name__)


class TrialCalls:
    def __init__(
        self,
        context: ServiceContext,
        leased: LeasedPipeline,
        state: GroupState,
        tickets: HostPerformer,
    ) -> None:
        self._store = context.store
        self._peers = context.peers
        self._leased = leased
        self._state = state
        self._hosts = tickets
        # By trial number: the executor's incarnation when it was last asked, and the time.
        self._asked: dict[int, tuple[str, float]] = {}

    async def run(self, trials: Sequence[Trial], changes: Changes) -> None:
        """Until there may be news of them or of the pipeline."""
        executor, has_news = self._state.group.executor, False
        while not has_news and self._state.pipeline is self._leased.pipeline:
            live = await self._peers.live(EXECUTOR)
            incarnation = next((each.incarnation for each in live if each.name == executor), "")
            for trial in trials:
                asked, asked_at = self._asked.get(trial.number, (None, 0.0))
                if asked != incarnation or time.monotonic() - asked_at > _REMINDER_SECONDS:
                    if not await self._hosts.unless_moved(self._start(trial)):
                        await self.read(trials)
                        return
                    self._asked[trial.number] = (incarnation, time.monotonic())
                    # It may have ended before this console began to watch.
                    has_news = has_news or asked is not None or trial.HasField("execution")
            has_news = has_news or await changes.wait(LOOKOUT_SECONDS)
        await self.read(trials)

    async def read(self, trials: Sequence[Trial]) -> None:
        numbers = [trial.number for trial in trials]
        for latest in await self._store.trials.get_many(self._state.pipeline.id, numbers):
            self._state.update(latest)

    async def stop(self, trial: Trial) -> None:
        """With no executor to do it, its keeper or its deadline ends the subject."""
        request = StopTrialRequest(pipeline_id=trial.pipeline_id, trial_number=trial.number)
        try:
            if executor := self._state.group.executor:
                await self._peers.call(EXECUTOR, lambda s: s.StopTrial, request, replica=executor)
        except GroningenError as error:
            log.warning("Trial %d is given up: %s", trial.number, error)
        await self.lose(trial, "its executor didn't answer")

    async def lose(self, trial: Trial, why: str) -> None:
        """Unless it has ended. From then on the store refuses what its executor says of it."""
        latest = await self._store.trials.get(trial.pipeline_id, trial.number)
        await self._store.trials.mark_lost(latest, why)
        await self.read([trial])

    async def validate(self, trial: Trial) -> None:
        request = ValidateTrialRequest(
            pipeline_id=trial.pipeline_id,
            trial_number=trial.number,
            config=self._state.config_of(trial.arm_id),
            java_version=self._state.profile_of(trial.arm_id).version,
            baseline_trial_numbers=reference_numbers(self._state, trial),
        )
        trial.validity.CopyFrom(
            await self._peers.call(VALIDATOR, lambda stub: stub.ValidateTrial, request)
        )
        self._asked.pop(trial.number, None)

    async def _start(self, trial: Trial) -> None:
        state, arm_id = self._state, trial.arm_id
        request = StartTrialRequest(trial=trial, config=state.config_of(arm_id, trial.input))
        if trial.purpose != PURPOSE_PROBE:
            request.args.CopyFrom(state.arms[arm_id].args)
            request.profile.CopyFrom(state.profile_of(arm_id))
            request.traced_names.extend(traced_names(state, trial))
        with tracer.start_as_current_span("StartTrial"):
            await self._peers.call(
                EXECUTOR, lambda stub: stub.StartTrial, request, replica=state.group.executor
            )
