"""Builds the rows of a tuning verdict's table, with their intervals drawn on a common scale."""

import math
from dataclasses import dataclass

from groningen.formatting.verdicts import shown_metrics, table_rows
from groningen.scoring.fitness import log_limits, weights_of
from groningen.scoring.metrics import metric_named
from groningen.v1.verdict_pb2 import Gain, MetricChange, Verdict

# The scale is in log ratios, and extends at least this far to either side of zero.
_MIN_REACH = 0.15


@dataclass(frozen=True)
class Row:
    cells: tuple[str, ...]
    # Whether the metric is part of fitness or of a guardrail.
    counts: bool
    # "better" or "worse" if the whole interval is on one side of zero.
    direction: str
    # The interval's low end, the change and its high end, from 0 to 100 with no change at 50.
    places: tuple[float, ...]


def evidence_of(verdict: Verdict) -> list[Row]:
    scoring = verdict.tested.scoring
    counted = {*weights_of(scoring), *log_limits(scoring)}
    changes: list[tuple[Gain | MetricChange, int, bool]] = [
        *((m, metric_named(m.metric).sign, m.metric in counted) for m in shown_metrics(verdict)),
        (verdict.gain, -1, True),
    ]
    logs = [
        [math.log(max(1 + each, 1e-9)) for each in (change.low, change.change, change.high)]
        for change, _, _ in changes
    ]
    reaches = (
        max(map(abs, each)) for each, (*_, counts) in zip(logs, changes, strict=True) if counts
    )
    reach, rows = max(_MIN_REACH, *reaches), []
    for cells, (_, sign, counts), ends in zip(table_rows(verdict), changes, logs, strict=True):
        worsening = sorted(sign * each for each in ends)
        direction = "better" if worsening[-1] < 0 else "worse" if worsening[0] > 0 else ""
        places = tuple(round(50 + 46 * max(-1.08, min(1.08, each / reach)), 1) for each in ends)
        has_change = bool(cells[3])
        rows.append(Row(cells, counts, direction * has_change, places if has_change else ()))
    return rows
