"""Builds a canary pod's manifest from its workload's template."""

import copy
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from groningen.containers.resources import quantities
from groningen.delivery.pods import PodForm, with_flags
from groningen.errors import InputError
from groningen.hotspot.flags import is_tuning_flag
from groningen.hotspot.options import text_without_tuning_flags
from groningen.services.executor.drivers.kubernetes.api import Json
from groningen.services.executor.drivers.kubernetes.labels import selects, unselected
from groningen.services.executor.drivers.kubernetes.scheduling import (
    allow_beside_workload,
    make_evictable,
    repelling_terms,
)
from groningen.services.executor.drivers.kubernetes.volumes import protect_volumes
from groningen.services.executor.drivers.kubernetes.workload import Workload
from groningen.v1.config_pb2 import PipelineConfig
from groningen.v1.container_pb2 import Resources

CANARY_LABEL = "groningen/canary"
EXECUTOR_ANNOTATION = "groningen/executor"
PIPELINE_ANNOTATION = "groningen/pipeline"
WORKLOAD_ANNOTATION = "groningen/workload"
SUBJECT_ANNOTATION = "groningen/subject"
EXPIRY_ANNOTATION = "groningen/expire-time"

# A ReplicaSet adopts only pods that have its hash. A StatefulSet goes by the pod's name.
_CONTROLLERS_LABELS = ("pod-template-hash", "controller-revision-hash")
_NAME_LENGTH = 40


@dataclass(frozen=True)
class CanarySpec:
    """The values that differ between the canary pods of one group."""

    executor: str
    subject_index: int
    options: Sequence[str]
    resources: Resources
    joins_traffic: bool
    # The pod's deadline, counted from when a node takes it.
    life_seconds: int
    drops_owner_flags: bool = False
    form: PodForm = PodForm()  # noqa: RUF009 - it is a tuple


def canary_manifest(workload: Workload, config: PipelineConfig, canary: CanarySpec) -> Json:
    """Return the manifest of a canary pod. Raises InputError if no safe one can be made."""
    template = copy.deepcopy(workload.spec["template"])
    spec = template["spec"]
    container = spec["containers"][workload.index]
    if canary.drops_owner_flags:
        _drop_tuning_flags(container)
    if canary.options:
        container.update(with_flags(container, canary.form, canary.options))
    for (side, resource), quantity in quantities(canary.resources).items():
        container.setdefault("resources", {}).setdefault(side, {})[resource] = quantity
    protect_volumes(spec, workload)
    if not canary.joins_traffic:
        allow_beside_workload(spec, workload)
    spec["activeDeadlineSeconds"] = canary.life_seconds
    # It must not push the workload's own pods off a node, nor take over their names.
    for field in ("priorityClassName", "priority", "preemptionPolicy", "hostname", "subdomain"):
        spec.pop(field, None)
    seconds = config.kubernetes.start_timeout.seconds + canary.life_seconds
    annotations = {
        EXECUTOR_ANNOTATION: canary.executor,
        PIPELINE_ANNOTATION: config.id,
        WORKLOAD_ANNOTATION: str(workload.name),
        SUBJECT_ANNOTATION: str(canary.subject_index),
        EXPIRY_ANNOTATION: (datetime.now(UTC) + timedelta(seconds=seconds)).isoformat(
            timespec="seconds"
        ),
    }
    stem = workload.name.name[:_NAME_LENGTH].rstrip(".-")
    metadata = {
        "name": f"{stem}-canary-{secrets.token_hex(4)}",
        "labels": _labels(workload, config, canary.joins_traffic),
        "annotations": template["metadata"].get("annotations", {}) | annotations,
    }
    make_evictable(metadata)
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def _drop_tuning_flags(container: Json) -> None:
    """Remove the owner's tuning flags from a container's command, arguments and variables."""
    for field in container.keys() & {"command", "args"}:
        kept = (each for each in container[field] if not is_tuning_flag(each))
        container[field] = list(map(text_without_tuning_flags, kept))
    for entry in container.get("env", []):
        if "value" in entry:
            entry["value"] = text_without_tuning_flags(entry["value"])


def _labels(workload: Workload, config: PipelineConfig, joins_traffic: bool) -> dict[str, str]:
    """Choose a canary's labels, keeping as many as possible since network policies use them too.

    Raises InputError if a disruption budget would count the canary.
    """
    added = dict(each.split("=", 1) for each in config.kubernetes.labels) | {CANARY_LABEL: "true"}
    labels = {k: v for k, v in workload.labels.items() if k not in _CONTROLLERS_LABELS}
    # Autoscalers use the workload's own selector, and its anti-affinity would keep a matching
    # canary off its pods' nodes.
    terms = repelling_terms(workload.spec["template"]["spec"], workload.labels)
    others = [workload.spec["selector"], *(each["labelSelector"] for each in terms)]
    others += workload.budgets.values()
    kept = (
        labels | added if joins_traffic else unselected(labels, added, workload.selectors, others)
    )
    for name, selector in workload.budgets.items():
        if selects(selector, kept):
            raise InputError(
                f"the PodDisruptionBudget {name} would count a canary as healthy, so a drain could "
                "evict too many of your own pods; add this to its selector's matchExpressions: "
                f"{{key: {CANARY_LABEL}, operator: DoesNotExist}}"
            )
    return kept
