"""Fits a model that predicts a run's time from its methods' call counts."""

from collections.abc import Collection

import numpy as np
from sklearn.metrics import mean_absolute_error, root_mean_squared_error

from groningen.errors import InputError
from groningen.tracing.filters import entries_for
from groningen.tracing.limits import MIN_MODEL_RUN_COUNT
from groningen.tracing.overhead import measured_overhead
from groningen.tracing.prediction import FORMAT_VERSION, check_model, check_model_size, predict
from groningen.tracing.regressors import RECIPES, Recipe, groups_of, r_squared
from groningen.tracing.table import Indexes, Table
from groningen.v1.trace_pb2 import ModelFit, RegressorScore, TraceModel

_HELD_OUT_SHARE = 0.2
# Trees predict nothing beyond the times that they saw, so they must be clearly better.
_TREES_HANDICAP = 1.25


def fit_model(table: Table, entries: Collection[str] = ()) -> TraceModel:
    """Fit a model of run time to the table's most lightly traced runs. Raises InputError.

    If JFR filter `entries` are given, only the methods that they match are used.
    """
    runs = table.lightest().called()
    require_runs(runs, "a model")
    # It holds its runs, and fitting so many would take minutes.
    check_model_size(runs.calls.nbytes + runs.times.nbytes)
    wanted = set(entries)
    columns = runs.columns_of(e for e in runs.methods if not wanted or wanted & entries_for(e))
    if not len(columns):
        raise InputError("the filter matches no method that these runs called")
    columns = columns[np.ptp(runs.calls[:, columns], axis=0) > 0]
    if not len(columns):
        raise InputError("no method's call count varies from run to run; give it varied inputs")

    is_held_out = _held_out(runs)
    seen, unseen = runs.rows(~is_held_out), runs.rows(is_held_out)
    scored = [(recipe, _score(recipe, seen, unseen, columns)) for recipe in RECIPES]
    scored.sort(
        key=lambda pair: (
            (1 - pair[1].cross_validated_r_squared) * (_TREES_HANDICAP if pair[0].has_trees else 1)
        )
    )
    best = scored[0][0]
    predicted = best.out_of_fold(runs.calls, runs.seconds, columns, groups_of(runs))
    model = TraceModel(
        format_version=FORMAT_VERSION,
        runs=runs.as_message(),
        residuals=np.log(runs.seconds / predicted),
        regressor=best.fit(runs.calls, runs.seconds, columns),
        fit=ModelFit(
            regressors=[score for _, score in scored],
            run_count=len(runs),
            held_out_count=len(unseen),
            method_count=len(columns),
            overhead=measured_overhead(table, runs.runs[0].tracing),
        ),
    )
    check_model(model)
    return model


def require_runs(runs: Table, purpose: str, kind: str = "traced") -> None:
    if len(runs) < MIN_MODEL_RUN_COUNT:
        raise InputError(
            f"there are too few runs: {purpose} takes {MIN_MODEL_RUN_COUNT} that were {kind}, "
            f"and there are {len(runs)}"
        )
    if not runs.methods:
        raise InputError("no traced method was called in any run")


def _held_out(runs: Table) -> np.ndarray[tuple[int, ...], np.dtype[np.bool_]]:
    """Flag the runs to hold out for testing: all runs of a few inputs, from small to large.

    R² on a few similar inputs would say little.
    """
    groups = groups_of(runs)
    sizes = np.bincount(groups, runs.calls.sum(axis=1)) / np.bincount(groups)
    count = max(2, round(_HELD_OUT_SHARE * len(sizes)))
    places = ((np.arange(count) + 0.5) * len(sizes) / count).astype(int)
    return np.isin(groups, np.argsort(sizes, kind="stable")[places])


def _score(recipe: Recipe, seen: Table, unseen: Table, columns: Indexes) -> RegressorScore:
    folded = recipe.out_of_fold(seen.calls, seen.seconds, columns, groups_of(seen))
    predicted = predict(recipe.fit(seen.calls, seen.seconds, columns), unseen.calls)
    return RegressorScore(
        name=recipe.name,
        cross_validated_r_squared=r_squared(seen.seconds, folded),
        r_squared=r_squared(unseen.seconds, predicted),
        mae_seconds=mean_absolute_error(unseen.seconds, predicted),
        rmse_seconds=root_mean_squared_error(unseen.seconds, predicted),
    )
