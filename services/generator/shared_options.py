"""Keeps out of a search the flags that would harm a container's other JVMs."""

from copy import deepcopy

from groningen.delivery.pods import barred_flags
from groningen.errors import InputError
from groningen.jvm.flags import INITIAL_HEAP, merged_settings, settings_of
from groningen.jvm.options import STRONGEST_OPTIONS
from groningen.services.generator.catalogue import CATALOGUE
from groningen.services.generator.ceiling import owners_heap
from groningen.v1.config_pb2 import RESOURCE_MEMORY, FlagRule, PipelineConfig
from groningen.v1.jvm_pb2 import JvmProfile


def without_barred_flags(config: PipelineConfig, profile: JvmProfile) -> PipelineConfig:
    """Return a configuration that keeps them as the owner has them. Raises InputError."""
    if not (barred := barred_flags(profile)):
        return config
    config = deepcopy(config)
    for each in (each for each in config.search.candidates if each.found_by_search):
        each.flags[:] = [flag for flag in each.flags if barred.isdisjoint(settings_of(flag))]
    rules = config.search_space.flags
    asked = [rule.name for rule in rules if not rule.keep]
    asked += merged_settings(flag for each in config.search.candidates for flag in each.flags)
    if RESOURCE_MEMORY in config.kubernetes.tuned_resources and _has_fixed_heap(profile):
        asked.append(INITIAL_HEAP)
    if name := next((each for each in asked if each in barred), ""):
        raise InputError(
            f"{name} would have to change, but flags reach the container {profile.container.name} "
            f"only through {STRONGEST_OPTIONS}, where jcmd and every other JVM would get it too; "
            "write its `java` command under `command` in the template, with your flags there"
        )
    unruled = (barred & CATALOGUE.keys()) - {rule.name for rule in rules}
    rules.extend(
        FlagRule(name=name, keep=True) for name in sorted(unruled) if name in profile.flags
    )
    return config


def _has_fixed_heap(profile: JvmProfile) -> bool:
    is_stated = INITIAL_HEAP in merged_settings(profile.owner_flags)
    return is_stated and int(profile.flags[INITIAL_HEAP].value) >= owners_heap(profile)
