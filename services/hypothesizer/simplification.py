"""Takes from a candidate whatever doesn't earn its place."""

import math
from collections.abc import Callable, Collection, Iterator

import numpy as np

from groningen.arms import Settings, arm_id
from groningen.containers.resources import CPU_GENE, HEADROOM_GENE
from groningen.hotspot.candidates import Genome, Locus
from groningen.hotspot.flags import HEAP
from groningen.services.hypothesizer.beliefs import Beliefs, Estimates
from groningen.services.hypothesizer.likeness import Floats
from groningen.v1.jvm_pb2 import GENE_KIND_SIZE

# A flag must add this much fitness, and this share of the candidate's whole gain.
_MIN_GAIN = 0.005
_MIN_SHARE = 0.02
# Nor does a gain count that is within this many standard errors of nothing, unless it is large.
_DOUBT = 0.5
_DOUBT_OF_TRIED = 1.5
_MAX_DOUBTED_GAIN = 0.03
# Rounding saves no flag, so it may cost only this part of what dropping one may.
_ROUNDING_ALLOWANCE = 0.2
_ROUNDING_REACH = 1.15
_MAX_FORMS = 20

Worth = Callable[[Estimates], Floats]


def simplified(
    beliefs: Beliefs, settings: Settings, worth: Worth, among: Collection[str] = ()
) -> Settings:
    """Drops flags one at a time, the least missed first; then rounds the values.

    With `among`, only by way of those arms.
    """
    for forms_of, allowance in (
        (simpler_forms if among else _with_a_flag_less, 1.0),
        (_rounder, _ROUNDING_ALLOWANCE),
    ):
        while forms := [
            form
            for form in forms_of(beliefs.genome, settings)
            if arm_id(form) not in beliefs.invalid and beliefs.genome.changes(form)
            if not among or arm_id(form) in among
        ]:
            # A form isn't worse for being untried: the finals and the confirmation will try it.
            estimates = beliefs.of([settings, *forms]).as_sure_as_the_first()
            own, *worths = worth(estimates)
            gain = max(estimates.gain.mean[0], _MIN_GAIN)
            doubt = (_DOUBT_OF_TRIED if among else _DOUBT) * beliefs.of(
                forms, reference=settings
            ).gain.error
            least = max(_MIN_GAIN, _MIN_SHARE * gain)
            tolerated = allowance * np.clip(doubt, least, max(least, _MAX_DOUBTED_GAIN))
            is_harmless = np.array(worths) > own * (1 - tolerated / gain)
            if not is_harmless.any():
                break
            settings = forms[int(np.where(is_harmless, worths, -np.inf).argmax())]
    return settings


def simpler_forms(genome: Genome, settings: Settings) -> list[Settings]:
    """With up to three flags less."""
    forms: dict[str, Settings] = {}
    latest = [settings]
    for _ in range(3):
        found = {arm_id(form): form for each in latest for form in _with_a_flag_less(genome, each)}
        forms |= found
        latest = list(found.values())[:_MAX_FORMS]
    return list(forms.values())


def _with_a_flag_less(genome: Genome, settings: Settings) -> Iterator[Settings]:
    changes = genome.changes(settings)
    # A container's price follows these exactly, and the models can't be trusted to know that.
    priced = {CPU_GENE, HEAP} if HEADROOM_GENE in settings else {CPU_GENE}
    for gene in (genome.by_name[name] for name in sorted(changes) if name not in priced):
        rest = {name: value for name, value in settings.items() if name != gene.name}
        if gene.required and gene.baseline_value in gene.values and not gene.ruled:
            assert gene.baseline_value is not None
            rest[gene.name] = gene.baseline_value
        elif gene.required:
            continue
        form = genome.normalize(rest)
        if len(genome.changes(form)) < len(changes):
            yield form


def _rounder(genome: Genome, settings: Settings) -> Iterator[Settings]:
    for name in sorted(genome.changes(settings)):
        gene, value = genome.by_name[name], settings[name]
        for other in gene.values if gene.is_ordered else ():
            is_near = value / _ROUNDING_REACH <= other <= value * _ROUNDING_REACH
            if is_near and _digit_count(gene, other) < _digit_count(gene, value):
                form = genome.normalize({**settings, name: other})
                if form == {**settings, name: other}:
                    yield form


def _digit_count(gene: Locus, value: int) -> float:
    """Its significant digits: 384m has two in binary, and 250 two in decimal."""
    if gene.kind == GENE_KIND_SIZE:
        return len(f"{value:b}".rstrip("0"))
    return len(str(value).rstrip("0")) if value else math.inf
