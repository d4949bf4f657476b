import html
import itertools
from collections import Counter
from collections.abc import Sequence
from typing import Any

from plotly.subplots import make_subplots  # type: ignore[import-untyped]

from groningen.quantities import count
from groningen.simulation.outcome import Outcome
from groningen.simulation.table import headline, name_of

# Okabe and Ito's colour-blind-safe palette. The lines' dashes differ too.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#000000")
_DASHES = ("solid", "dash", "dot", "dashdot", "longdash", "longdashdot")
_AXES = ("CPU in use (%)", "Memory in use (%)", "Waiting (blocks)")
_ROW_PIXELS = 210


def page_of(outcomes: Sequence[Outcome]) -> str:
    """Return an HTML page that charts CPU, memory and waiting blocks, and CPU by cluster."""
    names = [html.escape(name_of(each.report)) for each in outcomes]
    titles = ["The whole fleet", "", "", *(f"CPU in use by cluster, {name}" for name in names)]
    figure = make_subplots(
        len(titles), shared_xaxes=True, subplot_titles=titles, vertical_spacing=0.25 / len(titles)
    )
    styles = itertools.cycle(zip(_COLOURS, _DASHES, strict=True))
    for index, (name, (_, timeline)) in enumerate(zip(names, outcomes, strict=True)):
        times, (colour, dash) = (timeline.edges[:-1] + timeline.edges[1:]) / 2, next(styles)
        series = 100 * timeline.cpu_shares, 100 * timeline.memory_shares, timeline.waiting_counts
        look = {"name": name, "legendgroup": name, "line": {"color": colour, "dash": dash}}
        for row, values in enumerate(series, 1):
            figure.add_scatter(x=times, y=values, showlegend=row == 1, row=row, col=1, **look)
        shares = [100 * each for each in timeline.cluster_cpu_shares.values()]
        at = {"row": len(_AXES) + 1 + index, "col": 1}
        figure.add_heatmap(x=times, y0=1, z=shares, name=name, coloraxis="coloraxis", **at)
        figure.update_yaxes(title="Cluster", dtick=-(-len(shares) // 5), showgrid=False, **at)
    for row, title in enumerate(_AXES, 1):
        span = [0, 102] if "%" in title else None
        figure.update_yaxes(title=title, range=span, rangemode="nonnegative", row=row)
    figure.update_xaxes(showticklabels=True, hoverformat=",.1f")
    figure.update_xaxes(title="Simulated time (s)", row=len(titles))
    _mark_failures(figure, outcomes[0])
    bar = {"title": "CPU in use (%)", "len": 0.8 / len(titles), "y": 0, "yanchor": "bottom"}
    figure.update_layout(
        title=headline(outcomes[0].report),
        template="plotly_white",
        height=_ROW_PIXELS * len(titles) + 150,
        showlegend=len(outcomes) > 1,
        coloraxis={"colorscale": "Cividis", "cmin": 0, "cmax": 100, "colorbar": bar},
    )
    plots = figure.to_html(full_html=False, div_id="load", config={"displaylogo": False})
    return f'<!doctype html><html lang="en"><meta charset="utf-8"><title>Load</title>{plots}</html>'


def _mark_failures(figure: Any, outcome: Outcome) -> None:
    failures = outcome.report.failures
    for seconds, at_once in itertools.groupby(failures, lambda each: each.time_seconds):
        if seconds > outcome.report.length_seconds:
            continue
        line = {"color": "#555555", "width": 1}
        figure.add_shape(type="line", x0=seconds, x1=seconds, y0=0, y1=1, yref="paper", line=line)
        # Label by kind, not by name: an alternative scenario may lose a different host.
        parts = Counter(each.name.partition("-")[0] for each in at_once)
        text = "<br>".join(f"{count(number, part)} lost" for part, number in parts.items())
        place = {"x": seconds, "y": 0, "yref": "y domain", "xanchor": "left"}
        figure.add_annotation(text=text, showarrow=False, align="left", yanchor="bottom", **place)
