"""Takes one trial from its start to its stored execution."""

import asyncio
import contextlib
import math
import time

from groningen.errors import GroningenError, InputError
from groningen.jvm.candidates import BASELINE
from groningen.rpc.peers import Peers
from groningen.scoring.metrics import WALL_TIME
from groningen.services.executor.driver import Driver, Sighting, Subject
from groningen.services.executor.shipping import Shipment
from groningen.store import Store, StoreError
from groningen.store.patience import persistently
from groningen.telemetry import instruments
from groningen.v1 import trial_pb2 as pb
from groningen.v1.executor_pb2 import StartTrialRequest
from groningen.v1.trial_pb2 import Ending, Execution

MAX_RUN_COUNT = 100
_POLL_SECONDS = 0.5

Stop = tuple[Ending.ValueType, str]


class TrialRunner:
    def __init__(
        self,
        store: Store,
        peers: Peers,
        driver: Driver,
        request: StartTrialRequest,
        claim: Execution,
    ) -> None:
        self._trials = store.trials
        self._peers = peers
        self._driver = driver
        self._request = request
        self._claim = claim
        self._stored_run_count = 0
        self._shipments: dict[int, Shipment] = {}

    async def run(self) -> None:
        """If this is cancelled or fails, the subject is restored and the trial stays unfinished."""
        try:
            subject = await self._driver.start(self._request)
        except (OSError, InputError) as error:
            lost = Execution(ending=pb.ENDING_LOST, detail=f"can't start it: {error}")
            await persistently(lambda: self._save(lost))
            return
        try:
            stop = await self._watch(subject)
            await subject.restore()
            execution = subject.collect()
            if stop and execution.ending != pb.ENDING_LOST:
                execution.ending, execution.detail = stop
            await self._finish_shipping(subject, execution)
            await persistently(lambda: self._save(execution))
            instruments.restarts.add(self._restart_count(execution))
        finally:
            for shipment in self._shipments.values():
                shipment.cancel()
            await subject.restore()
            subject.discard()

    async def _watch(self, subject: Subject) -> Stop | None:
        """Until it ends by itself, or we have a reason to end it."""
        started = time.monotonic()
        time_limit, overdue = self._time_limit()
        while not await subject.wait(min(_POLL_SECONDS, started + time_limit - time.monotonic())):
            elapsed = time.monotonic() - started
            sighting = subject.observe()
            if stop := self._reason_to_stop(sighting, elapsed):
                return stop
            if elapsed >= time_limit:
                return overdue
            self._ship_new_logs(subject, sighting)
            if len(sighting.runs) > self._stored_run_count:
                # Watching the subject matters more than this news.
                with contextlib.suppress(StoreError, TimeoutError):
                    async with asyncio.timeout(_POLL_SECONDS):
                        await self._save(Execution(runs=sighting.runs))
        return None

    def backlog_bytes(self) -> int:
        return sum(shipment.backlog_bytes() for shipment in self._shipments.copy().values())

    def _time_limit(self) -> tuple[float, Stop]:
        deadline = self._request.trial.deadline.ToMilliseconds() / 1000
        limits = self._request.safety_limits if self._request.trial.arm_id != BASELINE else []
        limit = min(
            (each.max_value for each in limits if each.metric == WALL_TIME), default=math.inf
        )
        cutoff = self._request.trial.cutoffs.get(WALL_TIME, math.inf)
        if cutoff < min(limit, deadline):
            return cutoff, (pb.ENDING_CUT_OFF, WALL_TIME)
        if limit < deadline:
            return limit, (pb.ENDING_SAFETY_LIMIT, f"it ran longer than the limit of {limit:g} s")
        return deadline, (pb.ENDING_DEADLINE, f"it was still running after {deadline:,.1f} s")

    def _reason_to_stop(self, sighting: Sighting, elapsed: float) -> Stop | None:
        command = self._request.command
        patience = command.jvm_start_timeout.ToMilliseconds() / 1000
        is_probe = self._request.trial.purpose == pb.PURPOSE_PROBE
        if is_probe and not sighting.has_started_jvm and elapsed > patience:
            return pb.ENDING_NO_JVM, f"it started no JVM within {patience:g} s"
        if len(sighting.runs) > MAX_RUN_COUNT:
            return pb.ENDING_TOO_MANY_RESTARTS, f"it started more than {MAX_RUN_COUNT} JVMs"
        restarts = self._restart_count(Execution(runs=sighting.runs))
        if restarts > command.max_restart_count:
            return pb.ENDING_TOO_MANY_RESTARTS, f"its JVM was restarted {restarts} time(s)"
        return None

    def _restart_count(self, execution: Execution) -> int:
        return max(0, sum(run.tuned for run in execution.runs) - self._request.profile.start_count)

    def _ship_new_logs(self, subject: Subject, sighting: Sighting) -> None:
        for run in sighting.runs:
            is_new = run.tuned and run.number not in self._shipments
            if is_new and (log := subject.gc_log(run.number)):
                self._shipments[run.number] = Shipment(
                    self._peers, self._request.trial, run.number, log
                )

    async def _finish_shipping(self, subject: Subject, execution: Execution) -> None:
        del execution.runs[MAX_RUN_COUNT:]
        self._ship_new_logs(subject, Sighting(True, execution.runs))
        try:
            for shipment in self._shipments.values():
                await shipment.finish()
        except GroningenError as error:
            execution.ending, execution.detail = (
                pb.ENDING_LOST,
                f"its GC log wasn't extracted: {error}",
            )

    async def _save(self, news: Execution) -> None:
        execution = Execution()
        execution.CopyFrom(self._claim)
        execution.MergeFrom(news)
        restarts = self._restart_count(execution)
        await self._trials.save_execution(self._request.trial, execution, self._claim, restarts)
        self._stored_run_count = len(execution.runs)
