"""Runs a cluster's scheduling round, which places waiting blocks fairly or moves them elsewhere."""

import hashlib
import heapq
import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from groningen.placement.constraints import has_room, hosts_meeting
from groningen.placement.fleet import Fleet, Lane
from groningen.placement.model import Block, Request
from groningen.placement.search import Search


def run_round(
    fleet: Fleet, cluster: str, search: Search, now: float, is_lost: Callable[[str], bool]
) -> list[Block]:
    """Run one scheduling round in the cluster, update the fleet, and return the changed blocks.

    `is_lost` tells whether a missing host has been gone long enough to give up on it.
    """
    changed = {}
    for stage in (
        _requeued(fleet, cluster, is_lost),
        _FairQueue(fleet, cluster, search, now).take(),
        _moves(fleet, cluster, search.policy.share_threshold),
    ):
        # The stages are lazy, so each decision sees the effect of the earlier ones.
        for block in stage:
            fleet.put(block)
            changed[block.id] = block
    return list(changed.values())


def _requeued(fleet: Fleet, cluster: str, is_lost: Callable[[str], bool]) -> Iterator[Block]:
    """Yield the blocks whose host is lost or no longer suits them, ready to be queued again."""
    # A block stays on a lost host if no other could run it, since its trial may still be running.
    for block in [each for each in fleet.orphans.values() if each.queue == cluster]:
        if block.host in fleet.hosts or (is_lost(block.host) and fleet.could_hold(block.request)):
            yield replace(block, host="")


@dataclass
class _Cursor:
    """A position in a list of waiting blocks. It advances only past blocks that weren't placed."""

    lane: Lane
    index: int = 0

    def queued_at(self) -> float:
        return self.lane[self.index].queued_at


class _FairQueue:
    """Assigns hosts to one cluster's waiting blocks, for one scheduling round.

    The caller must put each block that `take` yields in the fleet before taking the next.
    """

    def __init__(self, fleet: Fleet, cluster: str, search: Search, now: float) -> None:
        self._fleet = fleet
        self._name, self._cluster = cluster, fleet.clusters[cluster]
        self._pool = self._cluster.pool
        self._search = search
        self._overdue_if_before = now - search.policy.reserve_after_seconds
        self._reserved: list[int] = []
        self._placed: set[Request] = set()
        self._unfit: set[Request] = set()
        self._overdue: list[Block] = []

    def take(self) -> Iterator[Block]:
        yield from self._prioritized_first()
        yield from self._by_share()
        self._pool.is_open[self._reserved] = True
        self._prioritize_overtaken()

    def _prioritized_first(self) -> Iterator[Block]:
        for user, name in list(self._cluster.prioritized.items()):
            block = self._fleet.blocks.get(name)
            is_waiting = block and not block.host and block.queue == self._name
            if not (block and is_waiting and block.queued_at <= self._overdue_if_before):
                del self._cluster.prioritized[user]
            elif host := self._search.best_host(block.request, self._pool, self._fleet):
                yield replace(block, host=host.name)
            else:
                self._reserve_host(block.request)

    def _by_share(self) -> Iterator[Block]:
        """Place blocks one by one, always the oldest of the user who holds the least resources."""
        cursors = defaultdict(list)
        for (user, shape), lane in self._cluster.lanes.items():
            if self._pool.demand(shape).is_possible:
                cursors[user].append(_Cursor(lane))

        def turn_of(user: str) -> tuple[float, float, str]:
            return self._fleet.share_of(user), min(map(_Cursor.queued_at, cursors[user])), user

        turns = sorted(map(turn_of, cursors))
        while turns:
            user = heapq.heappop(turns)[2]
            if placed := self._try(min(cursors[user], key=_Cursor.queued_at)):
                yield placed
            cursors[user] = [each for each in cursors[user] if each.index < len(each.lane)]
            if cursors[user]:
                heapq.heappush(turns, turn_of(user))

    def _try(self, cursor: _Cursor) -> Block | None:
        block, pool, fleet = cursor.lane[cursor.index], self._pool, self._fleet
        shape = block.request.shape
        if shape not in self._unfit:
            if host := self._search.best_host(block.request, pool, fleet):
                self._placed.add(shape)
                return replace(block, host=host.name)
            # A plug-in sees the whole request, so it may accept the next block of this shape.
            if not (self._search.has_plugins and has_room(shape, pool, fleet)):
                self._unfit.add(shape)
        if block.queued_at <= self._overdue_if_before:
            self._overdue.append(block)
        cursor.index = len(cursor.lane) if shape in self._unfit else cursor.index + 1
        return None

    def _prioritize_overtaken(self) -> None:
        """Give priority in later rounds to overdue blocks that smaller blocks have overtaken."""
        # Being overtaken by an equal block doesn't count, since that would undo the fair shares.
        if self._placed and self._overdue:
            smallest = np.min([self._pool.demand(each).min_need for each in self._placed], axis=0)
            for block in self._overdue:
                if (self._pool.demand(block.request).min_need > smallest).any():
                    self._cluster.prioritized.setdefault(block.request.user, block.id)

    def _reserve_host(self, request: Request) -> None:
        """Close to other blocks the suitable busy host that is nearest to fitting the request."""
        pool, demand = self._pool, self._pool.demand(request)
        distance = ((pool.used - demand.room) * pool.per_total).max(axis=0)
        allowed = demand.suits & pool.is_open & (distance > 0)
        for rule in request.constraints:
            if rule.kind != "exclusive" and not rule.soft:
                allowed &= hosts_meeting(rule, request, pool, self._fleet)
        if allowed.any():
            self._reserved.append(index := int(np.where(allowed, distance, np.inf).argmin()))
            pool.is_open[index] = False


