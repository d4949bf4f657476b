"""Keeps a canary pod from having a higher priority than the workload's own pods."""

import contextlib

from groningen.services.executor.drivers.kubernetes.api import ApiError, Cluster, Json
from groningen.services.executor.drivers.kubernetes.pod import pods_path
from groningen.services.executor.drivers.kubernetes.workload import Workload


async def at_lowest_priority(cluster: Cluster, workload: Workload, pod: Json) -> Json:
    """Return the pod with the workload's priority class, if that is below the cluster's default."""
    if not (name := workload.spec["template"]["spec"].get("priorityClassName")):
        return pod

    async def priority_of(manifest: Json) -> int:
        path = pods_path(workload.name.namespace)
        return int((await cluster.call("POST", path, manifest, dryRun="All"))["spec"]["priority"])

    classed = pod | {"spec": pod["spec"] | {"priorityClassName": name}}
    # If the pod is refused, creating it will report why.
    with contextlib.suppress(ApiError):
        if await priority_of(classed) < await priority_of(pod):
            return classed
    return pod
