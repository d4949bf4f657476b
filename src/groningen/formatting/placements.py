"""Formats the resources and constraints that a subject group asks of its hosts."""

from groningen import quantities
from groningen.quantities import size
from groningen.v1.fleet_pb2 import Constraint, PlacementConfig


def format_amounts(asked: PlacementConfig) -> list[str]:
    """Return the CPUs, memory and bandwidth that each trial needs, as a list of phrases."""
    cpus = asked.cpu_count
    amounts = [quantities.cpus(cpus) if cpus else "1 slot"]
    if asked.memory_bytes:
        amounts.append(size(asked.memory_bytes))
    if asked.network_megabits_per_second:
        amounts.append(f"{asked.network_megabits_per_second:,g} Mbit/s")
    return amounts


def format_placement(asked: PlacementConfig) -> str:
    clusters = ("any cluster" if each == "*" else each for each in asked.other_clusters)
    parts = [
        *format_amounts(asked),
        *map(format_constraint, asked.constraints),
        f"may move to {' or '.join(clusters)}" if asked.other_clusters else "",
        "any hardware" * asked.any_hardware,
    ]
    return ", ".join(filter(None, parts))


def format_constraint(constraint: Constraint) -> str:
    words = {
        "exclusive_host": "a host to itself",
        "attribute_equals": constraint.attribute_equals,
        "unique_attribute": f"its own {constraint.unique_attribute}",
        "balanced_attribute": f"an even spread over {constraint.balanced_attribute}",
    }
    return words.get(constraint.WhichOneof("rule") or "", "") + " if possible" * constraint.soft
