import re

_CONTROL = re.compile(r"\x1b\[[0-9;?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Remove escape sequences and control characters, which a subject's output may hold."""
    return _CONTROL.sub("", text)
