"""Cuts ranked scores where their slope changes."""

import numpy as np
from ckmeans import ckmeans
from statsmodels.nonparametric.smoothers_lowess import lowess

from groningen.tracing.table import Floats, Indexes
from groningen.v1.trace_pb2 import Criterion, Cut

_MIN_COUNT = 6
_MAX_FITS = 200


def cut(criterion: Criterion.ValueType, scores: Floats) -> tuple[Indexes, Cut]:
    """Gives the places of those that are kept. A score of zero never is."""
    ranked = np.sort(scores[scores > 0])[::-1]
    smoothed, least = ranked, ranked[-1] if len(ranked) else np.inf
    if len(ranked) >= _MIN_COUNT and ranked[0] > least:
        smoothed = _smoothed(ranked)
        slopes = np.gradient(smoothed).round(12)
        if np.ptp(slopes):
            is_steep = slopes <= ckmeans(slopes, 2)[0].max()
            least = ranked[np.argmax(is_steep != is_steep[0])]
    kept = np.flatnonzero(scores >= least)
    return kept, Cut(
        criterion=criterion, scores=ranked, smoothed_scores=smoothed, kept_count=len(kept)
    )


def _smoothed(ranked: Floats) -> Floats:
    count = len(ranked)
    options = {"frac": np.ceil(count / 2) / count, "delta": count // _MAX_FITS}
    # The paper's robust passes would take the highest scores for outliers, and flatten an elbow.
    return np.asarray(lowess(ranked, np.arange(count), it=0, return_sorted=False, **options))
