import contextlib
from dataclasses import dataclass, field
from typing import Literal

from groningen.allocation import Allocations, Anomaly, TaskData
from groningen.processes.kept import Confinement
from groningen.services.executor.isolation.cgroup import Cgroup
from groningen.services.executor.isolation.meter import Meter
from groningen.services.executor.isolation.reports import one_line


@dataclass(eq=False)
class Task:
    pipeline_id: str
    trial_number: int
    cpu_count: float
    memory_bytes: int
    cgroup: Cgroup
    meter: Meter
    phase: Literal["starting", "running", "ended"] = "starting"
    confinement: Confinement = field(default_factory=Confinement)
    # The values last read back from the kernel.
    allocations: Allocations = field(default_factory=lambda: Allocations())
    anomaly: Anomaly | None = None
    # The memory limit, if the kernel killed one of the task's processes for reaching it.
    fatal_limit_bytes: int | None = None

    @property
    def id(self) -> str:
        return f"{self.pipeline_id}-{self.trial_number}"

    @property
    def disturbance(self) -> str:
        return one_line(self.anomaly.reason) if self.anomaly else ""

    def data(self) -> TaskData:
        return TaskData(
            self.pipeline_id,
            self.trial_number,
            self.cpu_count,
            self.memory_bytes,
            self.phase,
            self.meter.read(),
            self.allocations,
        )

    def note(self, anomaly: Anomaly | None) -> None:
        """Record the latest round's anomaly, unless a final one has been recorded already."""
        if self.anomaly is None or self.anomaly.is_provisional:
            self.anomaly = anomaly

    def end(self) -> None:
        self.phase = "ended"
        with contextlib.suppress(OSError):
            self.meter.stop()
            if self.cgroup.was_killed_at_limit():
                self.fatal_limit_bytes = self.cgroup.memory_limit()
