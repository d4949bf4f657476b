import hashlib
from collections.abc import Mapping

# The id of the arm that has the owner's own settings.
BASELINE = "baseline"
# The name of the parameter that gives the JVM a class archive.
CLASS_ARCHIVE = "class_archive"

# A candidate's value for each parameter that it sets, by the parameter's name.
Settings = Mapping[str, int]


def arm_id(settings: Settings) -> str:
    """Return a hash of an arm's settings as its id. Ids are stored, so the hash must not change."""
    return hashlib.sha256(repr(sorted(settings.items())).encode()).hexdigest()[:10]
