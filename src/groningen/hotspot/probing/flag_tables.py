"""Reads what -XX:+PrintFlagsFinal and -XX:+PrintFlagsRanges print."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from groningen.hotspot.collectors import OWNED_BY
from groningen.hotspot.flags import HEAP, is_tuning_flag
from groningen.v1.jvm_pb2 import JvmFlag, JvmProfile

#     uintx NewRatio       = 2        {product} {default}
#     uintx MaxHeapSize   := 6318718976     {product}        JDK 8 marks a change with ":="
_FLAG = re.compile(r"^ *(\w+) +(\w+) +(:?)= (.*?) *\{([^}\n]*)\}(?: \{([^}\n]*)\})?$", re.M)
#     uintx NewRatio       [ 0      ...      18446744073709551615 ]     {product} {default}
_RANGE = re.compile(r"^ *\w+ +(\w+) +\[ *(-?\d+) +\.\.\. +(-?\d+) *\]", re.M)
_INT64_MAX = (1 << 63) - 1


@dataclass(frozen=True)
class PrintedFlag:
    name: str
    type: str
    value: str
    category: str
    # Empty on JDK 8.
    origin: str
    is_default: bool


def read_flags(text: str) -> Iterator[PrintedFlag]:
    for type_name, name, changed, value, category, origin in _FLAG.findall(text):
        is_default = not changed and origin in ("", "default")
        yield PrintedFlag(name, type_name, value, category, origin, is_default)


def effective_flags(text: str, requested: Collection[str]) -> dict[str, str]:
    """Return the printed values of the requested, changed, heap and collector flags, by name."""
    wanted = {*requested, HEAP, *OWNED_BY}
    return {
        flag.name: flag.value
        for flag in read_flags(text)
        if flag.name in wanted or not (flag.is_default or flag.type.startswith("ccstr"))
    }


def describe(profile: JvmProfile, text: str) -> None:
    """Add the flags that -XX:+PrintFlagsFinal printed to the profile."""
    for flag in read_flags(text):
        # An owner's text, like a command to run on an error, may hold a secret.
        is_harmless = flag.is_default or is_tuning_flag(f"-XX:{flag.name}={flag.value}")
        profile.flags[flag.name].CopyFrom(
            JvmFlag(
                type=flag.type,
                value=flag.value * is_harmless,
                experimental="experimental" in flag.category,
                diagnostic="diagnostic" in flag.category,
            )
        )
    profile.unified_logging = "PrintGCTimeStamps" not in profile.flags


def read_ranges(text: str) -> dict[str, tuple[int, int]]:
    """Return the lowest and highest value of each flag that takes a whole number, by name."""
    return {
        name: (int(low), min(int(high), _INT64_MAX)) for name, low, high in _RANGE.findall(text)
    }
