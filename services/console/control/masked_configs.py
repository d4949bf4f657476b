"""Restores the secrets of a configuration that a client read in masked form and sent back."""

from groningen.config.groups import resolve
from groningen.masking import known
from groningen.masking.restoring import with_secrets
from groningen.services.console.control.permission import load_permitted
from groningen.store import Store
from groningen.v1.config_pb2 import PipelineConfig
from groningen.v1.pipeline_pb2 import Pipeline


async def with_secrets_of(store: Store, pipeline_id: str, given: PipelineConfig) -> PipelineConfig:
    """Return `given` with its masks replaced by the named pipeline's secrets, if one is named."""
    if not pipeline_id:
        return given
    pipeline = await load_permitted(store, pipeline_id)
    names = [each.name for each in resolve(given)]
    # A confirmation copies one group, so use that group's secrets: others may have different ones.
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
