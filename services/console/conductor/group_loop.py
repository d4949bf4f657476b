"""Performs one group's actions, one after another, and keeps the clock of its time budget."""

import logging
import time
from collections.abc import Sequence

from groningen.config.pipelines import has_ended
from groningen.errors import ConflictError, GroningenError, InputError, UnavailableError
from groningen.messages import seconds_of
from groningen.reasons import make_reason, set_reason, verbatim
from groningen.rpc.service_context import ServiceContext
from groningen.services.console.conductor import actions, blocks, procedure
from groningen.services.console.conductor.actions import HostAction
from groningen.services.console.conductor.block_calls import REGISTRY_POLL_SECONDS, BlockCalls
from groningen.services.console.conductor.change import Change
from groningen.services.console.conductor.hosts import executors
from groningen.services.console.conductor.hosts.tickets import Tickets
from groningen.services.console.conductor.leased_pipeline import LeasedPipeline
from groningen.services.console.conductor.restoring import Restoring
from groningen.services.console.conductor.state import GroupState
from groningen.store import StoreError
from groningen.store.journal import Changes
from groningen.telemetry import logs
from groningen.telemetry.tracing import tracer
from groningen.v1.pipeline_pb2 import EVENT_KIND_WAITING, Event, Failure
from groningen.v1.reason_pb2 import Reason
from groningen.v1.trial_pb2 import Trial

