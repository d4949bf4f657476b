"""Simulates the schedulers: which one holds each cluster's lease, and when it runs its rounds.

Renewals and rounds that could change nothing are skipped. So idle time costs nothing, and a
simulation whose blocks can never run still ends.
"""

import random
from collections.abc import Callable, Generator
from typing import Any

import simpy

from groningen.placement.rounds import clusters_for
from groningen.placement.timing import LEASE_SECONDS, RENEWAL_SECONDS, ROUND_SECONDS
from groningen.simulation.scenario import Scenario

Steps = Generator[simpy.Event, Any, None]


class _Scheduler:
    def __init__(self, env: simpy.Environment, renews_at: float) -> None:
        # The first renewal. Later ones follow every RENEWAL_SECONDS.
        self.renews_at = renews_at
        self.clusters: list[str] = []
        self.is_alive = True
        # The first fires on a change anywhere, the second on one in this scheduler's clusters.
        self.changed, self.woken = env.event(), env.event()


class Schedulers:
    def __init__(
        self, env: simpy.Environment, scenario: Scenario, run_round: Callable[[str], None]
    ) -> None:
        self._env, self._clusters, self._run_round = env, scenario.clusters, run_round
        rng = random.Random(f"renewals {scenario.seed}")
        self._present = {
            f"scheduler-{number + 1}": _Scheduler(env, rng.uniform(0, RENEWAL_SECONDS))
            for number in range(scenario.scheduler_count)
        }
        self._leases: dict[str, _Scheduler] = {}
        self._vacancies = {cluster: env.event() for cluster in self._clusters}
        for name, scheduler in self._present.items():
            self._take_leases(name)
            env.process(self._serve(scheduler))

    def notify(self, cluster: str | None = None) -> None:
        """Signal a change. The cluster's scheduler acts now, and the others at their next round."""
        for scheduler in self._present.values():
            _fire(scheduler.changed)
        if cluster in self._leases:
            _fire(self._leases[cluster].woken)

    def kill_busiest(self) -> tuple[str, simpy.Event]:
        """Kill the scheduler with the most clusters, and return its name and an event.

        The event fires once other schedulers have taken over all its clusters.
        """
        living = {name: each for name, each in self._present.items() if each.is_alive}
        name = max(living, key=lambda each: len(living[each].clusters))
        living[name].is_alive = False
        vacancies = {cluster: self._env.event() for cluster in living[name].clusters}
        self._vacancies.update(vacancies)
        self._env.process(self._expire(name))
        return name, self._env.all_of(vacancies.values())

    def _serve(self, scheduler: _Scheduler) -> Steps:
        while True:
            idle_since = self._env.now
            yield scheduler.changed
            idle = (self._env.now - idle_since) % ROUND_SECONDS
            if not scheduler.woken.triggered:
                yield scheduler.woken | self._env.timeout(ROUND_SECONDS - idle)
            if not scheduler.is_alive:
                return
            scheduler.changed, scheduler.woken = self._env.event(), self._env.event()
            for cluster in scheduler.clusters:
                self._run_round(cluster)

    def _expire(self, name: str) -> Steps:
        since_renewal = (self._env.now - self._present[name].renews_at) % RENEWAL_SECONDS
        yield self._env.timeout(LEASE_SECONDS - since_renewal)
        for cluster in self._present.pop(name).clusters:
            del self._leases[cluster]
        for other, scheduler in self._present.items():
            self._env.process(self._renew(other, scheduler))

    def _renew(self, name: str, scheduler: _Scheduler) -> Steps:
        yield self._env.timeout((scheduler.renews_at - self._env.now) % RENEWAL_SECONDS)
        if scheduler.is_alive:
            self._take_leases(name)

    def _take_leases(self, name: str) -> None:
        free = [cluster for cluster in self._clusters if cluster not in self._leases]
        for cluster in clusters_for(name, self._present, free):
            self._leases[cluster] = self._present[name]
            self._present[name].clusters.append(cluster)
            self._vacancies.pop(cluster).succeed()
            self.notify(cluster)


def _fire(event: simpy.Event) -> None:
    if not event.triggered:
        event.succeed()
