"""One run of a command, under a keeper."""

import asyncio
import contextlib
import math
import shutil
from pathlib import Path
from typing import Self

import psutil

from groningen.jvm.candidates import BASELINE
from groningen.jvm.flags import merged_settings
from groningen.jvm.sizes import megabytes
from groningen.processes.kept import KeptProcess
from groningen.scoring.metrics import PEAK_MEMORY
from groningen.services.executor.command import host
from groningen.services.executor.command.environment import (
    TRIAL_VARIABLE,
    instrumentation,
    redact,
    subject_environment,
    with_options,
)
from groningen.services.executor.command.memory import MemorySampler
from groningen.services.executor.command.vm_log import VmLog, read_vm_log
from groningen.services.executor.driver import Sighting
from groningen.v1 import trial_pb2 as pb
from groningen.v1.executor_pb2 import StartTrialRequest
from groningen.v1.trial_pb2 import Ending, Execution, Run

_HOST_MEMORY_SHARE = 0.95
_SUSPENDED_SECONDS = 3.0


class CommandSubject:
    def __init__(
        self, request: StartTrialRequest, folder: Path, process: KeptProcess, flags: list[str]
    ) -> None:
        self._request = request
        self._folder = folder
        self._process = process
        self._instrumentation = flags
        self._seen: dict[Path, VmLog] = {}
        self._run_files: list[Path] = []

        limits = request.safety_limits if request.trial.arm_id != BASELINE else []
        self._owners_limit = min(
            (each.max_value for each in limits if each.metric == PEAK_MEMORY), default=math.inf
        )
        self._cutoff = request.trial.cutoffs.get(PEAK_MEMORY, math.inf)
        self._host_limit = _HOST_MEMORY_SHARE * host.available_memory_bytes()
        loop = asyncio.get_running_loop()
        self._sampler = MemorySampler(
            process.keeper_pid,
            min(self._owners_limit, self._host_limit, self._cutoff),
            lambda: loop.call_soon_threadsafe(process.request_end),
        )
        self._sampler.start()

    @classmethod
    async def start(cls, request: StartTrialRequest, folder: Path) -> Self:
        """Raises OSError if the working directory is gone."""
        flags = instrumentation(folder, request.profile if request.HasField("profile") else None)
        cwd = request.command.working_directory
        environment = with_options(
            subject_environment(folder, cwd), flags, request.args.flags, request.profile
        )
        process = await KeptProcess.start(request.command.args, cwd=cwd, env=environment)
        return cls(request, folder, process, flags)

    async def wait(self, seconds: float) -> bool:
        done, _ = await asyncio.wait([self._process.exit], timeout=seconds)
        return bool(done)

    def observe(self) -> Sighting:
        unseen = [path for path in self._folder.glob("vm-*.log") if path not in self._seen]
        new = {path: log for path in unseen if (log := self._read(path))}
        self._seen |= new
        programs = [path for path in new if new[path].run.main]
        self._run_files += sorted(programs, key=lambda path: new[path].start_milliseconds)
        runs = [self._numbered(path, self._seen[path]) for path in self._run_files]
        return Sighting(bool(self._seen), runs)

    def gc_log(self, run_number: int) -> Path | None:
        path = self._folder / f"gc-pid{self._seen[self._run_files[run_number - 1]].pid}.log"
        return path if path.exists() else None

    async def restore(self) -> None:
        exited = await self._process.end()
        self._sampler.stop()
        if exited.keeper_died:
            end_marked_processes(self._folder)

    def collect(self) -> Execution:
        # The first reading of a JVM's log may have been before it printed its flags.
        self._seen |= {path: log for path in self._run_files if (log := self._read(path))}
        runs = self.observe().runs
        exited = self._process.exit.result()
        for run, path in zip(runs, self._run_files, strict=True):
            self._note_crash(run, self._seen[path].pid)
        ending, detail = self._ending()
        return Execution(
            ending=ending,
            detail=detail,
            exit_status=exited.status,
            wall_seconds=exited.wall_seconds,
            cpu_seconds=exited.cpu_seconds,
            peak_memory_bytes=self._sampler.peak_bytes,
            stderr_tail=redact(self._process.stderr.text),
            stdout_tail=redact(self._process.stdout.text) if exited.status else "",
            runs=runs,
        )

    def discard(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def _read(self, path: Path) -> VmLog | None:
        return read_vm_log(path, self._instrumentation, merged_settings(self._request.args.flags))

    def _numbered(self, path: Path, log: VmLog) -> Run:
        log.run.number = self._run_files.index(path) + 1
        log.run.tuned = log.run.main == self._request.profile.main
        log.run.detail = redact(log.run.detail)
        return log.run

    def _note_crash(self, run: Run, pid: int) -> None:
        if (
            self._folder / f"crash-{pid}.log"
        ).exists() and run.ending != pb.RUN_ENDING_OUT_OF_MEMORY:
            run.ending, run.detail = pb.RUN_ENDING_FATAL_ERROR, "its JVM hit a fatal error"

    def _ending(self) -> tuple[Ending.ValueType, str]:
        exited, peak = self._process.exit.result(), self._sampler.peak_bytes
        if exited.start_error:
            return (
                pb.ENDING_NOT_EXECUTABLE,
                f"can't run {self._request.command.args[0]}: {exited.start_error}",
            )
        if exited.keeper_died:
            return pb.ENDING_LOST, "the process that watched it was killed"
        if peak > self._owners_limit:
            return (
                pb.ENDING_SAFETY_LIMIT,
                f"its memory passed the limit of {megabytes(self._owners_limit)}",
            )
        if peak > self._host_limit:
            return (
                pb.ENDING_HOST_MEMORY,
                f"it was ended at {megabytes(peak)}, nearly all that the host had free",
            )
        if peak > self._cutoff:
            return pb.ENDING_CUT_OFF, PEAK_MEMORY
        if self._sampler.longest_gap_seconds > _SUSPENDED_SECONDS:
            return pb.ENDING_LOST, "the executor was suspended while it ran"
        main = self._request.profile.main
        logs = [self._seen[path] for path in self._run_files]
        if any(log.pid in exited.killed_pids and main in ("", log.run.main) for log in logs):
            return (
                pb.ENDING_LEFT_RUNNING,
                "it returned while its JVM still ran; it must run Java in the foreground",
            )
        return pb.ENDING_EXITED, ""


def end_marked_processes(folder: Path) -> None:
    """Kills the processes of the trials in or below a folder. Their keepers normally do that."""
    marked = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if Path(process.environ().get(TRIAL_VARIABLE, "/")).is_relative_to(folder):
                process.kill()
                marked.append(process)
    psutil.wait_procs(marked, timeout=1)
