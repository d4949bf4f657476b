"""Runs one trial: starts its subject, watches it, ships its GC logs and stores the result."""

import asyncio
import contextlib
import functools
import time
from collections.abc import Iterator, Sequence
from copy import deepcopy

from groningen import disk
from groningen.config.groups import is_server, max_restart_count
from groningen.errors import GroningenError, InputError, MeasurementError
from groningen.hotspot.options import changes_the_flags
from groningen.masking import known
from groningen.messages import seconds_of
from groningen.rpc.service_context import ServiceContext
from groningen.services.executor.disk_watch import DiskWatch
from groningen.services.executor.drivers.interface import (
    Driver,
    RefusedError,
    Stop,
    Subject,
    SubjectStatus,
    UnhealthyError,
)
from groningen.services.executor.server.session import Session
from groningen.services.executor.server.turns import START, Turn
from groningen.services.executor.shipping import Shipment
from groningen.services.executor.stop_rules import BatchRule, ServerRule, StopRule
from groningen.store import Store, StoreError
from groningen.store.retrying import through_outages
from groningen.telemetry import instruments
from groningen.v1 import trial_pb2 as pb
from groningen.v1.executor_pb2 import TrialSpec
from groningen.v1.launch_pb2 import INJECTION_NONE
from groningen.v1.trial_pb2 import Execution, Run, Trial

MAX_RUN_COUNT = 100
# After these endings the subject is healthy, so it needn't be restored at once.
_HARMLESS = (pb.ENDING_MEASURED, pb.ENDING_UNMEASURED)
# These endings are kept, since they caused whatever reason we then saw to stop the subject.
_CAUSES = (pb.ENDING_LOST, pb.ENDING_RESTORED_BY_HAND, pb.ENDING_HOST_MEMORY)
_RETRY_SECONDS = 1


class TrialRunner:
    def __init__(
        self, context: ServiceContext, driver: Driver, spec: TrialSpec, claim: Execution, turn: Turn
    ) -> None:
        self._peers = context.peers
        self._driver = driver
        self._disks = DiskWatch(context.work_folder, spec.config)
        self._spec = spec
        self._turn = turn
        self._progress = TrialProgress(context.store, spec.trial, claim)
        self._shipments: dict[int, Shipment] = {}

    async def run(self, cold_trials: set[int]) -> None:
        """Run the trial and store its result. A full disk is stored as a lost trial.

        If this is cancelled or raises, the trial stays unfinished in the store. `cold_trials` is
        shared by the block's trials, and holds this one's number until it has warmed up.
        """
        cold_trials.add(self._spec.trial.number)
        try:
            with self._progress.being_saved():
                execution = await self._execute(cold_trials)
            self._disks.mark_if_lost(execution)
        except OSError as error:
            if not disk.is_disk_full_error(error):
                raise
            detail = disk.cause_of(error, self._disks.work_folder)
            execution = Execution(ending=pb.ENDING_LOST, detail=detail)
        finally:
            cold_trials.discard(self._spec.trial.number)
        await self._progress.save_end(execution)
        instruments.restarts.add(self._progress.restart_count)

    def backlog_bytes(self) -> int:
        return sum(shipment.backlog_bytes() for shipment in self._shipments.copy().values())

    async def _execute(self, cold_trials: set[int]) -> Execution:
        spec, report_progress = self._spec, self._progress.report_progress
        await self._turn.wait_for(START)
        if loss := self._disks.look():
            return Execution(ending=loss[0], detail=loss[1])
        try:
            subject = await self._driver.start(spec, report_progress)
        except RefusedError as error:
            return Execution(ending=pb.ENDING_NOT_EXECUTABLE, detail=str(error))
        except MeasurementError as error:
            is_controls = isinstance(error, UnhealthyError) and not changes_the_flags(spec.args)
            ending = pb.ENDING_UNHEALTHY if is_controls else pb.ENDING_UNMEASURED
            return Execution(ending=ending, detail=str(error))
        except (OSError, InputError) as error:
            if isinstance(error, OSError) and disk.is_disk_full_error(error):
                raise
            return Execution(ending=pb.ENDING_LOST, detail=f"can't start it: {error}")
        new_session = functools.partial(
            Session, spec, subject, cold_trials, self._turn, report_progress
        )
        rule = ServerRule(new_session) if is_server(spec.config) else BatchRule(spec)
        try:
            execution = await self._end(subject, rule, await self._watch(subject, rule))
            cold_trials.discard(spec.trial.number)
            self._turn.leave()
            await self._finish_shipping(subject, rule, execution)
            return execution
        finally:
            for shipment in self._shipments.values():
                shipment.cancel()
            await rule.close()
            await subject.release(has_passed=False)
            subject.discard()

    async def _watch(self, subject: Subject, rule: StopRule) -> Stop | None:
        """Poll the subject and ship its GC logs. Return why to stop it, or None once it ends."""
        started = time.monotonic()
        while not await subject.wait(rule.seconds_to_next_look()):
            status = subject.observe()
            self._progress.note(status)
            stop = self._disks.look() or self._reason_to_stop(status, time.monotonic() - started)
            if stop := stop or await rule.reason_to_stop(status):
                return stop
            growing = [run for run in status.runs if rule.may_ship(run.number)]
            self._ship(subject, rule, growing)
        return None

    async def _end(self, subject: Subject, rule: StopRule, stop: Stop | None) -> Execution:
        # Before the subject's files are removed, which makes room.
        self._disks.look()
        is_harmless = stop is not None and stop[0] in _HARMLESS
        has_passed = stop is not None and stop[0] == pb.ENDING_MEASURED
        # A load can be slow to end, and a failing subject mustn't wait for that.
        await asyncio.gather(
            subject.release(has_passed) if is_harmless else subject.restore(), rule.close()
        )
        execution = subject.collect()
        with contextlib.suppress(OSError):
            self._progress.restart_count = subject.observe().restart_count
        if stop and execution.ending not in _CAUSES:
            execution.ending, execution.detail = stop
        rule.complete(execution)
        return execution

    def _reason_to_stop(self, status: SubjectStatus, elapsed: float) -> Stop | None:
        config = self._spec.config
        patience = seconds_of(config.command.start_timeout)
        trial = self._spec.trial
        is_probe = trial.purpose == pb.PURPOSE_PROBE and trial.injection != INJECTION_NONE
        if is_probe and not status.has_started_jvm and 0 < patience < elapsed:
            return pb.ENDING_NO_JVM, f"it started no JVM within {patience:g} s"
        if len(status.runs) > MAX_RUN_COUNT:
            return pb.ENDING_TOO_MANY_RESTARTS, f"it started more than {MAX_RUN_COUNT} JVMs"
        if (restarts := status.restart_count) > max_restart_count(config):
            return pb.ENDING_TOO_MANY_RESTARTS, f"its JVM was restarted {restarts} time(s)"
        return None

    def _ship(self, subject: Subject, rule: StopRule, runs: Sequence[Run]) -> None:
        for run in runs:
            is_new = run.tuned and run.number not in self._shipments
            if is_new and (log := subject.gc_log(run.number)):
                span = rule.span_of(run.number)
                shipment = Shipment(self._peers, self._spec.trial, run.number, log, span)
                self._shipments[run.number] = shipment

    async def _finish_shipping(
        self, subject: Subject, rule: StopRule, execution: Execution
    ) -> None:
        del execution.runs[MAX_RUN_COUNT:]
        self._ship(subject, rule, execution.runs)
        try:
            for number, shipment in self._shipments.items():
                span = rule.span_of(number)
                await shipment.finish(span.end_bytes if span else None)
        except GroningenError as error:
            execution.ending = pb.ENDING_LOST
            execution.detail = f"its GC log wasn't extracted: {error}"


