from collections.abc import Callable, Iterator
from dataclasses import replace

from groningen.placement.fair_queue import FairQueue
from groningen.placement.fleet import Fleet
from groningen.placement.model import Block
from groningen.placement.search import Search
from groningen.placement.sharing import moves


def run_round(
    fleet: Fleet, cluster: str, search: Search, now: float, is_lost: Callable[[str], bool]
) -> list[Block]:
    """Run one scheduling round in the cluster, update the fleet, and return the changed blocks.

    `is_lost` tells whether a missing host has been gone long enough to give up on it.
    """
    changed = {}
    for stage in (
        _requeued(fleet, cluster, is_lost),
        FairQueue(fleet, cluster, search, now).take(),
        moves(fleet, cluster, search.policy.share_threshold),
    ):
        # The stages are lazy, so each decision sees the effect of the earlier ones.
        for block in stage:
            fleet.put(block)
            changed[block.id] = block
    return list(changed.values())


def _requeued(fleet: Fleet, cluster: str, is_lost: Callable[[str], bool]) -> Iterator[Block]:
    """Yield the blocks whose host is lost or no longer suits them, ready to be queued again."""
    # A block stays on a lost host if no other could run it, since its trial may still be running.
    for block in [each for each in fleet.orphans.values() if each.queue == cluster]:
        if block.host in fleet.hosts or (is_lost(block.host) and fleet.could_hold(block.request)):
            yield replace(block, host="")
