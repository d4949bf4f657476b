"""Reads the report of hey."""

import re

from groningen.scoring.metrics import ERROR_RATE, ERROR_SHARE, REQUEST_RATE
from groningen.services.executor.server.metrics.json_values import Document
from groningen.services.executor.server.metrics.load_tools import tool
from groningen.v1.replies_pb2 import Replies

# hey counts every response, but keeps the status and the time of only this many.
_MAX_RESPONSES = 1_000_000


def _read(text: str, document: Document | None) -> tool.Report | None:
    report = text.rpartition("Summary:\n")[2]
    totals = tool.find_numbers(
        rf"Total:\s+({tool.NUMBER}) secs[\s\S]*?Requests/sec:\s+({tool.NUMBER})", report
    )
    if not totals or "Status code distribution:" not in report:
        return None
    # Its rate counts the requests that got no response too.
    seconds, rate = totals
    answers, _, failures = report.partition("Error distribution:")
    listed = re.findall(r"^ *\[(\d{3})\]\s+(\d+) responses", answers, re.MULTILINE)
    statuses = {int(status): int(count) for status, count in listed}
    responses = sum(statuses.values())
    bad = sum(count for status, count in statuses.items() if status >= 400)
    unanswered = sum(map(int, re.findall(r"^ *\[(\d+)\]\s", failures, re.MULTILINE)))
    answered = float(responses)
    if responses >= _MAX_RESPONSES:
        answered = max(answered, rate * seconds - unanswered)
    if not answered + unanswered:
        return {REQUEST_RATE: 0.0, ERROR_RATE: 0.0}, Replies()
    share = (unanswered + (answered * bad / responses if bad else 0)) / (unanswered + answered)
    replies = tool.replies_of(
        answered, sum(tool.find_numbers(r"Total data:\s+(\d+) bytes", report)), unanswered
    )
    replies.status_counts.update(statuses)
    # It prints no p99 of fewer than 100 responses, where that is the slowest.
    p99 = tool.find_numbers(rf"^ *99%+ in ({tool.NUMBER}) secs", report)
    p99 = p99 or tool.find_numbers(rf"Slowest:\s+({tool.NUMBER}) secs", report)
    values = {REQUEST_RATE: rate, ERROR_RATE: rate * share, ERROR_SHARE: share}
    return values | tool.latency_value(p99[0] if p99 else None), replies


TOOL = tool.LoadTool(_read, continuous_programs=("hey",))
