"""Follows one metric's series from scrape to scrape, and computes its value."""

import enum
import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from groningen.config.syntax.selectors import parse_selector
from groningen.errors import MeasurementError, suggestion
from groningen.scoring.metrics import ERROR_RATE, REQUEST_RATE
from groningen.services.executor.server.metrics.common import (
    NoObservationsError,
    label_text,
    short_list,
)
from groningen.services.executor.server.metrics.exposition import Labels, Page, label_number
from groningen.v1.config_pb2 import MetricConfig

_DEFAULT_QUANTILE = 0.99
_MAX_LABEL_SETS = 3

# One label set's values by upper bound. All but a histogram have a single value, under +Inf.
_Values = dict[float, float]


class _Kind(enum.Enum):
    COUNTER = enum.auto()
    HISTOGRAM = enum.auto()
    GAUGE = enum.auto()
    # A summary whose selector leaves the choice of the quantile to the metric.
    SUMMARY = enum.auto()


@dataclass
class _Tally:
    gains: defaultdict[float, float] = field(default_factory=lambda: defaultdict(float))
    highest: float | None = None


class Series:
    """Accumulates one metric over successive scrapes. Counters are measured from the first one."""

    def __init__(self, metric: MetricConfig) -> None:
        self._metric = metric
        self._selector = parse_selector(metric.series)
        self._quantile = metric.quantile if metric.HasField("quantile") else _DEFAULT_QUANTILE
        self._page: Page | None = None
        self._kind: _Kind | None = None
        self._label_sets: set[Labels] = set()
        self._latest: dict[Labels, _Values] = {}
        self._last_step = _Tally()
        self._whole = _Tally()

    def names(self) -> set[str]:
        """Return the names of the series to look for on a page."""
        name = self._selector.name
        related = {name + suffix for suffix in ("", "_bucket", "_count", "_total")}
        return related | {_family(name), _family(name) + "_count"}

    def take(self, page: Page) -> None:
        is_first, self._page = self._page is None, page
        self._last_step = _Tally()
        found = self._find(page)
        if not found:
            return
        name, self._kind = found
        current = self._matching(page.samples.get(name, {}))
        if self._kind in (_Kind.GAUGE, _Kind.SUMMARY):
            self._take_level(current)
        elif not is_first:
            self._take_gains(current)
        self._latest |= current

    def over_last_step(self, seconds: float) -> float:
        """Return the value between the last two scrapes. Raises MeasurementError if it has none."""
        if self._kind is None:
            raise MeasurementError(f"the page has no series {self._selector.name}")
        return self._value(self._last_step, seconds)

    def over_period(self, seconds: float) -> float:
        """Return the value since the first scrape. Raises MeasurementError if there is none.

        This can be slow, as the error's suggestion comes from searching the whole page.
        """
        if self._kind is None:
            names = self._page.names() if self._page else ()
            name = self._selector.name
            raise MeasurementError(f"the page has no series {name}{suggestion(name, names, 0.6)}")
        return self._value(self._whole, seconds)

    def _find(self, page: Page) -> tuple[str, _Kind] | None:
        """Return the name and the kind of the samples to read, or None if the page lacks them.

        A family that is declared but has no series yet counts as present.
        """
        name = self._selector.name
        declared = page.types.get(name)
        has_buckets = declared == "histogram" or f"{name}_bucket" in page.samples
        is_distribution = has_buckets or declared == "summary"
        if self._selector.mentions("quantile") and (is_distribution or name in page.samples):
            return name, _Kind.GAUGE
        if is_distribution and self._metric.name in (REQUEST_RATE, ERROR_RATE):
            return f"{name}_count", _Kind.COUNTER
        if is_distribution:
            return (f"{name}_bucket", _Kind.HISTOGRAM) if has_buckets else (name, _Kind.SUMMARY)
        is_part = page.types.get(_family(name)) in ("histogram", "summary")
        if declared or is_part or name in page.samples:
            return name, self._kind_by_name(page)
        total = f"{name}_total"
        return (total, _Kind.COUNTER) if total in page.samples or total in page.types else None

    def _kind_by_name(self, page: Page) -> _Kind:
        name = self._selector.name
        if page.types.get(name) in ("counter", "gauge"):
            return _Kind[page.types[name].upper()]
        if name.endswith("_bucket"):
            return _Kind.COUNTER if self._selector.mentions("le") else _Kind.HISTOGRAM
        if name.endswith("_sum") and f"{_family(name)}_count" in page.samples:
            return _Kind.COUNTER
        if name.endswith(("_total", "_count")):
            return _Kind.COUNTER
        has_quantiles = any("quantile" in dict(each) for each in page.samples.get(name, ()))
        return _Kind.SUMMARY if has_quantiles else _Kind.GAUGE

    def _matching(self, samples: dict[Labels, float]) -> dict[Labels, _Values]:
        matching: dict[Labels, _Values] = {}
        for labels, value in samples.items():
            by_name = dict(labels)
            bound = math.inf
            if self._kind is _Kind.HISTOGRAM:
                bound = label_number(by_name.pop("le", ""))
                labels = tuple(by_name.items())
            self._label_sets.add(labels)
            if math.isnan(bound) or not self._is_wanted(by_name):
                continue
            values = matching.setdefault(labels, {})
            if math.isfinite(value):
                values[bound] = value
        return matching

    def _is_wanted(self, labels: dict[str, str]) -> bool:
        is_summary = self._kind is _Kind.SUMMARY
        if is_summary and label_number(labels.get("quantile", "")) != self._quantile:
            return False
        return self._selector.matches(labels)

    def _take_level(self, current: dict[Labels, _Values]) -> None:
        levels = [level for values in current.values() for level in values.values()]
        if not levels:
            return
        # Neither quantiles nor maxima add up. The highest is an upper bound for the whole.
        has_quantiles = any("quantile" in dict(labels) for labels in current)
        level = (
            max(levels) if has_quantiles or self._selector.name.endswith("_max") else sum(levels)
        )
        self._last_step.highest = level
        if self._whole.highest is None or level > self._whole.highest:
            self._whole.highest = level

    def _take_gains(self, current: dict[Labels, _Values]) -> None:
        for labels, values in current.items():
            before = self._latest.get(labels, {})
            # A histogram restarts as a whole, though only some of its buckets may show it.
            if any(value < before.get(bound, 0) for bound, value in values.items()):
                before = {}
            for bound, value in values.items():
                for tally in (self._last_step, self._whole):
                    tally.gains[bound] += value - before.get(bound, 0)
            # So that the value after a NaN isn't counted from 0.
            current[labels] = before | values

    def _value(self, tally: _Tally, seconds: float) -> float:
        if not self._latest:
            # Error series appear only with the first error.
            if self._metric.name == ERROR_RATE:
                return 0.0
            self._explain_mismatch()
        value = tally.highest
        if self._kind is _Kind.COUNTER:
            value = sum(tally.gains.values()) / seconds
        elif self._kind is _Kind.HISTOGRAM:
            value = histogram_quantile(self._quantile, tally.gains)
        if value is None or math.isnan(value):
            raise NoObservationsError(f"{self._metric.series} had no observations")
        return value

    def _explain_mismatch(self) -> None:
        """Raise MeasurementError to say why no series matches the selector.

        Do nothing if the family has no series at all, as before a server's first request.
        """
        name = self._selector.name
        wants_quantile = self._kind is _Kind.SUMMARY or self._selector.mentions("quantile")
        is_counted = self._page is not None and f"{name}_count" in self._page.samples
        if wants_quantile and is_counted and not self._label_sets:
            raise MeasurementError(
                f"{name} has neither buckets nor quantiles. Micrometer prints buckets only when "
                "histograms are enabled: in Spring Boot, set "
                "management.metrics.distribution.percentiles-histogram.METER=true"
            )
        if self._label_sets:
            wanted = f" with quantile {self._quantile:g}" if self._kind is _Kind.SUMMARY else ""
            existing = short_list(map(label_text, self._label_sets), _MAX_LABEL_SETS)
            raise MeasurementError(
                f"no series matches {self._metric.series}{wanted}; the page has {existing}"
            )


def _family(name: str) -> str:
    family, _, suffix = name.rpartition("_")
    return family if suffix in ("bucket", "count", "sum") else name


def histogram_quantile(quantile: float, counts: Mapping[float, float]) -> float:
    """Estimate a quantile from cumulative counts by upper bound, as PromQL's function does.

    Return NaN if there are no observations. Within the +Inf bucket the answer is the highest finite
    bound, which is too low.
    """
    rank = quantile * max(counts.values(), default=0)
    lower, count_below = 0.0, 0.0
    for upper, count in sorted(counts.items()):
        if count >= rank and count > count_below:
            if math.isinf(upper):
                return lower if len(counts) > 1 else math.nan
            return lower + (upper - lower) * (rank - count_below) / (count - count_below)
        # Counts can fall where series with different bounds were summed.
        lower, count_below = upper, max(count, count_below)
    return math.nan
