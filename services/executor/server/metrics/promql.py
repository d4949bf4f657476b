"""Instant queries through Prometheus's HTTP API."""

import json
import math
from typing import Any

import aiohttp

from groningen.errors import MeasurementError
from groningen.services.executor.server.metrics.fetching import fetch, shown
from groningen.services.executor.server.metrics.vocabulary import (
    NoObservationsError,
    briefly,
    label_text,
)

_MAX_LABEL_SETS = 3
_MAX_ERROR_CHARACTERS = 300


async def instant_query(
    http: aiohttp.ClientSession, prometheus_url: str, query: str, timeout_seconds: float
) -> float | None:
    """None if the result is empty. Raises MeasurementError unless it is one number."""
    base, mark, parameters = prometheus_url.partition("?")
    url = f"{base.rstrip('/')}/api/v1/query{mark}{parameters}"
    answer = await fetch(http, url, "application/json", timeout_seconds, {"query": query})
    try:
        value = _number(json.loads(answer.text), query)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise MeasurementError(
            f"{shown(url)} doesn't answer as Prometheus does (status {answer.status})"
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
        found = briefly((label_text(each["metric"].items()) for each in result), _MAX_LABEL_SETS)
        raise MeasurementError(
            f"the query {query} gives {len(result)} series, not one: {found}; "
            "narrow it, or put sum() or max() around it"
        )
    if result and "histogram" in result[0]:
        raise MeasurementError(f"the query {query} gives a histogram; use histogram_quantile()")
    return float(result[0]["value"][1]) if result else None
