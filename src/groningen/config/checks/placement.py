"""Checks what a group asks of its hosts."""

import functools

from groningen.config.checks.violations import Violations
from groningen.config.drivers import driver_of
from groningen.config.groups import Resolved
from groningen.sizes import MIB

_MAX_RULES = 20
# Less leaves no room for a heap, beside what the search keeps free outside it.
_MIN_MEGABYTES = 96


def check_placement(group: Resolved, found: Violations) -> None:
    placement = group.config.placement
    at = functools.partial(group.path_of, "placement")
    if not driver_of(group.config).is_placed:
        for field, _ in placement.ListFields():
            found.add(at(field.name), "only a command's runs can be sized and placed")
        return
    if placement.cpu_count:
        found.between(at("cpu_count"), "a trial's CPUs", placement.cpu_count, 0.05, 4096)
    if placement.memory_bytes:
        megabytes = placement.memory_bytes / MIB
        found.between(
            at("memory_bytes"), "a trial's memory in MB", megabytes, _MIN_MEGABYTES, 1 << 24
        )
    for name in ("constraints", "other_clusters"):
        found.between(at(name), "their number", len(getattr(placement, name)), 0, _MAX_RULES)
    for index, rule in enumerate(placement.constraints):
        path, kind = f"{at('constraints')}[{index}]", rule.WhichOneof("rule")
        if not kind or not getattr(rule, kind):
            found.add(
                path,
                "a constraint needs exclusive_host, attribute_equals, unique_attribute or "
                "balanced_attribute",
            )
        elif kind == "attribute_equals" and not all(rule.attribute_equals.partition("=")):
            found.add(f"{path}.{kind}", f"NAME=VALUE is needed, not {rule.attribute_equals!r}")
