"""Reads the report of wrk or wrk2."""

import re

from groningen.scoring.metrics import ERROR_RATE, ERROR_SHARE, REQUEST_RATE
from groningen.services.executor.server.metrics.json_values import Document
from groningen.services.executor.server.metrics.load_tools import tool


def _read(text: str, document: Document | None) -> tool.Report | None:
    start, _, report = text.rpartition("Thread Stats")
    #   13953 requests in 1.10s, 1.73MB read
    totals = tool.find(rf"^ *([0-9]+) requests in ({tool.TIME}),", report)
    rate = tool.find_numbers(rf"^Requests/sec: +({tool.NUMBER})", report)
    if not totals or not rate:
        return None
    completed = int(totals[1])
    #   Socket errors: connect 0, read 3628, write 0, timeout 0
    sockets = tool.find_numbers(
        r"errors: connect (\d+), read (\d+), write (\d+), timeout (\d+)", report
    )
    broken, timeouts = sum(sockets[:3]), sum(sockets[3:])
    bad = int(sum(tool.find_numbers(r"Non-2xx or 3xx responses: (\d+)", report)))
    # For wrk a timeout is a late response. wrk2 also counts requests that are never answered.
    unanswered = broken + max(0, timeouts - completed)
    errors = broken + timeouts + bad
    # The printed length has only three digits.
    seconds = completed / rate[0] if rate[0] and completed else tool.parse_seconds(totals[2])
    values = {REQUEST_RATE: rate[0], ERROR_RATE: errors / seconds if seconds else 0.0}
    if completed + unanswered:
        values[ERROR_SHARE] = min(errors / (completed + unanswered), 1.0)
    elif connections := re.findall(r"threads and (\d+) connections", start):
        # Each has sent a request, and has waited for the whole run.
        unanswered = int(connections[-1])
    replies = tool.replies_of(
        completed, tool.find_bytes(rf", {tool.SIZE} read", report, 1024), unanswered
    )
    replies.error_count = bad
    # wrk2 prints 99.000%, first as corrected for coordinated omission.
    p99 = tool.find(rf"^ *99(?:\.0+)?% +({tool.TIME})", report)
    return values | tool.latency_value(tool.parse_seconds(p99[1]) if p99 else None), replies


TOOL = tool.LoadTool(_read, continuous_programs=("wrk", "wrk2"))
