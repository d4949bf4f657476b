"""Gets a host for a block, by putting a ticket in the scheduler's queue."""

import asyncio
from collections.abc import Coroutine
from typing import Any

from groningen.config.drivers import driver_of
from groningen.config.groups import resolve
from groningen.errors import GroningenError, UnavailableError
from groningen.formatting.reasons import render
from groningen.reasons import make_reason, verbatim
from groningen.rpc.service_context import ServiceContext
from groningen.rpc.services import EXECUTOR
from groningen.scoring.reasons import why_invalid
from groningen.services.console.conductor import blocks
from groningen.services.console.conductor.change import Change
from groningen.services.console.conductor.hosts import executors, steps
from groningen.services.console.conductor.leased_pipeline import LeasedPipeline
from groningen.services.console.conductor.state import GroupState, is_host_probe
from groningen.v1.executor_pb2 import DryRunRequest
from groningen.v1.fleet_pb2 import HostOffer, Ticket
from groningen.v1.reason_pb2 import Reason
from groningen.v1.trial_pb2 import INVALID_REASON_LOST, Trial

_POLL_SECONDS = 0.5


class Tickets:
    """Holds a group's ticket (its request for a host), and checks each host that it is assigned."""

    def __init__(self, context: ServiceContext, leased: LeasedPipeline, state: GroupState) -> None:
        self._store = context.store.tickets
        self._peers = context.peers
        self._leased = leased
        self._state = state
        self._checked = {state.group.executor}

    async def read(self) -> None:
        self._state.ticket = await self._store.get(self._state.pipeline, self._state.group.name)

    async def queue(self) -> None:
        """Ask for a host for the last block, giving up the present one so others get a turn."""
        ticket = self._wanted()
        ticket.queue_time.GetCurrentTime()
        await self._put(ticket)

    async def requeue_if_updated(self) -> None:
        """Queue a waiting block again if the owner has changed its placement constraints."""
        ticket = self._state.ticket
        if ticket and not ticket.executor and ticket.placement != self._wanted().placement:
            await self.queue()

    async def leave_if_gone(self) -> None:
        """Queue the block again if its executor is gone, without the scheduler's grace period."""
        ticket, live = self._state.ticket, await self._peers.live(EXECUTOR)
        if ticket and ticket.executor not in ("", *(each.name for each in live)):
            await self.queue()

    async def leave(self) -> None:
        await self._put(None)

    async def take_host(self) -> Change | None:
        """Return a change that accepts or refuses the assigned host, or None if it is gone."""
        state, change = self._state, Change(self._state)
        assert state.ticket is not None
        name, group = state.ticket.executor, change.group
        offers = {each.name: each.offer for each in await self._peers.live(EXECUTOR)}
        if name not in offers:
            return None
        try:
            if name not in self._checked and not await self.unless_moved(self._check(name)):
                return None
        except UnavailableError:
            raise
        except GroningenError as error:
            return self._refused(name, verbatim(str(error)))
        self._checked.add(name)
        if not group.hardware:
            group.hardware.extend(self._hardware_of(offers[name]))
        elif name != group.executor:
            reason = make_reason("EXECUTOR_CHANGED", executor=name, cluster=state.ticket.queue)
            change.notify(reason)
        group.executor = name
        return change

    def refusal_after(self, trial: Trial) -> Change | None:
        """Return the change that refuses a host if this probe failed there, or ran another JVM."""
        validity = trial.validity
        if not is_host_probe(trial) or validity.reason == INVALID_REASON_LOST:
            return None
        if not validity.valid:
            why = make_reason("FAILS_ON_HOST", cause=why_invalid(validity))
        elif not steps.shows_the_jvm(trial, self._state):
            why = make_reason("OTHER_JVM_ON_HOST", version=self._state.brief_profile.version)
        else:
            return None
        return self._refused(trial.execution.executor, why)

    async def unless_moved(self, call: Coroutine[Any, Any, object]) -> bool:
        """Await a call to the executor. Return False at once if the block is moved meanwhile.

        Calls to an executor that is gone are retried for longer than it takes to find another.
        """
        task, ticket = asyncio.create_task(call), self._state.ticket
        try:
            while not (await asyncio.wait([task], timeout=_POLL_SECONDS))[0]:
                await self.read()
                if ticket and self._state.ticket and self._state.ticket.executor != ticket.executor:
                    return False
            task.result()
            return True
        finally:
            task.cancel()

    async def _put(self, ticket: Ticket | None) -> None:
        state = self._state
        await self._store.put(state.pipeline, state.group.name, ticket, self._leased.fence)
        state.ticket = ticket

    def _wanted(self) -> Ticket:
        state, group = self._state, self._state.group
        ticket = executors.ticket_of(group)
        ticket.pipeline_id, ticket.block_number = state.pipeline.id, len(state.blocks)
        ticket.last_executor = group.executor if state.trials else ""
        block = state.blocks[-1]
        at_once = 1 if block.purpose in blocks.PAIRED else len(block.arm_ids)
        ticket.concurrent_trial_count = min(ticket.concurrent_trial_count, at_once)
        if state.has_unseen_revision:
            latest = next(e.config for e in resolve(state.pipeline.config) if e.name == group.name)
            ticket.placement.CopyFrom(latest.placement)
        if not driver_of(state.config).is_placed:
            # To another executor the same workload's name may mean another cluster's.
            required = [f"executor={group.executor}"]
        else:
            # A state folder has one host, and may be resumed wherever it is taken.
            is_free = ticket.placement.any_hardware or state.pipeline.scope
            required = [] if is_free else list(group.hardware)
        for each in required:
            ticket.placement.constraints.add(attribute_equals=each)
        return ticket

    async def _check(self, name: str) -> None:
        """Raise GroningenError unless that executor can run the command on the group's JVM."""
        state, call = self._state, self._peers.call
        await executors.check_subjects(self._peers, state.config, name)
        if state.profile:
            plain = DryRunRequest(profile=state.brief_profile, config=state.config)
            answer = await call(EXECUTOR, lambda stub: stub.DryRun, plain, replica=name)
            if answer.rejection:
                raise GroningenError(answer.rejection)

    def _hardware_of(self, offer: HostOffer) -> list[str]:
        """Return what later hosts must match: CPU model, and size unless runs are limited."""
        asked = self._state.config.placement
        names = ["cpu_model", *["size"] * (not (asked.cpu_count and asked.memory_bytes))]
        return [f"{name}={offer.attributes[name]}" for name in names]

    def _refused(self, executor: str, why: Reason) -> Change:
        change = Change(self._state)
        change.group.refusals[executor] = render(why)
        reason = make_reason("EXECUTOR_REFUSED", executor=executor, cause=why)
        change.warn(reason)
        return change
