"""Gathers a server's metrics from all their sources, over a stretch of time."""

import asyncio
import contextlib
import math
import time
from collections import ChainMap
from collections.abc import Awaitable, Callable, Collection, Sequence

import aiohttp

from groningen.errors import MeasurementError
from groningen.scoring.metrics import (
    ERROR_RATE,
    ERROR_SHARE,
    LATENCY,
    OF_APPLICATIONS,
    REQUEST_RATE,
)
from groningen.services.executor.programs import run_briefly
from groningen.services.executor.server.metrics.json_values import (
    last_object,
    number_at,
    reported_replies,
    standard_values,
)
from groningen.services.executor.server.metrics.load_output import Output, read_load_output
from groningen.services.executor.server.metrics.promql import instant_query
from groningen.services.executor.server.metrics.scraper import Scraper
from groningen.services.executor.server.metrics.scrapes import scrape_count_queries
from groningen.services.executor.server.metrics.vocabulary import NoObservationsError
from groningen.v1.config_pb2 import MetricConfig, ServerConfig
from groningen.v1.replies_pb2 import Replies

_POLL_TIMEOUT_SECONDS = 4
_FINISH_TIMEOUT_SECONDS = 30
# A poll's range is doubled from this until it spans two of Prometheus's scrapes.
_POLL_RANGE_SECONDS = 60
# Prometheus forgets a series after this, so any that it scrapes has had a value by then.
_LOOKBACK_SECONDS = 300
_MIN_SCRAPE_COUNT = 2


class _NoValueError(MeasurementError):
    """Prometheus answers, but has nothing for the range, as early in a window."""


