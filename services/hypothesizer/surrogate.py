"""Gaussian-process models that predict each metric of a candidate from all the trials."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from groningen.arms import BASELINE, Settings, arm_id
from groningen.parameters.space import Space
from groningen.scoring import metrics as m
from groningen.scoring.fitness import log_limits, log_score, measures_of, weights_of
from groningen.scoring.metrics import MAX_HEAP, PEAK_MEMORY, change_of, log_of
from groningen.services.hypothesizer import warm_start
from groningen.services.hypothesizer.chromosomes import Encoding
from groningen.services.hypothesizer.gaussian_process import GaussianProcess, Prior, Trials
from groningen.services.hypothesizer.kernel import Covariance, Floats, Kernel, Points
from groningen.sizes import MIB
from groningen.v1.hypothesizer_pb2 import RankedCandidate, SearchHistory
from groningen.v1.jvm_pb2 import Candidate
from groningen.v1.pipeline_pb2 import Estimate

# A model's cost grows with the cube of its trials. A longer history is cut down to this many each
# of the latest, the best, and a spread of the rest; an earlier pipeline's to half as many.
_KEPT_OF_EACH_KIND = 100
_MIN_LIVE_SET_BYTES = 2 * MIB
_TIME = Prior(signal=0.2, noise=0.06, drifts=(0.1, 2.0))
_TIMES = (m.WALL_TIME, m.CPU_TIME, m.REQUEST_RATE, m.REQUEST_COST, m.CPU_LOAD, m.TIME_TO_READY)
_PRIORS = dict.fromkeys(_TIMES, _TIME) | {PEAK_MEMORY: Prior(signal=0.5, noise=0.025)}
_PAUSES = Prior(signal=0.8, noise=0.2)
_FAILURE = Prior(signal=0.3, noise=0.15)
# Metrics are clipped this far past their limit. Larger values would swamp the small differences
# between good candidates.
_HOPELESS_EXCESS = 0.5
# Logarithms are clipped at this distance from the baseline's, as a run may have no pauses at all.
_MAX_CHANGE = 5.0


@dataclass(frozen=True)
class Sample:
    arm_id: str
    settings: Settings
    trial_number: int
    # Empty for an arm that failed.
    metrics: Mapping[str, float]
    # Whether it comes from the warm start's pipeline.
    is_earlier: bool


class Samples:
    """The trials that the models are trained on."""

    def __init__(self, history: SearchHistory, space: Space) -> None:
        self.kernel = Kernel(space)
        self._live_set_bytes = max(history.live_set_bytes, _MIN_LIVE_SET_BYTES)
        self._baseline = space.baseline
        own = {name: dict(each.settings) for name, each in history.candidates.items()}
        self.rows = _sample(history, own | {BASELINE: space.baseline}, is_earlier=False)
        parts = [self.embed([row.settings for row in self.rows])]
        self.live_set_growth = 1.0
        if warm_start.is_warm(history):
            arms = warm_start.earlier_arms(history, space)
            rows = _sample(history.earlier, arms, is_earlier=True)
            self.live_set_growth = warm_start.live_set_growth(history)
            live_set = self._live_set_bytes / self.live_set_growth
            parts.append(self.kernel.embed([r.settings for r in rows], live_set, arms[BASELINE]))
            self.rows += rows
        self.points = Points.joined(parts)
        self.trials = Trials(
            covariance=self.kernel.covariance(self.points, self.points),
            numbers=np.array([row.trial_number for row in self.rows], float),
            is_earlier=np.array([row.is_earlier for row in self.rows]),
            correlations=warm_start.correlations(history),
        )
        self.is_baseline = np.array([row.arm_id == BASELINE for row in self.rows])

    def embed(self, arms: Sequence[Settings]) -> Points:
        return self.kernel.embed(arms, self._live_set_bytes, self._baseline)

    def logarithms(self, name: str) -> Floats:
        """Return the logarithm of a metric in each row, or NaN where the row lacks the metric."""
        return np.array(
            [log_of(row.metrics, name) if name in row.metrics else math.nan for row in self.rows]
        )


def _sample(history: SearchHistory, arms: Mapping[str, Settings], is_earlier: bool) -> list[Sample]:
    count = _KEPT_OF_EACH_KIND // (2 if is_earlier else 1)
    # A stored history may have trials that were cut off, and so have no metrics.
    seen = [each for each in history.observations if each.metrics]
    if len(seen) > 3 * count:
        best = sorted(seen, key=lambda each: -log_score(history.config.scoring, each.metrics))
        spread = seen[:: math.ceil(len(seen) / count)]
        kept = {each.trial_number for each in (*seen[-count:], *best[:count], *spread)}
        seen = [each for each in seen if each.trial_number in kept]
    rows = [Sample(e.arm_id, arms[e.arm_id], e.trial_number, e.metrics, is_earlier) for e in seen]
    failed = history.invalid_arm_ids[:count]
    return rows + [Sample(name, arms[name], 0, {}, is_earlier) for name in failed]


@dataclass(frozen=True)
class Effect:
    """The predicted log ratio of one metric to the reference arm's, for each candidate."""

    mean: Floats
    error: Floats
    # The standard deviation of one trial.
    noise: float


