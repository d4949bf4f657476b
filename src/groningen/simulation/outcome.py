"""Runs a simulation, and sums it up as a report and as a timeline of the fleet's use."""

import functools
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from groningen.placement.pool import Floats, inverse
from groningen.processes.plugins import loaded_plugins
from groningen.simulation.scenario import Scenario
from groningen.simulation.world import Outage, World
from groningen.v1.simulation_pb2 import SimulatedFailure, Simulation, WaitingTimes

_SLICE_COUNT = 200

# A start, an end, and an amount that is held between them.
_Span = tuple[float, float, float]


@dataclass(frozen=True)
class Timeline:
    """A fleet's used and total resources over time, as means over the intervals between `edges`."""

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
    """Return the time-averaged sum of (start, end, amount) spans in each interval of `edges`."""
    starts, ends, amounts = np.array(spans, dtype=float).reshape(-1, 3).T
    areas = [(amounts * (np.clip(edge, starts, ends) - starts)).sum() for edge in edges]
    means: Floats = np.diff(areas) * inverse(np.diff(edges))
    return means


class Outcome(NamedTuple):
    report: Simulation
    timeline: Timeline


def simulate(scenario: Scenario, real_seconds: float = math.inf) -> Outcome:
    """Simulate for at most `real_seconds` of real time. Raises InputError for a bad plug-in."""
    errors: dict[str, str] = {}
    with loaded_plugins(scenario.policy) as plugins:

        def score(name: str, calls: Sequence[Any]) -> Sequence[float]:
            """Call the plug-in and keep its first error, which its next good call would clear."""
            scores = plugins[name](calls)
            if plugins[name].error:
                errors.setdefault(name, plugins[name].error)
            return scores

        world = World(scenario, {name: functools.partial(score, name) for name in plugins})
        world.play(real_seconds)
    timeline = timeline_of(world)
    report = _report(world, timeline)
    report.plugin_complaints.extend(errors.values())
    return Outcome(report, timeline)


def _report(world: World, timeline: Timeline) -> Simulation:
    scenario, jobs = world.scenario, world.jobs.values()
    completions = [(job, run) for job in jobs for run in job.runs if run.is_complete]
    return Simulation(
        cluster_count=scenario.cluster_count,
        host_count=scenario.host_count,
        scheduler_count=scenario.scheduler_count,
        trial_count=scenario.trial_count,
        completed_trial_count=sum(job.trial_count for job, _ in completions),
        unfinished_trial_count=sum(job.trial_count for job in jobs if not job.is_complete),
        reached_time_limit=world.stopped_at < math.inf,
        arrival_trials_per_second=scenario.arrival_rate,
        offered_load=_rounded(scenario.arrival_rate / scenario.capacity),
        length_seconds=_rounded(timeline.edges[-1]),
        waiting=_waiting([max(0, run.start - job.block.queued_at) for job, run in completions]),
        cpu_utilization=_share(timeline.cpus_used, timeline.cpu_capacity),
        memory_utilization=_share(timeline.memory_used, timeline.memory_capacity),
        peak_cpu_utilization=_rounded(timeline.cpu_shares.max()),
        move_count=sum(job.move_count for job in jobs),
        rerun_count=sum(len(job.runs[1:]) for job in jobs),
        failures=[_failure(outage, world) for outage in world.outages],
    )


def _waiting(seconds: Sequence[float]) -> WaitingTimes | None:
    if not seconds:
        return None
    p50, p95, p99, longest = map(_rounded, np.percentile(seconds, [50, 95, 99, 100]))
    mean = _rounded(np.mean(seconds))
    return WaitingTimes(
        mean_seconds=mean, p50_seconds=p50, p95_seconds=p95, p99_seconds=p99, max_seconds=longest
    )


def _failure(outage: Outage, world: World) -> SimulatedFailure:
    jobs = [world.jobs[block_id] for block_id in outage.block_ids]
    restarts = [job.runs[-1].start for job in jobs if job.is_complete]
    failure = SimulatedFailure(
        name=outage.name, time_seconds=_rounded(outage.start), affected_block_count=len(jobs)
    )
    if jobs:
        failure.restored_share = len(restarts) / len(jobs)
    if outage.end is not None and len(restarts) == len(jobs):
        failure.recovery_seconds = _rounded(max([outage.end, *restarts]) - outage.start)
    return failure


def _share(used: Floats, capacity: Floats) -> float:
    return _rounded(used.sum() / (capacity.sum() or 1))


def _rounded(value: float | np.floating[Any]) -> float:
    return round(float(value), 6)
