"""Adds flags to a workload's container, for a canary and for the verdict's patch alike.

They go on the `java` command line if the template shows it. Otherwise they go in _JAVA_OPTIONS,
which every JVM in the container reads: also jcmd, and a probe that is written in Java.
"""

import copy
import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from groningen.containers.resources import changed, cost_of, quantities, reserved
from groningen.containers.workloads import WorkloadName
from groningen.delivery.launch import flags_index, shows_all_options
from groningen.errors import InputError
from groningen.hotspot.flags import is_tuning_flag
from groningen.hotspot.options import STRONGEST_OPTIONS
from groningen.v1.config_pb2 import KubernetesConfig
from groningen.v1.container_pb2 import (
    PATCH_TYPE_JSON,
    PATCH_TYPE_STRATEGIC,
    ArgumentPlace,
    ContainerProfile,
    WorkloadChange,
)
from groningen.v1.jvm_pb2 import ExperimentArgs, JvmProfile

# The kubelet puts the value that the template has given the variable in place of this.
INHERITED = f"$({STRONGEST_OPTIONS})"
# The owner's entry gets this name, with more underscores if that is taken.
RENAMED = f"OWN{STRONGEST_OPTIONS}"


class PodForm(NamedTuple):
    on_command_line: bool = False
    # Whether _JAVA_OPTIONS has a value from the template, which must stay in front of the flags.
    inherits_options: bool = False


def form_of(container: ContainerProfile) -> PodForm:
    return PodForm(container.HasField("argument_place"), bool(container.options_prefix))


def reaches_other_jvms(profile: JvmProfile) -> bool:
    """Tell whether an answer's flags would go to every JVM that is started in a container."""
    return profile.HasField("container") and not form_of(profile.container).on_command_line


def shows_java_command(container: Mapping[str, Any]) -> bool:
    """Tell whether the template shows where the options of the container's `java` end."""
    words = _command_line(container)
    return shows_all_options(words) and "$(" not in words[flags_index(words)]


def place_in(container: Mapping[str, Any], form: PodForm) -> ContainerProfile:
    """Return a profile that says only where in the container flags go. Raises InputError."""
    if form.on_command_line:
        return ContainerProfile(argument_place=_argument_place(container))
    entries = container.get("env", [])
    found = [index for index, each in enumerate(entries) if each["name"] == STRONGEST_OPTIONS]
    if not found:
        return ContainerProfile(options_prefix=INHERITED * form.inherits_options)
    words = entries[found[-1]].get("value", "").split()
    is_harmless = all(word == INHERITED or is_tuning_flag(word) for word in words)
    if is_harmless and "valueFrom" not in entries[found[-1]]:
        return ContainerProfile(options_prefix=" ".join(words))
    name = RENAMED
    while any(each["name"] == name for each in entries):
        name += "_"
    prefix = f"$({name})" * form.inherits_options
    return ContainerProfile(options_prefix=prefix, options_index=found[-1], options_new_name=name)


def with_flags(container: Mapping[str, Any], form: PodForm, flags: Sequence[str]) -> dict[str, Any]:
    """Return the container as a patch with these flags would leave it. Raises InputError."""
    place, result = place_in(container, form), copy.deepcopy(dict(container))
    if form.on_command_line:
        index = place.argument_place.index
        result[place.argument_place.field][index:index] = flags
        return result
    entries = result.setdefault("env", [])
    own = [each for each in entries if each["name"] == STRONGEST_OPTIONS]
    if place.HasField("options_index"):
        own[-1]["name"] = place.options_new_name
        entries.insert(place.options_index + 1, _entry(place, flags))
    elif own:
        own[-1].update(_entry(place, flags))
    else:
        entries.insert(0, _entry(place, flags))
    return result


