"""The types of placement: hosts, blocks and their requests. Fitness plug-ins receive these."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Literal

ANY_CLUSTER = "*"


@dataclass(frozen=True)
class Host:
    name: str
    cpu_count: float
    memory_bytes: float
    network_megabits_per_second: float = 0
    attributes: Mapping[str, str] = field(default_factory=dict)
    # The clusters whose groups this host may run. Empty means all.
    clusters: tuple[str, ...] = ()
    drivers: tuple[str, ...] = ("command",)
    # A trial that doesn't ask for a number of CPUs takes 1/slot_count of the host.
    slot_count: int = 1

    @property
    def cluster(self) -> str:
        """Return the host's first cluster, whose scheduler alone places blocks on the host."""
        return self.clusters[0] if self.clusters else ""


@dataclass(frozen=True)
class Constraint:
    kind: Literal["exclusive", "equals", "unique", "balanced"]
    attribute: str = ""
    value: str = ""
    soft: bool = False


@dataclass(frozen=True)
class Request:
    """What each trial of a block needs. With 0 CPUs or memory, it takes a share of the host's."""

    cpu_count: float = 0
    memory_bytes: float = 0
    network_megabits_per_second: float = 0
    # How many trials run at once.
    width: int = 1
    user: str = ""
    pipeline_id: str = ""
    driver: str = "command"
    # The group's own cluster, and those that the block may move to.
    clusters: frozenset[str] = frozenset([""])
    constraints: tuple[Constraint, ...] = ()
    unsuited_hosts: frozenset[str] = frozenset()
    last_host: str = ""

    @cached_property
    def shape(self) -> "Request":
        """Return a copy with only the fields that decide which hosts the request fits."""
        is_per_pipeline = any(each.kind in ("unique", "balanced") for each in self.constraints)
        return _interned(
            cpu_count=self.cpu_count,
            memory_bytes=self.memory_bytes,
            network_megabits_per_second=self.network_megabits_per_second,
            width=self.width,
            pipeline_id=self.pipeline_id if is_per_pipeline else "",
            driver=self.driver,
            clusters=self.clusters,
            constraints=self.constraints,
            unsuited_hosts=self.unsuited_hosts,
        )

    @cached_property
    def is_exclusive(self) -> bool:
        return any(each.kind == "exclusive" and not each.soft for each in self.constraints)


# Shapes are interned: each is looked up a dozen times per block, and identity compares faster.
_interned = lru_cache(4096)(Request)


@dataclass(frozen=True)
class Block:
    id: str
    request: Request
    # The cluster in which the block waits or runs.
    queue: str = ""
    # In seconds. Moves and reruns keep this time, so that the block keeps its place in line.
    queued_at: float = 0
    # Empty while the block waits.
    host: str = ""
    move_count: int = 0
