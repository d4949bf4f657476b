from pathlib import Path
from typing import Annotated

import typer

from groningen.cli.options import fleet
from groningen.cli.options.common import JsonOption, Texts, option


def simulate(
    context: typer.Context,
    clusters: Annotated[int | None, option("--clusters", "N", "Default: 4.")] = None,
    hosts: Annotated[int | None, option("--hosts", "N", "In all clusters. Default: 100.")] = None,
    schedulers: Annotated[int | None, option("--schedulers", "N", "Default: 2.")] = None,
    trials: Annotated[int | None, option("--trials", "N", "Default: 2000.")] = None,
    arrival_rate: Annotated[
        float | None,
        option("--arrival-rate", "N", "Trials a second. Default: 80% of what the fleet can do."),
    ] = None,
    imbalance: Annotated[
        str | None,
        option("--imbalance", "A:B", "Arrivals at the two halves of the clusters. Default: 1:1."),
    ] = None,
    duration: Annotated[
        str | None, option("--duration", "TIME[-TIME]", "A trial's length. Default: 10s-15s.")
    ] = None,
    host_size: Annotated[
        str | None, option("--host-size", "CPUS:MEMORY", "Default: 8:32g.")
    ] = None,
    trial_sizes: Annotated[
        str | None,
        option("--trial-sizes", "CPUS:MEMORY[=WEIGHT],...", "Default: 2:8g,4:16g,8:32g."),
    ] = None,
    trials_per_block: Annotated[
        int | None, option("--trials-per-block", "N", "Trials in a block, on one host. Default: 1.")
    ] = None,
    users: Annotated[
        int | None, option("--users", "N", "Users, with equal shares of the blocks. Default: 1.")
    ] = None,
    fail: Annotated[
        Texts,
        option(
            "--fail",
            "PART[@TIME]",
            "The busiest scheduler, cluster or host dies; by default halfway through the arrivals. "
            "Repeatable.",
        ),
    ] = None,
    fitness: fleet.FitnessOption = None,
    good_enough: fleet.GoodEnoughOption = None,
    share_threshold: fleet.ShareThresholdOption = None,
    reserve_after: fleet.ReserveAfterOption = None,
    compare: Annotated[
        Texts,
        option(
            "--compare",
            "OPTION=VALUE",
            "Also run the same trials with one change: hosts=800, share-threshold=off. Repeatable.",
        ),
    ] = None,
    seed: Annotated[int | None, option("--seed", "N", "The random seed. Default: 1.")] = None,
    time_limit: Annotated[
        str, option("--max-time", "TIME", "The real time that each run may take. Default: 5m.")
    ] = "5m",
    plot: Annotated[
        Path | None, option("--plot", "FILE", "Write load over time to this HTML file.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Find how many hosts a fleet needs, and which policy, by simulating it."""
    from groningen.cli.commands.simulate import run, scenarios

    given = {name.replace("_", "-"): value for name, value in context.params.items()}
    run.run(scenarios.scenarios(given, compare or []), time_limit, plot, as_json=as_json)