def _moves(fleet: Fleet, cluster: str, threshold: int | None) -> Iterator[Block]:
    """Yield waiting blocks of the cluster that should move, each with its new queue.

    The newest blocks move, since the oldest are next to run here. The caller must put each block in
    the fleet before taking the next.
    """
    source = fleet.clusters[cluster]

    def is_crowded() -> bool:
        return threshold is not None and source.waiting_count > threshold

    def max_load(shape: Request, is_stranded: bool) -> float:
        """Return the highest load at which a target cluster may take the block."""
        # A move must even out the load, or the next move could undo it.
        evened = min(source.load_with(shape, -1) + 1e-9, source.load - 1e-9)
        return math.inf if is_stranded else evened

    for (_, shape), lane in sorted(source.lanes.items(), key=lambda each: -each[1][-1].queued_at):
        is_stranded = not source.pool.demand(shape).is_possible
        if not (is_stranded or is_crowded()):
            continue
        limit = max_load(shape, is_stranded)
        loads = {
            name: each.load_with(shape)
            for name, each in fleet.clusters.items()
            if each.load <= limit and each is not source and each.pool.demand(shape).is_possible
        }
        while lane and loads and (is_stranded or is_crowded()):
            target = min(loads, key=loads.__getitem__)
            if loads[target] > max_load(shape, is_stranded):
                break
            yield replace(lane[-1], queue=target, move_count=lane[-1].move_count + 1)
            loads[target] = fleet.clusters[target].load_with(shape)


def clusters_for(scheduler: str, schedulers: Collection[str], clusters: Iterable[str]) -> list[str]:
    """Return the clusters that rendezvous hashing assigns to this scheduler."""
    # Rendezvous hashing is used, so when a scheduler comes or goes only its own clusters move.

    def owner(cluster: str) -> str:
        everyone = {scheduler, *schedulers}
        return max(everyone, key=lambda each: hashlib.sha256(f"{each}/{cluster}".encode()).digest())

    return [cluster for cluster in clusters if owner(cluster) == scheduler]
