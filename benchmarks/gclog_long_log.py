"""Stretches a short recorded log into one long JVM run, for benchmarks."""

import datetime
import re
from pathlib import Path

RECORDED_LOGS = Path(__file__).parent.parent / "gclog_rs" / "tests" / "logs"

_CHANGING = re.compile(
    r"(?P<date>\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)"
    r"|(?P<uptime>(?<![\d.:])\d+(?=\.\d{3}(?:s\]|: )))"
    r"|(?P<id>(?<=GC\()\d+)"
)
_START_OR_EXIT = re.compile(r"gc,init|exit|\] Using G1|^(OpenJDK|Memory:|CommandLine)")


def write_long_log(recorded: Path, target: Path, min_bytes: int) -> int:
    """Repeat the log's body with advancing clocks and GC ids. Return the number of repeats."""
    text = recorded.read_text().split("\nHeap\n")[0]
    body = "".join(f"{line}\n" for line in text.splitlines() if not _START_OR_EXIT.search(line))
    fields: dict[tuple[str, str], int] = {}

    def to_field(match: re.Match[str]) -> str:
        return f"{{{fields.setdefault((str(match.lastgroup), match[0]), len(fields))}}}"

    template = _CHANGING.sub(to_field, body.replace("{", "{{").replace("}", "}}"))
    seconds = 1 + max(int(value) for kind, value in fields if kind == "uptime")
    ids = 1 + max((int(value) for kind, value in fields if kind == "id"), default=0)
    repeats = written = 0
    with target.open("w") as file:
        while written < min_bytes:
            values = (_shift(*field, repeats * seconds, repeats * ids) for field in fields)
            written += file.write(template.format(*values))
            repeats += 1
    return repeats


def _shift(kind: str, value: str, seconds: int, ids: int) -> str:
    if kind == "date":
        date = datetime.datetime.fromisoformat(value) + datetime.timedelta(seconds=seconds)
        return date.isoformat()
    return str(int(value) + (seconds if kind == "uptime" else ids))
