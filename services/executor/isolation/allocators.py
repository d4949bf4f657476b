import contextlib
from collections.abc import Callable, Mapping

from groningen.allocation import Answer, Platform, TaskData
from groningen.errors import InputError
from groningen.processes.plugins import Plugin
from groningen.services.executor.isolation.cores import CoresAllocator

# Returns `object` because a plug-in's answer isn't checked yet. May raise PluginError.
Allocate = Callable[[Platform, Mapping[str, TaskData]], object]

CORES, NONE = "cores", "none"
# Kept short, since a trial can't start until the allocator has answered.
PLUGIN_SECONDS = 3.0


def open_allocator(name: str, resources: contextlib.ExitStack) -> Allocate:
    """Return the named allocator's function. Raises InputError if it is unknown or won't load."""
    if name == CORES:
        return CoresAllocator().allocate
    if name == NONE:
        return _allocate_nothing
    if ":" not in name:
        raise InputError(f"--allocator takes cores, none or FILE.py:CLASS, not {name!r}")
    plugin = Plugin(name, "allocate", PLUGIN_SECONDS)
    resources.callback(plugin.close)
    return plugin.call


def _allocate_nothing(platform: Platform, tasks_data: Mapping[str, TaskData]) -> Answer:
    return {}, [], []
