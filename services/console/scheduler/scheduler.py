"""Holds this console's share of the cluster leases, and runs scheduling rounds for them."""

import asyncio
import contextlib
import logging
import math
import time
from collections.abc import AsyncIterator, Mapping

from groningen.background import in_background
from groningen.placement.model import Host
from groningen.placement.records import host_of
from groningen.placement.rounds import clusters_for
from groningen.placement.search import Search
from groningen.placement.timing import LEASE_SECONDS, RENEWAL_SECONDS, ROUND_SECONDS
from groningen.processes.plugins import PluginCalculator, loaded_plugins
from groningen.rpc.service_context import ServiceContext
from groningen.rpc.services import EXECUTOR
from groningen.services.console.scheduler.view import TicketChange, View
from groningen.store import StoreError
from groningen.store.journal import Changes
from groningen.store.leases import LeaseState
from groningen.waiting import wait_for_event

# An embedded scheduler has no competitor, so it renews its leases this many times less often.
# Frequent writes would add noise to the host that is being measured.
_EMBEDDED_FACTOR = 100
# An idle cluster's lease is kept this long, so that its next block needn't wait for a new one.
_IDLE_CLUSTER_SECONDS = 600

log = logging.getLogger(__name__)


class Scheduler:
    def __init__(
        self, context: ServiceContext, plugins: Mapping[str, PluginCalculator], changes: Changes
    ) -> None:
        self._store = context.store
        self._scope = context.scope
        self._name = context.replica_name
        self._plugins = plugins
        self._changes = changes
        self._view = View(Search(context.policy, plugins))
        self._lease_state = LeaseState()
        self._seen_at: dict[str, float] = {}
        self._hosts_read_at = -math.inf
        self._has_new_cluster = asyncio.Event()

    def plugin_errors(self) -> str:
        return "; ".join(each.error for each in self._plugins.values() if each.error)

    async def keep_leases(self) -> None:
        """Renew the cluster leases until cancelled.

        This runs apart from the rounds, since a plug-in can block a round for longer than a lease.
        """
        factor = _EMBEDDED_FACTOR if self._scope else 1
        while True:
            self._has_new_cluster.clear()
            before = self._lease_state
            with contextlib.suppress(StoreError):
                await self._renew(factor * LEASE_SECONDS)
            if self._lease_state != before:
                self._changes.wake()
            if self._lease_state.schedulers == before.schedulers:
                await wait_for_event(self._has_new_cluster, factor * RENEWAL_SECONDS)

    async def leave(self) -> None:
        """Give up the leases, so that other schedulers needn't wait for them to expire."""
        with contextlib.suppress(StoreError):
            await self._store.cluster_leases.renew(self._scope, self._name, [], 0)

    async def keep_scheduling(self) -> None:
        while True:
            began = time.monotonic()
            try:
                await self._round()
            except StoreError:
                self._view.reset_missing_hosts()
            except Exception:
                log.exception("Scheduling hit a bug")
                await asyncio.sleep(10 * ROUND_SECONDS)
            # Under load, this lets changes accumulate so that one round handles many.
            await asyncio.sleep(min(time.monotonic() - began, RENEWAL_SECONDS))
            await self._changes.wait(ROUND_SECONDS)

    async def _renew(self, seconds: float) -> None:
        wanted = clusters_for(self._name, self._lease_state.schedulers, self._seen_at)
        self._lease_state = await self._store.cluster_leases.renew(
            self._scope, self._name, wanted, seconds
        )

    async def _round(self) -> None:
        # Copy the fencing tokens first, so that the reads below see all the last holder's writes.
        fences = dict(self._lease_state.fences)
        records = await self._store.tickets.all(self._scope)
        hosts = await self._hosts()

        def decide() -> dict[str, list[TicketChange]]:
            self._view.update(hosts, records)
            return {cluster: self._view.decide(cluster) for cluster in fences}

        for cluster, changes in (await asyncio.to_thread(decide)).items():
            if changes:
                await self._store.tickets.replace(self._scope, cluster, fences[cluster], changes)
        self._note_clusters()

    async def _hosts(self) -> list[Host] | None:
        """Read the live hosts from the store, or return None if the last reading is recent."""
        now = time.monotonic()
        if self._view.fleet.hosts and now - self._hosts_read_at < ROUND_SECONDS:
            return None
        live, self._hosts_read_at = await self._store.replicas.live(EXECUTOR.name), now
        return [host_of(each) for each in live if each.scope == self._scope]

    def _note_clusters(self) -> None:
        fleet, now = self._view.fleet, time.monotonic()
        in_use = {name for name, each in fleet.clusters.items() if each.pool.hosts or each.lanes}
        in_use.update(each.queue for each in fleet.orphans.values())
        if in_use - self._seen_at.keys():
            self._has_new_cluster.set()
        recent = {n: t for n, t in self._seen_at.items() if now - t < _IDLE_CLUSTER_SECONDS}
        self._seen_at = recent | dict.fromkeys(in_use, now)


@contextlib.asynccontextmanager
async def scheduling(context: ServiceContext) -> AsyncIterator[Scheduler]:
    """Run a scheduler in the background. Raises InputError if a plug-in can't be loaded."""
    tickets, scope = context.store.tickets, context.scope
    if scope:
        # Tickets left by a killed command would occupy the host forever.
        await tickets.clear(scope)
    with loaded_plugins(context.policy) as plugins, tickets.changes(scope) as changes:
        scheduler = Scheduler(context, plugins, changes)
        try:
            async with in_background(scheduler.keep_leases(), scheduler.keep_scheduling()):
                yield scheduler
        finally:
            await scheduler.leave()
