"""Checks that a group has a metric that its configuration names."""

from collections.abc import Iterable

from groningen.config.checks.violations import Violations
from groningen.config.drivers import driver_of
from groningen.config.groups import is_server
from groningen.errors import suggestion
from groningen.scoring.metrics import (
    BATCH_METRICS,
    COMMON_METRICS,
    CONTAINER_METRICS,
    SERVER_METRICS,
)
from groningen.v1.config_pb2 import PipelineConfig


def check_metric(
    field: str, metric: str, snapshot: PipelineConfig, found: Violations, more: Iterable[str] = ()
) -> None:
    own = [each.name for each in snapshot.server.metrics]
    of_kind = SERVER_METRICS if is_server(snapshot) else BATCH_METRICS
    of_container = CONTAINER_METRICS if driver_of(snapshot).runs_in_container else {}
    names = list(dict.fromkeys([*of_kind, *of_container, *COMMON_METRICS, *more, *own]))
    if metric in names:
        return
    if metric in SERVER_METRICS | BATCH_METRICS:
        kind = "server" if is_server(snapshot) else "batch job"
        found.add(field, f"a {kind} has no {metric}; its metrics are {', '.join(names)}")
    else:
        hint = suggestion(metric, names) or f"; the metrics are {', '.join(names)}"
        found.add(field, f"there is no metric {metric!r}{hint}")
