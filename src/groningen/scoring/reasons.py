from groningen.messages import enum_word
from groningen.reasons import make_reason, reason_in
from groningen.v1 import trial_pb2 as pb
from groningen.v1.reason_pb2 import Reason
from groningen.v1.trial_pb2 import InvalidReason, Validity

# These reasons aren't the fault of the trial's flags, so the trial is run again.
BLAMELESS = (
    pb.INVALID_REASON_LOST,
    pb.INVALID_REASON_IDLE,
    pb.INVALID_REASON_UNMEASURED,
    pb.INVALID_REASON_UNTRUSTED_LOG,
)


def invalid_reason_name(validity: Validity) -> str:
    """Return the name of an invalid trial's reason, such as "out of memory"."""
    return enum_word(InvalidReason, validity.reason).replace("_", " ")


def why_invalid(validity: Validity) -> Reason:
    kind = enum_word(InvalidReason, validity.reason)
    return make_reason("INVALID", kind=kind, detail=reason_in(validity, "detail"))
