"""What an allocator is given and gives back. docs/isolation.md has the rules."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol, TypedDict


@dataclass(frozen=True)
class Rdt:
    """A share of the L3 cache and of memory bandwidth. A part that is left out stays as it is."""

    # Tasks that give the same name share a group. Default: the task's id.
    name: str = ""
    # Such as "L3:0=ff0;1=fff".
    l3: str = ""
    # Such as "MB:0=20;1=100".
    mb: str = ""


class Allocations(TypedDict, total=False):
    # The share of `Platform.cpu_count`; 1.0 is no limit.
    cpu_quota: float
    # Relative to other tasks'; the kernel's default is about 1.0.
    cpu_shares: float
    # Such as "0-3,8".
    cpuset_cpus: str
    cpuset_mems: str
    cpuset_memory_migrate: bool
    # In bytes; None is no limit.
    memory_limit: int | None
    # A NUMA node. It is an action, so it is never read back.
    migrate_pages: int
    rdt: Rdt


@dataclass(frozen=True)
class Cpu:
    # The lowest number among its hyperthread siblings.
    core: int
    node: int
    socket: int


@dataclass(frozen=True)
class CpuTime:
    """Since the host started."""

    busy_seconds: float
    steal_seconds: float


@dataclass(frozen=True)
class RdtSupport:
    # The most groups that there can be, counting the root group and those of other programs.
    closid_count: int
    # Empty if it can't be allocated.
    l3_domains: frozenset[int]
    cbm_mask: int
    min_cbm_bits: int
    mb_domains: frozenset[int]
    min_bandwidth: int
    bandwidth_gran: int
    # Otherwise bandwidth is in percent.
    in_megabytes: bool
    # Whether the bits of an L3 mask may have gaps between them.
    sparse_masks: bool = False


@dataclass(frozen=True)
class Platform:
    # All the host's logical CPUs.
    cpu_count: int
    # Those that tasks may use, by number.
    cpus: Mapping[int, Cpu]
    # The NUMA nodes whose memory they may use.
    nodes: frozenset[int]
    cpu_times: Mapping[int, CpuTime] = field(default_factory=dict)
    rdt: RdtSupport | None = None


@dataclass(frozen=True)
class Measurements:
    """Since the task's start. What the kernel doesn't count is 0."""

    seconds: float = 0
    cpu_seconds: float = 0
    memory_bytes: int = 0
    has_reached_memory_limit: bool = False
    # By its own quota, and by that of the executor's cgroup. Both are sums over CPUs.
    throttled_seconds: float = 0
    outer_throttled_seconds: float = 0
    # In which none of its threads could go on: PSI's "full".
    cpu_stall_seconds: float = 0
    memory_stall_seconds: float = 0
    # Of its CPUs: what the hypervisor took, and what all other processes did.
    steal_seconds: float = 0
    foreign_cpu_seconds: float = 0
    # As much of the latter as the executor and the task's own load command can account for.
    overhead_cpu_seconds: float = 0


@dataclass(frozen=True)
class TaskData:
    """One trial."""

    pipeline_id: str
    trial_number: int
    # Its size; or else the whole CPUs of one slot, and 0.
    cpu_count: float
    memory_bytes: int
    # It is in one round before its process starts, and in one after that has ended.
    phase: Literal["starting", "running", "ended"]
    measurements: Measurements
    allocations: Allocations


@dataclass(frozen=True)
class Anomaly:
    """Something else got in a task's way, so its block is run again."""

    task_id: str
    reason: str
    # Then it lapses unless the next round repeats it.
    is_provisional: bool = False


@dataclass(frozen=True)
class Metric:
    name: str
    value: float
    labels: Mapping[str, str] = field(default_factory=dict)


# The allocations are by task id.
Answer = tuple[Mapping[str, Allocations], Sequence[Anomaly], Sequence[Metric]]


class Allocator(Protocol):
    def allocate(self, platform: Platform, tasks_data: Mapping[str, TaskData]) -> Answer:
        """The tasks are by id, oldest first."""
