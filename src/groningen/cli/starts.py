"""The three ways in which `tune` comes by its pipeline: new, resumed, or confirming an old one."""

import functools
from collections.abc import Awaitable, Callable, Iterator
from pathlib import Path

from google.protobuf.message import Message

from groningen.client import AsyncClient
from groningen.config.checks import check_config
from groningen.config.confirming import confirmation_of
from groningen.config.defaults import with_defaults
from groningen.errors import InputError
from groningen.v1.config_pb2 import PipelineConfig, ScoringConfig
from groningen.v1.pipeline_pb2 import Pipeline

Start = Callable[[AsyncClient], Awaitable[Pipeline]]


_LAST = "last"


def choose(
    given: PipelineConfig, resume: bool, confirm: str | None, point: int | None, blocks: int | None
) -> Start:
    if resume and confirm:
        raise InputError("--resume and --confirm don't go together")
    if (blocks or point) and not confirm:
        raise InputError(f"{'--blocks' if blocks else '--point'} goes with --confirm")
    if resume:
        return functools.partial(_resume, given)
    if confirm:
        return functools.partial(_confirm, given, confirm, point, blocks)
    if not given.command.args:
        raise InputError("name the command to tune, as in: groningen tune -- java -jar app.jar")
    return create(given)


def create(given: PipelineConfig) -> Start:
    given.command.working_directory = str(Path.cwd())
    # The console checks too, but by then a state folder has been made.
    check_config(with_defaults(given))
    return functools.partial(_create, given)


async def _create(given: PipelineConfig, client: AsyncClient) -> Pipeline:
    if name := given.search.warm_start_pipeline_id:
        given.search.warm_start_pipeline_id = (await _find(name, client)).id
    return await client.create_pipeline(given)


async def _find(name: str, client: AsyncClient) -> Pipeline:
    if name != _LAST:
        return await client.get_pipeline(name)
    async for pipeline in client.pipelines():
        if pipeline.HasField("verdict"):
            return pipeline
    raise InputError("no pipeline has a verdict yet; is --state the folder that it was run with?")


async def _resume(given: PipelineConfig, client: AsyncClient) -> Pipeline:
    latest = await anext(client.pipelines(), None)
    if latest is None:
        raise InputError(
            "there is no pipeline to resume; is --state the folder that it was run with?"
        )
    if given.search.warm_start_pipeline_id == _LAST:
        given.search.ClearField("warm_start_pipeline_id")
    _refuse_changes("--resume", given, latest)
    return await client.resume_pipeline(latest.id)


async def _confirm(
    given: PipelineConfig, name: str, point: int | None, blocks: int | None, client: AsyncClient
) -> Pipeline:
    earlier = await _find(name, client)
    scoring = ScoringConfig()
    scoring.CopyFrom(given.scoring)
    given.ClearField("scoring")
    _refuse_changes("--confirm", given, earlier)
    return await client.create_pipeline(confirmation_of(earlier, scoring, point, blocks))


def _refuse_changes(option: str, given: PipelineConfig, stored: Pipeline) -> None:
    """The first command line may be repeated, in whole or in part."""
    if changed := next(_differences(given, stored.config), None):
        raise InputError(
            f"{option} uses the pipeline's own command and options, but {changed} differs"
        )


def _differences(given: Message, stored: Message) -> Iterator[str]:
    for field, value in given.ListFields():
        kept = getattr(stored, field.name)
        if field.is_repeated:
            same = list(value) == list(kept)[: len(value)] if field.message_type else value == kept
            yield from [] if same else [field.name]
        elif field.message_type and field.message_type.name.endswith("Config"):
            yield from (f"{field.name}.{name}" for name in _differences(value, kept))
        elif value != kept:
            yield field.name
