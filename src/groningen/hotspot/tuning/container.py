"""The genes of a container's size, and the requests and limits that they stand for."""

import math

from groningen.arms import Settings
from groningen.containers.resources import CPU_GENE, HEADROOM_GENE, cpu_request
from groningen.hotspot.flags import HEAP
from groningen.sizes import MIB
from groningen.v1.config_pb2 import RESOURCE_CPU, RESOURCE_MEMORY, KubernetesConfig
from groningen.v1.container_pb2 import Resources
from groningen.v1.generator_pb2 import BaselineUsage
from groningen.v1.jvm_pb2 import GENE_KIND_INTEGER, Gene, JvmProfile, SearchSpace

# On a node with room a lower request costs nothing, so no trial could find its floor.
_CPU_HEADROOM = 1.3
_CPU_STEP = 0.8
_MAX_CPU_STEPS = 14
_CPU_GRAIN = 10
# No trial is long enough to justify less.
_MEMORY_HEADROOMS = (15, 25, 40)
# A collector's own tables, as a share of the heap.
_TABLE_SHARE = 0.06
_MIN_OUTSIDE_HEAP = 48 * MIB
_MEMORY_GRAIN = 16 * MIB


def add_container_genes(
    space: SearchSpace, config: KubernetesConfig, profile: JvmProfile, usage: BaselineUsage
) -> None:
    if RESOURCE_CPU in config.tuned_resources:
        container = profile.container
        own, free = cpu_request(container.resources), cpu_request(container.least_requests)
        steps = (round(own * _CPU_STEP**n / _CPU_GRAIN) for n in range(1, _MAX_CPU_STEPS))
        room = _room(_CPU_HEADROOM, container.autoscaler_targets.cpu_percent)
        least = max(_CPU_GRAIN, 1000 * room * usage.cpu_load)
        requests = (max(each * _CPU_GRAIN, free) for each in steps)
        lower = {each for each in requests if least <= each < own}
        space.genes.append(_gene(CPU_GENE, sorted({*lower, own}), influence=1))
        space.genes[-1].baseline_value = own
    if RESOURCE_MEMORY in config.tuned_resources:
        space.genes.append(_gene(HEADROOM_GENE, list(_MEMORY_HEADROOMS), influence=0.5))
        # What was in use before a collection was resident, so the rest of the peak is a bound.
        outside = usage.peak_memory_bytes - usage.heap_used_bytes
        space.outside_heap_bytes = max(_MIN_OUTSIDE_HEAP, outside)


def _room(wanted: float, target_percent: int) -> float:
    """Return by what factor a request must exceed its use, so that no autoscaler adds replicas."""
    return max(wanted, 100 / target_percent) if target_percent else wanted


def _gene(name: str, values: list[int], influence: float) -> Gene:
    return Gene(
        name=name, kind=GENE_KIND_INTEGER, values=values, required=True, influence=influence
    )


def resources_for(settings: Settings, space: SearchSpace, profile: JvmProfile) -> Resources:
    """Only those that the owner has set change. A CPU limit keeps its ratio to the request."""
    own, new = profile.container.resources, Resources()
    if cpu := settings.get(CPU_GENE):
        new.cpu_request_millicores = own.cpu_request_millicores and cpu
        new.cpu_limit_millicores = math.ceil(own.cpu_limit_millicores * cpu / cpu_request(own))
    if headroom := settings.get(HEADROOM_GENE):
        needed = settings[HEAP] * (1 + _TABLE_SHARE) + space.outside_heap_bytes
        room = _room(1 + headroom / 100, profile.container.autoscaler_targets.memory_percent)
        size = math.ceil(needed * room / _MEMORY_GRAIN) * _MEMORY_GRAIN
        size = max(size, profile.container.least_requests.memory_request_bytes)
        new.memory_request_bytes = own.memory_request_bytes and size
        new.memory_limit_bytes = own.memory_limit_bytes and size
    return new
