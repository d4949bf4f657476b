"""Reads the summary of k6, as text or as JSON."""

from typing import NamedTuple

from groningen.scoring.metrics import ERROR_RATE, ERROR_SHARE, REQUEST_RATE
from groningen.services.executor.server.metrics.json_values import Document, amount
from groningen.services.executor.server.metrics.load_tools import tool
from groningen.v1.replies_pb2 import Replies


class _Totals(NamedTuple):
    request_count: float
    request_rate: float
    failed_share: float | None
    p99_seconds: float | None
    iteration_count: float
    dropped_count: float
    sent_bytes: float
    received_bytes: float | None


def _read(text: str, document: Document | None) -> tool.Report | None:
    return _report(_json_totals(document)) or _report(_text_totals(text))


def _text_totals(text: str) -> _Totals:
    # From 1.0 on, each scenario's figures may follow those of the whole test.
    report = text.rpartition("TOTAL RESULTS")[2]
    count, rate = tool.find_numbers(rf"\bhttp_reqs\.*: +(\d+) +({tool.NUMBER})/s", report) or (0, 0)
    # Counts, since the percentage is cut at two decimals. A tick is a request that failed.
    failed = rf"\bhttp_req_failed\.*: +{tool.NUMBER}% +"
    share = None
    if counts := tool.find_numbers(rf"{failed}(\d+) +out of +(\d+)", report):
        share = counts[0] / max(counts[1], 1)
    elif counts := tool.find_numbers(rf"{failed}✓ +(\d+) +✗ +(\d+)", report):
        share = counts[0] / max(sum(counts), 1)
    durations = tool.find(r"\bhttp_req_duration\.*: .*", report)
    p99 = tool.find(rf"p\(99\)=({tool.TIME})", durations[0]) if durations else None
    return _Totals(
        request_count=count,
        request_rate=rate,
        failed_share=share,
        p99_seconds=tool.parse_seconds(p99[1]) if p99 else None,
        iteration_count=sum(tool.find_numbers(r"\biterations\.*: +(\d+)", report)),
        dropped_count=sum(tool.find_numbers(r"\bdropped_iterations\.*: +(\d+)", report)),
        sent_bytes=tool.find_bytes(rf"\bdata_sent\.*: +{tool.SIZE}", report, 1000) or 0,
        received_bytes=tool.find_bytes(rf"\bdata_received\.*: +{tool.SIZE}", report, 1000),
    )


def _json_totals(document: Document | None) -> _Totals:
    def figure(metric: str, key: str) -> float | None:
        node: object = document
        for step in ("metrics", metric):
            node = node.get(step) if isinstance(node, dict) else None
        # handleSummary's data has a level that --summary-export lacks.
        node = node.get("values", node) if isinstance(node, dict) else None
        return amount(node.get(key)) if isinstance(node, dict) else None

    share = figure("http_req_failed", "rate")
    milliseconds = figure("http_req_duration", "p(99)")
    return _Totals(
        request_count=figure("http_reqs", "count") or 0,
        request_rate=figure("http_reqs", "rate") or 0,
        failed_share=figure("http_req_failed", "value") if share is None else share,
        p99_seconds=milliseconds and milliseconds / 1000,
        iteration_count=figure("iterations", "count") or 0,
        dropped_count=figure("dropped_iterations", "count") or 0,
        sent_bytes=figure("data_sent", "count") or 0,
        received_bytes=figure("data_received", "count"),
    )


def _report(totals: _Totals) -> tool.Report | None:
    count, rate = totals.request_count, totals.request_rate
    if not count:
        # k6 counts a request only once it has ended.
        if totals.sent_bytes and not totals.iteration_count:
            return {REQUEST_RATE: 0.0}, Replies(unanswered_count=round(totals.dropped_count) + 1)
        return None
    # An iteration that was dropped would have sent as many requests as the others did.
    unsent = totals.dropped_count * max(1, count / (totals.iteration_count or count))
    values = {REQUEST_RATE: rate} | tool.latency_value(totals.p99_seconds)
    replies = tool.replies_of(count, totals.received_bytes, unsent)
    if totals.failed_share is not None or unsent:
        failed = count * (totals.failed_share or 0)
        values[ERROR_RATE] = (failed + unsent) * rate / count
        values[ERROR_SHARE] = (failed + unsent) / (count + unsent)
        replies.error_count = round(failed)
    return values, replies


TOOL = tool.LoadTool(_read, threshold_exit=(99, "thresholds on metrics"))
