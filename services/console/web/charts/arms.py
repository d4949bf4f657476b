"""Charts of a comparison. A point's `customdata` is the number of the trial that it links to."""

import math
from collections.abc import Sequence

from groningen.config.comparisons import AFTER, BEFORE
from groningen.scoring.metrics import metric_named
from groningen.services.console.web.charts import figures
from groningen.services.console.web.charts.figures import Figure, Trace, axis, dots, hover
from groningen.services.console.web.history import Block

_STYLES = {BEFORE: ("--series-1", "circle"), AFTER: ("--series-2", "diamond")}
_MAX_TICKS = 8


def block_by_block(blocks: Sequence[Block], names: Sequence[str]) -> list[Figure]:
    """Return a chart per named metric that all runs have, showing both arms' values by block."""
    runs = [metrics for block in blocks for metrics in block.metrics.values()]
    return [_figure(blocks, name) for name in names if runs and all(name in each for each in runs)]


def _figure(blocks: Sequence[Block], name: str) -> Figure:
    metric = metric_named(name)
    data: list[Trace] = []
    factor, unit = figures.scale_of(
        metric, (e[name] for block in blocks for e in block.metrics.values())
    )
    for arm_id, (colour, symbol) in _STYLES.items():
        runs = [(block.trials[arm_id].number, block.metrics[arm_id][name]) for block in blocks]
        trace = dots(
            arm_id,
            colour,
            symbol,
            8 if len(blocks) <= 30 else 5,
            x=list(range(1, len(blocks) + 1)),
            y=[factor * value for _, value in runs],
            text=[hover(f"Trial {n}, {arm_id}: {metric.format(value)}") for n, value in runs],
            customdata=[number for number, _ in runs],
            cliponaxis=False,
        )
        data.append(trace | {"mode": "lines+markers", "line": {"color": colour, "width": 1}})
    # Pad the axis by 10%, or a negligible difference would look large.
    heights: list[float] = [y for trace in data for y in trace["y"]]
    reach = {"include": [0.9 * min(heights), 1.1 * max(heights)]}
    layout = {
        "xaxis": axis("Block", tick0=0, dtick=math.ceil(len(blocks) / _MAX_TICKS)),
        "yaxis": axis(unit, autorangeoptions=reach, rangemode="nonnegative"),
    }
    return Figure(figures.title_of(name), "", data, layout)
