"""Prints the search's unconfirmed estimates: the flags' effects and the trade-offs."""

import shlex
from collections.abc import Sequence

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from groningen.cli.views.terminal import printable
from groningen.config.groups import DEFAULT_GROUP
from groningen.scoring.fitness import measures_of
from groningen.scoring.metrics import metric_named
from groningen.v1.verdict_pb2 import SearchEstimates, Verdict

_MIN_SHOWN_IMPORTANCE = 0.02


def print_estimates(console: Console, verdict: Verdict, base_command: str) -> None:
    estimates = verdict.estimates
    has_choices = any(not point.chosen for point in estimates.front)
    if not (estimates.flag_effects or estimates.importances or has_choices):
        return
    console.print("Estimates from the search, not confirmed", style="bold")
    if estimates.flag_effects:
        console.print(_indented(_effects(estimates)))
    if estimates.importances:
        shares = ", ".join(
            f"{each.name} {each.importance:.0%}"
            for each in estimates.importances
            if each.importance >= _MIN_SHOWN_IMPORTANCE
        )
        console.print(_indented(Text(f"What mattered: {shares}")))
    if has_choices:
        console.print(_indented(_front(estimates, measures_of(verdict.tested.scoring))))
    if has_choices and base_command:
        group = f" --group {shlex.quote(verdict.group)}" if verdict.group != DEFAULT_GROUP else ""
        command = f"{base_command} --confirm {verdict.pipeline_id}{group} --point N"
        console.print(Text(printable(f"\n  To confirm another: {command}")), soft_wrap=True)
    console.print()


def _indented(part: Table | Text) -> Padding:
    return Padding(part, (1, 0, 0, 2), expand=False)


def _effects(estimates: SearchEstimates) -> Table:
    table = Table(box=None, pad_edge=False, header_style="")
    table.add_column("Flag", no_wrap=True)
    table.add_column("Of the gain", justify="right", no_wrap=True)
    table.add_column("What it does")
    for effect in estimates.flag_effects:
        share = f"{round(20 * effect.gain_share) * 5}%" if effect.gain_share else ""
        table.add_row(Text(effect.flag), share, Text(effect.description))
    return table


def _front(estimates: SearchEstimates, measures: Sequence[str]) -> Table:
    table = Table(box=None, pad_edge=False, header_style="")
    table.add_column("Trade-off", no_wrap=True)
    for metric in measures:
        table.add_column(metric_named(metric).label, justify="right", no_wrap=True)
    table.add_column("Flags", overflow="fold")
    for point in estimates.front:
        table.add_row(
            f"{point.number}{' (chosen)' if point.chosen else ''}",
            *(f"{point.changes[metric]:+.0%}" for metric in measures),
            Text(" ".join(point.flags)),
        )
    return table
