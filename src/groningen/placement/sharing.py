"""Moves blocks between clusters' queues, and divides the clusters among schedulers."""

import hashlib
import math
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

from groningen.placement.fleet import Fleet
from groningen.placement.model import Block, Request


def moves(fleet: Fleet, cluster: str, threshold: int | None) -> Iterator[Block]:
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
    """Return the clusters that this scheduler should serve."""
    # Rendezvous hashing is used, so when a scheduler comes or goes only its own clusters move.

    def owner(cluster: str) -> str:
        everyone = {scheduler, *schedulers}
        return max(everyone, key=lambda each: hashlib.sha256(f"{each}/{cluster}".encode()).digest())

    return [cluster for cluster in clusters if owner(cluster) == scheduler]
