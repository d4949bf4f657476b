"""Performs one group's steps, one after another."""

import logging
import time
from collections.abc import Sequence

from groningen.config.pipelines import has_ended
from groningen.errors import ConflictError, GroningenError, InputError, UnavailableError
from groningen.messages import seconds_of
from groningen.rpc.service_context import ServiceContext
from groningen.services.console.conductor import actions, blocks, notices
from groningen.services.console.conductor.hosts import executors
from groningen.services.console.conductor.hosts.performer import HostPerformer
from groningen.services.console.conductor.leased_pipeline import LeasedPipeline
from groningen.services.console.conductor.performer import Performer
from groningen.services.console.conductor.procedure import step
from groningen.services.console.conductor.progress import note_progress
from groningen.services.console.conductor.restoring import Restoring
from groningen.services.console.conductor.state import Change, GroupState
from groningen.services.console.conductor.trial_calls import LOOKOUT_SECONDS, TrialCalls
from groningen.services.console.conductor.tune.performer import TuningPerformer
from groningen.store import StoreError
from groningen.store.journal import Changes
from groningen.telemetry import logs
from groningen.telemetry.tracing import tracer
from groningen.v1.pipeline_pb2 import EVENT_KIND_WAITING, Event, Failure
from groningen.v1.trial_pb2 import Trial

# Each is a dozen seconds of retries; then the group fails, and can be resumed.
_MAX_OUTAGE_COUNT = 25
_POLL_SECONDS = 0.2

log = logging.getLogger(__name__)