# Each outage is a dozen seconds of retries. After this many the group fails, and can be resumed.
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
        self._tickets = Tickets(context, leased, state)
        self._calls = BlockCalls(context, leased, state, self._tickets)
        self._restoring = Restoring(context, state)

    async def run(self) -> None:
        """Perform actions until the group has ended, and no resume can revive it."""
        state = self._state
        self._set_clock()
        with (
            self._store.journal.changes(state.pipeline.id) as changes,
            logs.about(group=state.group.name),
        ):
            await self._tickets.read()
            while True:
                state.pipeline = self._leased.pipeline
                self._read_clock()
                try:
                    action = procedure.next_action(state)
                    if isinstance(action, actions.Done) and not self._may_be_resumed():
                        return
                    await self._act(action, changes)
                    self._outage_count = 0
                except (ConflictError, StoreError):
                    raise
                except UnavailableError as error:
                    await self._wait_out_outage(error)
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
            case actions.Update():
                with tracer.start_as_current_span(action.name):
                    await self._save(await action.perform(self._state, self._peers))
            case actions.RunBlock(trials):
                await self._run(trials, changes)
            case actions.StopBlock(trials):
                await self._calls.stop(trials)
            case actions.ValidateTrial(trial):
                await self._calls.validate(trial)
                if refusal := self._tickets.refusal_after(trial):
                    await self._save(refusal)
            case actions.Wait():
                await self._wait(action, changes)
            case actions.Restore(within_allowed_hours):
                await self._save_or_poll(
                    await self._restoring.advance(within_allowed_hours), changes
                )
            case actions.Pause(reason):
                await self._pause(reason)
            case actions.Done():
                await self._idle(changes, REGISTRY_POLL_SECONDS)
            case HostAction():
                await self._arrange_host(action, changes)

    async def _arrange_host(self, action: HostAction, changes: Changes) -> None:
        state, tickets = self._state, self._tickets
        match action:
            case HostAction.FIND_EXECUTOR:
                await self._find_executor(changes)
            case HostAction.QUEUE_BLOCK:
                await tickets.queue()
            case HostAction.AWAIT_HOST:
                if state.ticket and state.ticket.lack:
                    await self._announce(actions.Wait(verbatim(state.ticket.lack)))
                await tickets.requeue_if_updated()
                await self._idle(changes)
                await tickets.read()
            case HostAction.TAKE_HOST:
                await self._save_or_poll(await tickets.take_host(), changes)
                await tickets.read()
            case HostAction.LEAVE_HOST:
                # A pause and a resume thus give a host that has been repaired another chance.
                if state.group.refusals:
                    (change := Change(state)).group.ClearField("refusals")
                    await self._save(change)
                await tickets.leave()
            case HostAction.LOSE_TRIALS:
                await self._calls.lose(self._open_trials(), "its executor stopped before it ended")

    def _open_trials(self) -> Sequence[Trial]:
        return blocks.progress_of(self._state).open_trials

    async def _save_or_poll(self, change: Change | None, changes: Changes) -> None:
        await (self._save(change) if change else self._idle(changes, _POLL_SECONDS))

    async def _wait(self, action: actions.Wait, changes: Changes) -> None:
        if await self._announce(action):
            return
        if action.seconds is None:
            await self._idle(changes)
        else:
            await changes.wait(action.seconds)
            await self._leased.refresh()

    async def _announce(self, wait: actions.Wait) -> bool:
        """Store what the group is waiting for, and return False if that was already stored."""
        state, number = self._state, wait.generation_number
        if state.group.progress.coded_waiting_for == wait.reason:
            return False
        change = await wait.first.perform(state, self._peers) if wait.first else Change(state)
        set_reason(change.group.progress, "waiting_for", wait.reason)
        change.group.progress.awaited_generation_number = number
        event = Event(kind=EVENT_KIND_WAITING, generation_number=number)
        set_reason(event, "message", make_reason("WAITING", what=wait.reason))
        change.events.append(event)
        await self._save(change)
        return True

    async def _idle(self, changes: Changes, *seconds: float) -> None:
        """Wait for the pipeline to change, unless it just has. The time budget isn't charged."""
        if self._state.pipeline is self._leased.pipeline:
            await changes.wait(*seconds)
            await self._leased.refresh()
        self._set_clock()

    async def _find_executor(self, changes: Changes) -> None:
        group, change = self._state.group, Change(self._state)
        if await executors.place(self._context, change.group):
            await self._save(change)
            return
        missing = await executors.what_is_missing(self._context, group)
        if not await self._announce(actions.Wait(verbatim(missing))):
            await self._idle(changes, REGISTRY_POLL_SECONDS)

    async def _pause(self, reason: Reason) -> None:
        """Pause the pipeline or, if it is paused, store why. A crash between the two is safe."""
        if not self._state.is_paused:
            await self._leased.pause()
            return
        change = Change(self._state)
        set_reason(change.group, "pause_reason", reason)
        change.group.resumed_after_trial_number = self._state.trials[-1].number
        change.warn(make_reason("PAUSED_ITSELF", cause=reason))
        await self._save(change)

    async def _run(self, trials: Sequence[Trial], changes: Changes) -> None:
        """Run trials until one changes. Time in an executor's queue isn't charged to the budget."""
        began = time.monotonic()
        await self._calls.run(trials, changes)
        await self._leased.refresh()
        await self._tickets.read()
        if not any(trial.HasField("execution") for trial in trials):
            numbers = {trial.number for trial in trials}
            latest = [t for t in self._state.last_block_trials() if t.number in numbers]
            running = max(t.execution.wall_seconds for t in latest)
            self._clock_origin += max(0.0, time.monotonic() - began - running)

    async def _wait_out_outage(self, error: UnavailableError) -> None:
        self._outage_count += 1
        self._set_clock()
        await self._calls.read(self._open_trials())
        await self._leased.refresh()
        await self._tickets.read()
        if not any(t.HasField("execution") for t in self._open_trials()):
            await self._tickets.leave_if_gone()
        if self._outage_count >= _MAX_OUTAGE_COUNT:
            await self._fail(str(error))
        elif self._outage_count == 1:
            change = Change(self._state)
            change.warn(make_reason("WAITING_OUT_OUTAGE", cause=str(error)))
            await self._save(change)

    async def _fail(self, message: str, bad_input: bool = False) -> None:
        await self._calls.stop(self._open_trials())
        failure = Failure(coded_message=verbatim(message), bad_input=bad_input)
        update = procedure.kind_for(self._state).fail(failure)
        await self._save(await update.perform(self._state, self._peers))

    async def _save(self, change: Change) -> None:
        self._read_clock()
        change.group.progress.elapsed.CopyFrom(self._state.group.progress.elapsed)
        procedure.update_progress(self._state, change)
        await self._leased.save(self._state, change)

    def _set_clock(self) -> None:
        elapsed = seconds_of(self._state.group.progress.elapsed)
        self._clock_origin = time.monotonic() - elapsed

    def _read_clock(self) -> None:
        elapsed = time.monotonic() - self._clock_origin
        self._state.group.progress.elapsed.FromMicroseconds(round(elapsed * 1e6))
