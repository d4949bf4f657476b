"""Helpers for all charts. A colour is the name of a CSS variable, which charts.js looks up."""

import html
import textwrap
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from groningen import quantities
from groningen.scoring import metrics as m
from groningen.sizes import MIB

Trace = dict[str, Any]
_SCALES = {
    m.BYTES: (1 / MIB, "MiB"),
    m.BYTES_PER_SECOND: (1 / MIB, "MiB/s"),
    m.SHARE: (100.0, "%"),
    m.PER_SECOND: (1.0, "Per second"),
    m.CORES: (1.0, "Cores"),
}


@dataclass(frozen=True)
class Figure:
    title: str
    # How to read the chart, which also serves as its text alternative. It is empty where one text
    # covers several charts.
    caption: str
    data: list[Trace]
    layout: dict[str, Any]


def plain(text: str) -> str:
    """Escape the text, so that plotly.js doesn't read HTML tags in it."""
    return html.escape(text, quote=False)


def hover(*lines: str) -> str:
    wrapped = (
        part
        for line in lines
        for part in ([line] if len(line) <= 48 else textwrap.wrap(line, 48, break_on_hyphens=False))
    )
    return "<br>".join(map(plain, wrapped))


def axis(title: str, **more: Any) -> dict[str, Any]:
    return {"title": {"text": plain(title)}, **more}


def dots(name: str, colour: str, symbol: str, size: int = 8, **columns: Any) -> Trace:
    """Return a scatter series. Callers vary `symbol`, so that colour isn't the only cue."""
    marker = {"color": colour, "symbol": symbol, "size": size, "opacity": 0.85}
    return {
        "name": plain(name),
        "mode": "markers",
        "marker": marker,
        "hoverinfo": "text",
        **columns,
    }


def line(name: str, colour: str, dash: str = "solid", width: float = 1.5, **columns: Any) -> Trace:
    style = {"color": colour, "dash": dash, "width": width}
    return {"name": plain(name), "mode": "lines", "line": style, **columns}


def band(name: str, axis_name: str, low: float, high: float) -> dict[str, Any]:
    """Return a shaded band from `low` to `high` on the named axis, spanning the other axis."""
    other = "x" if axis_name == "y" else "y"
    return {
        f"{axis_name}0": low,
        f"{axis_name}1": high,
        f"{other}ref": "paper",
        f"{other}0": 0,
        f"{other}1": 1,
        "type": "rect",
        "layer": "below",
        "fillcolor": "--band",
        "line": {"width": 0},
        "name": name,
        "showlegend": True,
    }


def scale_of(metric: m.Metric, values: Iterable[float]) -> tuple[float, str]:
    """Return the factor to multiply the values by for display, and the resulting unit's name."""
    if metric.unit == m.SECONDS:
        return (1.0, "Seconds") if max(values, default=0) >= 1 else (1000.0, "Milliseconds")
    return _SCALES.get(metric.unit, (1.0, metric.label))


def title_of(name: str) -> str:
    label = m.metric_named(name).label
    is_word = name in m.METRICS and name != m.PAUSE_P99
    return quantities.capitalized(label) if is_word else label
