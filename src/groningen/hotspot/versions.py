import re


def feature_release(version: str) -> int:
    """Return 17 for "17.0.15+6", 8 for "1.8.0_452", and 0 for what is no version."""
    return int(re.split(r"\D", version.removeprefix("1."))[0] or 0)
