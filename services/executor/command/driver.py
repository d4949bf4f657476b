"""The command driver's side of the driver interface."""

import os
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from groningen.errors import InputError
from groningen.services.executor.command.inspection import Inspector
from groningen.services.executor.command.subject import CommandSubject, end_marked_processes
from groningen.v1.config_pb2 import CommandConfig
from groningen.v1.executor_pb2 import DryRunRequest, StartTrialRequest
from groningen.v1.jvm_pb2 import JvmProfile
from groningen.v1.trial_pb2 import Run


class CommandDriver:
    def __init__(self, work_folder: Path, folders: Sequence[Path] | None = None) -> None:
        """Commands may run only within `folders`, if there is such a list."""
        self._folders = None if folders is None else [each.resolve() for each in folders]
        self._work_folder = work_folder
        self._inspector = Inspector(work_folder)

    def check(self, command: CommandConfig) -> None:
        folder, program = Path(command.working_directory), command.args[0]
        self._check_allowed(command)
        if not folder.is_dir():
            raise InputError(f"the working directory {folder} doesn't exist")
        if "/" not in program:
            if not shutil.which(program):
                hint = f"; did you mean ./{program}?" if (folder / program).is_file() else ""
                raise InputError(f"there is no program {program!r} on the PATH{hint}")
        elif not (folder / program).is_file():
            raise InputError(f"there is no program {program!r}")
        elif not os.access(folder / program, os.X_OK):
            raise InputError(f"{program} is not executable")

    def _check_allowed(self, command: CommandConfig) -> None:
        if self._folders is None:
            return
        folder, program = Path(command.working_directory), command.args[0]
        paths = [folder]
        if Path(program).name != "java":
            paths.append(folder / program if "/" in program else Path(shutil.which(program) or "/"))
        for path in paths:
            if not any(path.resolve().is_relative_to(each) for each in self._folders):
                what = f"the folder {folder}" if path is folder else f"the program {program}"
                raise InputError(
                    f"{what} is outside the folders that the executor's operator named"
                )

    async def probe(self, run: Run) -> JvmProfile:
        return await self._inspector.profile(run)

    async def dry_run(self, request: DryRunRequest) -> str:
        return await self._inspector.dry_run(request)

    async def start(self, request: StartTrialRequest) -> CommandSubject:
        self._check_allowed(request.command)
        folder = Path(tempfile.mkdtemp(prefix=f"{request.trial.number}-", dir=self._work_folder))
        try:
            return await CommandSubject.start(request, folder)
        except OSError:
            folder.rmdir()
            raise

    def restore_abandoned(self) -> None:
        abandoned = [path for path in self._work_folder.iterdir() if path.is_dir()]
        if abandoned:
            end_marked_processes(self._work_folder)
        for folder in abandoned:
            shutil.rmtree(folder, ignore_errors=True)
