"""Checks placement constraints against hosts, and explains why a block has no host."""

from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np

from groningen.placement.fleet import Fleet
from groningen.placement.model import Constraint, Request
from groningen.placement.pool import Mask, Pool, Requirement, format_amounts

_DESCRIPTIONS = {
    "exclusive": "that runs nothing else",
    "unique": "whose {attribute} none of its pipeline's other blocks has",
    "balanced": "whose {attribute} keeps its pipeline's blocks even",
}


def hosts_meeting(rule: Constraint, request: Request, pool: Pool, fleet: Fleet) -> Mask:
    if rule.kind == "exclusive":
        return pool.is_empty
    values = pool.values(rule.attribute)
    if rule.kind == "equals":
        equal: Mask = values == rule.value
        return equal
    siblings = fleet.hosts_of(request.pipeline_id)
    counts = Counter(host.attributes.get(rule.attribute, "") for host in siblings)
    taken = list(counts)
    if rule.kind == "balanced":
        # Count only values on hosts that the block could use. Otherwise it could wait for a count
        # that can never rise.
        within_reach = set(values[pool.demand(request).suits].tolist()) - {""}
        highest = max((counts[value] for value in within_reach), default=0)
        taken = [value for value in within_reach if counts[value] == highest]
        if len(taken) == len(within_reach):
            taken = []
    return ~np.isin(values, [*taken, ""])


def unmet_need(request: Request, cluster: str, fleet: Fleet) -> str:
    """Describe the host that a queued block needs, as text that follows "waiting for"."""
    pool = fleet.clusters[cluster].pool
    if not pool.demand(request).is_possible:
        return impossible_need(request, fleet.all_hosts) or "a move to another cluster"
    if need := _first_unmet([*pool.requirements(request), *_current_needs(request, pool, fleet)]):
        return need
    return "an executor that is neither kept free for a larger block nor ruled out by a plug-in"


def has_room(request: Request, pool: Pool, fleet: Fleet) -> bool:
    suitable = ("", pool.demand(request).suits)
    return not _first_unmet([suitable, *_current_needs(request, pool, fleet)])


def impossible_need(request: Request, pool: Pool) -> str:
    """Describe a requirement that no host meets even when empty, or return "" if a host fits."""
    return _first_unmet(pool.requirements(request))


def _current_needs(request: Request, pool: Pool, fleet: Fleet) -> Iterator[Requirement]:
    yield "that no other block has to itself", pool.is_open
    for rule in request.constraints:
        if not rule.soft and rule.kind != "equals":
            words = _DESCRIPTIONS[rule.kind].format(attribute=rule.attribute)
            yield words, hosts_meeting(rule, request, pool, fleet)
    fits = pool.used <= pool.demand(request).room
    for words, mask in zip(format_amounts(request), fits, strict=True):
        yield f"with {words} free", mask


def _first_unmet(requirements: Iterable[Requirement]) -> str:
    """Describe the first requirement that leaves no eligible host, or return "" if one remains.

    If some hosts do meet that requirement, the earlier ones that ruled them out are named too.
    """
    met: list[Requirement] = []
    left: Mask | bool = True
    for words, mask in requirements:
        if not (left := left & mask).any():
            conflicting = [said for said, other in met if (mask & ~other).any()]
            return f"an executor {', '.join([*conflicting, words])}"
        met.append((words, mask))
    return ""
