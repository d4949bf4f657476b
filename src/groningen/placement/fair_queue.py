"""Places a cluster's waiting blocks in an order that is fair to users and to large blocks."""

import heapq
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from groningen.placement.constraints import has_room, hosts_meeting
from groningen.placement.fleet import Fleet, Lane
from groningen.placement.model import Block, Request
from groningen.placement.search import Search


@dataclass
class _Cursor:
    """A position in a list of waiting blocks. It advances only past blocks that weren't placed."""

    lane: Lane
    index: int = 0

    def queued_at(self) -> float:
        return self.lane[self.index].queued_at


class FairQueue:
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
        """Place blocks one by one, each time the oldest of the user with the smallest share."""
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
        """Reserve the suitable host that is closest to having room for the request."""
        pool, demand = self._pool, self._pool.demand(request)
        distance = ((pool.used - demand.room) * pool.per_total).max(axis=0)
        allowed = demand.suits & pool.is_open & (distance > 0)
        for rule in request.constraints:
            if rule.kind != "exclusive" and not rule.soft:
                allowed &= hosts_meeting(rule, request, pool, self._fleet)
        if allowed.any():
            self._reserved.append(index := int(np.where(allowed, distance, np.inf).argmin()))
            pool.is_open[index] = False
