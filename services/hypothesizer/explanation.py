"""What the models say each flag is worth, and what else the owner could choose."""

import itertools
import random

import numpy as np

from groningen.arms import Settings, arm_id
from groningen.hotspot.candidates import COLLECTOR
from groningen.scoring.fitness import measures_of
from groningen.services.hypothesizer.beliefs import Beliefs
from groningen.services.hypothesizer.ranking import best_measured, known_arms
from groningen.services.hypothesizer.screening import variations
from groningen.v1.hypothesizer_pb2 import (
    ExplainSearchRequest,
    ExplainSearchResponse,
    RankedCandidate,
)
from groningen.v1.jvm_pb2 import Candidate
from groningen.v1.verdict_pb2 import FlagImportance

_ORDER_COUNT = 120
_ANCHOR_COUNT = 5
_MAX_FRONT_POINTS = 6
# A point must beat each other one by this much in something. It grows until few points are left.
_FIRST_RESOLUTION = 0.05


def explain(request: ExplainSearchRequest) -> ExplainSearchResponse:
    beliefs, chosen = (
        Beliefs(request.history, also=measures_of(request.history.config.scoring)),
        dict(request.chosen.settings),
    )
    return ExplainSearchResponse(
        gain_shares=_gain_shares(beliefs, chosen) if chosen else None,
        importances=importances(beliefs),
        leaders=best_measured(beliefs),
        front=_front(beliefs, chosen),
    )


def _gain_shares(beliefs: Beliefs, chosen: Settings) -> dict[str, float]:
    """Shapley values: what each flag adds, averaged over the orders in which all could be added."""
    genome, names = beliefs.genome, sorted(beliefs.genome.changes(chosen))
    orders = [*itertools.islice(itertools.permutations(names), _ORDER_COUNT + 1)]
    if len(orders) > _ORDER_COUNT:
        rng = random.Random(0)
        orders = [tuple(rng.sample(names, len(names))) for _ in range(_ORDER_COUNT)]
    steps = [
        genome.normalize(genome.baseline | {name: chosen[name] for name in order[:count]})
        for order in orders
        for count in range(len(names) + 1)
    ]
    added = np.diff(beliefs.of(steps).gain.mean.reshape(len(orders), -1))
    totals = dict.fromkeys(names, 0.0)
    for order, gains in zip(orders, added, strict=True):
        for name, gain in zip(order, gains, strict=True):
            totals[name] += gain
    whole = sum(totals.values())
    return {name: total / whole for name, total in totals.items()} if whole > 0 else {}


def importances(beliefs: Beliefs) -> list[FlagImportance]:
    """The spread of fitness as one flag varies, averaged over the best candidates."""
    arms = known_arms(beliefs)
    anchors = [arms[index] for index in np.argsort(-beliefs.of(arms).worth)[:_ANCHOR_COUNT]]
    tried = {COLLECTOR}.union(*(row.settings for row in beliefs.samples.rows))
    groups = [
        (gene.name, varied)
        for gene in beliefs.genome.genes
        if gene.name in tried
        for anchor in anchors
        if (varied := variations(beliefs.genome, anchor, gene))
    ]
    gains = iter(beliefs.of([each for _, varied in groups for each in varied]).gain.mean)
    spreads: dict[str, float] = {}
    for name, varied in groups:
        spreads[name] = spreads.get(name, 0.0) + float(np.ptp([next(gains) for _ in varied]))
    whole = sum(spreads.values())
    return [
        FlagImportance(name=name, importance=spread / whole)
        for name, spread in sorted(spreads.items(), key=lambda each: -each[1])
        if spread > 1e-6
    ]


def _front(beliefs: Beliefs, chosen: Settings) -> list[RankedCandidate]:
    """The chosen one comes first, unless it failed. What the baseline beats is left out."""
    others = [each for each in known_arms(beliefs) if arm_id(each) != arm_id(chosen)]
    given = [chosen] if chosen and arm_id(chosen) not in beliefs.invalid else []
    estimates = beliefs.of([beliefs.genome.baseline, *given, *others])
    measures = measures_of(beliefs.history.config.scoring)
    costs = np.array([estimates.metrics[name].mean for name in measures]).T
    simplicity = costs.sum(axis=1) + 0.03 * np.array([len(arm) for arm in estimates.arms])
    fixed = list(range(1 + len(given)))
    order = sorted(range(len(fixed), len(costs)), key=lambda index: simplicity[index])

    resolution = _FIRST_RESOLUTION
    while True:
        kept = list(fixed)
        for index in order:
            is_beaten = (costs <= costs[index]).all(axis=1) & (costs < costs[index]).any(axis=1)
            if not is_beaten.any() and (costs[index] + resolution < costs[kept]).any(axis=1).all():
                kept.append(index)
        if len(kept) <= 1 + _MAX_FRONT_POINTS:
            break
        resolution *= 1.3
    return [
        RankedCandidate(
            candidate=Candidate(settings=estimates.arms[index]),
            estimate=beliefs.message(estimates, index),
        )
        for index in kept[1:]
    ]
