"""Changes a canary pod so that it can be scheduled, and doesn't keep its node from scaling down."""

from collections.abc import Mapping

from groningen.services.executor.drivers.kubernetes.api import Json
from groningen.services.executor.drivers.kubernetes.labels import selects
from groningen.services.executor.drivers.kubernetes.workload import Workload

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
_HOLDING_ANNOTATIONS = ("karpenter.sh/do-not-disrupt", "karpenter.sh/do-not-evict")
_EVICTABLE = {"cluster-autoscaler.kubernetes.io/safe-to-evict": "true"}


def repelling_terms(pod_spec: Json, labels: Mapping[str, str]) -> list[Json]:
    """Return the anti-affinity terms that keep pods with these labels apart."""
    terms = pod_spec.get("affinity", {}).get("podAntiAffinity", {}).get(_REQUIRED, [])
    return [e for e in terms if "labelSelector" in e and selects(e["labelSelector"], labels)]


def allow_beside_workload(pod_spec: Json, workload: Workload) -> None:
    """Relax anti-affinity and drop host ports, so the pod can share a node with the workload's."""
    for term in repelling_terms(pod_spec, workload.labels):
        rules = pod_spec["affinity"]["podAntiAffinity"]
        rules[_REQUIRED].remove(term)
        rules.setdefault(_PREFERRED, []).append({"weight": 100, "podAffinityTerm": term})
    for container in (*pod_spec.get("initContainers", []), *pod_spec["containers"]):
        for port in container.get("ports", []):
            port.pop("hostPort", None)


def make_evictable(metadata: Json) -> None:
    """Let node autoscalers evict the pod, whatever the workload's own pods ask of them."""
    annotations = {
        k: v for k, v in metadata["annotations"].items() if k not in _HOLDING_ANNOTATIONS
    }
    metadata["annotations"] = annotations | _EVICTABLE
