"""The kernel of the Gaussian processes: how similarly two candidates are expected to behave."""

import bisect
import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from groningen.arms import Settings
from groningen.parameters.space import Features, Parameter, Space

Floats = NDArray[np.float64]

# The variance that is peculiar to each candidate, as a share of the variance of one parameter.
_NUGGET = 0.02
# A value is spread over basis functions at these centres, so near values have similar effects.
_CENTRES = np.linspace(0, 1, 5)
_CENTRE_WIDTH = 0.25
# One part of a parameter's effect comes from setting it at all, and the other from its value.
_SET_WEIGHT = 0.55
_VALUE_WEIGHT = 0.83


@dataclass(frozen=True)
class Points:
    """Candidates as the kernel's inputs, with one row of each array for each candidate."""

    branch: NDArray[np.int64]
    coordinates: Floats
    trends: Floats
    parameters: Floats
    # Equal only for candidates with equal settings.
    identity: NDArray[np.int64]

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        names = vars(parts[0])
        return cls(*(np.concatenate([vars(part)[name] for part in parts]) for name in names))


class Covariance(NamedTuple):
    """A prior covariance in three terms: of the collector, the heap's sizes, and all the rest."""

    branch: Floats
    sizes: Floats
    minor: Floats

    def total(self, sizes_weight: float, minor_weight: float) -> Floats:
        return self.branch + sizes_weight * self.sizes + minor_weight * self.minor


class Kernel:
    def __init__(self, space: Space) -> None:
        self._space = space
        self._identities: dict[frozenset[tuple[str, int]], int] = {}
        # The features stand for the capacity.
        minor = [p for p in space.parameters if p.name not in (space.selector, space.capacity)]
        widths = (1 + max(len(_CENTRES), len(p.labels) * (not p.is_ordered)) for p in minor)
        ends = [0, *itertools.accumulate(widths)]
        self._columns = {p.name: slice(*ends[n : n + 2]) for n, p in enumerate(minor)}
        self._column_count = ends[-1]
        self._is_programs = np.zeros(self._column_count, bool)
        for each in minor:
            self._is_programs[self._columns[each.name]] = each.is_programs

    def embed(self, arms: Sequence[Settings], features: Sequence[Features]) -> Points:
        """Return the points of one or more candidates, which have these features."""
        space = self._space
        parameters = np.zeros((len(arms), self._column_count))
        for row, arm in zip(parameters, arms, strict=True):
            for name in self._columns.keys() & space.choices(arm):
                parameter = space.by_name[name]
                row[self._columns[name]] = parameter.influence * self._encode(parameter, arm)
        known, keys = self._identities, (frozenset(arm.items()) for arm in arms)
        return Points(
            branch=np.array([space.branch_of(arm) for arm in arms]),
            coordinates=np.array([each.coordinates for each in features]),
            trends=np.array([each.trends for each in features]),
            parameters=parameters,
            identity=np.array([known.setdefault(key, len(known)) for key in keys]),
        )

    def covariance(self, a: Points, b: Points) -> Covariance:
        same_branch, weights = np.equal.outer(a.branch, b.branch), self._space.feature_weights
        factors = [_matern(x, y) for x, y in zip(a.coordinates.T, b.coordinates.T, strict=True)]
        interaction = np.prod(factors, axis=0)
        features = sum(weight * each for weight, each in zip(weights, factors, strict=True))
        features += (1 - sum(weights)) * interaction + a.trends @ b.trends.T
        # Half of any effect is taken to be common to all branches.
        shared = 0.5 + 0.5 * same_branch
        # A setting of the program's has the same effect whatever the JVM's are.
        of_program = (a.parameters * self._is_programs) @ b.parameters.T
        of_jvm = a.parameters @ b.parameters.T - of_program
        minor = of_program + of_jvm * shared * (0.7 + 0.3 * interaction)
        return Covariance(
            branch=0.3 * same_branch,
            sizes=0.6 * shared * features,
            minor=minor + _NUGGET * np.equal.outer(a.identity, b.identity),
        )

    def variance(self, points: Points) -> Covariance:
        """Return the diagonal of `covariance(points, points)`."""
        return Covariance(
            branch=np.full(len(points.branch), 0.3),
            sizes=0.6 * (1 + (points.trends**2).sum(axis=1)),
            minor=(points.parameters**2).sum(axis=1) + _NUGGET,
        )

    def _encode(self, parameter: Parameter, settings: Settings) -> Floats:
        space, value, label_count = self._space, settings[parameter.name], len(parameter.labels)
        if label_count > len(_CENTRES) and not parameter.is_ordered:
            # There are too few centres to tell so many labels apart, so each gets a column.
            return np.append(_SET_WEIGHT, _VALUE_WEIGHT * (np.arange(label_count) == value))
        if parameter.is_part_of_capacity and space.capacity and not space.keeps_room:
            position = value / settings[space.capacity] / parameter.at_most_share
        elif parameter.is_ordered:
            index = bisect.bisect_left(parameter.values, value)
            position = index / max(1, len(parameter.values) - 1)
        else:
            position = value / max(1, label_count - 1)
        return _radial_basis(min(1.0, position))


@functools.lru_cache(maxsize=4096)
def _radial_basis(position: float) -> Floats:
    """Encode a value's position in its range, from 0 to 1, as radial basis features."""
    spread = np.exp(-0.5 * ((position - _CENTRES) / _CENTRE_WIDTH) ** 2)
    return np.append(_SET_WEIGHT, _VALUE_WEIGHT * spread / np.linalg.norm(spread))


def _matern(a: Floats, b: Floats) -> Floats:
    """Return the Matérn kernel of order 3/2, with a length scale of 1."""
    distance = np.sqrt(3) * np.abs(np.subtract.outer(a, b))
    correlation: Floats = (1 + distance) * np.exp(-distance)
    return correlation
