"""Runs a group's restart command, and checks that it restarted the subject."""

import asyncio
import time
from collections.abc import Callable

from groningen.config.groups import working_directory
from groningen.config.syntax.placeholders import filled
from groningen.errors import MeasurementError
from groningen.messages import seconds_of
from groningen.services.executor.drivers.managed.canary import Canary
from groningen.services.executor.programs import run_briefly

# How long after the command has ended its subject may still be running.
_STOPPING_SECONDS = 15
_POLL_SECONDS = 0.05

# The task's result is why the command failed, or "" if it succeeded.
Restart = asyncio.Task[str]


class Restarts:
    def __init__(self) -> None:
        self._running: dict[int, Restart] = {}

    def begin(self, canary: Canary) -> Restart:
        """Start the restart command for a subject, after any earlier one for it has ended.

        The task is never cancelled, or it might stop the subject and not start it again.
        """
        before = self._running.get(canary.index)
        restart = self._running[canary.index] = asyncio.create_task(_run(canary, before))
        return restart

    async def outcome(self, canary: Canary) -> str:
        """Wait for the subject's latest restart command to end, and return why it failed, or ""."""
        restart = self._running.get(canary.index)
        return await asyncio.shield(restart) if restart else ""

    async def finish(self) -> None:
        if self._running:
            await asyncio.wait(self._running.values())


async def _run(canary: Canary, before: Restart | None) -> str:
    if before:
        await asyncio.wait([before])
    managed, cwd = canary.config.managed, working_directory(canary.config)
    try:
        if args := filled(managed.restart_command, index=canary.index):
            seconds, note = seconds_of(managed.command_timeout), canary.permits.note_command
            await run_briefly("the restart command", args, cwd, seconds, note_pid=note)
    except MeasurementError as error:
        return str(error)
    return ""


async def await_effect(canary: Canary, restart: Restart, has_effect: Callable[[], bool]) -> None:
    """Wait until `has_effect` is true, or raise MeasurementError if the restart has failed.

    Call this before the subject can have restarted.
    """
    managed, before = canary.config.managed, canary.files.running()
    max_wait = seconds_of(managed.command_timeout)
    if managed.restart_command:
        max_wait = min(max_wait, _STOPPING_SECONDS)
    ended = time.monotonic()
    while True:
        now = canary.files.running()
        if has_effect():
            return
        if not restart.done():
            ended = time.monotonic()
        elif failure := restart.result():
            raise MeasurementError(failure)
        is_the_same = now and before and now.start_id == before.start_id
        waited, who = time.monotonic() - ended, f"subject {canary.index}"
        if now and now.refusal and not is_the_same:
            raise MeasurementError(f"the launcher of {who} refused its settings: {now.refusal}")
        if is_the_same and waited > max_wait:
            by = "the restart command" if managed.restart_command else "its launcher"
            raise MeasurementError(f"{by} restarted nothing: {who} runs on as before")
        if waited > max_wait + seconds_of(canary.config.server.ready_timeout):
            raise MeasurementError(f"{who} was stopped, and not started under its launcher again")
        await asyncio.sleep(_POLL_SECONDS)
