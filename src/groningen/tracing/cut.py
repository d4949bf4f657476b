"""Finds the elbow in a ranked list of scores, to keep the methods above it."""

import numpy as np
from ckmeans import ckmeans
from statsmodels.nonparametric.smoothers_lowess import lowess

from groningen.tracing.table import Floats, Indexes
from groningen.v1.trace_pb2 import Criterion, Cut

_MIN_COUNT = 6
_MAX_FITS = 200


def cut(criterion: Criterion.ValueType, scores: Floats) -> tuple[Indexes, Cut]:
    """Return the indexes of the scores above the elbow, and a record of the cut for charts.

    A score of zero is never kept.
    """
    ranked = np.sort(scores[scores > 0])[::-1]
    smoothed, threshold = ranked, ranked[-1] if len(ranked) else np.inf
    if len(ranked) >= _MIN_COUNT and ranked[0] > threshold:
        smoothed = _smoothed(ranked)
        slopes = np.gradient(smoothed).round(12)
        if np.ptp(slopes):
            is_steep = slopes <= ckmeans(slopes, 2)[0].max()
            threshold = ranked[np.argmax(is_steep != is_steep[0])]
    kept = np.flatnonzero(scores >= threshold)
    return kept, Cut(
        criterion=criterion, scores=ranked, smoothed_scores=smoothed, kept_count=len(kept)
    )


def _smoothed(ranked: Floats) -> Floats:
    count = len(ranked)
    options = {"frac": np.ceil(count / 2) / count, "delta": count // _MAX_FITS}
    # The paper's robust passes would take the highest scores for outliers, and flatten an elbow.
    return np.asarray(lowess(ranked, np.arange(count), it=0, return_sorted=False, **options))
