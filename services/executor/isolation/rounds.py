"""Tracks a host's tasks, and runs the rounds in which an allocator divides the host among them."""

import contextlib
import logging
import os
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from groningen.allocation import Metric, Platform, Rdt, TaskData
from groningen.errors import InputError, PluginError
from groningen.processes.kept import Confinement
from groningen.processes.plugins import Plugin
from groningen.rpc.service_context import Isolation
from groningen.services.executor.isolation.answers import allocation_count, checked_answer
from groningen.services.executor.isolation.changes import apply_round
from groningen.services.executor.isolation.cores import CoresAllocator
from groningen.services.executor.isolation.hierarchy import Hierarchy
from groningen.services.executor.isolation.resctrl import Resctrl, Schemata, checked_schemata
from groningen.services.executor.isolation.task import Task
from groningen.services.executor.isolation.topology import cpu_times, mounts_of, read_platform
from groningen.telemetry import instruments

_QUIET_SECONDS = 60

log = logging.getLogger(__name__)

# Returns `object` because a plug-in's answer isn't checked yet. May raise PluginError.
Allocate = Callable[[Platform, Mapping[str, TaskData]], object]

CORES, NONE = "cores", "none"
# Kept short, since a trial can't start until the allocator has answered.
PLUGIN_SECONDS = 3.0


class Rounds:
    """Calls the allocator and applies its answers. Methods block, and must not overlap."""

    def __init__(self, options: Isolation, root: Path) -> None:
        """Read the host's topology and load the allocator. Raises InputError for a bad option."""
        self.tasks: dict[str, Task] = {}
        # The error and the metrics of the latest round.
        self.error = ""
        self.metrics: Sequence[Metric] = ()
        self._failed_at = -float(_QUIET_SECONDS)
        self._root = root
        self._name = options.allocator or CORES
        self._resctrl = next(map(Resctrl, mounts_of("resctrl", root)), None)
        self.platform = replace(
            read_platform(root, options.cores or os.sched_getaffinity(0)),
            rdt=self._resctrl.support if self._resctrl else None,
        )
        self.hierarchy = Hierarchy(root, self.platform)
        with contextlib.ExitStack() as resources:
            resources.callback(self.hierarchy.close)
            self._allocate = open_allocator(self._name, resources)
            self._limit_root_group(options, resources)
            if options.allocator:
                self.hierarchy.create().remove()
            self.close = resources.pop_all().close

    def admit(self, task: Task) -> None:
        """Add a task and run the allocator. The task's process can be started once this returns."""
        self.tasks[task.id] = task
        self.run()
        files = task.cgroup.joining_files()
        if self._resctrl:
            files += self._resctrl.joining_files(task.id)
        task.confinement = Confinement(files, task.cgroup.affinity)
        task.phase = "running"

    def release(self, task: Task) -> None:
        """Run the allocator once more, to measure even a short task, then remove its cgroup."""
        if self.tasks.get(task.id) is task:
            self.run()
            del self.tasks[task.id]
        try:
            task.cgroup.remove()
            if self._resctrl and self._resctrl.joining_files(task.id):
                self._resctrl.apply(self._resctrl.layout(without=task.id), lambda _: [])
        except OSError as error:
            log.warning("A trial's cgroup or RDT group can't be removed: %s", error)

    def run(self) -> None:
        """Call the allocator and apply its answer. On failure, set `error` and change nothing."""
        started = time.monotonic()
        try:
            self._decide()
            self.error = ""
        except PluginError as error:
            self._record_error(str(error))
        except (ValueError, OSError) as error:
            cause = error.strerror if isinstance(error, OSError) and not error.filename else error
            self._record_error(f"a round of the allocator {self._name} was ignored: {cause}")
        instruments.allocation_duration.set(time.monotonic() - started)

    def _decide(self) -> None:
        for task in self.tasks.values():
            self._read_back(task)
        data = {task_id: task.data() for task_id, task in self.tasks.items()}
        platform = replace(self.platform, cpu_times=cpu_times(self._root))
        answer = self._allocate(platform, data)
        try:
            asked, anomalies, metrics = checked_answer(answer, platform, data)
            cgroups = {task_id: task.cgroup for task_id, task in self.tasks.items()}
            apply_round(asked, platform, data, cgroups, self._resctrl)
        except (ValueError, OSError):
            instruments.ignored_allocations.add(allocation_count(answer))
            raise
        instruments.allocations.add(allocation_count(answer))
        self.metrics = metrics
        by_task = {each.task_id: each for each in anomalies}
        for task_id, task in self.tasks.items():
            task.note(by_task.get(task_id))
            if task_id in asked:
                self._read_back(task)

    def _read_back(self, task: Task) -> None:
        allocations = task.cgroup.read()
        if self._resctrl and (rdt := self._resctrl.read(task.id, task.cgroup.thread_ids())):
            allocations["rdt"] = rdt
        task.allocations = allocations

    def _record_error(self, message: str) -> None:
        """Record a failed round. An error that lasts, or keeps coming back, is logged only once."""
        instruments.allocation_errors.add(1)
        if not self.error and time.monotonic() - self._failed_at >= _QUIET_SECONDS:
            log.warning("Trials go on as they are, but %s", message)
        self.error, self._failed_at = message, time.monotonic()

    def _limit_root_group(self, options: Isolation, resources: contextlib.ExitStack) -> None:
        defaults: Schemata = {}
        for option, rdt in (
            ("--default-rdt-l3", Rdt(l3=options.default_rdt_l3)),
            ("--default-rdt-mb", Rdt(mb=options.default_rdt_mb)),
        ):
            try:
                defaults |= checked_schemata(rdt, self.platform.rdt)
            except ValueError as error:
                raise InputError(f"{option}: {error}") from None
        if self._resctrl and defaults:
            try:
                self._resctrl.set_defaults(defaults)
            except OSError as error:
                raise InputError(f"the RDT defaults need root: {error.strerror}") from None
            resources.callback(self._resctrl.close)


def open_allocator(name: str, resources: contextlib.ExitStack) -> Allocate:
    """Return the named allocator's function. Raises InputError if it is unknown or won't load."""
    if name == CORES:
        return CoresAllocator().allocate
    if name == NONE:
        return lambda platform, tasks_data: ({}, [], [])
    if ":" not in name:
        raise InputError(f"--allocator takes cores, none or FILE.py:CLASS, not {name!r}")
    plugin = Plugin(name, "allocate", PLUGIN_SECONDS)
    resources.callback(plugin.close)
    return plugin.call
