"""Where a subject's new flags must go."""

from groningen.v1.jvm_pb2 import JvmProfile
from groningen.v1.verdict_pb2 import PLACEMENT_COMMAND_LINE, PLACEMENT_ENVIRONMENT, Placement


def placement(profile: JvmProfile) -> Placement.ValueType:
    if profile.other_jvm_count or profile.has_overriding_options:
        return PLACEMENT_ENVIRONMENT
    return PLACEMENT_COMMAND_LINE
