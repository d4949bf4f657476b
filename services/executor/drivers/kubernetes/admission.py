"""Checks that a cluster has given a canary pod the CPU and memory that we asked for."""

import math

from groningen.errors import MeasurementError
from groningen.services.executor.drivers.kubernetes.pod_state import PodState
from groningen.services.executor.drivers.kubernetes.workload import resources_of
from groningen.v1.container_pb2 import Resources

_ROUNDING = 0.02


def require_size(state: PodState, ordered: Resources) -> None:
    """Raise MeasurementError if the pod's resources differ from those ordered.

    Autopilot and vertical autoscalers rewrite them.
    """
    containers = state.pod.get("spec", {}).get("containers", [])
    for admitted in (resources_of(e) for e in containers if e["name"] == state.container_name):
        for field, asked in ordered.ListFields():
            if not math.isclose(given := getattr(admitted, field.name), asked, rel_tol=_ROUNDING):
                raise MeasurementError(
                    f"the cluster has changed its {field.name} from {asked:,} to {given:,}"
                )
