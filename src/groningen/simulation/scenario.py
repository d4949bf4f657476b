import math
from dataclasses import dataclass, field
from typing import Literal

from groningen.errors import InputError
from groningen.placement.policy import Policy
from groningen.sizes import GIB, format_size

Part = Literal["scheduler", "cluster", "host"]

_DEFAULT_LOAD = 0.8
_WEEK_SECONDS = 7 * 86400


@dataclass(frozen=True)
class Size:
    cpu_count: float
    memory_bytes: int
    # How often this trial size occurs, relative to the others.
    weight: float = 1

    def __str__(self) -> str:
        return f"{self.cpu_count:g}:{format_size(self.memory_bytes)}"

    def count_in(self, host: "Size") -> int:
        ratios = host.cpu_count / self.cpu_count, host.memory_bytes / self.memory_bytes
        return math.floor(min(ratios) * (1 + 1e-10))


@dataclass(frozen=True)
class Failure:
    part: Part
    # When the failure happens. None means halfway through the arrivals.
    seconds: float | None = None


@dataclass(frozen=True)
class Scenario:
    """The settings of one simulation. Invalid values raise an InputError that names the option."""

    cluster_count: int = 4
    host_count: int = 100
    scheduler_count: int = 2
    trial_count: int = 2000
    trials_per_block: int = 1
    user_count: int = 1
    # In trials per second. None means 80% of what the fleet can complete.
    given_arrival_rate: float | None = None
    # The relative traffic of each cluster in the first half, and of each in the second half.
    imbalance: tuple[float, float] = (1, 1)
    trial_seconds: tuple[float, float] = (10, 15)
    host_size: Size = Size(8, 32 * GIB)
    trial_sizes: tuple[Size, ...] = (Size(2, 8 * GIB), Size(4, 16 * GIB), Size(8, 32 * GIB))
    policy: Policy = field(default_factory=Policy)
    failures: tuple[Failure, ...] = ()
    seed: int = 1

    def __post_init__(self) -> None:
        self._check_ranges()
        self._check_fleet()

    @property
    def capacity(self) -> float:
        """Return the trials per second that the fleet can complete."""
        # Room that a trial size leaves unused on a host is counted as wasted.
        hosts_taken = sum(size.weight / size.count_in(self.host_size) for size in self.trial_sizes)
        hosts_taken /= sum(size.weight for size in self.trial_sizes)
        return self.host_count / hosts_taken / (sum(self.trial_seconds) / 2)

    @property
    def arrival_rate(self) -> float:
        return self.given_arrival_rate or _DEFAULT_LOAD * self.capacity

    @property
    def clusters(self) -> list[str]:
        return [f"cluster-{number + 1}" for number in range(self.cluster_count)]

    @property
    def cluster_weights(self) -> list[float]:
        return [self.imbalance[2 * n >= self.cluster_count] for n in range(self.cluster_count)]

    def _check_ranges(self) -> None:
        sizes = (self.host_size, *self.trial_sizes)
        for what, values, low, high in (
            ("--clusters", [self.cluster_count], 1, 200),
            ("--hosts", [self.host_count], 1, 100_000),
            ("--schedulers", [self.scheduler_count], 1, 50),
            ("--trials", [self.trial_count], 1, 500_000),
            ("--trials-per-block", [self.trials_per_block], 1, 1000),
            ("--users", [self.user_count], 1, 100),
            ("--seed", [self.seed], 0, 2**63 - 1),
            ("--arrival-rate", [self.given_arrival_rate], 1e-6, 10**6),
            ("each side of --imbalance", self.imbalance, 0, 10**6),
            ("--duration, in seconds,", self.trial_seconds, 0.001, _WEEK_SECONDS),
            ("a size's CPUs", [size.cpu_count for size in sizes], 0.01, 100_000),
            ("a size's weight", [size.weight for size in sizes], 0.001, 10**6),
            ("the number of --trial-sizes", [len(self.trial_sizes)], 1, 20),
            ("the number of failures", [len(self.failures)], 0, 100),
        ):
            for value in values:
                if value is not None and not low <= value <= high:
                    raise InputError(f"{what} must be from {low:,} to {high:,}, not {value:,}")
        if self.trial_seconds[0] > self.trial_seconds[1]:
            raise InputError("--duration takes the shorter time first")

    def _check_fleet(self) -> None:
        if self.host_count < self.cluster_count:
            raise InputError(
                f"--hosts counts those of all clusters: {self.cluster_count} clusters need at "
                f"least {self.cluster_count}, not {self.host_count}"
            )
        if not any(self.cluster_weights):
            raise InputError("--imbalance sends no trial to any cluster")
        for size in self.trial_sizes:
            if not size.count_in(self.host_size):
                raise InputError(
                    f"a trial of {size} fits no host of {self.host_size}; "
                    "change --trial-sizes or --host-size"
                )
        parts = [failure.part for failure in self.failures]
        largest_cluster = math.ceil(self.host_count / self.cluster_count)
        lost_hosts = parts.count("host") + parts.count("cluster") * largest_cluster
        for part, lost, count in (
            ("scheduler", parts.count("scheduler"), self.scheduler_count),
            ("cluster", parts.count("cluster"), self.cluster_count),
            ("host", lost_hosts if "host" in parts else 0, self.host_count),
        ):
            if lost >= count:
                raise InputError(f"--fail must leave a {part} to go on with, of {count} in all")
