"""Restarts one subject with its original flags, and verifies that it is then healthy."""

import asyncio
import contextlib
import logging
import time

from groningen.errors import MeasurementError
from groningen.services.executor.drivers.managed.canary import Canary, max_restart_seconds
from groningen.services.executor.drivers.managed.definition import restarts_whole_group
from groningen.services.executor.drivers.managed.restarts import Restarts, await_effect
from groningen.services.executor.drivers.managed.turns import ITS_TURN, Turns, retry_seconds
from groningen.v1.pipeline_pb2 import UnrestoredSubject

_POLL_SECONDS = 0.1

log = logging.getLogger(__name__)


class Restoration:
    def __init__(
        self, canary: Canary, turns: Turns, restarts: Restarts, respects_hours: bool
    ) -> None:
        self.respects_hours = respects_hours
        self.is_urgent = False
        self.is_under_way = False
        self._has_run_command = False
        self._canary = canary
        self._turns = turns
        self._restarts = restarts
        self._detail = f"it waits for {ITS_TURN}"
        self._since = time.monotonic()
        self.task = asyncio.create_task(self._run())

    @property
    def is_unfinished(self) -> bool:
        """Return whether the restoration is still running, or has ended with an exception."""
        task = self.task
        return not task.done() or (not task.cancelled() and task.exception() is not None)

    def status(self) -> UnrestoredSubject:
        is_stuck = time.monotonic() - self._since > max_restart_seconds(self._canary.config)
        return UnrestoredSubject(index=self._canary.index, detail=self._detail, stuck=is_stuck)

    async def _run(self) -> None:
        canary = self._canary
        if not canary.is_on_own_flags:
            await self._await_turn()
        self.is_under_way, self._since, canary.args = True, time.monotonic(), None
        while not await self._attempt():
            # The other subjects needn't wait for this permit, as they go by this one's health.
            canary.permits.give_back()
            log.error("Subject %s can't be restored: %s", canary.files.settings, self._detail)
        if self._has_run_command and (failure := await self._restarts.outcome(canary)):
            log.error("Subject %s is on its own flags, but %s", canary.files.settings, failure)
        canary.has_unproven_flags = False
        canary.permits.give_back()
        canary.remove_unused_folders()
        await self._turns.refresh()

    async def _await_turn(self) -> None:
        canary = self._canary
        while not (self.is_urgent or canary.has_permit):
            if canary.is_on_own_flags:
                return
            awaited = await self._turns.ask(
                canary, is_restoring=True, respects_hours=self.respects_hours
            )
            if awaited:
                self._detail = f"it waits for {awaited}"
                if awaited == ITS_TURN or (
                    self.respects_hours and not self._turns.are_hours_open()
                ):
                    self._since = time.monotonic()
                await asyncio.sleep(retry_seconds(canary, awaited))
        canary.take_permit()

    async def _attempt(self) -> bool:
        canary, deadline = self._canary, time.monotonic() + max_restart_seconds(self._canary.config)
        restart_failure = await self._restart()
        while time.monotonic() < deadline:
            problem = await canary.health_problem()
            if canary.files.running() and not canary.is_on_own_flags:
                problem = "it still runs on the flags of a trial"
            problem = problem or self._remove_settings()
            if not problem or not (canary.files.status.exists() or self._remove_settings()):
                return True
            self._detail = problem + (restart_failure and f"; {restart_failure}")
            await asyncio.sleep(_POLL_SECONDS)
        return False

    async def _restart(self) -> str:
        """Restart the subject on its own flags, and return what went wrong, or "".

        The owner's command is tried first, as it may drain the subject. Otherwise the launcher is
        told to restart it.
        """
        canary, managed, problem = self._canary, self._canary.config.managed, ""
        self._detail = "it is restarting"
        has_own_command = managed.restart_command and not restarts_whole_group(canary.config)
        is_in_a_hurry = self.is_urgent and canary.files.running()
        if has_own_command and not (is_in_a_hurry or canary.is_on_own_flags):
            try:
                if not (problem := self._remove_settings()):
                    restart, self._has_run_command = self._restarts.begin(canary), True
                    await await_effect(canary, restart, lambda: canary.is_on_own_flags)
            except MeasurementError as error:
                problem = str(error)
        if not canary.is_on_own_flags:
            # If this fails too, the settings still expire at their deadline.
            with contextlib.suppress(OSError):
                canary.files.expire()
        return problem

    def _remove_settings(self) -> str:
        try:
            self._canary.files.settings.unlink(missing_ok=True)
        except OSError as error:
            return f"its settings file can't be removed: {error.strerror}"
        return ""