class Readings:
    """`run_command` gives a command's stdout or raises MeasurementError, and may be cancelled."""

    def __init__(
        self,
        server: ServerConfig,
        http: aiohttp.ClientSession,
        run_command: Callable[[Sequence[str]], Awaitable[str]],
    ) -> None:
        self._server = server
        self._http = http
        self._run_command = run_command
        self._metrics = {metric.name: metric for metric in server.metrics}
        self._scraper = Scraper(http, server.metrics_url, server.metrics)
        self._created_at = self._began_at = self._polled_at = time.monotonic()
        # Why the last poll couldn't read one of its sources; empty if it could.
        self.trouble = ""
        # Of the stretch that was last finished.
        self.replies = Replies()

    @classmethod
    def of(cls, server: ServerConfig, http: aiohttp.ClientSession, cwd: str) -> "Readings":
        def run(args: Sequence[str]) -> Awaitable[str]:
            return run_briefly("the metrics command", args, cwd, _FINISH_TIMEOUT_SECONDS)

        return cls(server, http, run)

    async def begin(self) -> None:
        """Starts a stretch afresh. Raises MeasurementError if the metrics page can't be read."""
        self._scraper = Scraper(self._http, self._server.metrics_url, self._server.metrics)
        await self._scraper.scrape_with_retries()
        self._began_at = self._polled_at = time.monotonic()

    async def poll(self, wanted: Collection[str]) -> dict[str, float]:
        """The wanted metrics since the previous poll, without those that couldn't be read."""
        now, self.trouble = time.monotonic(), ""
        step_seconds, self._polled_at = now - self._polled_at, now
        needed = set(wanted)
        if ERROR_SHARE in needed and ERROR_SHARE not in self._metrics:
            needed = needed - {ERROR_SHARE} | {ERROR_RATE, REQUEST_RATE}
        metrics = [metric for name, metric in self._metrics.items() if name in needed]
        scraped, printed, *queried = await asyncio.gather(
            self._poll_page([metric for metric in metrics if metric.series]),
            self._poll_command(needed, step_seconds),
            *(self._poll_query(metric, step_seconds) for metric in metrics if metric.query),
        )
        values = _completed(dict(ChainMap(scraped, *queried, printed)))
        return {name: value for name, value in values.items() if name in wanted}

    async def finish(
        self, load_output: str | None, least_query_seconds: float = 0
    ) -> dict[str, float]:
        """Every metric since `begin`. An idle server has a request_rate of 0 and no latency.

        Raises MeasurementError if a configured metric has no value.
        """
        seconds = time.monotonic() - self._began_at
        try:
            await self._scraper.scrape_with_retries()
        except MeasurementError as error:
            scraped = (name for name, metric in self._metrics.items() if metric.series)
            raise _named(", ".join(scraped), error) from error
        load = await asyncio.to_thread(read_load_output, load_output or "")
        printed = load
        if self._server.metrics_command:
            printed = await self._command_output(seconds, _FINISH_TIMEOUT_SECONDS)
        self.replies = printed.replies if printed.replies.count else load.replies
        configured: dict[str, float] = {}
        empty: dict[str, NoObservationsError] = {}
        for name, metric in self._metrics.items():
            try:
                value = await self._final_value(metric, printed, max(seconds, least_query_seconds))
                configured[name] = _scaled(metric, value)
            except NoObservationsError as error:
                empty[name] = error
            except MeasurementError as error:
                raise _named(name, error) from error
        values = self._unconfigured(load, printed) | configured
        if LATENCY in empty and self._is_idle_without_latency(values, load):
            values[REQUEST_RATE] = 0.0
        values = _completed(values)
        if empty and values.get(REQUEST_RATE) != 0 and values.get(ERROR_SHARE) != 1:
            name, cause = next(iter(empty.items()))
            raise _named(name, cause) from cause
        return values

    def _is_idle_without_latency(self, values: dict[str, float], load: Output) -> bool:
        # If the load was answered, then the metric looks in the wrong place.
        if load.values.get(REQUEST_RATE):
            return False
        # A page's request_rate may count health probes and scrapes that its histogram leaves out.
        return bool(self._metrics[LATENCY].series) or not values.get(REQUEST_RATE)

    def _unconfigured(self, *outputs: Output) -> dict[str, float]:
        """What needs no configuration and has none. Later outputs override earlier ones."""
        values: dict[str, float] = {}
        # A share is dropped with the error_rate that it came with, and derived from the new one.
        for output in outputs:
            if ERROR_RATE in output.values:
                values.pop(ERROR_SHARE, None)
            values |= output.values
        if ERROR_RATE in self._metrics:
            values.pop(ERROR_SHARE, None)
        return {name: value for name, value in values.items() if name not in self._metrics}

    async def _final_value(self, metric: MetricConfig, printed: Output, seconds: float) -> float:
        if metric.series:
            return await self._scraper.over_stretch(metric.name)
        if metric.query:
            return await self._query(metric, [seconds], _FINISH_TIMEOUT_SECONDS)
        return self._json_value(metric, printed)

    async def _poll_page(self, metrics: Sequence[MetricConfig]) -> dict[str, float]:
        try:
            await self._scraper.scrape()
        except MeasurementError as error:
            self.trouble = str(error)
            return {}
        return _readable(metrics, lambda metric: self._scraper.over_last_step(metric.name))

    async def _poll_command(self, needed: set[str], seconds: float) -> dict[str, float]:
        metrics = [each for each in self._server.metrics if each.json_path and each.name in needed]
        unconfigured = needed.intersection(OF_APPLICATIONS).difference(self._metrics)
        if not self._server.metrics_command or not (metrics or unconfigured):
            return {}
        try:
            printed = await self._command_output(seconds, _POLL_TIMEOUT_SECONDS)
        except MeasurementError as error:
            self.trouble = str(error)
            return {}
        configured = _readable(metrics, lambda metric: self._json_value(metric, printed))
        return self._unconfigured(printed) | configured

    async def _poll_query(self, metric: MetricConfig, step_seconds: float) -> dict[str, float]:
        # Errors count from the warm-up on. Anything earlier could be another JVM's.
        since = self._created_at if metric.name in (ERROR_RATE, ERROR_SHARE) else self._began_at
        known_seconds = time.monotonic() - since
        longest = max(step_seconds, min(known_seconds, _LOOKBACK_SECONDS))
        ranges = [min(max(step_seconds, _POLL_RANGE_SECONDS), longest)]
        while ranges[-1] < longest:
            ranges.append(min(2 * ranges[-1], longest))
        try:
            value = await self._query(metric, ranges, _POLL_TIMEOUT_SECONDS)
            return {metric.name: _scaled(metric, value)}
        except MeasurementError as error:
            if known_seconds >= _LOOKBACK_SECONDS or not isinstance(error, _NoValueError):
                self.trouble = str(error)
            return {}

    async def _query(
        self, metric: MetricConfig, ranges: Sequence[float], timeout_seconds: float
    ) -> float:
        """Return the query's value over the first of the ranges that spans two scrapes."""

        def ask(query: str) -> Awaitable[float | None]:
            return instant_query(self._http, self._server.prometheus_url, query, timeout_seconds)

        for query in dict.fromkeys(_filled(metric.query, seconds) for seconds in ranges):
            if value := await ask(query):
                return value
            # Both an empty answer and a 0 may only mean that the range was too short.
            counts = [await ask(each) for each in scrape_count_queries(query)]
            if any(count is not None and count < _MIN_SCRAPE_COUNT for count in counts):
                continue
            # A counter of errors has no series for a status that hasn't occurred.
            if value == 0 or (metric.name == ERROR_RATE and counts and None not in counts):
                return 0.0
            raise _NoValueError(
                f"the query {query} gives no value; check its names and labels, or end it with "
                "`or vector(0)` if its series appears only with the first error"
            )
        raise _NoValueError(
            f"the range of the query {query} spans fewer than two of Prometheus's scrapes; "
            "lengthen the window or the range"
        )

    async def _command_output(self, seconds: float, timeout_seconds: float) -> Output:
        command = [_filled(word, seconds) for word in self._server.metrics_command]
        try:
            async with asyncio.timeout(timeout_seconds):
                output = await self._run_command(command)
        except TimeoutError:
            raise MeasurementError(f"metrics_command ran for over {timeout_seconds:g} s") from None
        document = await asyncio.to_thread(last_object, output)
        return Output(standard_values(document), reported_replies(document) or Replies(), document)

    def _json_value(self, metric: MetricConfig, printed: Output) -> float:
        if printed.document is None:
            source = "metrics_command" if self._server.metrics_command else "the load command"
            raise MeasurementError(f"{source} printed no JSON object to find {metric.json_path} in")
        return number_at(printed.document, metric.json_path)


