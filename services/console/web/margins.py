"""Builds the rows of a comparison's table, with intervals and margins drawn on a common scale."""

import math
from dataclasses import dataclass

from groningen.formatting.comparisons import cells_of, ordered_metrics
from groningen.scoring.metrics import SMALLEST_VALUE, metric_named
from groningen.v1 import verdict_pb2 as pb
from groningen.v1.verdict_pb2 import MetricChange, Verdict

_DIRECTIONS = {pb.OUTCOME_IMPROVED: "better", pb.OUTCOME_REGRESSED: "worse"}
# The scale is in log ratios. It extends to at most this multiple of the widest margin, so that one
# huge change doesn't shrink every margin to a line.
_MAX_REACH = 3
_HALF_WIDTH = 46


@dataclass(frozen=True)
class ChangeRow:
    # The metric's label, and then a cell for each of the table's columns.
    cells: tuple[str, ...]
    # "better" or "worse" if that is the metric's outcome.
    direction: str
    # The interval's low end, the change and its high end, from 0 to 100 with no change at 50.
    places: tuple[float, ...]
    # How far the margin extends to either side of 50. 0 if the metric doesn't decide the outcome.
    margin: float

    @property
    def is_off_scale(self) -> bool:
        return abs(self.places[1] - 50) > _HALF_WIDTH + 1


def change_rows(verdict: Verdict) -> list[ChangeRow]:
    deciding = [each for each in verdict.metrics if each.HasField("margin")]
    widest = max(map(_limit, deciding), default=0.1)
    furthest = max((abs(end) for each in deciding for end in _ends(each)), default=0)
    reach = min(max(1.25 * widest, furthest), _MAX_REACH * widest)
    rows = []
    for each in ordered_metrics(verdict):
        cells = cells_of(each)
        ends = _ends(each) if cells[3] else []
        places = tuple(
            round(50 + _HALF_WIDTH * max(-1.08, min(1.08, end / reach)), 1) for end in ends
        )
        margin = round(_HALF_WIDTH * _limit(each) / reach, 1)
        rows.append(ChangeRow(cells, _DIRECTIONS.get(each.outcome, ""), places, margin))
    return rows


def _log(change: float) -> float:
    return math.log(max(1 + change, SMALLEST_VALUE))


def _ends(change: MetricChange) -> list[float]:
    return [_log(each) for each in (change.low, change.change, change.high)]


def _limit(change: MetricChange) -> float:
    return abs(_log(metric_named(change.metric).sign * change.margin))
