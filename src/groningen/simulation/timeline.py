import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from groningen.placement.pool import Floats, inverse
from groningen.simulation.world import World

_SLICE_COUNT = 200

# A start, an end, and an amount that is held between them.
_Span = tuple[float, float, float]


@dataclass(frozen=True)
class Timeline:
    """A fleet's use and capacity over time, as means over equal intervals between `edges`."""

    edges: Floats
    cpus_used: Floats
    memory_used: Floats
    cpu_capacity: Floats
    memory_capacity: Floats
    # Blocks that are in a queue, or on a dead host.
    waiting_counts: Floats
    # NaN while a cluster is dead.
    cluster_cpu_shares: dict[str, Floats]

    @property
    def cpu_shares(self) -> Floats:
        return self.cpus_used * inverse(self.cpu_capacity)

    @property
    def memory_shares(self) -> Floats:
        return self.memory_used * inverse(self.memory_capacity)


def timeline_of(world: World) -> Timeline:
    cpus: defaultdict[str, list[_Span]] = defaultdict(list)
    memory: list[_Span] = []
    waits: list[_Span] = []
    length = 0.0
    for job in world.jobs.values():
        request, idle_since = job.block.request, job.block.queued_at
        for run in job.runs:
            death = world.deaths.get(run.host.name, math.inf)
            if run.start < (end := min(run.start + job.seconds, death)):
                cpus[run.host.cluster].append((run.start, end, request.cpu_count))
                memory.append((run.start, end, request.memory_bytes))
                waits.append((idle_since, run.start, 1))
                idle_since = end
        if not job.is_complete:
            waits.append((idle_since, math.inf, 1))
        length = max(length, idle_since)
    edges = np.linspace(0, min(length, world.stopped_at), _SLICE_COUNT + 1)

    lives: defaultdict[str, list[_Span]] = defaultdict(list)
    for host in world.hosts:
        lives[host.cluster].append((0, world.deaths.get(host.name, math.inf), 1))
    size = world.scenario.host_size
    host_counts = {cluster: _means(spans, edges) for cluster, spans in lives.items()}
    used = {cluster: _means(cpus[cluster], edges) for cluster in lives}
    host_count = np.sum(list(host_counts.values()), axis=0)
    return Timeline(
        edges=edges,
        cpus_used=np.sum(list(used.values()), axis=0),
        memory_used=_means(memory, edges),
        cpu_capacity=host_count * size.cpu_count,
        memory_capacity=host_count * size.memory_bytes,
        waiting_counts=_means(waits, edges),
        cluster_cpu_shares={
            cluster: used[cluster] / np.where(count > 0, count * size.cpu_count, np.nan)
            for cluster, count in host_counts.items()
        },
    )


def _means(spans: Sequence[_Span], edges: Floats) -> Floats:
    """Return the mean total amount that the spans hold in each interval between the edges."""
    starts, ends, amounts = np.array(spans, dtype=float).reshape(-1, 3).T
    areas = [(amounts * (np.clip(edge, starts, ends) - starts)).sum() for edge in edges]
    means: Floats = np.diff(areas) * inverse(np.diff(edges))
    return means
