"""Decides when a subject may restart, within the owner's limits, hours and gate command."""

import asyncio
import contextlib
import shutil
import socket
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from groningen.config.groups import Canaries, working_directory
from groningen.config.syntax.placeholders import filled
from groningen.config.syntax.schedules import allows_restarts
from groningen.errors import MeasurementError
from groningen.messages import seconds_of
from groningen.services.executor.drivers.managed.canary import Canary
from groningen.services.executor.drivers.managed.permit_files import is_command_running
from groningen.services.executor.programs import run_briefly
from groningen.services.executor.server.health import FATAL_FAILURE_COUNT
from groningen.store import StoreError
from groningen.store.permits import Answer, Limits, Permits, SubjectStatus
from groningen.v1.config_pb2 import PipelineConfig

ITS_TURN = "its turn to restart"
THE_GATE = "the gate"
_STORE_SECONDS = 3


class Turns:
    def __init__(self, permits: Permits | None, canaries: Sequence[Canary]) -> None:
        """Prepare to grant restarts. Without the store's `permits`, only files are used."""
        self._permits = permits
        self._canaries = canaries
        self._healthy: set[int] = set()
        self._grant_count = 0
        self._limits_of_pool: list[Limits] = []
        self._asking = asyncio.Lock()

    @property
    def _config(self) -> PipelineConfig:
        return self._canaries[0].config

    @property
    def _pool(self) -> str:
        managed = self._config.managed
        return managed.pool or f"{socket.gethostname()}:{managed.settings_directory}"

    @property
    def _own_limits(self) -> Limits:
        min_healthy = Canaries(self._config, len(self._canaries)).min_healthy_count
        return Limits(self._config.managed.max_restarting_count, min_healthy)

    @property
    def _limits(self) -> Limits:
        """Return the strictest restart limits that any group in the pool has."""
        max_restarting, min_healthy = zip(self._own_limits, *self._limits_of_pool, strict=True)
        return Limits(min(max_restarting), max(min_healthy))

    def rules(self) -> PipelineConfig:
        """Return as much of the configuration as a launcher needs to wait for its turn."""
        config, server = self._config, self._config.server
        rules = PipelineConfig(managed=config.managed)
        rules.managed.ClearField("restart_command")
        rules.managed.max_restarting_count, rules.managed.min_healthy_count = self._limits
        rules.subjects.count, rules.server.first_port = len(self._canaries), server.first_port
        for field in ("ready", "ready_timeout", "poll_interval"):
            getattr(rules.server, field).CopyFrom(getattr(server, field))
        # A launcher has the service's PATH.
        for command in (rules.managed.gate_command, rules.server.ready.command):
            if command and "/" not in command[0]:
                command[0] = shutil.which(command[0]) or command[0]
        return rules

    def are_hours_open(self) -> bool:
        return allows_restarts(self._config.managed, datetime.now(UTC))

    async def ask(self, canary: Canary, *, is_restoring: bool, respects_hours: bool) -> str:
        """Try to get a restart permit. Return "" if granted, or else what the subject waits for.

        A restart that restores the original flags needn't wait for an unreachable store, and
        ignores the minimum of healthy subjects if this subject is down anyway.
        """
        managed = self._config.managed
        if respects_hours and not self.are_hours_open():
            return f"the allowed hours, {', '.join(managed.allowed_hours)}"
        # Only a passed probe removes the permit of a launcher, or of an executor that has died.
        await asyncio.gather(*(c.probe() for c in self._canaries if c.permits.of_others()))
        grant_count, foreign = self._grant_count, self._foreign_permits()
        start_ids = [each.start_id for each in self._canaries]
        if not self._has_room_for(canary):
            return ITS_TURN
        is_down = is_restoring and canary.failure_count >= FATAL_FAILURE_COUNT
        # The gate may take minutes, so it runs outside the lock that probes and renewals need.
        closed = "" if is_down else await self._gate(canary)
        async with self._asking:
            await self._probe_all()
            if closed or grant_count != self._grant_count:
                return closed or ITS_TURN
            is_down &= canary.failure_count > 0
            answer = await self._acquire(canary, is_down)
            if answer is None and not is_restoring:
                return "the store"
            if answer is None:
                answer = self._answer_alone(canary, is_down)
            if answer == Answer.TOO_FEW_HEALTHY:
                return f"{self._limits.min_healthy} other subject(s) to be healthy"
            if answer != Answer.GRANTED:
                return ITS_TURN
            if not canary.take_permit() and self._permits is None:
                canary.permits.give_back()
                return f"{managed.settings_directory} to be writable"
            has_restarted = any(self._canaries[i].start_id != start_ids[i] for i in self._healthy)
            if has_restarted or self._foreign_permits() - foreign:
                canary.permits.give_back()
                return ITS_TURN
            self._grant_count += 1
        return ""

    async def refresh(self) -> None:
        """Renew or release our permits in the store, and report our subjects' health there."""
        async with self._asking:
            if self._config.managed.pool:
                await self._probe_all()
            with contextlib.suppress(StoreError, TimeoutError):
                async with asyncio.timeout(_STORE_SECONDS):
                    await self._report()

    def _foreign_permits(self) -> set[Path]:
        return {path for each in self._canaries for path in each.permits.of_others()}

    def _has_room_for(self, canary: Canary) -> bool:
        if any(map(is_command_running, canary.permits.of_others().values())):
            return False
        statuses = [self._status(each, canary) for each in self._canaries]
        return statuses.count(SubjectStatus.RESTARTING) < self._limits.max_restarting

    async def _acquire(self, canary: Canary, is_down: bool) -> Answer | None:
        """Ask the store for a permit. Return None if there is no answer."""
        if self._permits is None:
            return None
        try:
            async with asyncio.timeout(_STORE_SECONDS):
                await self._report(canary)
                max_restarting, min_healthy = self._limits
                return await self._permits.acquire(
                    self._pool, canary.name, max_restarting, 0 if is_down else min_healthy
                )
        except (StoreError, TimeoutError):
            return None

    def _answer_alone(self, canary: Canary, is_down: bool) -> Answer:
        """Decide without the store, from the health of this group's subjects alone."""
        others = [each for each in self._canaries if each is not canary]
        min_healthy = self._limits.min_healthy
        counted = [each for each in others if self._status(each) == SubjectStatus.HEALTHY]
        if canary.has_unproven_flags:
            # It doesn't count as healthy anyway, so require no more subjects than this group has.
            counted = list(filter(self._is_serving, others))
            min_healthy = min(min_healthy, len(others))
        return Answer.GRANTED if is_down or len(counted) >= min_healthy else Answer.TOO_FEW_HEALTHY

    async def _report(self, asker: Canary | None = None) -> None:
        assert self._permits is not None
        statuses = {each.name: self._status(each, asker) for each in self._canaries}
        await self._permits.report(self._pool, statuses)
        if self._config.managed.pool:
            self._limits_of_pool = await self._permits.share_limits(self._pool, self._own_limits)

    def _status(self, canary: Canary, asker: Canary | None = None) -> SubjectStatus:
        """Classify a subject as restarting, healthy or uncertain.

        For the `asker`, other processes' permits are ignored, as it may take over their restart.
        """
        if canary.has_permit or (canary is not asker and canary.permits.of_others()):
            return SubjectStatus.RESTARTING
        has_unproven_flags = canary.has_unproven_flags and not canary.is_on_own_flags
        is_healthy = self._is_serving(canary) and not has_unproven_flags
        return SubjectStatus.HEALTHY if is_healthy else SubjectStatus.UNCERTAIN

    def _is_serving(self, canary: Canary) -> bool:
        permits = canary.permits
        is_leaving = permits.is_held or permits.of_others() or permits.has_stray_command()
        return canary.index in self._healthy and not is_leaving

    async def _probe_all(self) -> None:
        results = await asyncio.gather(*(each.probe() for each in self._canaries))
        self._healthy = {index for index, is_healthy in enumerate(results) if is_healthy}

    async def _gate(self, canary: Canary) -> str:
        """Run the owner's gate command, and return why it forbids a restart, or "" if it allows."""
        managed = self._config.managed
        try:
            if managed.gate_command:
                args = filled(managed.gate_command, index=canary.index)
                cwd = working_directory(self._config)
                await run_briefly("it", args, cwd, seconds_of(managed.command_timeout))
        except MeasurementError as error:
            return f"{THE_GATE}: {error}"
        return ""


def retry_seconds(canary: Canary, awaited: str) -> float:
    interval = seconds_of(canary.config.server.poll_interval)
    return min(interval, 0.25 if awaited == ITS_TURN else 5)
