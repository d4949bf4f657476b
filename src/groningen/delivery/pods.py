"""A candidate as a change to its workload."""

import json
from typing import Any

from groningen.containers.resources import changed, cost_of, cpu_request, memory_request, quantities
from groningen.containers.workloads import WorkloadName
from groningen.jvm.options import STRONGEST_OPTIONS
from groningen.v1.config_pb2 import KubernetesConfig
from groningen.v1.container_pb2 import (
    PATCH_TYPE_JSON,
    PATCH_TYPE_STRATEGIC,
    ContainerProfile,
    WorkloadChange,
)
from groningen.v1.jvm_pb2 import ExperimentArgs


def change_of(
    container: ContainerProfile, args: ExperimentArgs, config: KubernetesConfig
) -> WorkloadChange:
    before, after = container.resources, changed(container.resources, args.resources)
    is_renaming, count = container.HasField("options_index"), container.replica_count
    value = " ".join([container.options_prefix, *args.flags]).strip()
    write = _operations if is_renaming else _strategic
    patch = write(container, {"name": STRONGEST_OPTIONS, "value": value}, args)
    saving = count * (cost_of(before, config.prices) - cost_of(after, config.prices))
    has_prices = config.prices.core_month or config.prices.gibibyte_month
    return WorkloadChange(
        workload=container.workload,
        context=config.context,
        patch=json.dumps(patch, separators=(",", ":")),
        patch_type=PATCH_TYPE_JSON if is_renaming else PATCH_TYPE_STRATEGIC,
        before=before,
        after=after,
        replica_count=count,
        saved_cpu_cores=count * (cpu_request(before) - cpu_request(after)) / 1000,
        saved_memory_bytes=count * (memory_request(before) - memory_request(after)),
        monthly_saving=saving if has_prices else None,
        currency=config.prices.currency,
    )


def _strategic(container: ContainerProfile, entry: dict[str, str], args: ExperimentArgs) -> Any:
    workload = WorkloadName.parse(container.workload)
    fields: dict[str, Any] = {"name": container.name, "env": [entry]}
    for (side, resource), quantity in quantities(args.resources).items():
        fields.setdefault("resources", {}).setdefault(side, {})[resource] = quantity
    return {
        "apiVersion": "apps/v1",
        "kind": workload.kind,
        "metadata": {"name": workload.name},
        "spec": {"template": {"spec": {"containers": [fields]}}},
    }


def _operations(container: ContainerProfile, entry: dict[str, str], args: ExperimentArgs) -> Any:
    """They go by position, so they first test that nothing has moved."""
    path = f"/spec/template/spec/containers/{container.index}"
    name = f"{path}/env/{container.options_index}/name"
    steps = [
        ("test", f"{path}/name", container.name),
        ("test", name, STRONGEST_OPTIONS),
        ("replace", name, container.options_new_name),
        # Right behind it, as later entries may refer to it.
        ("add", f"{path}/env/{container.options_index + 1}", entry),
        *(
            ("add", f"{path}/resources/{side}/{resource}", quantity)
            for (side, resource), quantity in quantities(args.resources).items()
        ),
    ]
    return [dict(zip(("op", "path", "value"), step, strict=True)) for step in steps]
