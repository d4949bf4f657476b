"""Reads the standard metrics and the replies from what a load command prints.

That is wrk, wrk2, hey, k6, or a script of the owner's that prints JSON.
"""

import re
from typing import NamedTuple

from groningen.scoring.metrics import ERROR_RATE, ERROR_SHARE, LATENCY, REQUEST_RATE
from groningen.services.executor.server.metrics.json_values import (
    Document,
    amount,
    last_object,
    reported_replies,
    standard_values,
)
from groningen.v1.replies_pb2 import Replies

_NUMBER = r"[0-9]+(?:\.[0-9]+)?"
_UNIT_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_UNIT = "|".join(_UNIT_SECONDS)
_TIME = rf"(?:{_NUMBER}(?:{_UNIT}))+"
_SIZE_PREFIXES = ("", "K", "M", "G", "T", "P")
_SIZE = rf"({_NUMBER}) ?([kKMGTP]?)B"
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
# hey counts every response, but keeps the status and the time of only this many.
_HEY_MAX_RESPONSES = 1_000_000

_Report = tuple[dict[str, float], Replies]


class Output(NamedTuple):
    values: dict[str, float]
    replies: Replies
    # The last JSON object, whichever tool printed the rest.
    document: Document | None


class _K6Totals(NamedTuple):
    request_count: float
    request_rate: float
    failed_share: float | None
    p99_seconds: float | None
    iteration_count: float
    dropped_count: float
    sent_bytes: float
    received_bytes: float | None


def read_load_output(output: str) -> Output:
    """Return the figures of the last report. Output that isn't recognised has none."""
    text = _COLOUR.sub("", output).replace("\r\n", "\n")
    document = last_object(text)
    report = _wrk(text) or _hey(text) or _k6(_k6_json(document)) or _k6(_k6_text(text))
    values, replies = report or (standard_values(document), Replies())
    return Output(values, reported_replies(document) or replies, document)


def _wrk(text: str) -> _Report | None:
    start, _, report = text.rpartition("Thread Stats")
    #   13953 requests in 1.10s, 1.73MB read
    totals = _find(rf"^ *([0-9]+) requests in ({_TIME}),", report)
    rate = _numbers(rf"^Requests/sec: +({_NUMBER})", report)
    if not totals or not rate:
        return None
    completed = int(totals[1])
    #   Socket errors: connect 0, read 3628, write 0, timeout 0
    sockets = _numbers(r"errors: connect (\d+), read (\d+), write (\d+), timeout (\d+)", report)
    broken, timeouts = sum(sockets[:3]), sum(sockets[3:])
    bad = int(sum(_numbers(r"Non-2xx or 3xx responses: (\d+)", report)))
    # For wrk a timeout is a late response. wrk2 also counts requests that are never answered.
    unanswered = broken + max(0, timeouts - completed)
    errors = broken + timeouts + bad
    # The printed length has only three digits.
    seconds = completed / rate[0] if rate[0] and completed else _seconds(totals[2])
    values = {REQUEST_RATE: rate[0], ERROR_RATE: errors / seconds if seconds else 0.0}
    if completed + unanswered:
        values[ERROR_SHARE] = min(errors / (completed + unanswered), 1.0)
    elif connections := re.findall(r"threads and (\d+) connections", start):
        # Each has sent a request, and has waited for the whole run.
        unanswered = int(connections[-1])
    replies = _replies(completed, _bytes(rf", {_SIZE} read", report, 1024), unanswered)
    replies.error_count = bad
    # wrk2 prints 99.000%, first as corrected for coordinated omission.
    p99 = _find(rf"^ *99(?:\.0+)?% +({_TIME})", report)
    return values | _latency(_seconds(p99[1]) if p99 else None), replies


def _hey(text: str) -> _Report | None:
    report = text.rpartition("Summary:\n")[2]
    totals = _numbers(rf"Total:\s+({_NUMBER}) secs[\s\S]*?Requests/sec:\s+({_NUMBER})", report)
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
    if responses >= _HEY_MAX_RESPONSES:
        answered = max(answered, rate * seconds - unanswered)
    if not answered + unanswered:
        return {REQUEST_RATE: 0.0, ERROR_RATE: 0.0}, Replies()
    share = (unanswered + (answered * bad / responses if bad else 0)) / (unanswered + answered)
    replies = _replies(answered, sum(_numbers(r"Total data:\s+(\d+) bytes", report)), unanswered)
    replies.status_counts.update(statuses)
    # It prints no p99 of fewer than 100 responses, where that is the slowest.
    p99 = _numbers(rf"^ *99%+ in ({_NUMBER}) secs", report)
    p99 = p99 or _numbers(rf"Slowest:\s+({_NUMBER}) secs", report)
    values = {REQUEST_RATE: rate, ERROR_RATE: rate * share, ERROR_SHARE: share}
    return values | _latency(p99[0] if p99 else None), replies