@dataclass(frozen=True)
class Estimates:
    """The predictions for a list of candidates. Every array has one element for each."""

    arms: Sequence[Settings]
    gain: Effect
    metrics: dict[str, Effect]
    # The guardrails and safety limits, as limits on `metrics`.
    limits: dict[str, float]
    success_probability: Floats

    def feasibility(self, optimism: float = 0.0) -> Floats:
        """Return the chance that all limits hold, with `optimism` standard errors of leeway."""
        chance = np.ones(len(self.arms))
        for name, limit in self.limits.items():
            effect = self.metrics[name]
            chance *= special.ndtr((limit - effect.mean) / effect.error + optimism)
        return chance

    def with_equal_errors(self) -> "Estimates":
        """Return a copy in which every arm has the standard errors of the first arm."""

        def equalized(effect: Effect) -> Effect:
            return replace(effect, error=np.full(len(self.arms), effect.error[0]))

        metrics = {name: equalized(effect) for name, effect in self.metrics.items()}
        return replace(self, gain=equalized(self.gain), metrics=metrics)

    def best_first(self) -> list[Settings]:
        return [self.arms[index] for index in np.argsort(-self.penalized_gain)]

    @cached_property
    def penalized_gain(self) -> Floats:
        """Return each arm's gain times the chance that its limits hold, less any excess over them.

        A loss isn't scaled. Subtracting the excess ranks candidates that all break a guardrail.
        """
        gain: Floats = np.minimum(self.gain.mean, self.gain.mean * self.feasibility())
        for name, limit in self.limits.items():
            gain -= np.maximum(0.0, self.metrics[name].mean - limit)
        return gain


