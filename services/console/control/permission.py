"""Whether the caller's token covers a pipeline."""

from groningen.rpc.access import current_caller, require_scope
from groningen.store import Store
from groningen.v1.pipeline_pb2 import Pipeline


def places_of(pipeline: Pipeline) -> list[tuple[str, str]]:
    return [(group.config.user, group.cluster) for group in pipeline.groups]


def require_access(pipeline: Pipeline) -> None:
    """Raises DeniedError."""
    require_scope(current_caller.get(), places_of(pipeline))


async def permitted(store: Store, pipeline_id: str) -> Pipeline:
    """Raises NotFoundError or DeniedError."""
    pipeline = await store.pipelines.get(pipeline_id)
    require_access(pipeline)
    return pipeline
