"""The list of the sources of a server's own metrics."""

import importlib
from types import ModuleType
from typing import Final

# Each key is a field of `MetricConfig.source`, and a module in the executor's
# `server/metrics/sources`. Each value is how `--metric` spells that source.
METRIC_SOURCES: Final = {
    "series": "series:SELECTOR",
    "query": "query:PROMQL",
    "json_path": "json:PATH",
}


def source_module(name: str) -> ModuleType:
    """Import the module that has a source's `check` function and its `Reader` class."""
    return importlib.import_module(f"groningen.services.executor.server.metrics.sources.{name}")
