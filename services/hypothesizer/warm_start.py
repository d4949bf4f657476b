"""Carries an earlier pipeline's trials over to this one's JVM, ranges and catalogue."""

import math
import statistics

from groningen.arms import BASELINE, Settings
from groningen.hotspot.candidates import COLLECTOR, Genome
from groningen.hotspot.flags import HEAP
from groningen.scoring.fitness import measures_of
from groningen.scoring.metrics import metric_named
from groningen.v1.hypothesizer_pb2 import SearchHistory
from groningen.v1.jvm_pb2 import GENE_KIND_LABEL

# A baseline that is this factor beyond all the earlier trials is taken for another program's.
_MAX_CHANGE = 3.0
_LIVE_SET_NOISE = 0.1
_AGREEMENTS = (0.2, 0.85, 0.98)


def is_same_program(history: SearchHistory) -> bool:
    """A pipeline that only confirms runs the earlier one's command."""
    return bool(history.config.search.confirm_only_block_count)


def objection(history: SearchHistory) -> str:
    """Why the earlier pipeline says nothing of this one; empty if it may.

    Any of its trials may be like this baseline, as the owner may have adopted its flags.
    """
    for name in measures_of(history.config.scoring)[1:]:
        metric = metric_named(name)
        before = [
            seen.metrics[name] for seen in history.earlier.observations if name in seen.metrics
        ]
        if not before:
            return f"it has no {metric.label}"
        low, high, now = min(before), max(before), _baseline_median(history, name)
        if not low / _MAX_CHANGE <= now <= high * _MAX_CHANGE:
            return (
                f"its {metric.label} was {metric.format(low)} to {metric.format(high)}, "
                f"and this baseline's is {metric.format(now)}"
            )
    return ""


def is_warm(history: SearchHistory) -> bool:
    return history.HasField("earlier") and (is_same_program(history) or not objection(history))


def agreements(history: SearchHistory) -> tuple[float, ...]:
    """The correlations to consider between the earlier pipeline's effects and this one's."""
    return _AGREEMENTS if is_warm(history) and not is_same_program(history) else (1.0,)


def growth(history: SearchHistory) -> float:
    """Of the live set. Only baselines with one collector and heap show it in the same way."""
    if is_same_program(history):
        return 1.0
    now, before = history.baseline_live_set_bytes, history.earlier.baseline_live_set_bytes
    is_alike = Genome(history.space).baseline == Genome(history.earlier.space).baseline
    is_clear = is_alike and now and before and abs(math.log(now / before)) > _LIVE_SET_NOISE
    return now / before if is_clear else 1.0


def earlier_arms(history: SearchHistory, genome: Genome) -> dict[str, Settings]:
    """By arm id, without the flags that no longer exist. Values may lie outside today's ranges."""
    earlier = Genome(history.earlier.space)
    arms = {name: dict(each.settings) for name, each in history.earlier.candidates.items()}
    carried: dict[str, Settings] = {}
    for name, settings in (arms | {BASELINE: earlier.baseline}).items():
        carried[name] = {
            gene: value
            for gene in settings
            if (value := _carried_value(gene, settings[gene], earlier, genome)) is not None
        }
        if history.earlier.space.HasField("room") and settings[HEAP] == earlier.baseline[HEAP]:
            # It left the ceiling to the owner, who may since have changed it.
            carried[name] = {**carried[name], HEAP: genome.baseline[HEAP]}
    return carried


def fitted(settings: Settings, genome: Genome, heap_scale: float) -> dict[str, int] | None:
    """Move an earlier arm into today's ranges. Return None if its collector is no longer tried."""
    if settings[COLLECTOR] not in genome.by_name[COLLECTOR].values:
        return None
    inside = {}
    for name, value in settings.items():
        gene = genome.by_name[name]
        scale = heap_scale if name == HEAP or gene.is_part_of_heap else 1
        if gene.is_ordered:
            inside[name] = gene.nearest(scale * value)
        elif value in gene.values:
            inside[name] = value
    if genome.keeps_room and settings[HEAP] <= genome.baseline[HEAP]:
        # Normalizing raises a lower ceiling, and starts the heap at that size instead.
        inside[HEAP] = settings[HEAP]
    return genome.normalize(inside)


def _carried_value(name: str, value: int, earlier: Genome, genome: Genome) -> int | None:
    gene = genome.by_name.get(name)
    if gene is None or gene.kind != earlier.by_name[name].kind:
        return None
    if gene.kind != GENE_KIND_LABEL:
        return value
    label = earlier.by_name[name].labels[value]
    return gene.labels.index(label) if label in gene.labels else None


def _baseline_median(history: SearchHistory, metric: str) -> float:
    return statistics.median(
        each.metrics[metric] for each in history.observations if each.arm_id == BASELINE
    )
