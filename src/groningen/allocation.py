"""The types that an allocator plug-in receives and returns. docs/isolation.md has the rules."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol, TypedDict


@dataclass(frozen=True)
class Rdt:
    """A task's share of the L3 cache and memory bandwidth. An empty field keeps its setting."""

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
    # A NUMA node to move the task's memory to. This is an action, so it is never read back.
    migrate_pages: int
    rdt: Rdt


@dataclass(frozen=True)
class Cpu:
    # Identifies the physical core, as the lowest CPU number among its hyperthread siblings.
    core: int
    node: int
    socket: int


@dataclass(frozen=True)
class CpuTime:
    """One CPU's busy time and stolen time since the host started."""

    busy_seconds: float
    steal_seconds: float


@dataclass(frozen=True)
class RdtSupport:
    # The most groups that there can be, counting the root group and those of other programs.
    closid_count: int
    # Empty if the L3 cache can't be allocated.
    l3_domains: frozenset[int]
    cbm_mask: int
    min_cbm_bits: int
    mb_domains: frozenset[int]
    min_bandwidth: int
    bandwidth_gran: int
    # Whether bandwidth is given in MB/s. Otherwise it is in percent.
    in_megabytes: bool
    # Whether the bits of an L3 mask may have gaps between them.
    sparse_masks: bool = False


@dataclass(frozen=True)
class Platform:
    # The number of logical CPUs on the whole host.
    cpu_count: int
    # The CPUs that tasks may use, by number.
    cpus: Mapping[int, Cpu]
    # The NUMA nodes whose memory tasks may use.
    nodes: frozenset[int]
    cpu_times: Mapping[int, CpuTime] = field(default_factory=dict)
    rdt: RdtSupport | None = None


@dataclass(frozen=True)
class Measurements:
    """A task's resource use since it started. A figure that the kernel doesn't count is 0."""

    seconds: float = 0
    cpu_seconds: float = 0
    memory_bytes: int = 0
    has_reached_memory_limit: bool = False
    # Time throttled by the task's own quota, and by the executor's. Both are sums over CPUs.
    throttled_seconds: float = 0
    outer_throttled_seconds: float = 0
    # Time in which none of the task's threads could run: PSI's "full".
    cpu_stall_seconds: float = 0
    memory_stall_seconds: float = 0
    # Time on the task's CPUs that the hypervisor took, and that all other processes used.
    steal_seconds: float = 0
    foreign_cpu_seconds: float = 0
    # The part of foreign_cpu_seconds that the executor and the task's load command may explain.
    overhead_cpu_seconds: float = 0


@dataclass(frozen=True)
class TaskData:
    """The state of one running trial, as an allocator sees it."""

    pipeline_id: str
    trial_number: int
    # The trial's configured size. Without one, the whole CPUs of one slot, and 0 bytes.
    cpu_count: float
    memory_bytes: int
    # A task appears in one round before its process starts, and in one after that has ended.
    phase: Literal["starting", "running", "ended"]
    measurements: Measurements
    allocations: Allocations


@dataclass(frozen=True)
class Anomaly:
    """An allocator's report that a task was disturbed, which makes its block run again."""

    task_id: str
    reason: str
    # A provisional anomaly is dropped unless the next round repeats it.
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
        """Return new allocations, anomalies and metrics. Tasks are keyed by id, oldest first."""
