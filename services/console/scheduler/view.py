"""A scheduler's in-memory copy of the fleet, which it updates from the store."""

import math
import time
from collections.abc import Iterable

from groningen.placement.constraints import unmet_need
from groningen.placement.fleet import Fleet
from groningen.placement.model import Block, Host
from groningen.placement.records import block_of
from groningen.placement.rounds import run_round
from groningen.placement.search import Search
from groningen.placement.timing import GRACE_SECONDS
from groningen.v1.fleet_pb2 import Ticket

# A ticket's name, its bytes as they were read, and its new value.
TicketChange = tuple[str, bytes, Ticket]

# Why a block waits is recorded only after this long. Most waits are too short to be worth a write.
_NOTABLE_WAIT_SECONDS = 1


class View:
    def __init__(self, search: Search) -> None:
        self.fleet = Fleet()
        self._search = search
        self._records: dict[str, bytes] = {}
        self._lacks: dict[str, str] = {}
        self._missing_since: dict[str, float] = {}

    def update(self, hosts: Iterable[Host] | None, records: dict[str, bytes]) -> None:
        if hosts is not None and (named := {h.name: h for h in hosts}) != self.fleet.hosts:
            self.fleet.set_hosts(named.values())
        for name in self.fleet.blocks.keys() - records.keys():
            self.fleet.remove(name)
            del self._lacks[name]
        for name, record in records.items():
            if record != self._records.get(name):
                ticket = Ticket.FromString(record)
                self.fleet.put(block_of(name, ticket))
                self._lacks[name] = ticket.lack
        self._records = records
        missing, now = {each.host for each in self.fleet.orphans.values()}, time.monotonic()
        self._missing_since = {each: self._missing_since.get(each, now) for each in missing}

    def reset_missing_hosts(self) -> None:
        """Forget how long each host has been missing, as is needed after a store outage."""
        self._missing_since.clear()

    def decide(self, cluster: str) -> list[TicketChange]:
        now = time.time()
        changed = run_round(self.fleet, cluster, self._search, now, self._is_lost)
        changes = [change for block in changed if (change := self._change(block, ""))]
        for (_, shape), lane in self.fleet.clusters[cluster].lanes.items():
            if now - lane[0].queued_at > _NOTABLE_WAIT_SECONDS:
                lack = unmet_need(shape, cluster, self.fleet)
                changes += [
                    change
                    for block in lane
                    if self._lacks[block.id] != lack
                    and now - block.queued_at > _NOTABLE_WAIT_SECONDS
                    if (change := self._change(block, lack))
                ]
        return changes

    def _is_lost(self, host: str) -> bool:
        return time.monotonic() - self._missing_since.get(host, math.inf) >= GRACE_SECONDS

    def _change(self, block: Block, lack: str) -> TicketChange | None:
        """Return the write that updates the block's ticket, or None if one is already pending.

        The cached record is dropped, so that the next update reads what the store really holds.
        """
        if (before := self._records.pop(block.id, None)) is None:
            return None
        ticket = Ticket.FromString(before)
        ticket.queue, ticket.executor = block.queue, block.host
        ticket.move_count, ticket.lack = block.move_count, lack
        return block.id, before, ticket
