"""Builds the rows of a verdict's table, with their intervals on one scale of log ratios."""

import math
from dataclasses import dataclass

from groningen.formatting.comparisons import cells_of, ordered_metrics
from groningen.formatting.verdicts import shown_metrics, table_rows
from groningen.scoring.fitness import log_limits, weights_of
from groningen.scoring.metrics import SMALLEST_VALUE, metric_named
from groningen.v1 import verdict_pb2 as pb
from groningen.v1.verdict_pb2 import Gain, MetricChange, Verdict

_DIRECTIONS = {pb.OUTCOME_IMPROVED: "better", pb.OUTCOME_REGRESSED: "worse"}
# A tuning's scale extends at least this far to either side of zero.
_MIN_REACH = 0.15
# A comparison's scale extends to at most this multiple of the widest margin, so that one huge
# change doesn't shrink every margin to a line.
_MAX_REACH = 3
_HALF_WIDTH = 46


@dataclass(frozen=True)
class Row:
    # The metric's label, and then a cell for each of the table's columns.
    cells: tuple[str, ...]
    # "better" or "worse" if the metric clearly is, and otherwise empty.
    direction: str
    # The interval's low end, the change and its high end, from 0 to 100 with no change at 50.
    places: tuple[float, ...]
    # In a tuning: whether the metric is part of fitness or of a guardrail.
    counts: bool = False
    # In a comparison: how far the margin extends to either side of 50, or 0 if there is none.
    margin: float = 0

    @property
    def is_off_scale(self) -> bool:
        return abs(self.places[1] - 50) > _HALF_WIDTH + 1


def tuning_rows(verdict: Verdict) -> list[Row]:
    scoring = verdict.tested.scoring
    counted = {*weights_of(scoring), *log_limits(scoring)}
    changes = [
        (_ends(each, 1e-9), metric_named(each.metric).sign, each.metric in counted)
        for each in shown_metrics(verdict)
    ]
    changes.append((_ends(verdict.gain, 1e-9), -1, True))
    reach = max(_MIN_REACH, *(abs(end) for ends, _, counts in changes if counts for end in ends))
    rows = []
    for cells, (ends, sign, counts) in zip(table_rows(verdict), changes, strict=True):
        worsening = sorted(sign * each for each in ends)
        direction = "better" if worsening[-1] < 0 else "worse" if worsening[0] > 0 else ""
        drawn = (direction, _places(ends, reach)) if cells[3] else ("", ())
        rows.append(Row(cells, *drawn, counts=counts))
    return rows


def comparison_rows(verdict: Verdict) -> list[Row]:
    deciding = [each for each in verdict.metrics if each.HasField("margin")]
    widest = max(map(_limit, deciding), default=0.1)
    furthest = max((abs(end) for each in deciding for end in _ends(each)), default=0)
    reach = min(max(1.25 * widest, furthest), _MAX_REACH * widest)
    rows = []
    for each in ordered_metrics(verdict):
        cells = cells_of(each)
        places = _places(_ends(each), reach) if cells[3] else ()
        margin = round(_HALF_WIDTH * _limit(each) / reach, 1)
        rows.append(Row(cells, _DIRECTIONS.get(each.outcome, ""), places, margin=margin))
    return rows


def _places(ends: list[float], reach: float) -> tuple[float, ...]:
    return tuple(round(50 + _HALF_WIDTH * max(-1.08, min(1.08, end / reach)), 1) for end in ends)


def _ends(change: Gain | MetricChange, floor: float = SMALLEST_VALUE) -> list[float]:
    return [math.log(max(1 + each, floor)) for each in (change.low, change.change, change.high)]


def _limit(change: MetricChange) -> float:
    return abs(math.log(max(1 + metric_named(change.metric).sign * change.margin, SMALLEST_VALUE)))
