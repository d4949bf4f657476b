"""Fits scikit-learn's regressors, and turns each into plain data."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.ensemble import GradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import ElasticNet, HuberRegressor, LinearRegression, RidgeCV
from sklearn.metrics import r2_score
from sklearn.model_selection import GroupKFold

from groningen.tracing.prediction import features_of, predict
from groningen.tracing.table import Floats, Indexes, Table
from groningen.v1 import trace_pb2 as pb
from groningen.v1.trace_pb2 import CountScale, RegressionTree, Regressor

FOLD_COUNT = 5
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
        folds = GroupKFold(min(FOLD_COUNT, len(set(groups))), shuffle=True, random_state=0)
        for seen, unseen in folds.split(calls, groups=groups):
            predicted[unseen] = predict(
                self.fit(calls[seen], seconds[seen], columns), calls[unseen]
            )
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
    """Return each run's group for cross-validation: its input, if there are enough inputs.

    Runs of one input stay together, or a fit would be tested on what it has seen.
    """
    names, groups = np.unique(table.inputs, return_inverse=True)
    return groups if len(names) >= FOLD_COUNT else np.arange(len(table))


def r_squared(seconds: Floats, predicted: Floats) -> float:
    return float(r2_score(seconds, predicted))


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
