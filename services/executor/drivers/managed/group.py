"""Restarts, watches and restores a managed group's subjects while any is on a trial's flags.

After its trial a subject "rests": it stays on those flags, so that the next trial costs only one
restart. It is still watched then, and is put back on its own flags if no trial comes.
"""

import asyncio
import logging
import time
from pathlib import Path

from groningen.errors import MeasurementError
from groningen.hotspot.options import changes_the_flags
from groningen.launcher.files import start_count
from groningen.messages import seconds_of
from groningen.services.executor.drivers.interface import ReportProgress, UnhealthyError
from groningen.services.executor.drivers.managed.between_trials import await_failure
from groningen.services.executor.drivers.managed.canary import Canary, max_restart_seconds
from groningen.services.executor.drivers.managed.restarts import Restarts, await_effect
from groningen.services.executor.drivers.managed.restoration import Restoration
from groningen.services.executor.drivers.managed.turns import ITS_TURN, Turns, retry_seconds
from groningen.services.executor.server.health import FATAL_FAILURE_COUNT
from groningen.store import Store
from groningen.store.permits import LAPSE_SECONDS
from groningen.v1.config_pb2 import PipelineConfig
from groningen.v1.executor_pb2 import TrialSpec
from groningen.v1.jvm_pb2 import LaunchTerms
from groningen.v1.pipeline_pb2 import UnrestoredSubject

# The trials of a block arrive within this time of each other.
_GATHERING_SECONDS = 0.3

log = logging.getLogger(__name__)