class SurrogateModel:
    """Predicts any candidate's metrics from a history, which must have a trial of the baseline."""

    def __init__(
        self, history: SearchHistory, space: Space, extra_metrics: Sequence[str] = ()
    ) -> None:
        """Fit a model to each metric that the scoring uses, and to the extra metrics."""
        self.history = history
        self.space = space
        self.encoding = Encoding(space, history.heap_floor_bytes)
        self.samples = Samples(history, self.space)
        self.invalid = set(history.invalid_arm_ids)
        if warm_start.is_same_program(history):
            self.invalid.update(history.earlier.invalid_arm_ids)
        self.trial_counts = Counter(each.arm_id for each in history.observations if each.metrics)
        self._scoring = history.config.scoring
        self.limits = log_limits(self._scoring)
        for limit in self._scoring.safety_limits:
            room = log_of({limit.metric: limit.worst_value}, limit.metric)
            room -= self.baseline_level(limit.metric)
            self.limits[limit.metric] = min(room, self.limits.get(limit.metric, math.inf))
        self.weights = weights_of(self._scoring)
        shown = measures_of(self._scoring)[1:]
        names = sorted({*shown, *self.limits, *self.weights, *extra_metrics} - {MAX_HEAP})
        self._models = {name: self._model(name) for name in names}
        has_failed = np.array([not row.metrics for row in self.samples.rows])
        self._failure = None
        if has_failed.any():
            self._failure = GaussianProcess(self.samples.trials, 1.0 * has_failed, _FAILURE)

    @cached_property
    def tried(self) -> dict[str, Settings]:
        """Return this pipeline's candidates that have run and never failed, by arm id."""
        return {
            row.arm_id: row.settings
            for row in self.samples.rows
            if not row.is_earlier and row.arm_id != BASELINE and row.arm_id not in self.invalid
        }

    @cached_property
    def untried_hand_picked(self) -> list[Settings]:
        picked = (dict(each.settings) for each in self.history.space.hand_picked)
        untried = (each for each in picked if arm_id(each) not in self.history.candidates)
        return list(filter(self.space.changes, untried))

    @cached_property
    def measured(self) -> Estimates:
        """Return the predictions for the candidates that have run and never failed."""
        return self.predict(list(self.tried.values()))

    def baseline_level(self, metric: str) -> float:
        """Return the mean logarithm of the metric in the latest trials of the baseline."""
        baselines = [each for each in self.history.observations if each.arm_id == BASELINE]
        return float(np.mean([log_of(each.metrics, metric) for each in baselines[-4:]]))

    def predict(self, arms: Sequence[Settings], reference: Settings | None = None) -> Estimates:
        """Predict each arm's metrics relative to the reference, by default the baseline."""
        reference = reference or self.space.baseline
        kernel, points = self.samples.kernel, self.samples.embed([reference, *arms])
        near = kernel.covariance(points, self.samples.points)
        to_trials = Covariance(near.main[1:] - near.main[0], near.minor[1:] - near.minor[0])
        each = kernel.variance(points)
        shared = kernel.covariance(points, self.samples.embed([reference]))
        own = Covariance(
            each.main[1:] + each.main[0] - 2 * shared.main[1:, 0],
            each.minor[1:] + each.minor[0] - 2 * shared.minor[1:, 0],
        )

        metrics = {}
        if capacity := self.space.capacity:
            # This metric needs no model, as the settings state it.
            sizes = np.log(np.array([arm[capacity] for arm in arms]) / reference[capacity])
            metrics[MAX_HEAP] = Effect(sizes, np.full(len(arms), 1e-6), 0.0)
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
            penalized_fitness=math.exp(estimates.penalized_gain[index]),
            changes={n: change_of(n, each.mean[index]) for n, each in estimates.metrics.items()},
        )

    def ranked(self, estimates: Estimates, index: int) -> RankedCandidate:
        candidate = Candidate(settings=estimates.arms[index])
        return RankedCandidate(candidate=candidate, estimate=self.message(estimates, index))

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

    def _model(self, name: str) -> GaussianProcess:
        values = self.samples.logarithms(name)
        is_earlier, is_baseline = self.samples.trials.is_earlier, self.samples.is_baseline
        levels = np.zeros(len(values))
        for task in (is_earlier, ~is_earlier):
            if (task & is_baseline).any():
                levels[task] = np.nanmean(values[task & is_baseline])
        max_rise = _MAX_CHANGE
        if name in self.limits or self.weights.keys() == {name}:
            max_rise = max(0.0, self.limits.get(name, 0.0)) + _HOPELESS_EXCESS
        values = np.clip(values, levels - _MAX_CHANGE, levels + max_rise)
        return GaussianProcess(self.samples.trials, values, _PRIORS.get(name, _PAUSES))
