"""What a candidate changes, in the units that its owner thinks in."""

from groningen.scoring import metrics as m
from groningen.scoring.fitness import log_limits, measures_of, weights_of
from groningen.v1.config_pb2 import ScoringConfig
from groningen.v1.verdict_pb2 import MetricChange, Verdict

_NAMES = {m.PEAK_MEMORY: "memory", m.WALL_TIME: "time"}
# An interval that reaches further doesn't show a metric to be unchanged.
_WIDEST_UNCHANGED = 0.10


def headline(verdict: Verdict, scoring: ScoringConfig) -> str:
    """Return words like "memory 212 → 64 MiB, time unchanged (-2% to +3%)", the best gain first."""
    counted = {*weights_of(scoring), *measures_of(scoring)[1:], *log_limits(scoring)}
    rows = [row for row in verdict.metrics if row.metric in counted]
    rows.sort(key=lambda row: (not _is_clear(row), m.metric_named(row.metric).sign * row.change))
    return ", ".join(_change(row) for row in rows if row.baseline or row.candidate)


def _is_clear(row: MetricChange) -> bool:
    return row.low * row.high > 0


def _change(row: MetricChange) -> str:
    metric = m.metric_named(row.metric)
    name, before, after = (
        _NAMES.get(row.metric, metric.label),
        metric.format(row.baseline),
        metric.format(row.candidate),
    )
    if not _is_clear(row) or before == after:
        is_narrow = max(-row.low, row.high) <= _WIDEST_UNCHANGED
        interval = f"{row.low:+z.0%} to {row.high:+z.0%}".replace("-", "\N{MINUS SIGN}")
        return f"{name} {'unchanged' if is_narrow else 'not clearly changed'} ({interval})"
    number, _, unit = before.partition(" ")
    return f"{name} {number if after.endswith(f' {unit}') else before} → {after}"
