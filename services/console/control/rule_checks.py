"""Checks changed flag rules and added candidates against the JVMs that a pipeline has probed."""

from groningen.config.groups import resolve
from groningen.errors import ConfigError, InputError, Violation
from groningen.rpc.service_context import ServiceContext
from groningen.rpc.services import GENERATOR
from groningen.v1.config_pb2 import PipelineConfig
from groningen.v1.generator_pb2 import BuildSearchSpaceRequest
from groningen.v1.pipeline_pb2 import AddedCandidate, Pipeline


async def check_update(context: ServiceContext, pipeline: Pipeline) -> None:
    """Raise ConfigError if the updated pipeline's webhooks or flag rules can't be used."""
    context.webhooks.check(pipeline.config.webhooks)
    for index, group in enumerate(resolve(pipeline.config)):
        await _check(context, pipeline, index, group.config, "search_space")


async def check_candidate(
    context: ServiceContext, pipeline: Pipeline, candidate: AddedCandidate
) -> None:
    """Raise ConfigError if the candidate's flags don't suit the JVM of a group that it is for."""
    for index, group in enumerate(resolve(pipeline.config)):
        if candidate.group in ("", group.name):
            group.config.search.candidates.add(flags=candidate.flags)
            await _check(context, pipeline, index, group.config, "candidate.flags")


async def _check(
    context: ServiceContext, pipeline: Pipeline, index: int, config: PipelineConfig, field: str
) -> None:
    profile = (await context.store.groups.load(pipeline, index)).profile
    if profile is None or pipeline.groups[index].HasField("verdict"):
        return
    request = BuildSearchSpaceRequest(config=config, profile=profile)
    try:
        await context.peers.call(GENERATOR, lambda stub: stub.BuildSearchSpace, request)
    except InputError as error:
        where = f"in {pipeline.groups[index].name}, " if len(pipeline.groups) > 1 else ""
        raise ConfigError([Violation(field, f"{where}{error}")]) from None
