"""HotSpot's implementation of `Runtime`, which is the only way in to `hotspot.tuning`."""

from groningen.hotspot.tuning.building import build_space
from groningen.hotspot.tuning.descriptions import describe_jvm, describe_space, why_zgc_is_left_out
from groningen.hotspot.tuning.space import HotSpotSpace
from groningen.hotspot.tuning.writing import write_flags
from groningen.parameters.runtime import Runtime

HOTSPOT = Runtime(
    build_space, HotSpotSpace, write_flags, describe_jvm, describe_space, why_zgc_is_left_out
)
