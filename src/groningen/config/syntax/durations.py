import re
from datetime import timedelta

EXAMPLES = "a time like 500ms, 90s, 20m or 1h30m"

_UNIT_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_PART = r"([0-9]{1,8}(?:\.[0-9]+)?)(ms|s|m|h|d)"


def parse_duration(text: str) -> timedelta | None:
    """Parse a duration like 1h30m, or return None if invalid. A bare number means seconds."""
    with_unit = text + "s" if re.fullmatch(r"[0-9.]+", text) else text
    if not re.fullmatch(f"(?:{_PART}){{1,5}}", with_unit):
        return None
    parts = re.findall(_PART, with_unit)
    return timedelta(seconds=sum(float(number) * _UNIT_SECONDS[unit] for number, unit in parts))
