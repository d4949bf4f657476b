"""Reads metrics by sending PromQL queries to Prometheus's HTTP API."""

import asyncio
import functools
import json
import math
import re
import time
from collections import ChainMap
from collections.abc import Sequence
from typing import Any

from groningen.config.checks.violations import Violations
from groningen.errors import MeasurementError
from groningen.scoring.metrics import ERROR_RATE, ERROR_SHARE
from groningen.services.executor.server.metrics.common import (
    NoObservationsError,
    label_text,
    short_list,
    without_secrets,
)
from groningen.services.executor.server.metrics.json_values import Output
from groningen.services.executor.server.metrics.sources import base
from groningen.v1.config_pb2 import MetricConfig, ServerConfig

# A poll's range is doubled from this until it spans two of Prometheus's scrapes.
_POLL_RANGE_SECONDS = 60
# Prometheus forgets a series after this, so any that it scrapes has had a value by then.
_LOOKBACK_SECONDS = 300
_MIN_SCRAPE_COUNT = 2
_MAX_LABEL_SETS = 3
_MAX_ERROR_CHARACTERS = 300
# Such as requests_total{code=~"5.."}[60s].
_RANGE_SELECTOR = re.compile(
    r"""([a-zA-Z_:][\w:]*) \s* (\{ (?:[^}"]|"(?:[^"\\]|\\.)*")* \})? \s* (\[\w+\])""", re.VERBOSE
)
# These say where a series was scraped. Any other label's value may have yet to occur.
_TARGET_MATCHER = re.compile(
    r"""[{,] \s* ((?:job|instance|namespace|pod|container) \s* =~? \s*
    (?:"(?:[^"\\]|\\.)*"|'[^']*'))""",
    re.VERBOSE,
)


class _NoValueError(MeasurementError):
    """Prometheus answers, but has nothing for the range, as early in a window."""


def check(path: str, metric: MetricConfig, server: ServerConfig, found: Violations) -> None:
    if not server.prometheus_url:
        found.add(path, f"the query of {metric.name} needs a Prometheus URL to be sent to")


class Reader(base.BaseReader):
    # For Prometheus to find a new server, and scrape it twice at its default interval of a minute.
    probe_seconds = 150

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self._created_at = self._began_at

    def reset(self) -> None:
        self._began_at = time.monotonic()

    async def poll(self, needed: set[str], seconds: float) -> dict[str, float]:
        polls = (self._poll_query(each, seconds) for each in self.metrics if each.name in needed)
        return dict(ChainMap(*await asyncio.gather(*polls)))

    async def value(self, metric: MetricConfig, seconds: float, load: Output) -> float:
        return await self._query(metric, [seconds], base.FINISH_TIMEOUT_SECONDS)

    async def _poll_query(self, metric: MetricConfig, step_seconds: float) -> dict[str, float]:
        # Errors count from the warm-up on. Anything earlier could be another JVM's.
        since = self._created_at if metric.name in (ERROR_RATE, ERROR_SHARE) else self._began_at
        known_seconds = time.monotonic() - since
        longest = max(step_seconds, min(known_seconds, _LOOKBACK_SECONDS))
        ranges = [min(max(step_seconds, _POLL_RANGE_SECONDS), longest)]
        while ranges[-1] < longest:
            ranges.append(min(2 * ranges[-1], longest))
        try:
            value = await self._query(metric, ranges, base.POLL_TIMEOUT_SECONDS)
            return {metric.name: base.scaled(metric, value)}
        except MeasurementError as error:
            if known_seconds >= _LOOKBACK_SECONDS or not isinstance(error, _NoValueError):
                self.problem = str(error)
            return {}

    async def _query(
        self, metric: MetricConfig, ranges: Sequence[float], timeout_seconds: float
    ) -> float:
        """Run the metric's query over the first of the ranges that spans two scrapes."""
        ask = functools.partial(self._instant_query, timeout_seconds=timeout_seconds)
        for query in dict.fromkeys(base.with_seconds(metric.query, seconds) for seconds in ranges):
            if value := await ask(query):
                return value
            # Both an empty answer and a 0 may only mean that the range was too short.
            counts = [await ask(each) for each in _scrape_count_queries(query)]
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

    async def _instant_query(self, query: str, timeout_seconds: float) -> float | None:
        """Return the query's one number, or None if its result is empty."""
        base, mark, parameters = self.server.prometheus_url.partition("?")
        url = f"{base.rstrip('/')}/api/v1/query{mark}{parameters}"
        answer = await self.fetch(url, "application/json", timeout_seconds, {"query": query})
        try:
            value = _number(json.loads(answer.text), query)
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise MeasurementError(
                f"{without_secrets(url)} doesn't answer as Prometheus does (status {answer.status})"
            ) from error
        if value is not None and math.isnan(value):
            raise NoObservationsError(f"the query {query} gives NaN")
        return value


def _number(answer: Any, query: str) -> float | None:
    if answer["status"] != "success":
        cause = answer["error"][:_MAX_ERROR_CHARACTERS]
        raise MeasurementError(f"the query {query} failed: {cause}")
    kind, result = answer["data"]["resultType"], answer["data"]["result"]
    if kind == "scalar":
        return float(result[1])
    if kind != "vector":
        raise MeasurementError(f"the query {query} gives a {kind}, not one number")
    if len(result) > 1:
        found = short_list((label_text(each["metric"].items()) for each in result), _MAX_LABEL_SETS)
        raise MeasurementError(
            f"the query {query} gives {len(result)} series, not one: {found}; "
            "narrow it, or put sum() or max() around it"
        )
    if result and "histogram" in result[0]:
        raise MeasurementError(f"the query {query} gives a histogram; use histogram_quantile()")
    return float(result[0]["value"][1]) if result else None


def _scrape_count_queries(query: str) -> list[str]:
    """Return, for each range in the query, another query that counts the scrapes in that range.

    Such a query's result is empty if the target has no metric of that name.
    """
    queries = []
    for name, labels, span in _RANGE_SELECTOR.findall(query):
        series = f"{name}{{{','.join(_TARGET_MATCHER.findall(labels))}}}"
        queries.append(f"max(count_over_time({series}{span})) or 0 * count({series})")
    return list(dict.fromkeys(queries))
