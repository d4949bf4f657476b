"""Checks, starts and restores the subjects of the managed driver."""

import asyncio
import itertools
import os
import tempfile
from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path

from groningen.config.groups import Canaries
from groningen.config.limits import MAX_SUBJECT_COUNT
from groningen.deadline import shutdown
from groningen.errors import InputError, MeasurementError, UnavailableError
from groningen.hotspot.probing.inspection import Inspector
from groningen.launcher.files import SubjectFiles
from groningen.rpc.service_context import ServiceContext
from groningen.services.executor.drivers.interface import Driver, ReportProgress
from groningen.services.executor.drivers.managed.canary import Canary
from groningen.services.executor.drivers.managed.definition import WHOLE_GROUP, restarts_whole_group
from groningen.services.executor.drivers.managed.group import ManagedGroup
from groningen.services.executor.drivers.managed.subject import ManagedSubject
from groningen.services.executor.isolation.loop import AllocationLoop
from groningen.services.executor.programs import Permission, check_programs
from groningen.services.executor.server.health import FATAL_FAILURE_COUNT
from groningen.store import Store
from groningen.v1.config_pb2 import PipelineConfig
from groningen.v1.executor_pb2 import DryRunRequest, RestoreSubjectsRequest, TrialSpec
from groningen.v1.jvm_pb2 import JvmProfile
from groningen.v1.pipeline_pb2 import UnrestoredSubject
from groningen.v1.trial_pb2 import Run

_ANSWER_SECONDS = 2
_RETRY_SECONDS = 0.5


class ManagedDriver(Driver):
    def __init__(
        self, work_folder: Path, store: Store, folders: Sequence[Path] | None = None
    ) -> None:
        """Create the driver. If `folders` is given, settings and commands must be within them."""
        self._inspector = Inspector(work_folder)
        self._permission = Permission(folders)
        self._store = store
        self._groups: dict[Path, ManagedGroup] = {}

    async def check(self, config: PipelineConfig) -> int:
        self._permission.check(config)
        directory = _directory_of(config)
        try:
            tempfile.TemporaryFile(dir=directory).close()
        except OSError as error:
            raise InputError(
                f"the settings directory {directory} can't be written: {error.strerror}"
            ) from None
        check_programs(config)
        count = config.subjects.count or _running_count(directory)
        if reason := _unsafe_reason(config, count):
            raise InputError(reason)
        _check_count(config, count)
        for problem in await asyncio.gather(*(_problem(Canary(config, i)) for i in range(count))):
            if problem:
                raise InputError(problem)
        return count

    async def probe(self, config: PipelineConfig, run: Run) -> JvmProfile:
        return await self._inspector.probe(run)

    async def dry_run(self, request: DryRunRequest) -> str:
        return await self._inspector.dry_run(request)

    async def start(self, spec: TrialSpec, report_progress: ReportProgress) -> ManagedSubject:
        if reason := _unsafe_reason(spec.config, spec.config.subjects.count):
            raise MeasurementError(reason)
        subject = ManagedSubject(await self._group(spec.config), spec)
        await subject.start(report_progress)
        return subject

    async def restore(self, request: RestoreSubjectsRequest) -> list[UnrestoredSubject]:
        group = await self._group(request.config)
        await group.put_all_back(_ANSWER_SECONDS, respects_hours=request.within_allowed_hours)
        # The rest of its pool may count on its health, which only a group reports.
        if group.is_idle and not request.config.managed.pool:
            self._groups.pop(_directory_of(request.config), None)
            await group.close()
        in_use = [each.index for each in group.canaries if each.claimed_folder]
        ending = [UnrestoredSubject(index=each, detail="its trial is ending") for each in in_use]
        return group.unrestored() or ending

    async def close(self) -> None:
        with shutdown.postponed():
            await asyncio.gather(*(group.close() for group in self._groups.values()))

    def stuck_count(self) -> int:
        groups = self._groups.copy().values()
        return sum(each.stuck for group in groups for each in group.unrestored())

    async def _group(self, config: PipelineConfig) -> ManagedGroup:
        self._permission.check(config)
        directory = _directory_of(config)
        group = self._groups.get(directory)
        if group and len(group.canaries) != config.subjects.count:
            if not group.is_idle:
                raise UnavailableError(f"the subjects in {directory} are another pipeline's")
            await self._groups.pop(directory).close()
        if directory not in self._groups:
            self._groups[directory] = ManagedGroup(config, self._store)
        self._groups[directory].configure(config)
        return self._groups[directory]


def _directory_of(config: PipelineConfig) -> Path:
    return Path(config.managed.settings_directory)


def _running_count(directory: Path) -> int:
    """Return the highest running subject's index plus one, so that dead ones below it count."""
    files = (SubjectFiles(directory / str(index)) for index in range(MAX_SUBJECT_COUNT))
    known = itertools.takewhile(lambda each: each.status.exists(), files)
    return max((number for number, each in enumerate(known, 1) if each.running()), default=1)


def _unsafe_reason(config: PipelineConfig, count: int) -> str:
    """Return why restarting the group's subjects would break its limits, or "" if it is safe."""
    counted = deepcopy(config)
    counted.subjects.count = count
    if restarts_whole_group(counted):
        return WHOLE_GROUP
    for index in range(count):
        files = SubjectFiles(_directory_of(config) / str(index))
        if files.status.exists() and not os.access(files.status, os.R_OK):
            return f"{files.status} is another user's; run the executor as the service's user"
        if (report := files.running()) and not report.start_unix_seconds:
            return (
                f"the launcher of subject {index} is of an older Groningen, and wouldn't wait for "
                "its turn to restart; restart that instance first"
            )
    return ""


def _check_count(config: PipelineConfig, count: int) -> None:
    canaries, found = Canaries(config, count), f"{_directory_of(config)} has {count} subject(s)"
    if canaries.changeable_count < 1:
        raise InputError(f"{found}, so all would be controls")
    if canaries.min_healthy_count >= count and not config.managed.pool:
        raise InputError(f"{found}, and all must stay healthy, so none could restart")


async def _problem(canary: Canary) -> str:
    for _ in range(FATAL_FAILURE_COUNT):
        if not (problem := await canary.health_problem()):
            return ""
        await asyncio.sleep(_RETRY_SECONDS)
    return f"subject {canary.index} isn't healthy on its own flags: {problem}"


def create_driver(context: ServiceContext, loop: AllocationLoop) -> ManagedDriver:
    assert context.work_folder is not None
    return ManagedDriver(context.work_folder, context.store, context.offer.folders)
