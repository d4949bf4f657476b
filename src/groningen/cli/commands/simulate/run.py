from collections.abc import Mapping
from pathlib import Path

from groningen.cli.running import report_files
from groningen.cli.views.terminal import print_json
from groningen.config.syntax.durations import EXAMPLES, parse_duration
from groningen.errors import GroningenError, InputError
from groningen.simulation.outcome import simulate
from groningen.simulation.scenario import Scenario
from groningen.simulation.table import print_table


def run(
    scenarios: Mapping[str, Scenario], time_limit: str, plot: Path | None, *, as_json: bool
) -> None:
    if not (limit := parse_duration(time_limit)):
        raise InputError(f"--max-time takes {EXAMPLES}, not {time_limit!r}")
    if plot:
        report_files.require_writable(plot)
    outcomes = []
    for change, scenario in scenarios.items():
        outcomes.append(simulate(scenario, limit.total_seconds()))
        outcomes[-1].report.change = change
    first, *others = (each.report for each in outcomes)
    if as_json:
        first.alternatives.extend(others)
        print_json(first)
    else:
        print_table(outcomes)
    if plot:
        from groningen.simulation.plot import page_of

        report_files.write(plot, page_of(outcomes))
    if any(each.report.reached_time_limit for each in outcomes):
        raise GroningenError(f"cut short after {time_limit}; raise --max-time or lower --trials")
