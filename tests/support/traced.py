"""A simulated program whose traces are computed from its input: counts of orders and refunds."""

import random

from groningen.tracing.filters import entries_for
from groningen.tracing.table import Table
from groningen.v1 import trace_pb2 as pb
from groningen.v1.trace_pb2 import Recording, TraceRow, TraceTable
from tests.support.site import job_config

TAX, HOT = "shop.Tax::add", "shop.Util::hash"
INPUTS = [f"{10 + 9 * each} {5 + each * 37 % 100}" for each in range(12)]
CHEAP = ["shop.Main::main", "shop.Main::order", "shop.Main::refund", TAX]


def trace_config(release="old", **trace):
    command = {"args": ["java", release], "working_directory": "/"}
    return job_config(command=command, budget=None, trace={"inputs": INPUTS} | trace)


def recording(release, text, names, seed):
    """Return a simulated recording of one run.

    The release's name may say that its Tax method is "slow", "renamed" or "removed", or that the
    program is "busier" or "noisy".
    """
    orders, refunds = map(int, text.split())
    orders *= 1 + ("busier" in release)
    noise = random.Random(seed).lognormvariate(0, 0.07 if "noisy" in release else 0.01)
    tax = orders * (0.02 if "slow" in release else 0.005)
    order, refund = tax + 0.01 * orders, 0.01 * refunds
    figures = {
        "shop.Main::main": (1, 0.3 + order + refund),
        "shop.Main::order": (orders, order),
        "shop.Main::refund": (refunds, refund),
        "shop.Tax::addAll" if "renamed" in release else TAX: (orders, tax),
        HOT: (400_000 * orders, 0.002 * orders),
    }
    if "removed" in release:
        del figures[TAX]
    timed = {name: each for name, each in figures.items() if entries_for(name) & set(names)}
    return Recording(
        methods=timed,
        call_counts=[count for count, _ in timed.values()],
        method_seconds=[noise * seconds for _, seconds in timed.values()],
        seconds=noise * (0.3 + order + refund + 1e-7 * sum(c for c, _ in timed.values())),
        startup_seconds=0.8,
        classes=["shop.Main", "shop.Tax", "shop.Util"],
    )


def table(release="old", inputs=INPUTS, tracing=pb.TRACING_FILTER, **fields):
    names = {pb.TRACING_FILTER: ["shop.Main", "shop.Tax"], pb.TRACING_NONE: []}.get(
        tracing, ["shop.Main", "shop.Tax", "shop.Util"]
    )
    parts = []
    for index, text in enumerate(inputs):
        made = recording(release, text, names, f"{release}{tracing}{index}")
        own = {"seconds": made.seconds, "startup_seconds": 0.8, "java_version": "25"} | fields
        row = TraceRow(input=text, tracing=tracing, **own)
        row.call_counts.extend(made.call_counts)
        row.method_seconds.extend(made.method_seconds)
        parts.append(Table.of_message(TraceTable(methods=made.methods, rows=[row])))
    return Table.joined(parts)


def with_recordings(driver, java_version="25.0.1"):
    """Make a simulated driver run that program, as `java RELEASE ORDERS REFUNDS`."""
    start, probe = driver.start, driver.probe

    async def profiled(config, run):
        profile = await probe(config, run)
        profile.version = java_version
        return profile

    async def recorded(request, report_progress):
        subject, (_, release, *words) = (
            await start(request, report_progress),
            request.config.command.args,
        )
        execution, trial = subject.trial.execution, request.trial
        execution.runs[0].version = java_version
        execution.wall_seconds *= 1 + ("slow" in release)
        execution.runs[0].uptime_seconds *= 1 + ("slow" in release)
        if trial.tracing:
            made = recording(release, " ".join(words), request.traced_names, trial.number)
            execution.recording.CopyFrom(made)
            execution.exit_status = int("untraceable" in release)
        return subject

    driver.probe, driver.start = profiled, recorded
