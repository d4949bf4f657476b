"""Performs one group's steps, one after another."""

import logging
import time
from collections.abc import Sequence

from groningen.config.pipelines import has_ended
from groningen.errors import ConflictError, GroningenError, InputError, UnavailableError
from groningen.rpc.services import EXECUTOR, VALIDATOR
from groningen.rpc.surroundings import Surroundings
from groningen.services.console.conductor import actions, blocks, notices, placement
from groningen.services.console.conductor.ledger import Ledger
from groningen.services.console.conductor.performer import Performer
from groningen.services.console.conductor.procedure import step
from groningen.services.console.conductor.progress import note_progress
from groningen.services.console.conductor.state import Change, TuningState
from groningen.store import StoreError
from groningen.store.journal import Watch
from groningen.telemetry import logs
from groningen.telemetry.tracing import tracer
from groningen.v1.executor_pb2 import StartTrialRequest, StopTrialRequest
from groningen.v1.pipeline_pb2 import EVENT_KIND_WAITING, Event, Failure
from groningen.v1.trial_pb2 import PURPOSE_PROBE, Trial
from groningen.v1.validator_pb2 import ValidateTrialRequest

# Each is a dozen seconds of retries; then the group fails, and can be resumed.
_MAX_OUTAGE_COUNT = 25
# How often the registry is consulted while a trial runs, or no executor suits the group.
_LOOKOUT_SECONDS = 2
# StartTrial is repeated this often, and whenever the executor has been restarted.
_REMINDER_SECONDS = 60

log = logging.getLogger(__name__)