def change_of(
    container: ContainerProfile, args: ExperimentArgs, config: KubernetesConfig
) -> WorkloadChange:
    """Return the patch that applies a candidate to the workload, and the resources it saves."""
    before, after = container.resources, changed(container.resources, args.resources)
    count = container.replica_count
    patch = (_operations if is_by_position(container) else _strategic)(container, args)
    old, new = (reserved(each, container.least_requests) for each in (before, after))
    saving = count * (cost_of(old, config.prices) - cost_of(new, config.prices))
    has_prices = config.prices.core_month or config.prices.gibibyte_month
    return WorkloadChange(
        workload=container.workload,
        context=config.context,
        patch=json.dumps(patch, separators=(",", ":")),
        patch_type=PATCH_TYPE_JSON if is_by_position(container) else PATCH_TYPE_STRATEGIC,
        before=before,
        after=after,
        replica_count=count,
        saved_cpu_cores=count * (old.cpu_request_millicores - new.cpu_request_millicores) / 1000,
        saved_memory_bytes=count * (old.memory_request_bytes - new.memory_request_bytes),
        monthly_saving=saving if has_prices else None,
        currency=config.prices.currency,
    )


def is_by_position(container: ContainerProfile) -> bool:
    """Tell whether a JSON patch is needed, as a strategic one would repeat possible secrets."""
    return container.HasField("options_index") or container.HasField("argument_place")


def strategic_patch(workload: WorkloadName, container: Mapping[str, Any]) -> Any:
    """Return a strategic merge patch with these fields of one container."""
    return {
        "apiVersion": "apps/v1",
        "kind": workload.kind,
        "metadata": {"name": workload.name},
        "spec": {"template": {"spec": {"containers": [container]}}},
    }


def _command_line(container: Mapping[str, Any]) -> list[str]:
    return [*container.get("command", []), *container.get("args", [])]


def _argument_place(container: Mapping[str, Any]) -> ArgumentPlace:
    if not shows_java_command(container):
        raise InputError(f"the container {container['name']} no longer shows its `java` command")
    words, length = _command_line(container), len(container.get("command", []))
    index = flags_index(words)
    if index < length:
        return ArgumentPlace(field="command", index=index, word=words[index])
    return ArgumentPlace(field="args", index=index - length, word=words[index])


def _entry(place: ContainerProfile, flags: Sequence[str]) -> dict[str, str]:
    return {"name": STRONGEST_OPTIONS, "value": " ".join([place.options_prefix, *flags]).strip()}


def _strategic(container: ContainerProfile, args: ExperimentArgs) -> Any:
    fields: dict[str, Any] = {"name": container.name, "env": [_entry(container, args.flags)]}
    for (side, resource), quantity in quantities(args.resources).items():
        fields.setdefault("resources", {}).setdefault(side, {})[resource] = quantity
    return strategic_patch(WorkloadName.parse(container.workload), fields)


def _operations(container: ContainerProfile, args: ExperimentArgs) -> Any:
    """Return a JSON patch for the candidate, which first tests that its positions still hold."""
    path = f"/spec/template/spec/containers/{container.index}"
    steps: list[tuple[str, str, Any]] = [("test", f"{path}/name", container.name)]
    if container.HasField("argument_place"):
        place = container.argument_place
        words = f"{path}/{place.field}"
        steps.append(("test", f"{words}/{place.index}", place.word))
        steps += [("add", f"{words}/{at}", flag) for at, flag in enumerate(args.flags, place.index)]
    else:
        name = f"{path}/env/{container.options_index}/name"
        steps += [
            ("test", name, STRONGEST_OPTIONS),
            ("replace", name, container.options_new_name),
            # Right behind it, as later entries may refer to it.
            ("add", f"{path}/env/{container.options_index + 1}", _entry(container, args.flags)),
        ]
    for (side, resource), quantity in quantities(args.resources).items():
        steps.append(("add", f"{path}/resources/{side}/{resource}", quantity))
    return [dict(zip(("op", "path", "value"), step, strict=True)) for step in steps]
