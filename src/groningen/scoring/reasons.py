"""An invalid trial's reason in words."""

from groningen.v1.trial_pb2 import InvalidReason, Validity


def reason_words(validity: Validity) -> str:
    """Such as "out of memory"."""
    name = InvalidReason.Name(validity.reason).removeprefix("INVALID_REASON_")
    return name.lower().replace("_", " ")


def explain(validity: Validity) -> str:
    return f"{reason_words(validity)}: {validity.detail}"
