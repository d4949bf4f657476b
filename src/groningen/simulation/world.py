"""The simulation's event loop: blocks arrive, the real code places them, and hosts run or die."""

import itertools
import math
import random
import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

import simpy

from groningen.placement.fleet import Fleet
from groningen.placement.model import ANY_CLUSTER, Block, Host, Request
from groningen.placement.rounds import run_round
from groningen.placement.search import Calculator, Search
from groningen.placement.timing import EXPIRY_SECONDS, GRACE_SECONDS
from groningen.simulation.scenario import Failure, Scenario
from groningen.simulation.schedulers import Schedulers, Steps


@dataclass(slots=True)
class Run:
    host: Host
    start: float
    is_complete: bool = False


@dataclass(slots=True)
class Job:
    # The block as it was on arrival.
    block: Block
    trial_count: int
    # The total time of the block's trials, which run one after another.
    seconds: float
    runs: list[Run] = field(default_factory=list)
    move_count: int = 0

    @property
    def is_complete(self) -> bool:
        return any(run.is_complete for run in self.runs)


def jobs_of(scenario: Scenario) -> list[Job]:
    """Generate the blocks, with Poisson arrival times."""
    # They don't depend on the hosts or the policy, so different fleets can be compared on them.
    rng = random.Random(scenario.seed)
    firsts = range(0, scenario.trial_count, scenario.trials_per_block)
    anywhere = frozenset([ANY_CLUSTER])
    kinds = [(size, user) for size in scenario.trial_sizes for user in range(scenario.user_count)]
    choices = [
        Request(size.cpu_count, size.memory_bytes, user=f"user-{user + 1}", clusters=anywhere)
        for size, user in kinds
    ]
    requests = rng.choices(choices, [size.weight for size, _ in kinds], k=len(firsts))
    homes = rng.choices(scenario.clusters, scenario.cluster_weights, k=len(firsts))
    jobs, now, rate = [], 0.0, scenario.arrival_rate / scenario.trials_per_block
    for first, request, home in zip(firsts, requests, homes, strict=True):
        count = min(scenario.trials_per_block, scenario.trial_count - first)
        seconds = sum(rng.uniform(*scenario.trial_seconds) for _ in range(count))
        jobs.append(Job(Block(f"block-{first}", request, home, now), count, seconds))
        now += rng.expovariate(rate)
    return jobs


@dataclass
class Outage:
    name: str
    start: float
    # When the failed part was replaced or written off. Its blocks may restart later.
    end: float | None = None
    block_ids: set[str] = field(default_factory=set)


class World:
    def __init__(self, scenario: Scenario, plugins: Mapping[str, Calculator] | None = None) -> None:
        self.scenario = scenario
        size, clusters = scenario.host_size, itertools.cycle(scenario.clusters)
        self.hosts = [
            Host(f"host-{n + 1}", size.cpu_count, size.memory_bytes, clusters=(next(clusters),))
            for n in range(scenario.host_count)
        ]
        self.jobs = {job.block.id: job for job in jobs_of(scenario)}
        self.outages: list[Outage] = []
        # The time of each dead host's death.
        self.deaths: dict[str, float] = {}
        # The simulated time at which the real-time limit stopped the run, if it did.
        self.stopped_at = math.inf
        self._lost: set[str] = set()
        self._env = simpy.Environment()
        # This stands in for the store, so every scheduler sees the same fleet.
        self._fleet = Fleet(self.hosts)
        # Use the simulated clock, so that one seed always gives the same result.
        self._search = Search(scenario.policy, plugins, clock=lambda: self._env.now)
        self._schedulers = Schedulers(self._env, scenario, self._run_round)

    def play(self, real_seconds: float = math.inf) -> None:
        """Run the simulation until nothing more can happen, or `real_seconds` have passed."""
        deadline = time.monotonic() + real_seconds
        self._env.process(self._arrive())
        for failure in self.scenario.failures:
            self._env.process(self._fail(failure))
        while self._env.peek() < math.inf:
            if time.monotonic() > deadline:
                self.stopped_at = self._env.now
                return
            self._env.step()

    def _arrive(self) -> Steps:
        for job in self.jobs.values():
            yield self._env.timeout(max(0, job.block.queued_at - self._env.now))
            self._fleet.put(job.block)
            self._schedulers.notify(job.block.queue)

    def _run_round(self, cluster: str) -> None:
        fleet = self._fleet
        if not (fleet.clusters[cluster].waiting_count or (self._lost and fleet.orphans)):
            return
        is_lost = self._lost.__contains__
        for block in run_round(fleet, cluster, self._search, self._env.now, is_lost):
            job = self.jobs[block.id]
            job.move_count = block.move_count
            if block.host:
                job.runs.append(run := Run(fleet.hosts[block.host], self._env.now))
                self._env.process(self._execute(job, run))
            self._schedulers.notify(block.queue if block.queue != cluster else None)

    def _execute(self, job: Job, run: Run) -> Steps:
        yield self._env.timeout(job.seconds)
        if run.host.name not in self.deaths:
            run.is_complete = True
            self._fleet.remove(job.block.id)
            self._schedulers.notify(run.host.cluster)

    def _fail(self, failure: Failure) -> Steps:
        """Wait until the failure's time, then kill the busiest scheduler, cluster or host."""
        halfway = self.scenario.trial_count / self.scenario.arrival_rate / 2
        yield self._env.timeout(halfway if failure.seconds is None else failure.seconds)
        if failure.part == "scheduler":
            name, served_again = self._schedulers.kill_busiest()
            self.outages.append(outage := Outage(name, self._env.now))
            yield served_again
            outage.end = self._env.now
            return
        living = [host for host in self.hosts if host.name not in self.deaths]
        parts = {h.name: h.cluster if failure.part == "cluster" else h.name for h in living}
        counts = Counter(parts.get(block.host) for block in self._fleet.blocks.values())
        name = max(parts.values(), key=counts.__getitem__)
        yield from self._lose(name, {host for host, part in parts.items() if part == name})

    def _lose(self, name: str, hosts: set[str]) -> Steps:
        def affected() -> set[str]:
            blocks = self._fleet.blocks.values()
            return {block.id for block in blocks if block.host in hosts or block.queue == name}

        self.deaths.update(dict.fromkeys(hosts, self._env.now))
        self.outages.append(outage := Outage(name, self._env.now, self._env.now, affected()))
        yield self._env.timeout(EXPIRY_SECONDS)
        outage.block_ids |= affected()
        self._fleet.set_hosts([h for h in self._fleet.hosts.values() if h.name not in hosts])
        self._schedulers.notify()
        yield self._env.timeout(GRACE_SECONDS)
        self._lost |= hosts
        self._schedulers.notify()
