"""Chooses, of many offspring, the few that are worth a trial."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from groningen.arms import Settings, arm_id
from groningen.hotspot.candidates import COLLECTOR, Genome, Locus
from groningen.hotspot.flags import HEAP
from groningen.services.hypothesizer import likeness
from groningen.services.hypothesizer.beliefs import Beliefs, Effect
from groningen.services.hypothesizer.likeness import Floats

# What a flag must promise before it is tried, so that none rides along for nothing.
_FLAG_COST = 0.003
_SHORT_LIST = 80
# Candidates nearer than this, in prior variance, teach much the same.
_SAME_LESSON = 0.3
# A flag is idle if even its best value is unlikely to gain this much.
_MIN_USEFUL_GAIN = 0.01
_PROBED_VALUE_COUNT = 4


def promise(beliefs: Beliefs, arms: Sequence[Settings]) -> Floats:
    """The gain to expect over today's best, counting failure and broken guardrails as none."""
    estimates = beliefs.of(arms)
    measured = beliefs.measured
    best = (measured.worth - _upkeep(beliefs, measured.arms)).max(initial=0.0)
    lead = estimates.gain.mean - _upkeep(beliefs, arms) - best
    error = estimates.gain.error
    density = np.exp(-0.5 * (lead / error) ** 2) / np.sqrt(2 * np.pi)
    improvement = lead * special.ndtr(lead / error) + error * density
    promised: Floats = improvement * estimates.chance_of_holding() * estimates.chance_of_running
    return promised


def _upkeep(beliefs: Beliefs, arms: Sequence[Settings]) -> Floats:
    return np.array([_FLAG_COST * len(beliefs.genome.changes(arm)) for arm in arms], np.float64)


def varied_batch(
    beliefs: Beliefs, arms: Sequence[Settings], promises: Floats, count: int, most_repeats: int
) -> list[Settings]:
    """The most promising first. Each choice lowers the promise of those like it."""
    order = np.argsort(-promises, kind="stable")[: max(_SHORT_LIST, 4 * count)]
    listed = [arms[index] for index in order]
    points = beliefs.samples.locate(listed)
    alike = likeness.between(points, points).total(minor_weight=0.2)
    distances = np.add.outer(alike.diagonal(), alike.diagonal()) - 2 * alike
    is_repeat = np.array([arm_id(arm) in beliefs.history.candidates for arm in listed])
    left = np.maximum(promises[order], 1e-30)
    chosen: list[int] = []
    while len(chosen) < count:
        if is_repeat[chosen].sum() >= most_repeats:
            left[is_repeat] = 0
        if not left.any():
            break
        chosen.append(int(left.argmax()))
        left *= 1 - np.exp(-np.maximum(distances[chosen[-1]], 0) / _SAME_LESSON)
        left[chosen[-1]] = 0
    return [listed[index] for index in chosen]


def variations(genome: Genome, settings: Settings, gene: Locus) -> list[Settings]:
    """The settings with a few values of one gene, from end to end, and without it."""
    values = genome.allowed_values(gene, settings)
    if not values or not genome.applies(gene, settings):
        return []
    count = len(values) if gene.name == COLLECTOR else _PROBED_VALUE_COUNT
    picks = sorted({round(share * (len(values) - 1)) for share in np.linspace(0, 1, count)})
    varied = [genome.normalize({**settings, gene.name: values[index]}) for index in picks]
    without = {name: value for name, value in settings.items() if name != gene.name}
    return [*varied] if gene.required else [*varied, genome.normalize(without)]


def idle_flags(beliefs: Beliefs, leader: Settings) -> set[str]:
    """Those that apply to the leader, and can hardly make it better."""
    probes = [
        (gene.name, varied)
        for gene in beliefs.genome.genes
        if gene.name not in (COLLECTOR, HEAP)
        for varied in variations(beliefs.genome, leader, gene)
    ]
    changes = beliefs.of([varied for _, varied in probes], reference=leader)
    hope = changes.gain.mean + _own_error(changes.gain)
    for effect in (changes.metrics[name] for name in beliefs.limits):
        hope = np.maximum(hope, _own_error(effect) - effect.mean)
    useful = {name for (name, _), each in zip(probes, hope, strict=True) if each > _MIN_USEFUL_GAIN}
    return {name for name, _ in probes} - useful


def _own_error(effect: Effect) -> Floats:
    """Without the part that any change has, as every candidate has its quirks."""
    quirk = effect.error[effect.error > 1e-5].min(initial=effect.error.max(initial=0.0))
    own: Floats = np.sqrt(np.maximum(effect.error**2 - quirk**2, 0))
    return own
