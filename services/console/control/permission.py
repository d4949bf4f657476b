from groningen.config.groups import Resolved
from groningen.masking import known
from groningen.rpc.access import current_caller, require_scope
from groningen.store import Store
from groningen.v1.pipeline_pb2 import Pipeline, SubjectGroup


def users_and_clusters_of_group(group: SubjectGroup | Resolved) -> list[tuple[str, str]]:
    clusters = (group.cluster, *group.config.placement.other_clusters)
    return [(group.config.user, cluster) for cluster in clusters]


def users_and_clusters_of(pipeline: Pipeline) -> list[tuple[str, str]]:
    return [each for group in pipeline.groups for each in users_and_clusters_of_group(group)]


def require_access(pipeline: Pipeline) -> None:
    require_scope(current_caller.get(), users_and_clusters_of(pipeline))


async def load_permitted(store: Store, pipeline_id: str) -> Pipeline:
    """Load a pipeline that the caller may access. Raises NotFoundError or DeniedError."""
    pipeline = await store.pipelines.get(pipeline_id)
    require_access(pipeline)
    # Register its secrets for masking, since its trials and events may hold their bare values.
    known.learn(pipeline)
    return pipeline
