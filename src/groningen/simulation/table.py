from collections.abc import Iterator, Sequence

from rich.console import Console
from rich.table import Table

from groningen.placement.pool import Floats
from groningen.quantities import count, spelled_out
from groningen.simulation.outcome import Outcome
from groningen.v1.simulation_pb2 import SimulatedFailure, Simulation

_BARS = "▁▂▃▄▅▆▇█"
_PLAIN_BARS = "_.:-=+*#"
_BAR_COUNT = 40


def name_of(report: Simulation) -> str:
    return spelled_out(report.change) or "as given"


def headline(report: Simulation) -> str:
    rate = report.arrival_trials_per_second
    rate_text = f"{rate:,.0f}" if rate >= 100 else f"{rate:.3g}"
    return (
        f"{count(report.trial_count, 'trial')}, {rate_text} a second, "
        f"on {count(report.cluster_count, 'cluster')} with "
        f"{count(report.scheduler_count, 'scheduler')}"
    )


def print_table(outcomes: Sequence[Outcome]) -> None:
    console = Console(markup=False, emoji=False, highlight=False)
    reports, is_comparison = [each.report for each in outcomes], len(outcomes) > 1
    console.print(f"{headline(reports[0])}\n")
    table = Table(box=None, pad_edge=False, show_header=is_comparison)
    table.add_column(style="bold", no_wrap=True)
    for report in reports:
        table.add_column(name_of(report), justify="right", overflow="fold")
    for cells in zip(*map(_figures, reports), strict=True):
        table.add_row(cells[0][0], *(text for _, text in cells))
    console.print(table)
    bars = _BARS if console.encoding.startswith("utf") else _PLAIN_BARS
    for report, timeline in outcomes:
        console.print(f"\n{name_of(report)}" if is_comparison else "", style="bold")
        peak = max(1, timeline.waiting_counts.max())
        console.print(f"CPU in use  {_sparkline(timeline.cpu_shares, bars)}  0 to 100%")
        queue = _sparkline(timeline.waiting_counts / peak, bars)
        console.print(f"Waiting     {queue}  0 to {count(round(peak), 'block')}")
        for note in _notes(report):
            console.print(spelled_out(note))


def _figures(report: Simulation) -> Iterator[tuple[str, str]]:
    yield "Hosts", f"{report.host_count:,}"
    yield "Offered load", f"{report.offered_load:,.0%}"
    yield "Trials completed", f"{report.completed_trial_count:,}"
    yield "Simulated time", _seconds(report.length_seconds)
    for name in ("mean", "p50", "p95", "p99", "max"):
        seconds = getattr(report.waiting, f"{name}_seconds")
        yield f"Wait, {name}", _seconds(seconds) if report.HasField("waiting") else "-"
    yield "CPU in use, mean", f"{report.cpu_utilization:.0%}"
    yield "CPU in use, peak", f"{report.peak_cpu_utilization:.0%}"
    yield "Memory in use, mean", f"{report.memory_utilization:.0%}"
    yield "Moves", f"{report.move_count:,}"
    yield "Reruns", f"{report.rerun_count:,}"


def _notes(report: Simulation) -> Iterator[str]:
    yield from map(_format_failure, report.failures)
    for error in report.plugin_complaints:
        yield f"Blocks were placed without it, as {error}"
    if report.unfinished_trial_count:
        why = "were left at the time limit" if report.reached_time_limit else "could not run"
        yield f"{report.unfinished_trial_count:,} of the trials {why}; the waits leave them out."


def _format_failure(failure: SimulatedFailure) -> str:
    words = f"{failure.name} failed at {_seconds(failure.time_seconds)}: "
    if failure.HasField("recovery_seconds"):
        words += f"recovered in {_seconds(failure.recovery_seconds)}"
    else:
        words += "no recovery"
    if blocks := failure.affected_block_count:
        restored = round(failure.restored_share * blocks)
        words += f", {restored:,} of {count(blocks, 'block')} restored"
    return f"{words}."


def _seconds(seconds: float) -> str:
    return f"{seconds:,.{2 if seconds < 10 else 1 if seconds < 1000 else 0}f} s"


def _sparkline(shares: Floats, bars: str) -> str:
    peaks = shares.reshape(_BAR_COUNT, -1).max(axis=1)
    return "".join(bars[round(peak * (len(bars) - 1))] for peak in peaks)
