"""Lists of flags that follow, and so override, one another."""

from collections.abc import Iterable, Sequence

from groningen.hotspot.flags import (
    UNLOCK_DIAGNOSTIC,
    UNLOCK_EXPERIMENTAL,
    merged_settings,
    settings_of,
)


def overlay(*layers: Iterable[str]) -> list[str]:
    """They give the same JVM, with none that a later one overrides."""
    flags = [flag for layer in layers for flag in layer]
    kept = [
        flag
        for index, flag in enumerate(flags)
        if next(iter(settings_of(flag)), "") not in merged_settings(flags[index + 1 :])
    ]
    return sorted(kept, key=lambda flag: flag not in (UNLOCK_DIAGNOSTIC, UNLOCK_EXPERIMENTAL))


def holds(flags: Iterable[str], wanted: Sequence[str]) -> bool:
    """Whether all that are wanted are in force, if there are any."""
    return bool(wanted) and merged_settings(wanted).items() <= merged_settings(flags).items()


def are_alike(first: Iterable[str], second: Iterable[str]) -> bool:
    return merged_settings(first) == merged_settings(second)