class TrialProgress:
    """Stores a trial's progress in the background, so that a slow store can't delay polling."""

    def __init__(self, store: Store, trial: Trial, claim: Execution) -> None:
        self.restart_count = 0
        self._trials = store.trials
        self._trial = trial
        self._claim = claim
        self._runs: Sequence[Run] = ()
        self._activity = ""
        self._message = ""
        self._has_changed = asyncio.Event()
        self._saving: asyncio.Task[None] | None = None

    def report_progress(self, activity: str, is_notable: bool) -> None:
        self._raise_refusal()
        if activity != self._activity:
            self._activity = activity
            notice = f"Subject {self._trial.subject_index} is {activity}."
            self._message = notice if is_notable else ""
            self._has_changed.set()

    def note(self, status: SubjectStatus) -> None:
        self._raise_refusal()
        if (len(status.runs), status.restart_count) != (len(self._runs), self.restart_count):
            self._runs, self.restart_count = status.runs, status.restart_count
            self._has_changed.set()

    @contextlib.contextmanager
    def being_saved(self) -> Iterator[None]:
        self._saving = asyncio.create_task(self._keep_saving())
        try:
            yield
        finally:
            self._saving.cancel()

    async def save_end(self, execution: Execution) -> None:
        await through_outages(lambda: self._save(execution))

    def _raise_refusal(self) -> None:
        """Raise ConflictError if the store has refused a write, as the trial is lost or deleted."""
        if self._saving and self._saving.done():
            self._saving.result()

    async def _keep_saving(self) -> None:
        while await self._has_changed.wait():
            self._has_changed.clear()
            try:
                await self._save(Execution(runs=self._runs, activity=self._activity), self._message)
            except StoreError:
                self._has_changed.set()
                await asyncio.sleep(_RETRY_SECONDS)

    async def _save(self, latest: Execution, message: str = "") -> None:
        execution = deepcopy(self._claim)
        execution.MergeFrom(known.record(latest))
        await self._trials.save_execution(
            self._trial, execution, self._claim, self.restart_count, known.text(message)
        )