class GroupLoop:
    def __init__(self, context: ServiceContext, leased: LeasedPipeline, state: GroupState) -> None:
        self._context = context
        self._store = context.store
        self._peers = context.peers
        self._leased = leased
        self._state = state
        self._clock_origin = 0.0
        self._outage_count = 0
        self._hosts = HostPerformer(context, leased, state)
        self._trials = TrialCalls(context, leased, state, self._hosts)
        self._restoring = Restoring(context, state)

    async def run(self) -> None:
        """Until the group has ended, and no resume can revive it while others go on."""
        state = self._state
        self._set_clock()
        with (
            self._store.journal.changes(state.pipeline.id) as changes,
            logs.about(group=state.group.name),
        ):
            await self._hosts.read()
            while True:
                state.pipeline = self._leased.pipeline
                self._read_clock()
                try:
                    action = step(state)
                    if isinstance(action, actions.Done) and not self._may_be_resumed():
                        return
                    await self._act(action, changes)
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
        others_go_on = not all(has_ended(each.group) for each in self._leased.states)
        return self._state.group.HasField("failure") and others_go_on

    async def _act(self, action: actions.Action, changes: Changes) -> None:
        match action:
            case actions.Done():
                await self._idle(changes, LOOKOUT_SECONDS)
            case actions.Wait():
                await self._wait(action, changes)
            case actions.Place():
                await self._place(changes)
            case actions.Restore(heeds_hours):
                if change := await self._restoring.advance(heeds_hours):
                    await self._save(change)
                else:
                    await self._idle(changes, _POLL_SECONDS)
            case actions.Pause(reason):
                await self._pause(reason)
            case actions.RunTrials(trials):
                await self._run(trials, changes)
            case _ if isinstance(action, actions.FleetAction):
                await self._deal_with_fleet(action, changes)
            case _:
                with tracer.start_as_current_span(type(action).__name__):
                    await self._perform(action)

    async def _perform(
        self, action: actions.PlanAction | actions.ValidateTrial | actions.StopTrial
    ) -> None:
        match action:
            case actions.ValidateTrial(trial):
                await self._trials.validate(trial)
                if refusal := self._hosts.refusal_after(trial):
                    await self._save(refusal)
            case actions.StopTrial(trial):
                await self._trials.stop(trial)
            case _:
                await self._save(await Performer(self._peers, self._state).perform(action))

    async def _deal_with_fleet(self, action: actions.FleetAction, changes: Changes) -> None:
        state, tickets = self._state, self._hosts
        match action:
            case actions.QueueBlock():
                await tickets.queue()
            case actions.TakeHost():
                if change := await tickets.take_host():
                    await self._save(change)
                else:
                    await self._idle(changes, _POLL_SECONDS)
                    await tickets.read()
            case actions.LoseTrial(trial):
                await self._trials.lose(trial, "its executor stopped before it ended")
            case actions.AwaitHost():
                if state.ticket and state.ticket.lack not in ("", state.group.progress.waiting_for):
                    await self._announce(actions.Wait(state.ticket.lack))
                await tickets.heed_update()
                await self._idle(changes)
                await tickets.read()
            case actions.LeaveHost():
                # So a pause and a resume give a host that has been mended another chance.
                if state.group.refusals:
                    (change := state.change()).records.group.ClearField("refusals")
                    await self._save(change)
                await tickets.leave()

    async def _wait(self, action: actions.Wait, changes: Changes) -> None:
        if self._state.group.progress.waiting_for != action.reason:
            await self._announce(action)
        elif action.seconds is None:
            await self._idle(changes)
        else:
            await changes.wait(action.seconds)
            await self._leased.refresh()

    async def _announce(self, wait: actions.Wait) -> None:
        change, number = self._state.change(), wait.generation_number
        if number:
            await TuningPerformer(self._peers, self._state, change).note_leader()
        progress = change.records.group.progress
        progress.waiting_for, progress.awaited_generation_number = wait.reason, number
        message = f"Waiting for {wait.reason}."
        change.events.append(
            Event(kind=EVENT_KIND_WAITING, message=message, generation_number=number)
        )
        await self._save(change)

    async def _idle(self, changes: Changes, *seconds: float) -> None:
        """With the clock stopped. Another group may already have seen the news."""
        if self._state.pipeline is self._leased.pipeline:
            await changes.wait(*seconds)
            await self._leased.refresh()
        self._set_clock()

    async def _place(self, changes: Changes) -> None:
        group, change = self._state.group, self._state.change()
        if await executors.place(self._context, change.records.group):
            await self._save(change)
            return
        missing = await executors.what_is_missing(self._context, group)
        if group.progress.waiting_for != missing:
            await self._announce(actions.Wait(missing))
        else:
            await self._idle(changes, LOOKOUT_SECONDS)

    async def _pause(self, reason: str) -> None:
        """The pipeline first: were we to die in between, it would only pause once more."""
        if not self._state.is_paused:
            await self._leased.pause()
            return
        change = self._state.change()
        change.records.group.pause_reason = reason
        change.records.group.resumed_after_trial_number = self._state.trials[-1].number
        change.events.append(notices.warning(f"The pipeline has paused itself, as {reason}."))
        await self._save(change)

    async def _run(self, trials: Sequence[Trial], changes: Changes) -> None:
        """Time in an executor's queue doesn't count against the budget."""
        began = time.monotonic()
        await self._trials.run(trials, changes)
        await self._leased.refresh()
        await self._hosts.read()
        if not any(trial.HasField("execution") for trial in trials):
            numbers = {trial.number for trial in trials}
            latest = [t for t in blocks.trials_of_last_block(self._state) if t.number in numbers]
            running = max(trial.execution.wall_seconds for trial in latest)
            self._clock_origin += max(0.0, time.monotonic() - began - running)

    async def _bear_outage(self, error: UnavailableError) -> None:
        self._outage_count += 1
        self._set_clock()
        await self._trials.read(blocks.position(self._state).open_trials)
        await self._leased.refresh()
        await self._hosts.read()
        if not any(t.HasField("execution") for t in blocks.position(self._state).open_trials):
            await self._hosts.leave_if_gone()
        if self._outage_count >= _MAX_OUTAGE_COUNT:
            await self._fail(str(error))
        elif self._outage_count == 1:
            change = self._state.change()
            change.events.append(notices.warning(f"Waiting, as {error}"))
            await self._save(change)

    async def _fail(self, message: str, bad_input: bool = False) -> None:
        for trial in blocks.position(self._state).open_trials:
            await self._trials.stop(trial)
        await self._perform(actions.Fail(Failure(message=message, bad_input=bad_input)))

    async def _save(self, change: Change) -> None:
        self._read_clock()
        change.records.group.progress.elapsed.CopyFrom(self._state.group.progress.elapsed)
        note_progress(self._state, change)
        await self._leased.save(self._state, change)

    def _set_clock(self) -> None:
        elapsed = seconds_of(self._state.group.progress.elapsed)
        self._clock_origin = time.monotonic() - elapsed

    def _read_clock(self) -> None:
        elapsed = time.monotonic() - self._clock_origin
        self._state.group.progress.elapsed.FromMicroseconds(round(elapsed * 1e6))
