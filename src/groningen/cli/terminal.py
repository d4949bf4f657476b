"""Small things that commands need to write to a terminal."""

import re

_CONTROL = re.compile(r"\x1b\[[0-9;?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Without what a terminal would act on: a subject's output must stay text."""
    return _CONTROL.sub("", text)


def clock(seconds: float) -> str:
    """Such as "45 s", "3 min 20 s", "2 h 05 min" or "3 d 4 h"."""
    minutes, rest = divmod(max(0, round(seconds)), 60)
    if minutes >= 48 * 60:
        return f"{minutes // (24 * 60)} d {minutes // 60 % 24} h"
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60:02} min"
    return f"{minutes} min {rest:02} s" if minutes else f"{rest} s"
