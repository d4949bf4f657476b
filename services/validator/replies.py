"""Compares a server's replies in one trial with its replies in the baseline's trials."""

import math
import statistics
from collections.abc import Sequence
from http import HTTPStatus

from groningen.reasons import make_reason
from groningen.stats.paired import Differences
from groningen.v1.reason_pb2 import Reason
from groningen.v1.replies_pb2 import Replies
from groningen.v1.trial_pb2 import Window

# It takes two windows to see what is stable.
_MIN_BASELINE_COUNT = 2
_PREDICTION_TAIL = 0.005
# k6 prints two digits, which alone can put two equal sizes 10% apart.
_TOLERATED_SIZE_RATIO = 1.15
_STRAY_REPLY_COUNT = 3
_MAX_FAILED_SHARE = 0.9
# Cohen's h for a small effect: from no replies to 1% of them, or from 50% to 60%.
_TOLERATED_SHARE_EFFECT = 0.2
_STANDARD_ERRORS = 3


def reply_difference(baselines: Sequence[Window], window: Window) -> Reason | None:
    """Return how a trial's replies differ from the baseline's in status, errors or size, if so."""
    usual, replies = [each.replies for each in baselines if each.replies.count], window.replies
    if len(usual) < _MIN_BASELINE_COUNT or not replies.count:
        return None
    return (
        _status_difference(usual, replies)
        or _error_difference(usual, replies)
        or _size_difference(usual, replies)
    )


def _status_difference(usual: Sequence[Replies], replies: Replies) -> Reason | None:
    everyone = [each.status_counts for each in (*usual, replies)]
    rises = []
    for status in sorted(replies.status_counts):
        # Fewer failures leave more replies of every other status, which is no difference.
        totals = [
            sum(n for other, n in counts.items() if _is_failure(status) or not _is_failure(other))
            for counts in everyone
        ]
        if rise := _rise([counts.get(status, 0) for counts in everyone], totals):
            rises.append((status, *rise))
    if not rises:
        return None
    status, before, after = max(rises, key=lambda rise: rise[2] - rise[1])
    return make_reason("REPLY_STATUS_DIFFERS", status=status, share=after, usual_share=before)


def _error_difference(usual: Sequence[Replies], replies: Replies) -> Reason | None:
    everyone = [*usual, replies]
    totals = [each.count if each.HasField("error_count") else 0 for each in everyone]
    if not (rise := _rise([each.error_count for each in everyone], totals)):
        return None
    before, after = rise
    return make_reason("REPLY_ERRORS_DIFFER", share=after, usual_share=before)


def _rise(counts: Sequence[int], totals: Sequence[int]) -> tuple[float, float] | None:
    """Return the earlier mean of count/total and the last one, or None unless it clearly rose."""
    if not all(totals):
        return None
    shares = [min(count / total, 1) for count, total in zip(counts, totals, strict=True)]
    # On this scale the variance of a share of n replies is 1/n, whatever the share.
    *usual, found = (2 * math.asin(math.sqrt(share)) for share in shares)
    sampling = _STANDARD_ERRORS * math.sqrt(1 / totals[-1] + 1 / sum(totals[:-1]))
    allowed = _TOLERATED_SHARE_EFFECT + max(sampling, _prediction_margin(usual))
    if found - statistics.fmean(usual) <= allowed:
        return None
    return statistics.fmean(shares[:-1]), shares[-1]


def _is_failure(status: int) -> bool:
    return status == HTTPStatus.TOO_MANY_REQUESTS or status >= HTTPStatus.INTERNAL_SERVER_ERROR


def _failed_share(replies: Replies) -> float:
    failed = sum(count for status, count in replies.status_counts.items() if _is_failure(status))
    return max(failed, replies.error_count) / replies.count


def _size_difference(usual: Sequence[Replies], replies: Replies) -> Reason | None:
    if not (replies.HasField("mean_bytes") and all(each.mean_bytes for each in usual)):
        return None
    logs = [math.log1p(each.mean_bytes) for each in usual]
    count_ratio = replies.count / statistics.fmean(each.count for each in usual)
    # The mean of fewer replies is noisier.
    noise = _prediction_margin(logs) / math.sqrt(min(count_ratio, 1))
    allowed = math.log(_TOLERATED_SIZE_RATIO) + _STRAY_REPLY_COUNT / replies.count + noise
    # Replies that list what the load has stored grow with the number of its requests.
    low, high = sorted((0, math.log(count_ratio)))
    # Full replies may take the place of the baseline's short errors.
    high -= math.log1p(-min(max(map(_failed_share, usual)), _MAX_FAILED_SHARE))
    if low - allowed <= math.log1p(replies.mean_bytes) - statistics.fmean(logs) <= high + allowed:
        return None
    before = statistics.fmean(each.mean_bytes for each in usual)
    return make_reason("REPLY_SIZE_DIFFERS", mean_bytes=replies.mean_bytes, usual_bytes=before)


def _prediction_margin(values: Sequence[float]) -> float:
    """Return the half-width of the prediction interval for one more value."""
    return Differences(values).margin(_PREDICTION_TAIL) * math.sqrt(len(values) + 1)
