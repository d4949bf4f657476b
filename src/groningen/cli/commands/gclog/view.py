from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.table import Table

from groningen.formatting.gc_logs import overview, pause_rows, run_rows
from groningen.quantities import count, spelled_out
from groningen.v1.gc_pb2 import GcSummary


def print_report(log: GcSummary) -> None:
    console = Console(markup=False, emoji=False, highlight=False)
    console.print(_labelled(overview(log)))
    if log.pause_groups:
        console.print()
        console.print(_table(["Pause", "Cause"], ["Count", "Total", "Longest"], pause_rows(log)))
    if log.run_count > 1:
        console.print()
        number_headings = ["Length", "Pauses", "Total", "Longest"]
        console.print(_table(["Run", "Collector", "From"], number_headings, run_rows(log)))
        if log.run_count > len(log.runs):
            console.print(f"and {count(log.run_count - len(log.runs), 'more run')}")
    console.print("\nFindings", style="bold")
    findings = [finding.message for finding in log.findings] or ["Nothing needs attention."]
    console.print(_labelled((("-", finding) for finding in findings), gap=1))
    if log.unparsed_samples:
        console.print("\nLines that weren't understood", style="bold")
        for sample in log.unparsed_samples:
            console.print(f"  {spelled_out(sample)}", soft_wrap=True)


def _labelled(rows: Iterable[tuple[str, str]], gap: int = 2) -> Table:
    grid = Table.grid(padding=(0, gap))
    grid.add_column(style="bold", no_wrap=True)
    grid.add_column(overflow="fold")
    for label, text in rows:
        grid.add_row(label, spelled_out(text))
    return grid


def _table(
    text_headings: list[str], number_headings: list[str], rows: Iterable[Sequence[str]]
) -> Table:
    table = Table(box=None, pad_edge=False)
    for heading in text_headings:
        table.add_column(heading, overflow="fold")
    for heading in number_headings:
        table.add_column(heading, justify="right", no_wrap=True)
    for row in rows:
        table.add_row(*map(spelled_out, row))
    return table
