"""Reads the CPU and memory utilization targets of a workload's horizontal autoscalers."""

from groningen.services.executor.drivers.kubernetes.api import Cluster, Json
from groningen.services.executor.drivers.kubernetes.workload import Workload
from groningen.v1.container_pb2 import UtilizationTargets

RESOURCE, GROUP = "horizontalpodautoscalers", "autoscaling"


async def read_targets(cluster: Cluster, workload: Workload) -> UtilizationTargets:
    """Fetch the workload's autoscalers, and return their lowest targets. Raises ApiError."""
    path = f"/apis/{GROUP}/v2/namespaces/{workload.name.namespace}/{RESOURCE}"
    return targets_in(await cluster.items(path), workload)


def targets_in(autoscalers: list[Json], workload: Workload) -> UtilizationTargets:
    """Return the lowest target for each resource of the JVM's container."""
    name, container = workload.name, workload.container["name"]
    metrics = [
        metric.get("resource") or metric.get("containerResource") or {}
        for spec in (each["spec"] for each in autoscalers)
        if (spec["scaleTargetRef"]["kind"], spec["scaleTargetRef"]["name"]) == name[1:]
        for metric in spec.get("metrics", [])
    ]

    def lowest(resource: str) -> int:
        found = (
            each["target"].get("averageUtilization")
            for each in metrics
            if (each.get("name"), each.get("container", container)) == (resource, container)
        )
        return min(filter(None, found), default=0)

    return UtilizationTargets(cpu_percent=lowest("cpu"), memory_percent=lowest("memory"))
