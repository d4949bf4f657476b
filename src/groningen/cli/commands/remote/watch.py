"""`groningen watch`: standing orders that keep a service tuned."""

import itertools
import os
import sys
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from groningen.cli.commands.remote.connection import remote
from groningen.cli.commands.remote.pipeline_queries import LimitOption
from groningen.cli.options.common import JsonOption, option
from groningen.cli.options.server import arguments
from groningen.cli.views.terminal import printable
from groningen.errors import InputError

if TYPE_CHECKING:
    from groningen.client import Client
    from groningen.v1.watch_pb2 import Watch, WatchConfig

app = typer.Typer(help="Check each release of a service, and retune it.", no_args_is_help=True)

WatchArgument = Annotated[str, typer.Argument(metavar="WATCH", help="Its id.")]
FileArgument = Annotated[str, typer.Argument(metavar="FILE", help="YAML, JSON or protobuf.")]


@remote(app)
def create(
    client: "Client",
    file: FileArgument,
    request_id: Annotated[
        str, option("--request-id", "TEXT", "Repeating the command with it is no error.")
    ] = "",
    as_json: JsonOption = False,
) -> None:
    """Create a watch, and print its id. It tunes at once."""
    watch = client.create_watch(_read(file), request_id)
    if as_json:
        _report(watch, as_json)
    else:
        print(watch.id)


@remote(app, "list")
def list_(client: "Client", as_json: JsonOption = False) -> None:
    """List watches."""
    from groningen.cli.views.pipeline_tables import report
    from groningen.cli.views.watch_tables import watch_row

    report("watches", client.watches(), watch_row, as_json)


@remote(app)
def get(client: "Client", watch_id: WatchArgument, as_json: JsonOption = False) -> None:
    """Show its state, its last firing and its recommendation."""
    _report(client.get_watch(watch_id), as_json)


@remote(app)
def update(
    client: "Client", watch_id: WatchArgument, file: FileArgument, as_json: JsonOption = False
) -> None:
    """Replace its configuration, from the next firing on."""
    _report(client.update_watch(watch_id, _read(file)), as_json)


@remote(app)
def pause(client: "Client", watch_id: WatchArgument, as_json: JsonOption = False) -> None:
    """Begin no more firings."""
    _report(client.pause_watch(watch_id), as_json)


@remote(app)
def resume(client: "Client", watch_id: WatchArgument, as_json: JsonOption = False) -> None:
    """Go on, with one firing for all that it has missed."""
    _report(client.resume_watch(watch_id), as_json)


@remote(app)
def delete(client: "Client", watch_id: WatchArgument) -> None:
    """Remove it, and stop its running pipeline. Its pipelines stay."""
    client.delete_watch(watch_id)


@remote(app)
def release(
    client: "Client",
    watch_id: WatchArgument,
    name: Annotated[str, typer.Argument(help="An earlier release's name rolls back to it.")],
    command: Annotated[
        str, option("--command", "COMMAND", "Its command line, split without a shell.")
    ] = "",
    directory: Annotated[str, option("--directory", "DIR", "Its working directory.")] = "",
    java_home: Annotated[str, option("--jdk", "DIR", "Its JDK.")] = "",
    image: Annotated[str, option("--image", "IMAGE", "Its image, for a workload.")] = "",
    is_commit: Annotated[
        bool, typer.Option("--commit", help="Only check its traces against the last release's.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Tell it of a release. What is left out stays as it was."""
    from groningen.v1.watch_pb2 import Release

    args = arguments("--command", command or None)
    announced = Release(
        name=name,
        args=args,
        working_directory=directory and os.path.abspath(directory),  # noqa: PTH100
        java_home=java_home and os.path.abspath(java_home),  # noqa: PTH100
        image=image,
    )
    watch = client.announce_release(watch_id, announced, is_commit=is_commit)
    if as_json:
        _report(watch, as_json)
    elif is_commit:
        print(printable(f"Watch {watch.id} will check commit {name}."))
    else:
        print(printable(f"Watch {watch.id} is at release {watch.release.name}."))


@remote(app)
def history(
    client: "Client",
    watch_id: WatchArgument,
    limit: LimitOption = None,
    as_json: JsonOption = False,
) -> None:
    """List its firings, newest first."""
    from groningen.cli.views.pipeline_tables import report
    from groningen.cli.views.watch_tables import firing_row

    report("firings", itertools.islice(client.firings(watch_id), limit), firing_row, as_json)


@remote(app)
def flags(
    client: "Client",
    watch_id: WatchArgument,
    form: Annotated[
        Literal["args", "env", "patch"],
        option(
            "--format", "FORMAT", "args (the default) for `java @FILE`, env, or patch for kubectl."
        ),
    ] = "args",
    as_json: JsonOption = False,
) -> None:
    """Print its recommendation, for a script. A warning goes to standard error."""
    from groningen.cli.views.json_output import print_json
    from groningen.words.pasting import assignment

    found = client.get_recommendation(watch_id)
    if form == "patch" and not found.kubernetes_patch:
        raise InputError(f"{watch_id} is no Kubernetes workload, so it has no patch")
    if found.warning:
        print(printable(f"warning: {found.warning}"), file=sys.stderr)
    if as_json:
        print_json(found)
    elif form == "args":
        sys.stdout.write(found.argument_file)
    elif form == "env":
        print(assignment(found))
    else:
        print(found.kubernetes_patch)


def _read(locator: str) -> "WatchConfig":
    from groningen.config.sources import source_of
    from groningen.config.watches import load_watch

    source = source_of(locator)
    if source.refresh_seconds:
        raise InputError("a watch's file isn't refreshed; use `watch update`")
    return load_watch(source.read(), source.name)


def _report(watch: "Watch", as_json: bool) -> None:
    from groningen.cli.views.json_output import print_json
    from groningen.words.watches import watch_lines

    if as_json:
        print_json(watch)
    else:
        print(printable("\n".join(watch_lines(watch))))
