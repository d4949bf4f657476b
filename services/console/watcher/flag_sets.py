"""Combines and compares lists of JVM flags, in which a later flag overrides an earlier one."""

from collections.abc import Iterable, Sequence

from groningen.hotspot.flags import (
    UNLOCK_DIAGNOSTIC,
    UNLOCK_EXPERIMENTAL,
    merged_settings,
    settings_of,
)


def overlay(*layers: Iterable[str]) -> list[str]:
    """Join lists of flags, leaving out each flag that a later one overrides."""
    flags = [flag for layer in layers for flag in layer]
    kept = [
        flag
        for index, flag in enumerate(flags)
        if next(iter(settings_of(flag)), "") not in merged_settings(flags[index + 1 :])
    ]
    return sorted(kept, key=lambda flag: flag not in (UNLOCK_DIAGNOSTIC, UNLOCK_EXPERIMENTAL))


def includes(flags: Iterable[str], wanted: Sequence[str]) -> bool:
    """Return whether `wanted` isn't empty, and all its settings are in effect under `flags`."""
    return bool(wanted) and merged_settings(wanted).items() <= merged_settings(flags).items()


def are_equivalent(first: Iterable[str], second: Iterable[str]) -> bool:
    return merged_settings(first) == merged_settings(second)
