"""Scores each method by how well its call count explains the time of a run."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from ckmeans import ckmeans
from scipy import stats
from scipy.cluster import hierarchy
from statsmodels.nonparametric.smoothers_lowess import lowess
from statsmodels.regression.linear_model import OLS

from groningen.tracing.table import Floats, Indexes, Table
from groningen.v1 import trace_pb2 as pb
from groningen.v1.trace_pb2 import Criterion, Cut

# Clustering takes memory in proportion to the square of this.
MAX_SCORED_COUNT = 5000
_CLUSTER_DISTANCE = 0.7
_SIGNIFICANCE_LEVEL = 0.05
_RUNS_PER_WEIGHT = 3
_MIN_COUNT = 6
_MAX_FITS = 200


def varying_columns(table: Table) -> Indexes:
    """Return the columns of the methods whose call counts vary enough, least called first.

    The paper asks for 25 distinct counts in 2,500 runs. Fewer are enough here for fewer inputs.
    """
    input_count = len(np.unique(table.calls, axis=0))
    min_distinct = min(25, max(min(3, input_count), input_count // 4, 2))
    distinct = 1 + (np.diff(np.sort(table.calls, axis=0), axis=0) > 0).sum(axis=0)
    varying = np.flatnonzero(distinct >= min_distinct)
    return varying[np.argsort(table.calls.sum(axis=0)[varying], kind="stable")]


@dataclass(frozen=True)
class Scores:
    """The selection scores of the methods whose call counts vary.

    The columns are ordered by number of calls, fewest first. A set of methods is an array of
    indexes into that order.
    """

    calls: Floats
    # A table without times has the counts here too.
    times: Floats
    run_seconds: Floats

    @cached_property
    def entropies(self) -> Floats:
        counts = (np.unique(each, return_counts=True)[1] for each in self._binned)
        return np.array([stats.entropy(each) for each in counts])

    @cached_property
    def variations(self) -> Floats:
        return np.array([each.std(ddof=1) / (each.mean() + 1e-5) for each in self._binned]).round(9)

    @cached_property
    def clusters(self) -> Indexes:
        return self._clusters_of(np.arange(self.calls.shape[1]))

    @cached_property
    def p_values(self) -> Floats:
        """Return each method's p-value in a stepwise regression of run time, or NaN if untried.

        The regression is stepwise because least squares needs few and uncorrelated columns.
        """
        uncorrelated = self._uncorrelated(np.arange(self.calls.shape[1]))
        scaled = stats.zscore(self.calls[:, uncorrelated])
        max_count = max(1, len(scaled) // _RUNS_PER_WEIGHT)
        p_values = np.full(self.calls.shape[1], np.nan)
        for order in _forward_selection(scaled, self.run_seconds, max_count):
            design = np.column_stack([np.ones(len(scaled)), scaled[:, order]])
            with np.errstate(all="ignore"):
                found = OLS(self.run_seconds, design).fit().pvalues[1:]
            if not found[-1] < _SIGNIFICANCE_LEVEL:
                p_values[uncorrelated[order[-1]]] = found[-1]
                break
            p_values[uncorrelated[order]] = found
        return p_values

    @property
    def significant(self) -> Indexes:
        return np.flatnonzero(self.p_values < _SIGNIFICANCE_LEVEL)

    def choices(self) -> tuple[dict[Criterion.ValueType, Indexes], list[Cut]]:
        by_entropy, entropy_cut = cut(pb.CRITERION_ENTROPY, self.entropies)
        by_variation, variation_cut = cut(pb.CRITERION_VARIATION, self.variations)
        pruned_union = self._uncorrelated(union := np.union1d(by_entropy, by_variation))
        return {
            pb.CRITERION_ENTROPY: by_entropy,
            pb.CRITERION_VARIATION: by_variation,
            pb.CRITERION_CORRELATION: np.sort(np.unique(self.clusters, return_index=True)[1]),
            pb.CRITERION_SIGNIFICANCE: self.significant,
            pb.CRITERION_ENTROPY_CORRELATION: self._uncorrelated(by_entropy),
            pb.CRITERION_VARIATION_CORRELATION: self._uncorrelated(by_variation),
            pb.CRITERION_UNION: union,
            pb.CRITERION_UNION_CORRELATION: pruned_union,
            pb.CRITERION_UNION_SIGNIFICANCE: np.union1d(pruned_union, self.significant),
        }, [entropy_cut, variation_cut]

    @cached_property
    def _binned(self) -> list[Floats]:
        """Return each method's times in bins of one width (Scott's rule), without the top 2.5%."""
        scaled = self.times / np.maximum(self.times.max(axis=0), 1e-300)
        width = np.median(3.5 * scaled.std(axis=0, ddof=1) / np.cbrt(len(scaled))) or 1.0
        binned = np.round(scaled / width) * width
        return [each[each <= np.percentile(each, 97.5)] for each in binned.T]

    def _uncorrelated(self, places: Indexes) -> Indexes:
        is_all = len(places) == self.calls.shape[1]
        clusters = self.clusters if is_all else self._clusters_of(places)
        return np.sort(places[np.unique(clusters, return_index=True)[1]])

    def _clusters_of(self, places: Indexes) -> Indexes:
        """Cluster the given methods by the correlation of their call counts, and return the labels.

        The distances are those between the rows of Spearman's matrix, which is never built.
        """
        if len(places) < 2:
            return np.ones(len(places), dtype=np.intp)
        # A column at a time, since ranking all at once takes many times their memory.
        ranks = stats.zscore(np.apply_along_axis(stats.rankdata, 0, self.calls[:, places]))
        directions, sizes, _ = np.linalg.svd(ranks.T / np.sqrt(len(ranks)), full_matrices=False)
        tree = hierarchy.linkage(directions * sizes**2, "average")
        return hierarchy.fcluster(tree, _CLUSTER_DISTANCE, "distance").astype(np.intp)


def _forward_selection(scaled: Floats, seconds: Floats, count: int) -> Iterator[Indexes]:
    """Select columns greedily to explain `seconds`, and yield the selection after each step."""
    rest, left, chosen = scaled.copy(), seconds - seconds.mean(), list[int]()
    while len(chosen) < count and (lengths := np.linalg.norm(rest, axis=0)).max() > 1e-6:
        gains = np.abs(left @ rest) / np.where(lengths > 1e-6, lengths, np.inf)
        chosen.append(best := int(gains.argmax()))
        yield np.array(chosen, dtype=np.intp)
        direction = rest[:, best] / max(lengths[best], 1e-6)
        rest -= np.outer(direction, direction @ rest)


def cut(criterion: Criterion.ValueType, scores: Floats) -> tuple[Indexes, Cut]:
    """Return the indexes of the scores above the elbow of their sorted curve, and chart data."""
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
