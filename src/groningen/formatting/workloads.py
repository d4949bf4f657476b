"""Formats a change to a Kubernetes workload as a command, a patch file or a saving."""

import json
import shlex

import yaml

from groningen.containers.resources import quantities
from groningen.containers.workloads import WorkloadName
from groningen.messages import enum_word
from groningen.quantities import count
from groningen.sizes import megabytes
from groningen.v1.container_pb2 import PatchType, WorkloadChange


def kubectl_command(change: WorkloadChange) -> str:
    workload = WorkloadName.parse(change.workload)
    context = ["--context", change.context] if change.context else []
    kind = enum_word(PatchType, change.patch_type)
    target = ["-n", workload.namespace, "patch", workload.kind.lower(), workload.name]
    return shlex.join(["kubectl", *context, *target, "--type", kind, "--patch", change.patch])


def patch_file(change: WorkloadChange) -> str:
    return yaml.safe_dump(json.loads(change.patch), sort_keys=False, width=10_000).rstrip()


def format_saving(change: WorkloadChange) -> str:
    """Return sentences on the container's new resources and their cost, or "" if none change."""
    before, after = quantities(change.before), quantities(change.after)
    steps = [
        f"{'CPU' if resource == 'cpu' else resource} {side[:-1]} {before[side, resource]} to {new}"
        for (side, resource), new in after.items()
        if new != before[side, resource]
    ]
    if not steps:
        return ""
    amounts = [
        (change.saved_cpu_cores, f"{abs(change.saved_cpu_cores):,.2f} cores"),
        (change.saved_memory_bytes, megabytes(abs(change.saved_memory_bytes))),
    ]
    totals = [f"{words} {'less' if saved > 0 else 'more'}" for saved, words in amounts if saved]
    text = f"The container changes too: {', '.join(steps)}."
    if totals:
        text += f" With {count(change.replica_count, 'replica')} it requests {' and '.join(totals)}"
        if change.HasField("monthly_saving"):
            money = f"{abs(change.monthly_saving):,.2f} {change.currency}".rstrip()
            text += f", which {'saves' if change.monthly_saving >= 0 else 'costs'} {money} a month"
        text += "."
    return text
