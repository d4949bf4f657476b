"""Reads flags as a JVM does, and checks that requested ones took effect."""

import math
import re
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from groningen.reasons import make_reason
from groningen.sizes import MIB, format_size, parse_size
from groningen.v1.reason_pb2 import Reason

CATALOGUE_DATA = tomllib.loads(Path(__file__).with_name("catalogue.toml").read_text())

HEAP = "MaxHeapSize"
INITIAL_HEAP = "InitialHeapSize"
SOFT_HEAP = "SoftMaxHeapSize"
NEW_SIZE = "NewSize"
MAX_NEW_SIZE = "MaxNewSize"
NEW_RATIO = "NewRatio"
MAX_PERCENTAGE = "MaxRAMPercentage"
MIN_PERCENTAGE = "MinRAMPercentage"
DIRECT_MEMORY = "MaxDirectMemorySize"
LAST_TIER = "TieredStopAtLevel"
UNLOCK_EXPERIMENTAL = "-XX:+UnlockExperimentalVMOptions"
UNLOCK_DIAGNOSTIC = "-XX:+UnlockDiagnosticVMOptions"
UNLOCKS = (UNLOCK_DIAGNOSTIC, UNLOCK_EXPERIMENTAL)
RENEW_ARCHIVE = "-XX:+AutoCreateSharedArchive"

# What each short form sets. A gene for the first name is written in the short form.
SHORT_FORMS = {
    "Xmx": (HEAP,),
    "Xms": (INITIAL_HEAP, "MinHeapSize"),
    "Xmn": (NEW_SIZE, MAX_NEW_SIZE),
}
_ALIASES = {"heap": HEAP} | {short: names[0] for short, names in SHORT_FORMS.items()}

_FLAG = re.compile(
    r"-(?P<short>Xm[xsn])(?P<size>[0-9]+[kmgtKMGT]?)"
    r"|-XX:(?P<sign>[+-])(?P<switch>\w+)"
    r"|-XX:(?P<name>\w+)=(?P<value>[\w.+-]+)",
    re.ASCII,
)
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+|[kmgtKMGT])?")
_TAKING_A_WORD = {name for name, entry in CATALOGUE_DATA.items() if entry["kind"] == "label"}
# A JVM rounds these, and all other heap and generation sizes, to its alignment.
_ROUNDED = {n for n, e in CATALOGUE_DATA.items() if e["kind"] == "size" and "scale" not in e}
_ALIGNMENT_BYTES = 4 * MIB
_ALIGNMENT_SHARE = 0.05


def full_name(name: str) -> str:
    """Return the -XX name of a flag that a person wrote as "Xmx", "-XX:NewRatio" or "heap"."""
    bare = name.strip().removeprefix("-").removeprefix("XX:")
    return _ALIASES.get(bare, bare)


def settings_of(flag: str) -> dict[str, str]:
    """Return the values that an -Xmx, -Xms, -Xmn or plain -XX argument sets, by -XX name."""
    match = _FLAG.fullmatch(flag)
    if match is None:
        return {}
    if match["short"]:
        return dict.fromkeys(SHORT_FORMS[match["short"]], match["size"])
    if match["sign"]:
        return {match["switch"]: "true" if match["sign"] == "+" else "false"}
    return {match["name"]: match["value"]}


def merged_settings(flags: Iterable[str]) -> dict[str, str]:
    """Return the values that the flags set, by -XX name. The last flag for a name wins."""
    return {name: value for flag in flags for name, value in settings_of(flag).items()}


def is_tuning_flag(argument: str) -> bool:
    """Return whether an argument is a size or -XX flag that is safe to store and to repeat.

    Other arguments can hold secrets, open ports or name files that a JVM overwrites.
    """
    return any(
        value in ("true", "false") or _NUMBER.fullmatch(value) or name in _TAKING_A_WORD
        for name, value in settings_of(argument).items()
    )


def first_mismatch(
    requested: Sequence[str], received: Sequence[str], effective: Mapping[str, str]
) -> Reason | None:
    """Return which requested flag isn't in effect and what overrode it, or None if all are."""
    for flag in requested:
        name, wanted = next(iter(settings_of(flag).items()))
        last = next((each for each in reversed(received) if name in settings_of(each)), flag)
        if not _same(settings_of(last)[name], wanted):
            return make_reason("FLAG_OVERRIDDEN", flag=flag, winner=last)
        if name not in effective:
            return make_reason("FLAG_IGNORED", flag=flag)
        if not _same(effective[name], wanted) and not _aligned(name, effective[name], wanted):
            value = parse_size(effective[name])
            shown = format_size(value) if value and value >= MIB else effective[name]
            return make_reason("FLAG_ADJUSTED", flag=flag, setting=f"{name}={shown}")
    return None


def _as_number(text: str) -> float | None:
    if not _NUMBER.fullmatch(text):
        return None
    return float(text) if "." in text else parse_size(text)


def _same(first: str, second: str) -> bool:
    a, b = _as_number(first), _as_number(second)
    return first == second if a is None or b is None else math.isclose(a, b, abs_tol=1e-6)


def _aligned(name: str, effective: str, wanted: str) -> bool:
    got, asked = parse_size(effective), parse_size(wanted)
    is_rounded = name in _ROUNDED or name.endswith(("HeapSize", "NewSize", "CodeCacheSize"))
    if not is_rounded or got is None or asked is None:
        return False
    return abs(got - asked) <= max(_ALIGNMENT_BYTES, _ALIGNMENT_SHARE * asked)


def overlay(*layers: Iterable[str]) -> list[str]:
    """Join lists of flags, dropping any that a later one overrides. Unlocking flags go first."""
    flags = [flag for layer in layers for flag in layer]
    kept = [
        flag
        for index, flag in enumerate(flags)
        if next(iter(settings_of(flag)), "") not in merged_settings(flags[index + 1 :])
    ]
    return sorted(kept, key=lambda flag: flag not in UNLOCKS)


def includes(flags: Iterable[str], wanted: Sequence[str]) -> bool:
    """Return whether `wanted` isn't empty, and all its settings are in effect under `flags`."""
    return bool(wanted) and merged_settings(wanted).items() <= merged_settings(flags).items()
