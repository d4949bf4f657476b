"""Writes an arm's flags and parameters as the settings of a framework."""

import re
from collections.abc import Mapping, Sequence

from groningen.delivery.launch import options_text
from groningen.frameworks.presets import Preset

_HEAP_FLAG = "-Xmx"
# These were fitted to the heap, the CPUs and the classes of the measured JVM. A worker has others.
_FITTED = re.compile(
    r"-Xm|HeapSize|NewSize|RegionSize|DirectMemory|RAM|Threads=|Count=|PreTouch|Archive|-Xlog"
)


def framework_settings(
    preset: Preset,
    present: Mapping[str, str],
    flags: Sequence[str],
    parameters: Mapping[str, str],
    instrumentation: Sequence[str] = (),
) -> dict[str, str]:
    """Return the settings that carry an arm. Flags follow the options in the `present` settings."""
    settings = {n: text for n, text in parameters.items() if n.startswith(preset.setting_prefix)}
    for flag in (each for each in flags if each.startswith(_HEAP_FLAG)):
        settings[preset.heap_setting] = flag.removeprefix(_HEAP_FLAG)
    own = [*instrumentation, *(each for each in flags if not each.startswith(_HEAP_FLAG))]
    shared = [each for each in flags if not _FITTED.search(each)]
    for name, added in (
        (preset.flags_setting, own),
        (preset.mode(present).worker_flags_setting, shared),
    ):
        if name and added:
            settings[name] = f"{present.get(name, '')} {options_text(added)}".strip()
    return settings
