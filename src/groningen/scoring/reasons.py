"""An invalid trial's reason in words."""

from groningen.v1 import trial_pb2 as pb
from groningen.v1.trial_pb2 import InvalidReason, Validity

# They say nothing of the trial's flags, so it is run again.
BLAMELESS = (
    pb.INVALID_REASON_LOST,
    pb.INVALID_REASON_IDLE,
    pb.INVALID_REASON_UNMEASURED,
    pb.INVALID_REASON_UNTRUSTED_LOG,
)


def reason_words(validity: Validity) -> str:
    """Such as "out of memory"."""
    name = InvalidReason.Name(validity.reason).removeprefix("INVALID_REASON_")
    return name.lower().replace("_", " ")


def explain(validity: Validity) -> str:
    return f"{reason_words(validity)}: {validity.detail}"
