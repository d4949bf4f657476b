import sys
from pathlib import Path
from typing import Annotated

import typer

from groningen.cli.options import common, trace
from groningen.cli.options.common import Texts, option
from groningen.cli.views.terminal import print_json, printable

_SCORE_COUNT = 25

TracesArgument = Annotated[
    Texts,
    typer.Argument(
        metavar="[TRACES]...",
        help="CSV files, or ids of pipelines. Default: the state folder's last trace.",
    ),
]


def select(
    traces: TracesArgument = None,
    source: Path | None = option(
        "--source", "DIR", "Score Java source too; with no TRACES, only that."
    ),
    criterion: trace.Criterion = None,
    max_overhead: trace.MaxOverhead = None,
    show_all: bool = typer.Option(False, "--all", help="List every method's scores."),
    state: common.StateOption = common.DEFAULT_STATE,
    redis: common.RedisOption = None,
    as_json: common.JsonOption = False,
) -> None:
    """Choose the methods that are worth tracing, and print a JFR filter for them."""
    from groningen.cli.commands.trace.files import load_runs
    from groningen.cli.views.trace import print_selection
    from groningen.config.limits import LAST
    from groningen.config.traces import DEFAULT_MAX_OVERHEAD
    from groningen.errors import InputError
    from groningen.tracing import selection, static
    from groningen.v1.trace_pb2 import CRITERION_STATIC

    wanted = trace.criterion_named(criterion)
    limit = trace.share("--max-overhead", max_overhead)
    scores = static.score_source(source) if source else static.StaticScores()
    for problem in scores.warnings:
        print(printable(f"warning: {problem}"), file=sys.stderr)
    if source and not traces:
        if limit is not None or wanted not in (0, CRITERION_STATIC):
            raise InputError("an overhead and the other criteria need runs; name the TRACES")
        chosen = selection.select_from_source(scores.by_method)
    else:
        table = load_runs(traces or [LAST], state, redis)
        # The default limit on overhead doesn't apply to a criterion that the user named.
        limit = limit or (None if wanted else DEFAULT_MAX_OVERHEAD)
        chosen = selection.select(table, wanted, limit, scores.by_method)
    if as_json:
        print_json(chosen)
    else:
        print_selection(chosen, len(chosen.scores) if show_all else _SCORE_COUNT)


def model(
    traces: TracesArgument = None,
    output: Path = typer.Option(
        trace.DEFAULT_MODEL_FILE, "--model", metavar="FILE", help="Write the model to this file."
    ),
    method_filter: trace.Filter = None,
    selection: trace.SelectionFile = None,
    state: common.StateOption = common.DEFAULT_STATE,
    redis: common.RedisOption = None,
    as_json: common.JsonOption = False,
) -> None:
    """Fit run time to call counts, for `trace check`. Runs with a filter are preferred."""
    from groningen.cli.commands.trace.files import load_runs
    from groningen.cli.running import report_files
    from groningen.cli.views.printing import Printer
    from groningen.cli.views.trace import print_parts
    from groningen.config.limits import LAST
    from groningen.formatting.traces import fit_parts
    from groningen.tracing.filters import entries_of
    from groningen.tracing.model import fit_model
    from groningen.tracing.stored_model import write_model

    report_files.require_writable(output, "model")
    entries = entries_of(trace.filter_of(method_filter, selection) or "")
    fitted = fit_model(load_runs(traces or [LAST], state, redis), entries)
    if as_json:
        print_json(fitted.fit)
    else:
        print_parts(Printer(), fit_parts(fitted.fit))
    report_files.write(output, write_model(fitted), "model")
    print(printable(f"The model is in {output}"), file=sys.stderr)
