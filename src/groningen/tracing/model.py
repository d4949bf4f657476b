"""Fits a model that predicts a run's time from its methods' call counts."""

import warnings
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.ensemble import GradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import ElasticNet, HuberRegressor, LinearRegression, RidgeCV
from sklearn.metrics import mean_absolute_error, r2_score, root_mean_squared_error
from sklearn.model_selection import GroupKFold

from groningen.errors import InputError
from groningen.tracing.filters import entries_for
from groningen.tracing.limits import MIN_MODEL_RUN_COUNT
from groningen.tracing.overhead import measured_overhead
from groningen.tracing.stored_model import (
    FORMAT_VERSION,
    check_model,
    check_model_size,
    features_of,
    predict,
)
from groningen.tracing.table import Floats, Indexes, Table
from groningen.v1 import trace_pb2 as pb
from groningen.v1.trace_pb2 import (
    CountScale,
    ModelFit,
    RegressionTree,
    Regressor,
    RegressorScore,
    TraceModel,
)

_HELD_OUT_SHARE = 0.2
# Trees predict nothing beyond the times that they saw, so they must be clearly better.
_TREES_HANDICAP = 1.25
_FOLD_COUNT = 5
_ALPHAS = np.logspace(-3, 4, 15)


@dataclass(frozen=True)
class Recipe:
    name: str
    make: Callable[[], Any]
    scale: CountScale.ValueType = pb.COUNT_SCALE_UNSPECIFIED
    has_trees: bool = False

    def fit(self, calls: Floats, seconds: Floats, columns: Indexes) -> Regressor:
        regressor = Regressor(columns=columns.tolist(), scale=self.scale)
        features = features_of(regressor, calls)
        target = np.log(seconds) if self.scale == pb.COUNT_SCALE_LOGARITHM else seconds
        with warnings.catch_warnings(action="ignore"):
            if self.has_trees:
                _add_trees(regressor, self.make().fit(features, target))
            else:
                _add_line(regressor, self.make(), features, target)
        return regressor

    def out_of_fold(
        self, calls: Floats, seconds: Floats, columns: Indexes, groups: Indexes
    ) -> Floats:
        """Cross-validate: predict each run's time from a fit that saw no run of the same group."""
        predicted = np.zeros(len(seconds))
        folds = GroupKFold(min(_FOLD_COUNT, len(set(groups))), shuffle=True, random_state=0)
        for seen, unseen in folds.split(calls, groups=groups):
            regressor = self.fit(calls[seen], seconds[seen], columns)
            predicted[unseen] = predict(regressor, calls[unseen])
        return predicted


QUICK_RECIPES = (
    Recipe("non-negative least squares", lambda: LinearRegression(positive=True)),
    Recipe("ridge", lambda: RidgeCV(_ALPHAS)),
    # JIT compilation makes each call cheaper in a long run.
    Recipe("ridge on logarithms", lambda: RidgeCV(_ALPHAS), pb.COUNT_SCALE_LOGARITHM),
    Recipe(
        "non-negative least squares on roots",
        lambda: LinearRegression(positive=True),
        pb.COUNT_SCALE_SQUARE_ROOT,
    ),
)
RECIPES = (
    *QUICK_RECIPES,
    Recipe("elastic net", lambda: ElasticNet(alpha=0.02, positive=True)),
    Recipe("Huber", lambda: HuberRegressor(alpha=1.0)),
    Recipe(
        "random forest",
        lambda: RandomForestRegressor(50, max_leaf_nodes=32, max_features=0.3, random_state=0),
        has_trees=True,
    ),
    Recipe(
        "gradient boosting",
        lambda: GradientBoostingRegressor(max_depth=2, max_features=0.3, random_state=0),
        has_trees=True,
    ),
)


def groups_of(table: Table) -> Indexes:
    """Return each run's cross-validation group: its input, or itself if the inputs are few."""
    names, groups = np.unique(table.inputs, return_inverse=True)
    return groups if len(names) >= _FOLD_COUNT else np.arange(len(table))


def _add_line(regressor: Regressor, estimator: Any, features: Floats, target: Floats) -> None:
    """Fit a linear estimator to standardized features, and store its weights for raw ones."""
    means, scales, unit = features.mean(axis=0), features.std(axis=0), target.std() or 1.0
    scales[scales < 1e-9] = np.inf
    # A host's noise is a share of the time, so short runs tell more about the intercept.
    sample_weights = target**-2.0 if regressor.scale == pb.COUNT_SCALE_SQUARE_ROOT else None
    estimator.fit((features - means) / scales, target / unit, sample_weight=sample_weights)
    weights = unit * estimator.coef_ / scales
    regressor.weights.extend(weights)
    regressor.intercept = unit * estimator.intercept_ - weights @ means


def _add_trees(regressor: Regressor, ensemble: Any) -> None:
    members = np.ravel(np.array(ensemble.estimators_, dtype=object))
    weight = 1 / len(members)
    if isinstance(ensemble, GradientBoostingRegressor):
        weight, regressor.intercept = ensemble.learning_rate, ensemble.init_.constant_.item()
    regressor.trees.extend(
        RegressionTree(
            features=np.maximum(tree.feature, 0).tolist(),
            thresholds=tree.threshold,
            lefts=tree.children_left.tolist(),
            rights=tree.children_right.tolist(),
            values=weight * tree.value.ravel(),
        )
        for tree in (each.tree_ for each in members)
    )


def fit_model(table: Table, entries: Collection[str] = ()) -> TraceModel:
    """Fit a model that predicts run time from the call counts of the methods in `entries`.

    `entries` are those of a JFR filter, and with none every method is used. Runs that were traced
    with a filter are used if there are any, and otherwise fully traced runs. Raises InputError.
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
    scores = {recipe: _score(recipe, seen, unseen, columns) for recipe in RECIPES}
    errors = {
        recipe: (1 - score.cross_validated_r_squared) * (_TREES_HANDICAP if recipe.has_trees else 1)
        for recipe, score in scores.items()
    }
    ranked = sorted(RECIPES, key=lambda recipe: errors[recipe])
    best = ranked[0]
    predicted = best.out_of_fold(runs.calls, runs.seconds, columns, groups_of(runs))
    model = TraceModel(
        format_version=FORMAT_VERSION,
        runs=runs.as_message(),
        residuals=np.log(runs.seconds / predicted),
        regressor=best.fit(runs.calls, runs.seconds, columns),
        fit=ModelFit(
            regressors=[scores[recipe] for recipe in ranked],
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
    """Return a mask of the runs to test on. Their inputs span all sizes, so R² is meaningful."""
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
        cross_validated_r_squared=r2_score(seen.seconds, folded),
        r_squared=r2_score(unseen.seconds, predicted),
        mae_seconds=mean_absolute_error(unseen.seconds, predicted),
        rmse_seconds=root_mean_squared_error(unseen.seconds, predicted),
    )
