"""Takes one start of a server through getting ready, warming up, and the measured window."""

import asyncio
import statistics
import time

import aiohttp

from groningen.config.drivers import driver_of
from groningen.config.groups import safety_limits_of, working_directory
from groningen.config.loads import has_load
from groningen.errors import MeasurementError
from groningen.formatting.reasons import render
from groningen.messages import seconds_of
from groningen.scoring import metrics as m
from groningen.services.executor.drivers import interface
from groningen.services.executor.server import turns
from groningen.services.executor.server.freezing import FreezeDetector
from groningen.services.executor.server.health import FATAL_FAILURE_COUNT, probe_failure
from groningen.services.executor.server.load import Load
from groningen.services.executor.server.metrics.readings import Readings
from groningen.services.executor.server.safety import SafetyMonitor
from groningen.services.executor.server.warmup import WarmupDetector
from groningen.services.executor.shipping import LogSpan
from groningen.v1 import trial_pb2 as pb
from groningen.v1.executor_pb2 import TrialSpec
from groningen.v1.launch_pb2 import INJECTION_NONE
from groningen.v1.trial_pb2 import Window

_READY_POLL_SECONDS = 0.05
# A pipeline's first trial only shows that measuring works. Live traffic may be thin.
_LOADED_PROBE_SECONDS = 5
_LIVE_PROBE_SECONDS = 60
# For a load that knows the window's length to end by itself.
_OVERTIME_SECONDS = 30
_MIN_WINDOW_SECONDS = 0.5
_FATAL_ERROR_SHARE = 0.5
_FIRST_ERROR = 400
# After a slice, a server is calm once it uses less than a quarter of a core for one step.
_CALMING_STEP_SECONDS = 0.1
_CALM_CPU_SECONDS = _CALMING_STEP_SECONDS / 4
_MAX_CALMING_STEP_COUNT = 10


class _Ended(Exception):
    def __init__(self, ending: pb.Ending.ValueType, detail: str) -> None:
        self.stop: interface.Stop = (ending, detail)


