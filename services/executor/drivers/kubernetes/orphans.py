"""Removes the canaries that no trial is using."""

import contextlib
from collections.abc import Callable, Collection
from datetime import UTC, datetime, timedelta

from groningen.services.executor.drivers.kubernetes.api import Cluster, Json
from groningen.services.executor.drivers.kubernetes.manifest import CANARY_LABEL, EXPIRY_ANNOTATION
from groningen.services.executor.drivers.kubernetes.pod import delete_pod, pods_path

# Another executor's clock may differ from ours.
_SLACK = timedelta(minutes=1)
_MAX_WAIT_SECONDS = 5


async def sweep(
    cluster: Cluster, namespace: str, in_use: Collection[str], is_ours: Callable[[Json], bool]
) -> list[Json]:
    """Delete the unused canaries that are ours or have expired, and return ours that still exist.

    `is_ours` takes a pod's annotations. Raises ApiError.
    """
    path, left = pods_path(namespace), []
    # A pod that leaves `in_use` during the listing is being deleted by its trial.
    held = set(in_use)
    for pod in await cluster.items(path, _MAX_WAIT_SECONDS, labelSelector=CANARY_LABEL):
        metadata = pod["metadata"]
        annotations, name = metadata.get("annotations", {}), metadata["name"]
        is_unused = name not in held and name not in in_use
        is_orphan = is_unused and (
            is_ours(annotations) or is_long_past(annotations.get(EXPIRY_ANNOTATION, ""))
        )
        if is_orphan and "deletionTimestamp" not in metadata:
            await delete_pod(cluster, f"{path}/{name}", metadata["uid"], _MAX_WAIT_SECONDS)
        left += [pod] if is_ours(annotations) else []
    return left


def is_long_past(time: str) -> bool:
    with contextlib.suppress(ValueError, TypeError):
        return datetime.fromisoformat(time) + _SLACK < datetime.now(UTC)
    return False