def _k6_text(text: str) -> _K6Totals:
    # From 1.0 on, each scenario's figures may follow those of the whole test.
    report = text.rpartition("TOTAL RESULTS")[2]
    count, rate = _numbers(rf"\bhttp_reqs\.*: +(\d+) +({_NUMBER})/s", report) or (0, 0)
    # Counts, since the percentage is cut at two decimals. A tick is a request that failed.
    failed = rf"\bhttp_req_failed\.*: +{_NUMBER}% +"
    share = None
    if counts := _numbers(rf"{failed}(\d+) +out of +(\d+)", report):
        share = counts[0] / max(counts[1], 1)
    elif counts := _numbers(rf"{failed}✓ +(\d+) +✗ +(\d+)", report):
        share = counts[0] / max(sum(counts), 1)
    durations = _find(r"\bhttp_req_duration\.*: .*", report)
    p99 = _find(rf"p\(99\)=({_TIME})", durations[0]) if durations else None
    return _K6Totals(
        request_count=count,
        request_rate=rate,
        failed_share=share,
        p99_seconds=_seconds(p99[1]) if p99 else None,
        iteration_count=sum(_numbers(r"\biterations\.*: +(\d+)", report)),
        dropped_count=sum(_numbers(r"\bdropped_iterations\.*: +(\d+)", report)),
        sent_bytes=_bytes(rf"\bdata_sent\.*: +{_SIZE}", report, 1000) or 0,
        received_bytes=_bytes(rf"\bdata_received\.*: +{_SIZE}", report, 1000),
    )


def _k6_json(document: Document | None) -> _K6Totals:
    def figure(metric: str, key: str) -> float | None:
        node: object = document
        for step in ("metrics", metric):
            node = node.get(step) if isinstance(node, dict) else None
        # handleSummary's data has a level that --summary-export lacks.
        node = node.get("values", node) if isinstance(node, dict) else None
        return amount(node.get(key)) if isinstance(node, dict) else None

    share = figure("http_req_failed", "rate")
    milliseconds = figure("http_req_duration", "p(99)")
    return _K6Totals(
        request_count=figure("http_reqs", "count") or 0,
        request_rate=figure("http_reqs", "rate") or 0,
        failed_share=figure("http_req_failed", "value") if share is None else share,
        p99_seconds=milliseconds and milliseconds / 1000,
        iteration_count=figure("iterations", "count") or 0,
        dropped_count=figure("dropped_iterations", "count") or 0,
        sent_bytes=figure("data_sent", "count") or 0,
        received_bytes=figure("data_received", "count"),
    )


def _k6(totals: _K6Totals) -> _Report | None:
    count, rate = totals.request_count, totals.request_rate
    if not count:
        # It counts a request only once that has ended.
        if totals.sent_bytes and not totals.iteration_count:
            return {REQUEST_RATE: 0.0}, Replies(unanswered_count=round(totals.dropped_count) + 1)
        return None
    # An iteration that was dropped would have sent as many requests as the others did.
    unsent = totals.dropped_count * max(1, count / (totals.iteration_count or count))
    values = {REQUEST_RATE: rate} | _latency(totals.p99_seconds)
    replies = _replies(count, totals.received_bytes, unsent)
    if totals.failed_share is not None or unsent:
        failed = count * (totals.failed_share or 0)
        values[ERROR_RATE] = (failed + unsent) * rate / count
        values[ERROR_SHARE] = (failed + unsent) / (count + unsent)
        replies.error_count = round(failed)
    return values, replies


def _replies(count: float, total_bytes: float | None, unanswered: float) -> Replies:
    mean = total_bytes / count if count and total_bytes is not None else None
    return Replies(count=round(count), mean_bytes=mean, unanswered_count=round(unanswered))


def _bytes(pattern: str, text: str, base: int) -> float | None:
    size = _find(pattern, text)
    return float(size[1]) * base ** _SIZE_PREFIXES.index(size[2].upper()) if size else None


def _latency(seconds: float | None) -> dict[str, float]:
    # Each tool prints 0 when nothing answered, which mustn't pass for fast.
    return {LATENCY: seconds} if seconds else {}


def _seconds(time: str) -> float:
    parts = re.findall(rf"({_NUMBER})({_UNIT})", time)
    return sum(float(number) * _UNIT_SECONDS[unit] for number, unit in parts)


def _find(pattern: str, text: str) -> re.Match[str] | None:
    return re.search(pattern, text, re.MULTILINE)


def _numbers(pattern: str, text: str) -> list[float]:
    found = _find(pattern, text)
    return [float(group) for group in found.groups()] if found else []
