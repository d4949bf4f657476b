"""What all the trials together say of any candidate, so that no lucky trial decides anything."""

import collections
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from groningen.arms import BASELINE, Settings, arm_id
from groningen.hotspot.flags import HEAP
from groningen.scoring import metrics as m
from groningen.scoring.fitness import log_limits, measures_of, weights_of
from groningen.scoring.metrics import MAX_HEAP, PEAK_MEMORY, change_of, log_of
from groningen.services.hypothesizer import likeness, warm_start
from groningen.services.hypothesizer.chromosomes import Encoding
from groningen.services.hypothesizer.likeness import Floats, Likeness
from groningen.services.hypothesizer.regression import Prior, Regression
from groningen.services.hypothesizer.samples import Samples
from groningen.sizes import MIB
from groningen.v1.hypothesizer_pb2 import SearchHistory
from groningen.v1.pipeline_pb2 import Estimate

_TIME = Prior(signal=0.2, noise=0.06, drifts=(0.1, 2.0))
_TIMES = (m.WALL_TIME, m.CPU_TIME, m.REQUEST_RATE, m.REQUEST_COST, m.CPU_LOAD, m.TIME_TO_READY)
_PRIORS = dict.fromkeys(_TIMES, _TIME) | {PEAK_MEMORY: Prior(signal=0.5, noise=0.025)}
_PAUSES = Prior(signal=0.8, noise=0.2)
_FAILURE = Prior(signal=0.3, noise=0.15)
# How much worse than hopeless a trial was doesn't matter, and would swamp the small differences
# between good candidates.
_HOPELESS_EXCESS = 0.5
# A run without pauses has a logarithm that is as low as we care to make it.
_MAX_CHANGE = 5.0


@dataclass(frozen=True)
class Effect:
    """For each of some candidates, the logarithm of its ratio to the baseline."""

    mean: Floats
    error: Floats
    # The standard deviation of one trial.
    noise: float


@dataclass(frozen=True)
class Estimates:
    arms: Sequence[Settings]
    gain: Effect
    metrics: dict[str, Effect]
    # The guardrails and safety limits, as limits on `metrics`.
    limits: dict[str, float]
    chance_of_running: Floats

    def chance_of_holding(self, optimism: float = 0.0) -> Floats:
        """That every guardrail holds. Optimism is in standard errors."""
        chance = np.ones(len(self.arms))
        for name, limit in self.limits.items():
            effect = self.metrics[name]
            chance *= special.ndtr((limit - effect.mean) / effect.error + optimism)
        return chance

    def as_sure_as_the_first(self) -> "Estimates":
        def surer(effect: Effect) -> Effect:
            return replace(effect, error=np.full(len(self.arms), effect.error[0]))

        metrics = {name: surer(effect) for name, effect in self.metrics.items()}
        return replace(self, gain=surer(self.gain), metrics=metrics)

    @cached_property
    def worth(self) -> Floats:
        """The gain times the chance that the guardrails hold, less the excess over them.

        The excess keeps candidates that all break a guardrail in order.
        """
        worth: Floats = np.minimum(self.gain.mean, self.gain.mean * self.chance_of_holding())
        for name, limit in self.limits.items():
            worth -= np.maximum(0.0, self.metrics[name].mean - limit)
        return worth


