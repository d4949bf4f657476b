"""Reads metrics by scraping a server's page in Prometheus's text format."""

import asyncio
import time

from groningen.config.checks.violations import Violations
from groningen.config.syntax.selectors import parse_selector
from groningen.errors import MeasurementError
from groningen.services.executor.server.metrics.common import without_secrets
from groningen.services.executor.server.metrics.exposition import parse_page
from groningen.services.executor.server.metrics.json_values import Output
from groningen.services.executor.server.metrics.sources import base
from groningen.services.executor.server.metrics.time_series import Series
from groningen.v1.config_pb2 import MetricConfig, ServerConfig
from groningen.waiting import with_retries

_TEXT_FORMAT = "text/plain;version=0.0.4,*/*;q=0.1"
_RETRY_PAUSES_SECONDS = (0.05, 0.2)


def check(path: str, metric: MetricConfig, server: ServerConfig, found: Violations) -> None:
    if server.metrics_url:
        found.parses(f"{path}.series", parse_selector, metric.series)
    else:
        found.add(path, f"the series of {metric.name} needs a metrics URL to be read from")


class Reader(base.BaseReader):
    may_count_probes = True

    def reset(self) -> None:
        self._page_name = without_secrets(self.server.metrics_url)
        self._series = {metric.name: Series(metric) for metric in self.metrics}
        self._names = {name for each in self._series.values() for name in each.names()}
        self._period_seconds = self._step_seconds = 0.0
        self._scraped_at: float | None = None
        # Pages taken out of order would look like resets.
        self._lock = asyncio.Lock()

    async def begin(self) -> None:
        self.reset()
        await with_retries(self._scrape, MeasurementError, _RETRY_PAUSES_SECONDS)

    async def poll(self, needed: set[str], seconds: float) -> dict[str, float]:
        try:
            await self._scrape()
        except MeasurementError as error:
            self.problem = str(error)
            return {}
        return self.readable(needed, self._last_step_value)

    async def finish(self, seconds: float) -> None:
        try:
            await with_retries(self._scrape, MeasurementError, _RETRY_PAUSES_SECONDS)
        except MeasurementError as error:
            raise base.cannot_measure(", ".join(self._series), error) from error

    async def value(self, metric: MetricConfig, seconds: float, load: Output) -> float:
        scraped_seconds = self._nonzero(self._period_seconds)
        return await asyncio.to_thread(self._series[metric.name].over_period, scraped_seconds)

    def _last_step_value(self, metric: MetricConfig) -> float:
        return self._series[metric.name].over_last_step(self._nonzero(self._step_seconds))

    async def _scrape(self) -> None:
        """Fetch the metrics page and update every series from it. Raises MeasurementError."""
        if not self._series:
            return
        async with self._lock:
            answer = await self.fetch(
                self.server.metrics_url, _TEXT_FORMAT, base.POLL_TIMEOUT_SECONDS, None
            )
            now = time.monotonic()
            if answer.status != 200:
                raise MeasurementError(f"{self._page_name} answers with status {answer.status}")
            try:
                page = await asyncio.to_thread(parse_page, answer.text, self._names)
            except ValueError as error:
                message = f"{self._page_name} isn't in Prometheus's text format: {error}"
                raise MeasurementError(message) from error
            for series in self._series.values():
                series.take(page)
            self._step_seconds = 0 if self._scraped_at is None else now - self._scraped_at
            self._period_seconds += self._step_seconds
            self._scraped_at = now

    def _nonzero(self, seconds: float) -> float:
        if not seconds:
            raise MeasurementError(f"{self._page_name} was read only once")
        return seconds
