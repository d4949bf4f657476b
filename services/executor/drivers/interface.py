"""What the executor needs from a way of running subjects."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from groningen.errors import MeasurementError
from groningen.v1.config_pb2 import PipelineConfig, ServerConfig
from groningen.v1.container_pb2 import ContainerOutline
from groningen.v1.executor_pb2 import DryRunRequest, RestoreSubjectsRequest, StartTrialRequest
from groningen.v1.jvm_pb2 import JvmProfile
from groningen.v1.launch_pb2 import Usage
from groningen.v1.pipeline_pb2 import UnrestoredSubject
from groningen.v1.trial_pb2 import Ending, Execution, Run

# Why a trial ends, and the detail.
Stop = tuple[Ending.ValueType, str]
# Takes what a subject is doing, and whether the owner would want to hear of it.
ReportProgress = Callable[[str, bool], None]


class UnhealthyError(MeasurementError):
    """A subject was down before its trial began."""


class RefusedError(MeasurementError):
    """A subject can't be made with a candidate's settings."""


@dataclass(frozen=True)
class SubjectStatus:
    """What a subject has shown so far."""

    # Also true for a JVM that ran no program, like `java -version`.
    has_started_jvm: bool
    # In order of starting. A run keeps its number.
    runs: Sequence[Run]
    # All of them, however many came between two looks.
    restart_count: int = 0
    # Of a server.
    usage: Usage = field(default_factory=Usage)
    ready_line_count: int = 0
    # Why its supervisor holds it to be unhealthy.
    complaint: str = ""
    # Those that are fixed for the trial.
    metrics: Mapping[str, float] = field(default_factory=dict)
    # Whether its usage has the compilers' part, without which it gets its whole warm-up.
    shows_compilers: bool = True


class Subject(Protocol):
    """One trial's subject, from its start."""

    # With this subject's port and index filled in. Empty for a batch job.
    server: ServerConfig

    async def wait(self, seconds: float) -> bool:
        """Whether it has ended, waiting at most that long."""

    def observe(self) -> SubjectStatus: ...

    def gc_log(self, run_number: int) -> Path | None:
        """A file that only grows, and stays until `discard`. None until the JVM creates it."""

    def note_load(self, cpu_seconds: Callable[[], float]) -> None:
        """Takes what its load command has used so far, which is no noisy neighbour's doing."""

    async def finish_restart(self) -> None:
        """Of a server that has got ready. Raises MeasurementError."""

    async def catch_up(self) -> None:
        """Brings a server's GC log up to the present. Raises MeasurementError."""

    async def release(self, has_passed: bool) -> None:
        """Unless it has been restored: the driver may keep it as it is, for a next trial."""

    async def restore(self) -> None:
        """Returns once nothing runs on the trial's flags. Safe to repeat."""

    def collect(self) -> Execution:
        """The measurements, after `release` or `restore`."""

    def discard(self) -> None:
        """Removes the trial's files, now or once they are no longer in use."""


class Driver(Protocol):
    """A way of running subjects. `create_driver` in each driver's `driver.py` returns one."""

    async def check(self, config: PipelineConfig) -> int:
        """Counts the group's subjects. Raises InputError if they can't be run."""

    async def probe(self, config: PipelineConfig, run: Run) -> JvmProfile: ...

    async def container(
        self, config: PipelineConfig, our_flags: Sequence[str]
    ) -> ContainerOutline | None:
        """Describe the container that the group runs in now, if it runs in one."""
        return None

    async def dry_run(self, request: DryRunRequest) -> str:
        """Why the JVM refuses the flags; empty if it takes them."""

    async def start(self, request: StartTrialRequest, report_progress: ReportProgress) -> Subject:
        """Raises MeasurementError if the group's set-up is at fault."""

    async def restore(self, request: RestoreSubjectsRequest) -> list[UnrestoredSubject]:
        """Sets about it for all that no trial is using, and lists those that aren't back yet."""
        return []

    def stuck_count(self) -> int:
        """Count the subjects that the driver has so far failed to restore."""
        return 0

    async def close(self) -> None:
        """Restores all that it can, within a bound."""
