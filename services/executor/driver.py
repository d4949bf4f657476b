"""What the executor needs from a way of running subjects."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from groningen.v1.config_pb2 import CommandConfig
from groningen.v1.executor_pb2 import DryRunRequest, StartTrialRequest
from groningen.v1.jvm_pb2 import JvmProfile
from groningen.v1.trial_pb2 import Execution, Run


@dataclass(frozen=True)
class Sighting:
    """What a subject has shown so far."""

    # Also true for a JVM that ran no program, like `java -version`.
    has_started_jvm: bool
    # In order of starting. A run keeps its number.
    runs: Sequence[Run]


class Subject(Protocol):
    """One trial's subject, from its start."""

    async def wait(self, seconds: float) -> bool:
        """Whether it has ended, waiting at most that long."""

    def observe(self) -> Sighting: ...

    def gc_log(self, run_number: int) -> Path | None:
        """A file that only grows, and stays until `discard`. None until the JVM creates it."""

    async def restore(self) -> None:
        """Returns once nothing runs on the trial's flags. Safe to repeat."""

    def collect(self) -> Execution:
        """The measurements, after `restore`."""

    def discard(self) -> None:
        """Removes the trial's files."""


class Driver(Protocol):
    def check(self, command: CommandConfig) -> None:
        """Raises InputError for a command that can't be started."""

    async def probe(self, run: Run) -> JvmProfile: ...

    async def dry_run(self, request: DryRunRequest) -> str:
        """Why the JVM refuses the flags; empty if it takes them."""

    async def start(self, request: StartTrialRequest) -> Subject: ...

    def restore_abandoned(self) -> None:
        """Ends what an earlier process of this executor still owned when it died."""
