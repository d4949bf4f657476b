"""A scheduler's in-memory view of every cluster's hosts and queue."""

import bisect
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from groningen.placement.model import Block, Host, Request
from groningen.placement.pool import Floats, Pool, inverse

# One user's waiting blocks with the same needs, oldest first. If one doesn't fit, none does.
Lane = list[Block]


def _age(block: Block) -> tuple[float, str]:
    return block.queued_at, block.id


class Cluster:
    def __init__(self, hosts: Sequence[Host] = ()) -> None:
        self.pool = Pool(hosts)
        self.lanes: dict[tuple[str, Request], Lane] = {}
        self.waiting_count = 0
        # For each user, the id of a block that smaller ones overtook for too long. It goes first.
        self.prioritized: dict[str, str] = {}
        self._per_capacity = inverse(self.pool.capacity)
        self._wanted: Floats = np.zeros(3)

    @cached_property
    def load(self) -> float:
        """Return running plus waiting blocks' demand over the total, for the scarcest resource."""
        return float((self._wanted * self._per_capacity).max())

    def load_with(self, request: Request, count: int = 1) -> float:
        wanted = self._wanted + count * self.pool.demand(request).min_need
        return float((wanted * self._per_capacity).max())

    def enqueue(self, block: Block) -> None:
        request = block.request
        bisect.insort(self.lanes.setdefault((request.user, request.shape), []), block, key=_age)
        self.waiting_count += 1
        self._want(self.pool.demand(request).min_need)

    def dequeue(self, block: Block) -> None:
        lane = self.lanes[key := (block.request.user, block.request.shape)]
        del lane[bisect.bisect_left(lane, _age(block), key=_age)]
        if not lane:
            del self.lanes[key]
        self.waiting_count -= 1
        self._want(-self.pool.demand(block.request).min_need)

    def start(self, block: Block) -> Floats:
        self._want(need := self.pool.add(block))
        return need

    def end(self, block: Block) -> Floats:
        self._want(-(need := self.pool.remove(block)))
        return need

    def _want(self, more: Floats) -> None:
        self._wanted += more
        vars(self).pop("load", None)


class Fleet:
    def __init__(self, hosts: Iterable[Host] = ()) -> None:
        self.blocks: dict[str, Block] = {}
        self.set_hosts(hosts)

    def set_hosts(self, hosts: Iterable[Host]) -> None:
        self.hosts = {host.name: host for host in hosts}
        homes = defaultdict(list)
        for host in self.hosts.values():
            homes[host.cluster].append(host)
        self.clusters = defaultdict(Cluster, {name: Cluster(each) for name, each in homes.items()})
        vars(self).pop("all_hosts", None)
        # Blocks whose host is gone, or has come back and no longer suits them.
        self.orphans: dict[str, Block] = {}
        capacities = (each.pool.capacity for each in self.clusters.values())
        self._per_capacity = inverse(sum(capacities, np.zeros(3)))
        self._used: defaultdict[str, Floats] = defaultdict(lambda: np.zeros(3))
        self._running: defaultdict[str, dict[str, Host]] = defaultdict(dict)
        blocks, self.blocks = self.blocks, {}
        for block in blocks.values():
            self.put(block)

    def put(self, block: Block) -> None:
        """Add the block, replacing any block with the same id."""
        self.remove(block.id)
        self.blocks[block.id] = block
        if not block.host:
            self.clusters[block.queue].enqueue(block)
        elif (host := self.hosts.get(block.host)) and self._suits(host, block.request):
            self._used[block.request.user] += self.clusters[host.cluster].start(block)
            self._running[block.request.pipeline_id][block.id] = host
        else:
            self.orphans[block.id] = block

    def remove(self, block_id: str) -> None:
        if (block := self.blocks.pop(block_id, None)) is None:
            return
        if not block.host:
            self.clusters[block.queue].dequeue(block)
        elif not self.orphans.pop(block_id, None):
            cluster = self.clusters[self.hosts[block.host].cluster]
            self._used[block.request.user] -= cluster.end(block)
            del self._running[pipeline_id := block.request.pipeline_id][block_id]
            if not self._running[pipeline_id]:
                del self._running[pipeline_id]

    @cached_property
    def all_hosts(self) -> Pool:
        """Return a pool of all clusters' hosts, with nothing running on them."""
        return Pool(list(self.hosts.values()))

    def _suits(self, host: Host, request: Request) -> bool:
        pool = self.clusters[host.cluster].pool
        return bool(pool.demand(request).suits[pool.indexes[host.name]])

    def share_of(self, user: str) -> float:
        """Return the largest share of any one resource that the user's running blocks hold."""
        # The result is rounded, so that equal shares compare equal.
        return round(float((self._used[user] * self._per_capacity).max()), 9)

    def hosts_of(self, pipeline_id: str) -> Iterable[Host]:
        return self._running.get(pipeline_id, {}).values()

    def could_hold(self, request: Request) -> list[str]:
        """List the clusters that have a host that could run the request if it were empty."""
        return [n for n, each in self.clusters.items() if each.pool.demand(request).is_possible]