class Session:
    def __init__(
        self,
        spec: TrialSpec,
        subject: interface.Subject,
        cold_trials: set[int],
        turn: turns.Turn,
        report_progress: interface.ReportProgress,
        seen_line_count: int,
    ) -> None:
        """Prepare to measure one server start, which waits until `cold_trials` is empty.

        That set is shared by the block, and holds the trials whose servers haven't yet warmed up.
        """
        self.window = Window()
        self.span: LogSpan | None = None
        self.seen_line_count = seen_line_count
        self._spec = spec
        self._subject = subject
        self._server = subject.server
        self._cold_trials = cold_trials
        self._turn = turn
        self._report_progress = report_progress
        self._cwd = working_directory(spec.config)
        self._load = Load(self._server, self._cwd)
        subject.note_load(self._load.cpu_seconds)
        self._is_probe = spec.trial.purpose == pb.PURPOSE_PROBE or spec.trial.trains_archive
        # A run with nothing of ours shows only how the server starts.
        self._is_plain = spec.trial.injection == INJECTION_NONE
        self._limits = safety_limits_of(spec.config, spec.trial.arm_id)
        self._poll_seconds = seconds_of(self._server.poll_interval)
        self._failure_count = 0
        # The size of the GC log at each poll of the warm-up.
        self._warmup_log_sizes: list[int] = []
        is_on_this_host = driver_of(spec.config).runs_on_executor_host
        self._freeze = FreezeDetector(self._server, is_on_this_host=is_on_this_host)

    def note(self, status: interface.SubjectStatus) -> None:
        memory = status.usage.memory_bytes
        self.window.peak_memory_bytes = max(self.window.peak_memory_bytes, memory)

    async def run(self) -> interface.Stop:
        self._cold_trials.add(self._spec.trial.number)
        try:
            # A connection that we kept open would pass for a client's that is being answered.
            async with aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(force_close=True)
            ) as http:
                try:
                    await self._get_ready()
                    if self._is_plain:
                        return pb.ENDING_MEASURED, ""
                    readings = Readings.of(self._server, http, self._cwd)
                    await self._warm_up(readings)
                    await self._measure(readings)
                    # Stopping a server would disturb one that is still being measured.
                    await self._turn.meet(turns.END)
                except MeasurementError as error:
                    # A server that has died takes its load and its metrics with it.
                    await self._freeze.look(is_loaded=False)
                    await self._confirm_health()
                    return pb.ENDING_UNMEASURED, str(error)
        except _Ended as ended:
            return ended.stop
        finally:
            await self._load.stop()
        return pb.ENDING_MEASURED, ""

    async def _get_ready(self) -> None:
        await self._turn.wait_for(turns.START)
        self._report_progress("starting", False)
        timeout = seconds_of(self._server.ready_timeout)
        started, origin = time.monotonic(), self._subject.observe().usage.uptime_seconds
        # After a restart by a script, the process tree is older than its JVM.
        head_start = 0.0 if self._subject.observe().restart_count else origin
        while problem := await self._not_ready_reason():
            seconds = time.monotonic() - started
            self._check({m.TIME_TO_READY: head_start + seconds})
            if seconds > timeout:
                raise _Ended(pb.ENDING_NOT_READY, f"it wasn't ready in {timeout:g} s: {problem}")
            await asyncio.sleep(max(_READY_POLL_SECONDS, seconds / 50))
        self.window.ready_seconds = head_start + time.monotonic() - started
        await self._subject.finish_restart()

    async def _not_ready_reason(self) -> str:
        status, pattern = self._subject.observe(), self._server.ready.log_line
        if pattern and status.ready_line_count <= self.seen_line_count:
            return f"no line of its log matched {pattern!r}"
        if problem := await self._problem():
            return problem
        if not (self._is_plain or any(run.tuned or self._is_probe for run in status.runs)):
            return "it has started no Java program"
        self.seen_line_count = status.ready_line_count
        return ""

    async def _warm_up(self, readings: Readings) -> None:
        await self._turn.wait_for(turns.WARMUP, self._spec.concurrent_warmup_count or 1)
        bound = 0 if self._is_probe else seconds_of(self._server.max_warmup)
        max_wait = len(self._cold_trials) * (seconds_of(self._server.ready_timeout) + bound)
        settling, started = WarmupDetector(bound), time.monotonic()
        if bound or len(self._cold_trials) > 1:
            self._report_progress("warming up", False)
            safety = await self._safety(readings, is_window=False)
            await self._load.start(bound or self._poll_seconds, is_cold=True)
        while True:
            seconds = time.monotonic() - started
            status = self._subject.observe()
            self._warmup_log_sizes.append(self._log_bytes(self._run_number()))
            has_settled = settling.has_settled(status.usage)
            self.window.settled |= has_settled if status.shows_compilers else seconds >= bound
            if self.window.settled or seconds >= bound:
                self._cold_trials.discard(self._spec.trial.number)
            if not self._cold_trials or seconds > max_wait:
                break
            if self._load.has_ended:
                await self._load.finish()
                await asyncio.sleep(_READY_POLL_SECONDS)
                await self._load.start(bound or self._poll_seconds, is_cold=True)
            await self._poll(safety, self._poll_seconds)
        await self._load.finish()
        self.window.warmup_seconds = time.monotonic() - started

    async def _measure(self, readings: Readings) -> None:
        window, seconds = self.window, self._window_seconds(readings)
        # Other sources of metrics would take the time between slices for a part of the window.
        has_sources = self._server.metrics or self._server.metrics_command
        is_sliced = self._spec.trial.takes_turns and self._load.can_pause and not has_sources
        await (
            self._turn.meet(turns.BEFORE_SLICES)
            if is_sliced
            else self._turn.wait_for(turns.FIRST_SLICE)
        )
        self._report_progress("being measured", False)
        await self._subject.catch_up()
        safety = await self._safety(readings, is_window=True)
        window.run_number, window.peak_memory_bytes = self._run_number(), 0
        halfway = statistics.median_high(self._warmup_log_sizes)
        self.span = LogSpan(window.run_number, halfway, self._log_bytes(window.run_number))
        first, started = self._subject.observe().usage, time.monotonic()
        if is_sliced:
            loaded_seconds = await self._serve_in_slices(safety, seconds)
            window.idle_seconds = time.monotonic() - started - loaded_seconds
        else:
            await self._load.start(seconds, is_cold=self._is_probe)
            # The built-in load returns from `start` when it sends its first request.
            window.idle_seconds = (time.monotonic() - started) * self._load.can_pause
            await self._serve(safety, seconds + _OVERTIME_SECONDS * self._load.times_itself)
        output, window.load_cpu_seconds = await self._load.finish()
        last = self._subject.observe()
        await self._subject.catch_up()
        self.span.end_bytes = self._log_bytes(window.run_number)
        self.note(last)
        window.seconds = last.usage.uptime_seconds - first.uptime_seconds - window.idle_seconds
        window.cpu_seconds = last.usage.cpu_seconds - first.cpu_seconds
        window.compile_seconds = last.usage.compile_seconds - first.compile_seconds
        if (took := time.monotonic() - started) < _MIN_WINDOW_SECONDS:
            raise MeasurementError(
                f"the load command ended after {took:.2f} s; it must keep sending for the window"
            )
        if window.seconds <= 0:
            raise MeasurementError("its launcher has stopped reporting")
        min_query_seconds = seconds_of(self._server.window) if self._is_probe else 0
        window.metrics.update(await readings.finish(output, min_query_seconds))
        window.replies.CopyFrom(readings.replies)
        window.metrics.update(last.metrics)
        if last.usage.HasField("throttled_seconds"):
            throttled_seconds = last.usage.throttled_seconds - first.throttled_seconds
            window.metrics[m.THROTTLED_SHARE] = throttled_seconds / window.seconds
        await self._confirm_health()
        if (share := window.metrics.get(m.ERROR_SHARE, 0)) >= _FATAL_ERROR_SHARE:
            raise _Ended(pb.ENDING_UNHEALTHY, _failure_of_requests(share, window))
        self._check(await safety.whole(window))

    async def _serve_in_slices(self, safety: SafetyMonitor, seconds: float) -> float:
        """Take turns with the other servers, and return for how long this one had the load."""
        count, loaded_seconds = turns.slice_count(seconds), 0.0
        for number in range(count):
            await self._turn.wait_for(turns.FIRST_SLICE + number)
            await (self._load.resume() if number else self._load.start(seconds))
            started, overtime = time.monotonic(), _OVERTIME_SECONDS * (number == count - 1)
            await self._serve(safety, seconds * (number + 1) / count - loaded_seconds + overtime)
            loaded_seconds += time.monotonic() - started
            await self._load.pause()
            await self._calm_down()
        await self._turn.meet(turns.END)
        # The load's own process takes a moment to end.
        return min(loaded_seconds, seconds)

    async def _serve(self, safety: SafetyMonitor, seconds: float) -> None:
        """Watch the server under its load for that long, or until the load ends."""
        end = time.monotonic() + seconds
        while not self._load.has_ended and (left := end - time.monotonic()) > 0:
            await self._poll(safety, min(left, self._poll_seconds))
            if not self._load.has_ended:
                await self._freeze.look(is_loaded=True)

    async def _calm_down(self) -> None:
        """Wait briefly for a concurrent collection to end, lest it slow down the next server."""
        before = self._subject.observe().usage
        for _ in range(_MAX_CALMING_STEP_COUNT):
            await asyncio.sleep(_CALMING_STEP_SECONDS)
            now = self._subject.observe().usage
            compiling = now.compile_seconds - before.compile_seconds
            if now.cpu_seconds - before.cpu_seconds - compiling < _CALM_CPU_SECONDS:
                return
            before = now

    def _window_seconds(self, readings: Readings) -> float:
        seconds = seconds_of(self._server.window)
        if not self._is_probe or (has_load(self._server) and not self._load.times_itself):
            return seconds
        if readings.probe_seconds:
            return min(seconds, readings.probe_seconds)
        return min(
            seconds, _LOADED_PROBE_SECONDS if self._load.times_itself else _LIVE_PROBE_SECONDS
        )

    async def _safety(self, readings: Readings, *, is_window: bool) -> SafetyMonitor:
        await readings.begin()
        log, usage = self._subject.gc_log(self._run_number()), self._subject.observe().usage
        return SafetyMonitor(self._limits, readings, log, usage, is_window=is_window)

    async def _poll(self, safety: SafetyMonitor, seconds: float) -> None:
        await self._load.wait(seconds)
        if not self._load.has_ended:
            breach, problem = await asyncio.gather(
                safety.breach(self._subject.observe().usage), self._problem()
            )
            if breach:
                raise _Ended(pb.ENDING_SAFETY_LIMIT, breach)
            self._count_failure(problem)

    async def _problem(self) -> str:
        return self._subject.observe().health_problem or await probe_failure(
            self._server, self._cwd
        )

    async def _confirm_health(self) -> None:
        while problem := await self._problem():
            self._count_failure(problem)
            await asyncio.sleep(self._poll_seconds)
        if self._freeze.problem:
            raise _Ended(pb.ENDING_UNHEALTHY, self._freeze.problem)

    def _count_failure(self, problem: str) -> None:
        self._failure_count = self._failure_count + 1 if problem else 0
        if self._failure_count >= FATAL_FAILURE_COUNT:
            detail = f"it failed {FATAL_FAILURE_COUNT} probes in a row: {problem}"
            raise _Ended(pb.ENDING_UNHEALTHY, detail)

    def _check(self, metrics: m.Metrics) -> None:
        for limit in self._limits:
            if breach := m.breach_of(limit, metrics):
                raise _Ended(pb.ENDING_SAFETY_LIMIT, render(breach))

    def _run_number(self) -> int:
        runs = self._subject.observe().runs
        return max(run.number for run in runs if run.tuned or self._is_probe)

    def _log_bytes(self, run_number: int) -> int:
        log = self._subject.gc_log(run_number)
        return log.stat().st_size if log else 0


def _failure_of_requests(share: float, window: Window) -> str:
    replies = window.replies
    counts = {f"the status {s}": n for s, n in replies.status_counts.items() if s >= _FIRST_ERROR}
    counts["no reply"] = replies.unanswered_count if replies.status_counts else 0
    usual = max(counts, key=counts.__getitem__)
    return f"{share:.0%} of its requests failed" + (f", most with {usual}" if counts[usual] else "")
