"""Notices a full disk during a trial, so that no candidate is blamed for the failures it causes."""

from pathlib import Path

from groningen import disk
from groningen.config.drivers import driver_of
from groningen.services.executor.drivers.interface import Stop
from groningen.v1.config_pb2 import PipelineConfig
from groningen.v1.trial_pb2 import ENDING_LOST, Execution


class DiskWatch:
    """Watches the disks that a trial's logs go to, and those that a local command writes to."""

    def __init__(self, work_folder: Path | None, config: PipelineConfig) -> None:
        names = [work_folder, *driver_of(config).written_folders(config)]
        self._folders = [Path(each) for each in names if each]
        self.work_folder = work_folder
        self._loss: Stop | None = None

    def look(self) -> Stop | None:
        """Return a "lost" ending if a disk is full or was at an earlier check, or else None."""
        if not self._loss and (folder := next(filter(disk.is_full, self._folders), None)):
            self._loss = ENDING_LOST, disk.full_disk(folder)
        return self._loss

    def mark_if_lost(self, execution: Execution) -> None:
        """Mark the execution as lost if a disk was full, or if its output says that one was."""
        lines = f"{execution.stderr_tail}\n{execution.stdout_tail}".splitlines()
        said = [line for line in lines if any(each in line for each in disk.DISK_FULL_MESSAGES)]
        if loss := self.look():
            execution.ending, execution.detail = loss
        elif said:
            execution.ending = ENDING_LOST
            execution.detail = f"a disk that it writes to is full: {said[0].strip()[:200]}"