def _filled(text: str, seconds: float) -> str:
    return text.replace("{seconds}", str(max(1, round(seconds))))


def _named(name: str, cause: MeasurementError) -> MeasurementError:
    return MeasurementError(f"can't measure {name}: {cause}")


def _scaled(metric: MetricConfig, value: float) -> float:
    scaled = value * metric.scale if metric.HasField("scale") else value
    if not 0 <= scaled < math.inf:
        raise MeasurementError(f"it is {scaled:g}, not a finite number of 0 or more")
    return scaled


def _readable(
    metrics: Sequence[MetricConfig], read: Callable[[MetricConfig], float]
) -> dict[str, float]:
    values = {}
    for metric in metrics:
        with contextlib.suppress(MeasurementError):
            values[metric.name] = _scaled(metric, read(metric))
    return values


def _completed(values: dict[str, float]) -> dict[str, float]:
    completed = dict(values)
    rate = values.get(REQUEST_RATE)
    if rate == 0:
        completed.pop(LATENCY, None)
    if ERROR_SHARE in values:
        completed[ERROR_SHARE] = min(values[ERROR_SHARE], 1.0)
    elif rate and ERROR_RATE in values:
        completed[ERROR_SHARE] = min(values[ERROR_RATE] / rate, 1.0)
    return completed
