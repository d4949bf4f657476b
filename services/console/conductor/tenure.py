"""Conducts one pipeline for as long as one lease lasts."""

import logging
import time

from groningen import telemetry
from groningen.errors import ConflictError, GroningenError, InputError, UnavailableError
from groningen.rpc.services import EXECUTOR, VALIDATOR
from groningen.rpc.surroundings import Surroundings
from groningen.services.console.conductor import actions, notices
from groningen.services.console.conductor.performer import Performer
from groningen.services.console.conductor.procedure import step
from groningen.services.console.conductor.progress import note_progress
from groningen.services.console.conductor.state import Change, TuningState
from groningen.store import StoreError
from groningen.store.leases import Lease
from groningen.v1.executor_pb2 import StartTrialRequest
from groningen.v1.pipeline_pb2 import PIPELINE_STATE_RUNNING, Failure
from groningen.v1.trial_pb2 import PURPOSE_PROBE, Trial
from groningen.v1.validator_pb2 import ValidateTrialRequest

# Each is a dozen seconds of retries; then the pipeline fails, and can be resumed.
_MAX_OUTAGE_COUNT = 25
# StartTrial is repeated this often, which is how a restarted executor learns of its loss.
_REMINDER_SECONDS = 5

log = logging.getLogger(__name__)


class Tenure:
    def __init__(self, surroundings: Surroundings, lease: Lease, state: TuningState) -> None:
        self._store = surroundings.store
        self._peers = surroundings.peers
        self._lease = lease
        self._state = state
        self._clock_origin = (
            time.monotonic() - state.pipeline.progress.elapsed.ToMilliseconds() / 1000
        )
        self._outage_count = 0

    async def conduct(self) -> None:
        """Until the pipeline ends. Raises ConflictError if the lease is lost, or StoreError."""
        with telemetry.within_trace(self._state.pipeline.trace_context):
            while self._state.pipeline.state == PIPELINE_STATE_RUNNING:
                self._read_clock()
                try:
                    await self._act(step(self._state))
                    self._outage_count = 0
                except (ConflictError, StoreError):
                    raise
                except UnavailableError as error:
                    await self._bear_outage(error)
                except GroningenError as error:
                    await self._fail(str(error), bad_input=isinstance(error, InputError))
                except Exception as error:
                    log.exception("pipeline %s hit a bug", self._state.pipeline.id)
                    await self._fail(f"internal error: {error!r}")

    async def _act(self, action: actions.Action) -> None:
        with telemetry.tracer.start_as_current_span(type(action).__name__):
            match action:
                case actions.RunTrial(trial):
                    await self._run(trial)
                case actions.ValidateTrial(trial):
                    await self._validate(trial)
                case _:
                    await self._save(await Performer(self._peers, self._state).perform(action))

    async def _run(self, trial: Trial) -> None:
        state = self._state
        request = StartTrialRequest(
            trial=trial,
            command=state.config.command,
            args=state.arms[trial.arm_id].args,
            profile=state.brief_profile if trial.purpose != PURPOSE_PROBE else None,
            safety_limits=state.config.scoring.safety_limits,
        )
        with self._store.journal.watch(trial.pipeline_id) as watch:
            await self._peers.call(
                EXECUTOR, lambda stub: stub.StartTrial, request, replica=state.pipeline.executor
            )
            while True:
                has_news = await watch.wait(_REMINDER_SECONDS)
                latest = await self._store.trials.get(trial.pipeline_id, trial.number)
                state.update(latest)
                shows_jvm = state.profile is None and len(latest.execution.runs) > len(
                    trial.execution.runs
                )
                if latest.execution.ending or shows_jvm or not has_news:
                    return

    async def _validate(self, trial: Trial) -> None:
        profile = self._state.profile
        request = ValidateTrialRequest(
            pipeline_id=trial.pipeline_id,
            trial_number=trial.number,
            config=self._state.config,
            java_version=profile.version if profile else "",
        )
        trial.validity.CopyFrom(
            await self._peers.call(VALIDATOR, lambda stub: stub.ValidateTrial, request)
        )

    async def _bear_outage(self, error: UnavailableError) -> None:
        self._outage_count += 1
        if self._outage_count >= _MAX_OUTAGE_COUNT:
            await self._fail(str(error))
        elif self._outage_count == 1:
            change = self._state.change()
            change.events.append(notices.warning(f"Waiting, as {error}"))
            await self._save(change)

    async def _fail(self, message: str, bad_input: bool = False) -> None:
        await self._act(actions.Fail(Failure(message=message, bad_input=bad_input)))

    async def _save(self, change: Change) -> None:
        self._read_clock()
        change.records.pipeline.progress.elapsed.CopyFrom(self._state.pipeline.progress.elapsed)
        note_progress(self._state, change)
        await self._store.pipelines.save(self._lease, change.records, change.events)
        self._state.add(change.records)

    def _read_clock(self) -> None:
        elapsed = time.monotonic() - self._clock_origin
        self._state.pipeline.progress.elapsed.FromMicroseconds(round(elapsed * 1e6))