class ManagedGroup:
    def __init__(self, config: PipelineConfig, store: Store) -> None:
        self.canaries = [Canary(config, index) for index in range(config.subjects.count)]
        self._config = config
        self._turns = Turns(store.permits, self.canaries)
        self._trials = store.trials
        self._restarts = Restarts()
        self._restorations: dict[int, Restoration] = {}
        self._watching: dict[int, asyncio.Task[None]] = {}
        # For each trial that waits to restart: whether it is a candidate's, and its number. The
        # lowest goes first.
        self._queue: list[tuple[bool, int]] = []
        self._in_trial: set[int] = set()
        self._last_arrival = self._last_use = time.monotonic()
        self._restart_seconds = 0.0
        self._loops = [asyncio.create_task(each()) for each in (self._extend, self._monitor)]

    @property
    def is_idle(self) -> bool:
        is_held = any(each.args or each.claimed_folder for each in self.canaries)
        return not (is_held or self.unrestored())

    def configure(self, config: PipelineConfig) -> None:
        self._config = config
        for canary in self.canaries:
            canary.config = config

    async def restart(
        self, canary: Canary, spec: TrialSpec, folder: Path, report_progress: ReportProgress
    ) -> None:
        """Wait for the subject's turn, and restart it on a trial's flags. Raises MeasurementError.

        The subject holds a restart permit until `finish_restart`.
        """
        place = (changes_the_flags(spec.args), spec.trial.number)
        self._queue.append(place)
        self._last_arrival = time.monotonic()
        try:
            await self._await_turn(canary, place, report_progress)
            if self._is_taken_back:
                canary.was_restored_by_hand = True
                canary.permits.give_back()
                return
            self._in_trial.add(canary.index)
            if watching := self._watching.pop(canary.index, None):
                watching.cancel()
            canary.apply(spec, folder, self._terms())
        except OSError as error:
            raise MeasurementError(f"{folder.parent} can't be written: {error.strerror}") from None
        finally:
            self._queue.remove(place)
        report_progress("restarting", False)
        await await_effect(canary, self._restarts.begin(canary), lambda: start_count(folder) > 0)

    async def finish_restart(self, canary: Canary, began: float | None) -> None:
        """Wait until the subject's restart is over, and release its permit.

        `began` is the monotonic time at which we began the restart, or None if it wasn't ours.
        Raises MeasurementError.
        """
        while canary.not_ready_reason():
            await asyncio.sleep(retry_seconds(canary, ITS_TURN))
        if failure := await self._restarts.outcome(canary):
            raise MeasurementError(failure)
        canary.permits.give_back()
        canary.failure_count = 0
        if began is not None:
            self._restart_seconds = max(self._restart_seconds, time.monotonic() - began)
        canary.remove_unused_folders()

    def rest(self, canary: Canary) -> None:
        """Leave a subject on its trial's flags afterwards, or restore it if it is mid-restart."""
        self._in_trial.discard(canary.index)
        self._last_use = time.monotonic()
        # Write at once that its flags have passed, as other restarts now count it as healthy.
        canary.extend(self._terms())
        if canary.has_permit:
            self.put_back(canary)

    def watch_between_trials(self, canary: Canary, spec: TrialSpec, gc_log: Path | None) -> None:
        async def watch() -> None:
            failure = await await_failure(canary, spec, gc_log, self._trials)
            if canary.args:
                log.warning("Putting subject %d back between its trials: %s", canary.index, failure)
                self.put_back(canary).is_urgent = True

        self._watching[canary.index] = asyncio.create_task(watch())

    def put_back(self, canary: Canary, *, respects_hours: bool = False) -> Restoration:
        """Begin restoring the subject to its original flags, unless that is already under way."""
        restoration = self._restorations.get(canary.index)
        if restoration is None or restoration.task.done():
            restoration = Restoration(canary, self._turns, self._restarts, respects_hours)
            self._restorations[canary.index] = restoration
        restoration.respects_hours &= respects_hours
        return restoration

    async def put_all_back(self, seconds: float, *, respects_hours: bool = False) -> None:
        """Begin restoring all subjects that no trial uses, and wait at most `seconds` for them."""
        for canary in self.canaries:
            canary.was_restored_by_hand = False
            if canary.claimed_folder is None and (canary.args or canary.is_touched):
                self.put_back(
                    canary, respects_hours=respects_hours and not canary.has_unproven_flags
                )
        if tasks := [each.task for each in self._restorations.values()]:
            await asyncio.wait(tasks, timeout=seconds)

    def unrestored(self) -> list[UnrestoredSubject]:
        return [each.status() for each in self._restorations.copy().values() if each.is_unfinished]

    async def close(self) -> None:
        """Restore all idle subjects, giving up if none finishes within one restart's time limit."""
        max_wait = max_restart_seconds(self._config)
        await self.put_all_back(0)
        left = {each.task for each in self._restorations.values() if not each.task.done()}
        if left:
            log.warning("Putting %d subject(s) back on their own flags first.", len(left))
        while left:
            done, left = await asyncio.wait(left, timeout=max_wait, return_when="FIRST_COMPLETED")
            if not done:
                break
        for each in self.unrestored():
            log.error("Subject %d is NOT restored: %s", each.index, each.detail)
        for task in (*left, *self._loops, *self._watching.values()):
            task.cancel()
        await self._restarts.finish()

    @property
    def _is_taken_back(self) -> bool:
        """Return whether the owner has restored a subject by hand, which ends the trials."""
        for canary in self.canaries:
            canary.check_settings()
        return any(each.was_restored_by_hand for each in self.canaries)

    async def _await_turn(
        self, canary: Canary, place: tuple[bool, int], report_progress: ReportProgress
    ) -> None:
        """Wait until the subject may restart. Baselines go first, as they soon count as healthy."""
        await self._await_health(canary, report_progress)
        while (left := self._last_arrival + _GATHERING_SECONDS - time.monotonic()) > 0:
            await asyncio.sleep(left)
        while not self._is_taken_back:
            awaited = ITS_TURN
            if place == min(self._queue) and not self._is_restoring(canary):
                awaited = await self._turns.ask(canary, is_restoring=False, respects_hours=True)
            if not awaited:
                break
            report_progress(f"waiting for {awaited}", awaited != ITS_TURN)
            await asyncio.sleep(retry_seconds(canary, awaited))

    def _is_restoring(self, canary: Canary) -> bool:
        """Return whether the subject is being restored.

        A restoration from proven flags that hasn't begun is cancelled, as the trial's restart
        replaces those flags anyway.
        """
        restoration = self._restorations.get(canary.index)
        if restoration and not (
            restoration.is_under_way or canary.has_permit or canary.has_unproven_flags
        ):
            restoration.task.cancel()
        return bool(restoration and not restoration.task.done())

    async def _await_health(self, canary: Canary, report_progress: ReportProgress) -> None:
        """Wait until the subject is healthy, so that no candidate is blamed for an old fault."""
        config, started = self._config, time.monotonic()
        while problem := await canary.health_problem():
            max_wait = seconds_of(config.server.ready_timeout)
            max_wait += seconds_of(config.managed.command_timeout) * self._is_restoring(canary)
            if time.monotonic() - started > max_wait:
                raise UnhealthyError(
                    f"subject {canary.index} was unhealthy before its trial: {problem}"
                )
            report_progress("waiting to be healthy", False)
            await asyncio.sleep(retry_seconds(canary, ""))

    def _terms(self) -> LaunchTerms:
        """Return the settings' expiry time, and the restart rules that launchers then follow."""
        return LaunchTerms(
            expire_unix_seconds=time.time() + seconds_of(self._config.managed.unattended_time),
            restart_seconds=self._restart_seconds,
            restart_rules=self._turns.rules().SerializeToString(),
        )

    async def _extend(self) -> None:
        """Keep postponing the settings' expiry. No other work may delay this, or JVMs restart."""
        while True:
            for canary in self.canaries:
                if canary.args:
                    canary.extend(self._terms())
            await asyncio.sleep(min(1, seconds_of(self._config.managed.unattended_time) / 8))

    async def _monitor(self) -> None:
        """Keep renewing permits, and probe idle subjects and restore failing or long-idle ones."""
        while True:
            interval = seconds_of(self._config.server.poll_interval)
            await asyncio.sleep(min(interval, LAPSE_SECONDS / 6))
            await self._turns.refresh()
            await asyncio.gather(*(each.probe() for each in self._resting()))
            for canary in self._resting():
                self._end_rest_if_due(canary)

    def _resting(self) -> list[Canary]:
        return [each for each in self.canaries if each.args and each.index not in self._in_trial]

    def _end_rest_if_due(self, canary: Canary) -> None:
        idle_seconds = time.monotonic() - self._last_use
        is_overdue = idle_seconds > seconds_of(self._config.managed.unattended_time)
        if canary.failure_count >= FATAL_FAILURE_COUNT:
            self.put_back(canary).is_urgent |= bool(canary.args and changes_the_flags(canary.args))
        elif canary.has_unproven_flags:
            # It doesn't count as healthy, so no other could have its turn.
            self.put_back(canary)
        elif is_overdue and canary.claimed_folder is None:
            self.put_back(canary, respects_hours=True)
