"""The three ways in which `tune` comes by its pipeline: new, resumed, or confirming an old one."""

import functools
from collections.abc import Awaitable, Callable, Iterator
from pathlib import Path

from google.protobuf.message import Message

from groningen.client import AsyncClient
from groningen.config.checks import check_config, min_trial_count
from groningen.config.defaults import with_defaults
from groningen.errors import InputError
from groningen.v1.config_pb2 import PipelineConfig
from groningen.v1.pipeline_pb2 import Pipeline

Start = Callable[[AsyncClient], Awaitable[Pipeline]]


def choose(given: PipelineConfig, resume: bool, confirm: str | None, blocks: int | None) -> Start:
    if resume and confirm:
        raise InputError("--resume and --confirm don't go together")
    if blocks is not None and not confirm:
        raise InputError("--blocks goes with --confirm")
    if resume:
        return functools.partial(_resume, given)
    if confirm:
        return functools.partial(_confirm, given, confirm, blocks)
    if not given.command.args:
        raise InputError("name the command to tune, as in: groningen tune -- java -jar app.jar")
    return create(given)


def create(given: PipelineConfig) -> Start:
    given.command.working_directory = str(Path.cwd())
    # The console checks too, but by then a state folder has been made.
    check_config(with_defaults(given))
    return lambda client: client.create_pipeline(given)


async def _resume(given: PipelineConfig, client: AsyncClient) -> Pipeline:
    latest = await anext(client.pipelines(), None)
    if latest is None:
        raise InputError(
            "there is no pipeline to resume; is --state the folder that it was run with?"
        )
    _refuse_changes("--resume", given, latest)
    return await client.resume_pipeline(latest.id)


async def _confirm(
    given: PipelineConfig, pipeline_id: str, blocks: int | None, client: AsyncClient
) -> Pipeline:
    earlier = await client.get_pipeline(pipeline_id)
    _refuse_changes("--confirm", given, earlier)
    verdict, config = earlier.verdict, earlier.config
    if not verdict.tested.candidate_flags:
        raise InputError(f"pipeline {pipeline_id} has no verdict on a candidate")
    config.ClearField("budget")
    config.search.ClearField("seed")
    config.search.ClearField("candidates")
    config.search.candidates.add(flags=verdict.tested.candidate_flags)
    block_count = blocks or verdict.deciding_block_count or verdict.planned_block_count
    config.search.confirm_only_block_count = block_count
    config.search_space.known_live_set_bytes = verdict.tested.live_set_bytes
    config.budget.max_trial_count = min_trial_count(config)
    return await client.create_pipeline(config)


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
