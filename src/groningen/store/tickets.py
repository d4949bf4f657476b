"""Stores tickets. A ticket is a queued request for a host on which to run a block of trials."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

from groningen.store import keys
from groningen.store.journal import ABSENT, Changes, Repository, Write, encode
from groningen.v1.fleet_pb2 import Ticket
from groningen.v1.pipeline_pb2 import Pipeline

# ARGV: the channel, the cluster, its fence, then for each ticket its name, what it was, what it is
# to be, and whom to wake.
_REPLACE = """
if redis.call("HGET", KEYS[2], ARGV[2]) ~= ARGV[3] then
  return
end
for at = 4, #ARGV, 4 do
  if redis.call("HGET", KEYS[1], ARGV[at]) == ARGV[at + 1] then
    redis.call("HSET", KEYS[1], ARGV[at], ARGV[at + 2])
    redis.call("PUBLISH", ARGV[1], ARGV[at + 3])
  end
end
"""


class Tickets(Repository):
    async def get(self, pipeline: Pipeline, group: str) -> Ticket | None:
        stored: Any = await self._redis.hget(keys.tickets(pipeline.scope), _name(pipeline, group))
        return Ticket.FromString(stored) if stored else None

    async def put(self, pipeline: Pipeline, group: str, ticket: Ticket | None, fence: str) -> None:
        """Store a group's ticket, or remove it if None. Raises ConflictError without the lease."""
        key, value = keys.tickets(pipeline.scope), encode(ticket) if ticket else ABSENT
        write = Write(key, _name(pipeline, group), value)
        await self._journal.commit(pipeline.id, [write], [], fence)
        await self._redis.publish(keys.CHANGES, key)

    async def all(self, scope: str) -> dict[str, bytes]:
        """Return every ticket by name. They are left serialized, as few change between reads."""
        stored: Any = await self._redis.hgetall(keys.tickets(scope))
        return {name.decode(): record for name, record in stored.items()}

    async def replace(
        self, scope: str, cluster: str, fence: str, changes: Sequence[tuple[str, bytes, Ticket]]
    ) -> None:
        """Store new versions of tickets, given as (name, bytes as read, new ticket).

        A ticket that has changed since it was read is skipped. All are skipped if the scheduler has
        lost the cluster's lease.
        """
        key, args = keys.tickets(scope), list[str | bytes]((keys.CHANGES, cluster, fence))
        for name, before, ticket in changes:
            has_moved = ticket.queue != cluster
            args += [name, before, encode(ticket), key if has_moved else ticket.pipeline_id]
        await self._redis.run(_REPLACE, [key, keys.cluster_leases(scope)], args)

    async def clear(self, scope: str) -> None:
        await self._redis.delete(keys.tickets(scope))

    def changes(self, scope: str) -> AbstractContextManager[Changes]:
        """Listen, in a `with` block, for tickets that are added, removed or moved between queues.

        Placing a ticket wakes the listeners of its pipeline instead.
        """
        return self._journal.changes(keys.tickets(scope))


def _name(pipeline: Pipeline, group: str) -> str:
    return f"{pipeline.id}/{group}"
