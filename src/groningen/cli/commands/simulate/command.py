from pathlib import Path

import typer

from groningen.cli.options import fleet
from groningen.cli.options.common import JsonOption, Texts, option, with_option_groups


@with_option_groups
def simulate(
    context: typer.Context,
    clusters: int | None = option("--clusters", "N", "Default: 4."),
    hosts: int | None = option("--hosts", "N", "In all clusters. Default: 100."),
    schedulers: int | None = option("--schedulers", "N", "Default: 2."),
    trials: int | None = option("--trials", "N", "Default: 2000."),
    arrival_rate: float | None = option(
        "--arrival-rate", "N", "Trials a second. Default: 80% of what the fleet can do."
    ),
    imbalance: str | None = option(
        "--imbalance", "A:B", "Arrivals at the two halves of the clusters. Default: 1:1."
    ),
    duration: str | None = option(
        "--duration", "TIME[-TIME]", "A trial's length. Default: 10s-15s."
    ),
    host_size: str | None = option("--host-size", "CPUS:MEMORY", "Default: 8:32g."),
    trial_sizes: str | None = option(
        "--trial-sizes", "CPUS:MEMORY[=WEIGHT],...", "Default: 2:8g,4:16g,8:32g."
    ),
    trials_per_block: int | None = option(
        "--trials-per-block", "N", "Trials in a block, on one host. Default: 1."
    ),
    users: int | None = option(
        "--users", "N", "Users, with equal shares of the blocks. Default: 1."
    ),
    fail: Texts = option(
        "--fail",
        "PART[@TIME]",
        "The busiest scheduler, cluster or host dies; by default halfway through the arrivals. "
        "Repeatable.",
    ),
    *,
    policy: fleet.PolicyOptions,
    compare: Texts = option(
        "--compare",
        "OPTION=VALUE",
        "Also run the same trials with one change: hosts=800, share-threshold=off. Repeatable.",
    ),
    seed: int | None = option("--seed", "N", "The random seed. Default: 1."),
    time_limit: str = option(
        "--max-time", "TIME", "The real time that each run may take. Default: 5m.", default="5m"
    ),
    plot: Path | None = option("--plot", "FILE", "Write load over time to this HTML file."),
    as_json: JsonOption = False,
) -> None:
    """Find how many hosts a fleet needs, and which policy, by simulating it."""
    from groningen.cli.commands.simulate import run

    given = {name.replace("_", "-"): value for name, value in context.params.items()}
    run.run(given, compare or [], time_limit, plot, as_json)