class GroupLoop:
    def __init__(self, surroundings: Surroundings, ledger: Ledger, state: TuningState) -> None:
        self._surroundings = surroundings
        self._store = surroundings.store
        self._peers = surroundings.peers
        self._ledger = ledger
        self._state = state
        self._clock_origin = 0.0
        self._outage_count = 0
        # By trial number: the executor's incarnation when it was last asked, and the time.
        self._started: dict[int, tuple[str, float]] = {}

    async def run(self) -> None:
        """Until the group has ended, and no resume can revive it while others go on."""
        state = self._state
        self._set_clock()
        with (
            self._store.journal.watch(state.pipeline.id) as watch,
            logs.about(group=state.group.name),
        ):
            while True:
                state.pipeline = self._ledger.pipeline
                self._read_clock()
                try:
                    action = step(state)
                    if isinstance(action, actions.Done) and not self._may_be_resumed():
                        return
                    await self._act(action, watch)
                    self._outage_count = 0
                except (ConflictError, StoreError):
                    raise
                except UnavailableError as error:
                    await self._bear_outage(error)
                except GroningenError as error:
                    await self._fail(str(error), bad_input=isinstance(error, InputError))
                except Exception as error:
                    log.exception("the pipeline hit a bug")
                    await self._fail(f"internal error: {error!r}")

    def _may_be_resumed(self) -> bool:
        others_go_on = not all(has_ended(each.group) for each in self._ledger.states)
        return self._state.group.HasField("failure") and others_go_on

    async def _act(self, action: actions.Action, watch: Watch) -> None:
        match action:
            case actions.Done():
                await self._idle(watch, _LOOKOUT_SECONDS)
            case actions.Wait():
                await self._wait(action, watch)
            case actions.Place():
                await self._place(watch)
            case actions.RunTrials(trials):
                await self._run(trials, watch)
            case _:
                with tracer.start_as_current_span(type(action).__name__):
                    await self._perform(action)

    async def _perform(
        self, action: actions.PlanAction | actions.ValidateTrial | actions.StopTrial
    ) -> None:
        match action:
            case actions.ValidateTrial(trial):
                await self._validate(trial)
            case actions.StopTrial(trial):
                await self._stop(trial)
            case _:
                await self._save(await Performer(self._peers, self._state).perform(action))

    async def _wait(self, action: actions.Wait, watch: Watch) -> None:
        if self._state.group.progress.waiting_for != action.reason:
            await self._announce(action)
        elif action.seconds is None:
            await self._idle(watch)
        else:
            await watch.wait(action.seconds)
            await self._ledger.refresh()

    async def _announce(self, wait: actions.Wait) -> None:
        change, number = self._state.change(), wait.generation_number
        progress = change.records.group.progress
        progress.waiting_for, progress.awaited_generation_number = wait.reason, number
        message = f"Waiting for {wait.reason}."
        change.events.append(
            Event(kind=EVENT_KIND_WAITING, message=message, generation_number=number)
        )
        await self._save(change)

    async def _idle(self, watch: Watch, *seconds: float) -> None:
        """With the clock stopped. Another group may already have seen the news."""
        if self._state.pipeline is self._ledger.pipeline:
            await watch.wait(*seconds)
            await self._ledger.refresh()
        self._set_clock()

    async def _place(self, watch: Watch) -> None:
        group = self._state.group
        if executor := await placement.place(self._surroundings, group):
            change = self._state.change()
            change.records.group.executor = executor
            await self._save(change)
        elif group.progress.waiting_for != (missing := placement.what_is_missing(group)):
            await self._announce(actions.Wait(missing))
        else:
            await self._idle(watch, _LOOKOUT_SECONDS)

    async def _run(self, trials: Sequence[Trial], watch: Watch) -> None:
        has_news = False
        while not has_news and self._state.pipeline is self._ledger.pipeline:
            live = await self._peers.live(EXECUTOR)
            incarnation = next(
                (r.incarnation for r in live if r.name == self._state.group.executor), ""
            )
            for trial in trials:
                asked, asked_at = self._started.get(trial.number, (None, 0.0))
                if asked != incarnation or time.monotonic() - asked_at > _REMINDER_SECONDS:
                    await self._start(trial)
                    self._started[trial.number] = (incarnation, time.monotonic())
                    # It may have ended before this console began to watch.
                    has_news = has_news or asked is not None or trial.HasField("execution")
            has_news = has_news or await watch.wait(_LOOKOUT_SECONDS)
        await self._read_trials(trials)
        await self._ledger.refresh()

    async def _start(self, trial: Trial) -> None:
        state = self._state
        request = StartTrialRequest(
            trial=trial,
            command=state.config.command,
            args=state.arms[trial.arm_id].args,
            profile=state.brief_profile if trial.purpose != PURPOSE_PROBE else None,
            safety_limits=state.config.scoring.safety_limits,
        )
        with tracer.start_as_current_span("StartTrial"):
            await self._peers.call(
                EXECUTOR, lambda stub: stub.StartTrial, request, replica=state.group.executor
            )

    async def _stop(self, trial: Trial) -> None:
        request = StopTrialRequest(pipeline_id=trial.pipeline_id, trial_number=trial.number)
        await self._peers.call(
            EXECUTOR, lambda stub: stub.StopTrial, request, replica=self._state.group.executor
        )
        await self._read_trials([trial])

    async def _read_trials(self, trials: Sequence[Trial]) -> None:
        numbers = [trial.number for trial in trials]
        for latest in await self._store.trials.get_many(self._state.pipeline.id, numbers):
            self._state.update(latest)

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
        self._started.pop(trial.number, None)

    async def _bear_outage(self, error: UnavailableError) -> None:
        self._outage_count += 1
        self._started.clear()
        await self._read_trials(blocks.position(self._state).open_trials)
        await self._ledger.refresh()
        change = self._state.change()
        if self._state.is_stopping and self._outage_count > 1:
            change = await Performer(self._peers, self._state).perform(actions.GiveUp())
            change.events.insert(0, notices.warning(f"Stopping at once, as {error}"))
        elif self._outage_count >= _MAX_OUTAGE_COUNT:
            await self._fail(str(error))
            return
        elif self._outage_count == 1:
            change.events.append(notices.warning(f"Waiting, as {error}"))
        await self._save(change)

    async def _fail(self, message: str, bad_input: bool = False) -> None:
        await self._perform(actions.Fail(Failure(message=message, bad_input=bad_input)))

    async def _save(self, change: Change) -> None:
        self._read_clock()
        change.records.group.progress.elapsed.CopyFrom(self._state.group.progress.elapsed)
        note_progress(self._state, change)
        await self._ledger.save(self._state, change)

    def _set_clock(self) -> None:
        elapsed = self._state.group.progress.elapsed.ToMicroseconds() / 1e6
        self._clock_origin = time.monotonic() - elapsed

    def _read_clock(self) -> None:
        elapsed = time.monotonic() - self._clock_origin
        self._state.group.progress.elapsed.FromMicroseconds(round(elapsed * 1e6))
