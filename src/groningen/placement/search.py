"""Scores a cluster's hosts for a block, and picks one."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from groningen.placement.constraints import hosts_meeting
from groningen.placement.fleet import Fleet
from groningen.placement.model import Host, Request
from groningen.placement.policy import CALCULATORS, Policy
from groningen.placement.pool import Floats, Mask, Pool

_Arguments = tuple[Request, Host, tuple[Request, ...]]
# Takes a plug-in's arguments for each of many hosts, and gives scores from 0 to 1.
Calculator = Callable[[Sequence[_Arguments]], Sequence[float]]

# Soft constraints outweigh fitness by 0.5 to 0.35, as in Netflix's Fenzo.
_SOFT_WEIGHT = 0.5 / 0.85
# A score of 0 rejects a host, which only a plug-in may do. A spreader would give an exact fit 0.
_MIN_FITNESS = 1e-6
# Prefer the group's last host, since moving to a new one costs an extra run.
_SAME_HOST_BONUS = 0.1
_FIRST_SPAN = 64


class Search:
    def __init__(
        self,
        policy: Policy,
        plugins: Mapping[str, Calculator] | None = None,
        clock: Callable[[], float] = time.perf_counter,
    ) -> None:
        self.policy = policy
        self._clock = clock
        self._plugins = [((plugins or {})[n], w) for n, w in policy.fitness if n not in CALCULATORS]
        self.has_plugins = bool(self._plugins)
        # The built-in calculators are linear, and so is any weighted sum of them.
        terms = (w * np.array(CALCULATORS[n]) for n, w in policy.fitness if n in CALCULATORS)
        constant, *weights = sum(terms, np.zeros(4))
        self._constant = float(constant) + _MIN_FITNESS
        self._weights = [(row, weight) for row, weight in enumerate(weights) if weight]

    def best_host(self, request: Request, pool: Pool, fleet: Fleet) -> Host | None:
        began, allowed = self._clock(), pool.demand(request).suits & pool.is_open
        soft = []
        for rule in request.constraints:
            if rule.soft:
                soft.append(hosts_meeting(rule, request, pool, fleet))
            elif rule.kind != "equals":
                allowed &= hosts_meeting(rule, request, pool, fleet)
        best, best_score = None, 0.0
        for span in self._spans(len(pool.hosts)):
            scores = self._scores(request, pool, span, allowed[span], soft)
            if scores[index := int(scores.argmax())] > best_score:
                best, best_score = pool.hosts[span.start + index], scores[index]
            if best_score >= self.policy.enough_after(self._clock() - began):
                break
        return best

    def _spans(self, count: int) -> Iterator[slice]:
        """Yield slices of the hosts to score. They double in length, as each has a fixed cost."""
        start, length = 0, _FIRST_SPAN if self.policy.good_enough else count
        while start < count:
            yield slice(start, start + length)
            start, length = start + length, 2 * length

    def _scores(
        self, request: Request, pool: Pool, span: slice, fits: Mask, soft: Sequence[Mask]
    ) -> Floats:
        """Score each host in the span for the request, with 0 for a host that it can't use."""
        demand, used = pool.demand(request), pool.used[:, span]
        for row in range(3 if request.network_megabits_per_second else 2):
            fits &= used[row] <= demand.room[row, span]
        scores = np.full(len(fits), self._constant)
        for row, weight in self._weights:
            share = used[row] + demand.need[row, span]
            share *= pool.per_total[row, span]
            share *= weight
            scores += share
        for calculate, weight in self._plugins:
            indexes = np.flatnonzero(fits)
            own = np.array(calculate([_arguments(request, pool, span.start + i) for i in indexes]))
            scores[indexes] += weight * own
            fits[indexes] = own > 0
        if soft:
            scores *= 1 - _SOFT_WEIGHT
            scores += _SOFT_WEIGHT * np.mean([each[span] for each in soft], axis=0)
        if span.start <= (last := pool.indexes.get(request.last_host, -1)) < span.stop:
            scores[last - span.start] += _SAME_HOST_BONUS
        scores *= fits
        return scores


def _arguments(request: Request, pool: Pool, index: int) -> _Arguments:
    return request, pool.hosts[index], tuple(b.request for b in pool.running[index].values())
