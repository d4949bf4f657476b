from pathlib import Path
from typing import Annotated

import typer

from groningen.cli.commands.trace import analysis
from groningen.cli.options import runs, server
from groningen.cli.options import trace as trace_options
from groningen.cli.options.common import (
    DEFAULT_STATE,
    InconclusiveOption,
    JsonOption,
    PortOption,
    RedisOption,
    StateOption,
    Texts,
    option,
)
from groningen.errors import InputError

app = typer.Typer(
    help="Find the method that regressed, with tracing cheap enough to leave on.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

Command = Annotated[Texts, typer.Argument(metavar="[-- COMMAND...]", help="On JDK 25 or later.")]
Reports = Annotated[
    list[Path] | None, option("--report", "FILE", "Markdown if it ends in .md, else HTML.")
]


@app.command(context_settings={"allow_interspersed_args": False})
def collect(
    command: Command = None,
    input_texts: trace_options.Inputs = None,
    inputs: trace_options.InputsFile = None,
    repeats: trace_options.Repeats = None,
    package: trace_options.Packages = None,
    method_filter: trace_options.Filter = None,
    selection: trace_options.SelectionFile = None,
    tracing: Annotated[
        Texts,
        option("--tracing", "WAY,...", "none, full or filter. Default: none, and one of the rest."),
    ] = None,
    output: trace_options.Output = None,
    model: Annotated[
        Path | None,
        option("--model", "FILE", "Also select a filter, run with it, and write a model."),
    ] = None,
    criterion: trace_options.Criterion = None,
    max_overhead: trace_options.MaxOverhead = None,
    locator: runs.Locator = None,
    load: server.Load = None,
    ready: server.Ready = None,
    server_port: server.ServerPort = None,
    ready_timeout: server.ReadyTimeout = None,
    max_warmup: server.MaxWarmup = None,
    window: server.Window = None,
    prepare: runs.Prepare = None,
    ok_status: runs.OkStatus = None,
    stdin: runs.Stdin = None,
    jvm: runs.Jvm = None,
    deadline: trace_options.Deadline = None,
    start_timeout: runs.StartTimeout = None,
    seed: runs.Seed = None,
    resume: runs.Resume = False,
    web: runs.Web = False,
    port: PortOption = None,
    report: Reports = None,
    state: StateOption = DEFAULT_STATE,
    redis: RedisOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run a program over inputs, or a server over windows, and time its methods."""
    from groningen.cli.commands.trace.run import run_trace
    from groningen.cli.options import parsing as option_texts
    from groningen.cli.running import starts
    from groningen.cli.running.config_loader import ConfigLoader
    from groningen.v1.pipeline_pb2 import PIPELINE_KIND_TRACE

    trace = {
        "inputs": trace_options.inputs_of(input_texts, inputs),
        "repeat_count": repeats,
        "packages": package,
        "filter": trace_options.filter_of(method_filter, selection),
        "tracings": trace_options.tracings_named(tracing),
        "fit_model": bool(model and not (locator or resume)),
        "criterion": trace_options.criterion_named(criterion),
        "max_overhead": trace_options.share("--max-overhead", max_overhead),
    }
    config = option_texts.build(
        **runs.driver_sections(
            None,
            command,
            jvm,
            deadline,
            start_timeout,
            None,
            runs.work_fields(prepare, None, ok_status, stdin),
        ),
        server=server.section(load, ready, server_port, ready_timeout, max_warmup, window),
        trace=trace,
        search={"seed": seed},
    )
    loader = ConfigLoader(locator, keeps_id=False) if locator else None
    start = starts.choose(PIPELINE_KIND_TRACE, config, loader, resume)
    ports = runs.web_ports(web, port)
    takes_stdin = None if loader or resume else config.command
    run_trace(start, takes_stdin, (state, redis, as_json), ports, report or [], output, model)


app.command()(analysis.select)
app.command()(analysis.model)


@app.command()
def check(
    model: Annotated[Path, typer.Argument(help="The old release's model file.")],
    command: Command = None,
    traces: Annotated[
        Texts, option("--traces", "TRACES", "In place of a command: a CSV file or a pipeline's id.")
    ] = None,
    input_texts: trace_options.Inputs = None,
    inputs: trace_options.InputsFile = None,
    repeats: trace_options.Repeats = None,
    margin: Annotated[
        str | None, option("--margin", "N%", "The slowing that doesn't matter. Default: 5%.")
    ] = None,
    package: trace_options.Packages = None,
    output: trace_options.Output = None,
    load: server.Load = None,
    ready: server.Ready = None,
    server_port: server.ServerPort = None,
    ready_timeout: server.ReadyTimeout = None,
    max_warmup: server.MaxWarmup = None,
    window: server.Window = None,
    prepare: runs.Prepare = None,
    ok_status: runs.OkStatus = None,
    stdin: runs.Stdin = None,
    jvm: runs.Jvm = None,
    deadline: trace_options.Deadline = None,
    start_timeout: runs.StartTimeout = None,
    seed: runs.Seed = None,
    web: runs.Web = False,
    port: PortOption = None,
    report: Reports = None,
    state: StateOption = DEFAULT_STATE,
    redis: RedisOption = None,
    allow_inconclusive: InconclusiveOption = False,
    as_json: JsonOption = False,
) -> None:
    """Test a new release against an old one's model, and rank the methods at fault.

    With no inputs it runs the model's. The exit status is 3 for a regression, and 4 if it is
    inconclusive.
    """
    from groningen.cli.commands.trace import files
    from groningen.cli.commands.trace.run import check_stored, run_trace
    from groningen.cli.options import parsing as option_texts
    from groningen.cli.running import starts

    old, allowed = files.load_model(model), trace_options.share("--margin", margin)
    if bool(traces) == bool(command):
        raise InputError("name the new release's command after --, or else its --traces")
    if traces:
        run_options = (
            input_texts,
            inputs,
            repeats,
            package,
            output,
            *(prepare, ok_status, stdin),
            jvm,
            deadline,
            start_timeout,
            seed,
        )
        server_options = (load, ready, server_port, ready_timeout, max_warmup, window)
        if any((*run_options, *server_options, report, web, port)):
            raise InputError(
                "--traces runs nothing, so it takes only --margin, --allow-inconclusive and --json"
            )
        check_stored(
            old, files.load_runs(traces, state, redis), allowed, as_json, allow_inconclusive
        )
        return
    config = option_texts.build(
        **runs.driver_sections(
            None,
            command,
            jvm,
            deadline,
            start_timeout,
            None,
            runs.work_fields(prepare, None, ok_status, stdin),
        ),
        server=server.section(load, ready, server_port, ready_timeout, max_warmup, window),
        trace={
            "inputs": trace_options.inputs_of(input_texts, inputs),
            "repeat_count": repeats,
            "packages": package,
            "margin": allowed,
        },
        search={"seed": seed},
    )
    ports = runs.web_ports(web, port)
    start = starts.create(config, old)
    shared = (state, redis, as_json)
    run_trace(start, config.command, shared, ports, report or [], output, None, allow_inconclusive)
