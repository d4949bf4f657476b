"""Gives a configuration that was read with masks its secrets back."""

from groningen.config.groups import resolve
from groningen.masking import known
from groningen.masking.restoring import with_secrets
from groningen.services.console.control.permission import permitted
from groningen.store import Store
from groningen.v1.config_pb2 import PipelineConfig
from groningen.v1.pipeline_pb2 import Pipeline


async def with_secrets_of(store: Store, pipeline_id: str, given: PipelineConfig) -> PipelineConfig:
    """Take them from a pipeline that the caller may use, if one is named. Raises ConfigError."""
    if not pipeline_id:
        return given
    pipeline, names = await permitted(store, pipeline_id), [each.name for each in resolve(given)]
    # A confirmation has only one of the pipeline's groups, whose twin may have another password.
    own = [each.config for each in pipeline.groups if [each.name] == names and each.cluster]
    is_of_one_group = own and len(pipeline.groups) > 1
    return with_secrets(given, own[0] if is_of_one_group else pipeline.config)


def supply_secrets(exported: Pipeline, given: PipelineConfig) -> None:
    """Put a configuration's secrets into an exported pipeline. Raises ConfigError."""
    known.learn(given)
    exported.config.CopyFrom(with_secrets(exported.config, given))
    snapshots = {each.name: each.config for each in resolve(given)}
    for group in exported.groups:
        group.config.CopyFrom(with_secrets(group.config, snapshots.get(group.name, given)))