class Beliefs:
    """Of a history that has a baseline trial."""

    def __init__(self, history: SearchHistory, also: Sequence[str] = ()) -> None:
        """`also` names metrics to estimate though they don't count."""
        self.history = history
        self.encoding = Encoding(history.space, history.heap_floor_bytes)
        self.genome = self.encoding.genome
        self.samples = Samples(history, self.genome)
        self.invalid = set(history.invalid_arm_ids)
        if warm_start.is_same_program(history):
            self.invalid.update(history.earlier.invalid_arm_ids)
        self.trial_counts = collections.Counter(
            each.arm_id for each in history.observations if each.metrics
        )
        self._scoring = history.config.scoring
        self.limits = log_limits(self._scoring)
        for limit in self._scoring.safety_limits:
            room = log_of({limit.metric: limit.worst_value}, limit.metric)
            room -= self.baseline_level(limit.metric)
            self.limits[limit.metric] = min(room, self.limits.get(limit.metric, math.inf))
        self.weights = weights_of(self._scoring)
        shown = measures_of(self._scoring)[1:]
        names = sorted({*shown, *self.limits, *self.weights, *also} - {MAX_HEAP})
        self._models = {name: self._model(name) for name in names}
        has_failed = np.array([row.observation is None for row in self.samples.rows])
        self._failure = None
        if has_failed.any():
            exact = np.zeros_like(has_failed)
            self._failure = Regression(self.samples.trials, 1.0 * has_failed, exact, _FAILURE)

    @cached_property
    def tried(self) -> dict[str, Settings]:
        """This pipeline's candidates that the models have seen run, and that never failed."""
        return {
            row.arm_id: row.settings
            for row in self.samples.rows
            if not row.is_earlier and row.arm_id != BASELINE and row.arm_id not in self.invalid
        }

    @cached_property
    def untried_hand_picked(self) -> list[Settings]:
        picked = (dict(each.settings) for each in self.history.space.hand_picked)
        return [
            each
            for each in picked
            if arm_id(each) not in self.history.candidates and self.genome.changes(each)
        ]

    @cached_property
    def measured(self) -> Estimates:
        """Of those that ran to their end."""
        return self.of([each for name, each in self.tried.items() if self.trial_counts[name]])

    def noise(self, metric: str) -> float:
        return self._models[metric].noise

    def baseline_level(self, metric: str) -> float:
        """The logarithm of the metric in the latest baseline trials."""
        baselines = [each for each in self.history.observations if each.arm_id == BASELINE]
        return float(np.mean([log_of(each.metrics, metric) for each in baselines[-4:]]))

    def of(self, arms: Sequence[Settings], reference: Settings | None = None) -> Estimates:
        """Against the baseline, unless a reference is given."""
        reference = reference or self.genome.baseline
        points = self.samples.locate([reference, *arms])
        near = likeness.between(points, self.samples.points)
        to_trials = Likeness(near.main[1:] - near.main[0], near.minor[1:] - near.minor[0])
        each, shared = (
            likeness.own(points),
            likeness.between(points, self.samples.locate([reference])),
        )
        own = Likeness(
            each.main[1:] + each.main[0] - 2 * shared.main[1:, 0],
            each.minor[1:] + each.minor[0] - 2 * shared.minor[1:, 0],
        )

        # The one metric that a candidate's flags state.
        heaps = np.log(np.array([arm[HEAP] for arm in arms]) / reference[HEAP])
        metrics = {MAX_HEAP: Effect(heaps, np.full(len(arms), 1e-6), 0.0)}
        for name, model in self._models.items():
            mean, variance = model.predict(to_trials, own)
            metrics[name] = Effect(mean, np.sqrt(variance), model.noise)
        failing = self._failure.predict(to_trials, own)[0] if self._failure else np.zeros(len(arms))
        running = np.clip(1 - failing, 0.1, 1) ** 2
        return Estimates(arms, self._gain(metrics), metrics, self.limits, running)

    def message(self, estimates: Estimates, index: int) -> Estimate:
        name = arm_id(estimates.arms[index])
        return Estimate(
            arm_id=name,
            trial_count=self.trial_counts[name],
            fitness=math.exp(estimates.gain.mean[index]),
            penalized_fitness=math.exp(estimates.worth[index]),
            changes={n: change_of(n, each.mean[index]) for n, each in estimates.metrics.items()},
        )

    def _gain(self, metrics: dict[str, Effect]) -> Effect:
        effects = [metrics[name] for name in self.weights]
        means = np.array([each.mean for each in effects])
        weights = np.array(list(self.weights.values()))
        if self._scoring.classic:
            levels = [
                self.baseline_level(n) - (n == MAX_HEAP) * math.log(MIB) for n in self.weights
            ]
            weights = special.softmax(np.log(weights) - levels)
            terms = weights[:, None] * np.exp(-means)
            mean, shares = np.log(terms.sum(axis=0)), terms / terms.sum(axis=0)
        else:
            mean, shares = -weights @ means, weights[:, None]
        error = np.sqrt(((shares * [each.error for each in effects]) ** 2).sum(axis=0))
        return Effect(mean, error, math.hypot(*(weights * [each.noise for each in effects])))

    def _model(self, name: str) -> Regression:
        values, is_bound = self.samples.logarithms(name)
        prior = _PRIORS.get(name, _PAUSES)
        return Regression(self.samples.trials, self._clipped(name, values), is_bound, prior)

    def _clipped(self, name: str, values: Floats) -> Floats:
        is_earlier, is_baseline = self.samples.trials.is_earlier, self.samples.is_baseline
        levels = np.zeros(len(values))
        for task in (is_earlier, ~is_earlier):
            if (task & is_baseline).any():
                levels[task] = values[task & is_baseline].mean()
        most = _MAX_CHANGE
        if name in self.limits or self.weights.keys() == {name}:
            most = max(0.0, self.limits.get(name, 0.0)) + _HOPELESS_EXCESS
        return np.clip(values, levels - _MAX_CHANGE, levels + most)
