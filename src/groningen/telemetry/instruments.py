"""Defines all of Groningen's own OpenTelemetry metrics. Each process reports its own part."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping

from opentelemetry import metrics
from opentelemetry.metrics import CallbackOptions, Observation

Reading = tuple[float, Mapping[str, str]]

_meter = metrics.get_meter("groningen")


class Gauge:
    """A gauge that polls its sources at each export, so that ended work leaves no stale values."""

    def __init__(self, name: str, description: str, unit: str = "") -> None:
        self._sources: list[Callable[[], Iterable[Reading]]] = []
        _meter.create_observable_gauge(name, [self._observe], unit, description)

    @contextlib.contextmanager
    def read_from(self, source: Callable[[], Iterable[Reading]]) -> Iterator[None]:
        """Report the source's readings while in the context. Another thread calls the source."""
        self._sources.append(source)
        try:
            yield
        finally:
            self._sources.remove(source)

    def _observe(self, options: CallbackOptions) -> list[Observation]:
        return [Observation(*reading) for source in list(self._sources) for reading in source()]


queue_depth = Gauge("groningen.executor.queue_depth", "Trials that wait for a free slot")
running_trials = Gauge("groningen.executor.running_trials", "Trials that are running")
extractor_backlog = Gauge(
    "groningen.extractor.backlog", "GC log on this executor that no extractor has been sent", "By"
)
unrestored_subjects = Gauge(
    "groningen.subjects.unrestored", "Managed subjects whose restoring is overdue"
)
conducted_pipelines = Gauge("groningen.console.pipelines", "Pipelines that this console conducts")
best_fitness = Gauge("groningen.best_fitness", "The estimate for a running group's leader")
restarts = _meter.create_counter(
    "groningen.subject.restarts", "", "Starts of a JVM within a trial, beyond the first"
)
valid_trials = _meter.create_counter("groningen.trials.valid", "", "Trials judged valid")
invalid_trials = _meter.create_counter("groningen.trials.invalid", "", "Trials judged invalid")
extracted = _meter.create_counter("groningen.extractor.read", "By", "GC log that was parsed")
allocation = Gauge("groningen.allocation", "What a running trial has, by allocation_type")
allocator_metric = Gauge("groningen.allocator_metric", "The allocator's own, by name")
allocation_duration = _meter.create_gauge(
    "groningen.allocation_duration", "s", "How long the allocator's latest round took"
)
allocations = _meter.create_counter("groningen.allocations_count", "", "Allocations accepted")
ignored_allocations = _meter.create_counter(
    "groningen.allocations_ignored_count", "", "Allocations of rounds that were invalid"
)
allocation_errors = _meter.create_counter(
    "groningen.allocations_errors", "", "Rounds that were invalid, or whose allocator failed"
)
