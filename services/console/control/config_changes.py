"""Checks edits to a pipeline: its trials must stay comparable, and its flags must suit its JVMs."""

import functools

from groningen.config import ranges
from groningen.config.checks.pipeline import check_config
from groningen.config.checks.violations import Violations
from groningen.config.defaults import with_defaults
from groningen.config.drivers import all_drivers
from groningen.config.groups import SECTIONS, resolve
from groningen.config.limits import LAST
from groningen.errors import ConfigError, InputError, Violation
from groningen.rpc.service_context import ServiceContext
from groningen.rpc.services import GENERATOR
from groningen.v1.config_pb2 import PipelineConfig
from groningen.v1.generator_pb2 import BuildSearchSpaceRequest
from groningen.v1.pipeline_pb2 import AddedCandidate, Pipeline

_FIXED = (
    *(each for each in ranges.paths(changeable=False) if each.split(".")[0] not in SECTIONS),
    "id",
    "comparison",
    "trace",
    "sync.mode",
    "scoring.classic",
    "scoring.latency_metric",
    "scoring.throughput_metric",
    "scoring.footprint_metric",
    "scoring.cpu_metric",
    "search_space.parameters",
    "search.seed",
    "search.algorithm",
    "search.warm_start_pipeline_id",
    "search.confirm_only_block_count",
)
# The fields of a group's own sections that may change, as they don't affect what a trial measures.
_CHANGEABLE = {
    *ranges.paths(changeable=True),
    *(f"{each.name}.{field}" for each in all_drivers() for field in each.changeable_fields),
    "placement.constraints",
    "placement.any_hardware",
}
_REFUSAL = "this can't be changed; delete the pipeline and create it anew"


def updated(stored: PipelineConfig, given: PipelineConfig) -> PipelineConfig:
    """Return the new configuration with its defaults. Raises ConfigError for a forbidden change."""
    config = PipelineConfig(id=stored.id, user=stored.user)
    config.search.seed = stored.search.seed
    config.MergeFrom(given)
    if config.search.warm_start_pipeline_id == LAST:
        config.search.warm_start_pipeline_id = stored.search.warm_start_pipeline_id
    if stored.HasField("trace") and not stored.HasField("comparison"):
        # A trace check copied these from its model, so an update may leave them out.
        config.trace.inputs[:] = config.trace.inputs[:] or stored.trace.inputs
        config.trace.tracings[:] = config.trace.tracings[:] or stored.trace.tracings
        config.trace.repeat_count = config.trace.repeat_count or stored.trace.repeat_count
        if most := config.trace.max_repeat_count or stored.trace.max_repeat_count:
            config.trace.max_repeat_count = most
    config = with_defaults(config)
    check_config(config)

    found = Violations()
    for path in _FIXED:
        before, after = (functools.reduce(getattr, path.split("."), c) for c in (stored, config))
        if before != after:
            found.add(path, _REFUSAL)
    old_groups, new_groups = resolve(stored), resolve(config)
    if [each.name for each in old_groups] != [each.name for each in new_groups]:
        found.add("clusters", f"the list of groups: {_REFUSAL}")
        found.raise_any()
    for old, new in zip(old_groups, new_groups, strict=True):
        if old.config.user != new.config.user:
            found.add(f"{new.levels[-1][0]}user", _REFUSAL)
        for section in SECTIONS:
            was, now = getattr(old.config, section), getattr(new.config, section)
            for name in was.DESCRIPTOR.fields_by_name:
                is_changed = getattr(was, name) != getattr(now, name)
                if is_changed and f"{section}.{name}" not in _CHANGEABLE:
                    found.add(new.path_of(section, name), _REFUSAL)
    found.raise_any()
    return config


async def check_update(context: ServiceContext, pipeline: Pipeline) -> None:
    """Raise ConfigError if the updated pipeline's webhooks or flag rules can't be used."""
    context.webhooks.check(pipeline.config.webhooks)
    for index, group in enumerate(resolve(pipeline.config)):
        await _check_flags(context, pipeline, index, group.config, "search_space")


async def check_candidate(
    context: ServiceContext, pipeline: Pipeline, candidate: AddedCandidate
) -> None:
    """Raise ConfigError if the candidate's flags don't suit the JVM of a group that it is for."""
    for index, group in enumerate(resolve(pipeline.config)):
        if candidate.group in ("", group.name):
            group.config.search.candidates.add(flags=candidate.flags)
            await _check_flags(context, pipeline, index, group.config, "candidate.flags")


async def _check_flags(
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
