"""The base class of the readers of a server's own metrics."""

import contextlib
import math
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Collection, Sequence

from groningen.errors import MeasurementError
from groningen.scoring.metrics import ERROR_RATE, ERROR_SHARE
from groningen.services.executor.server.metrics.common import Answer
from groningen.services.executor.server.metrics.json_values import Output
from groningen.v1.config_pb2 import MetricConfig, ServerConfig

POLL_TIMEOUT_SECONDS = 4
FINISH_TIMEOUT_SECONDS = 30

# Takes a URL, the media type to accept, a timeout and query parameters.
Fetch = Callable[[str, str, float, dict[str, str] | None], Awaitable[Answer]]
# Returns a command's stdout, and may be cancelled. Both of these raise MeasurementError.
RunCommand = Callable[[Sequence[str]], Awaitable[str]]


class BaseReader(ABC):
    """Reads one source's metrics over a warm-up, a measurement or the time between two trials."""

    # The window that a pipeline's first trial needs to show that the source works; 0 for any.
    probe_seconds = 0
    # The source's request rate may count health probes and scrapes that its latency leaves out.
    may_count_probes = False

    def __init__(
        self, server: ServerConfig, metrics: list[MetricConfig], fetch: Fetch, run: RunCommand
    ) -> None:
        self.server = server
        # The server's metrics that come from this source. There may be none.
        self.metrics = metrics
        self.fetch = fetch
        self.run = run
        # Why the last poll couldn't read the source, or "" if it could.
        self.problem = ""
        self.reset()

    def reset(self) -> None:  # noqa: B027
        """Set up the reader's state for a new period."""

    async def begin(self) -> None:
        """Start a new period. Raises MeasurementError if the source can't be read."""
        self.reset()

    @abstractmethod
    async def poll(self, needed: set[str], seconds: float) -> dict[str, float]:
        """Return those needed metrics that can be read for the last `seconds`, scaled."""

    async def finish(self, seconds: float) -> Output | None:
        """End the period, and return any standard metrics that need no configuration to be read."""
        return None

    @abstractmethod
    async def value(self, metric: MetricConfig, seconds: float, load: Output) -> float:
        """Return a metric's unscaled value for the finished period. Raises MeasurementError."""

    def readable(
        self, needed: Collection[str], read: Callable[[MetricConfig], float]
    ) -> dict[str, float]:
        """Return the scaled value of each needed metric for which `read` doesn't fail."""
        values = {}
        for metric in (each for each in self.metrics if each.name in needed):
            with contextlib.suppress(MeasurementError):
                values[metric.name] = scaled(metric, read(metric))
        return values


def unconfigured_values(server: ServerConfig, *outputs: Output) -> dict[str, float]:
    """Merge the outputs' standard metrics, except those that have a configured source.

    Later outputs override earlier ones.
    """
    configured = {metric.name for metric in server.metrics}
    values: dict[str, float] = {}
    # A share is dropped with the error_rate that it came with, and derived from the new one.
    for output in outputs:
        if ERROR_RATE in output.values:
            values.pop(ERROR_SHARE, None)
        values |= output.values
    if ERROR_RATE in configured:
        values.pop(ERROR_SHARE, None)
    return {name: value for name, value in values.items() if name not in configured}


def with_seconds(text: str, seconds: float) -> str:
    return text.replace("{seconds}", str(max(1, round(seconds))))


def cannot_measure(name: str, cause: MeasurementError) -> MeasurementError:
    return MeasurementError(f"can't measure {name}: {cause}")


def scaled(metric: MetricConfig, value: float) -> float:
    """Apply the metric's scale. Raises MeasurementError if the result is negative or not finite."""
    result = value * metric.scale if metric.HasField("scale") else value
    if not 0 <= result < math.inf:
        raise MeasurementError(f"it is {result:g}, not a finite number of 0 or more")
    return result
