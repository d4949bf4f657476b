"""Generates the blocks that arrive in a simulation, and records each one's runs."""

import random
from dataclasses import dataclass, field

from groningen.placement.model import ANY_CLUSTER, Block, Host, Request
from groningen.simulation.scenario import Scenario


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
    """Generate the scenario's blocks, with Poisson arrival times."""
    # They don't depend on the hosts or the policy, so different fleets can be compared on them.
    rng = random.Random(scenario.seed)
    firsts = range(0, scenario.trial_count, scenario.trials_per_block)
    anywhere = frozenset([ANY_CLUSTER])
    kinds = [(size, user) for size in scenario.trial_sizes for user in range(scenario.user_count)]
    requests = rng.choices(
        [
            Request(size.cpu_count, size.memory_bytes, user=f"user-{user + 1}", clusters=anywhere)
            for size, user in kinds
        ],
        [size.weight for size, _ in kinds],
        k=len(firsts),
    )
    homes = rng.choices(scenario.clusters, scenario.cluster_weights, k=len(firsts))
    jobs, now, rate = [], 0.0, scenario.arrival_rate / scenario.trials_per_block
    for first, request, home in zip(firsts, requests, homes, strict=True):
        count = min(scenario.trials_per_block, scenario.trial_count - first)
        seconds = sum(rng.uniform(*scenario.trial_seconds) for _ in range(count))
        jobs.append(Job(Block(f"block-{first}", request, home, now), count, seconds))
        now += rng.expovariate(rate)
    return jobs
