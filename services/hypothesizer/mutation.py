"""The guided search's mutation, which changes influential parameters more often than others."""

import bisect
import random

from groningen.arms import Settings
from groningen.parameters.space import Parameter, Space

_RESIZE_PROBABILITY = 0.5
_BRANCH_PROBABILITY = 0.1
# Optional parameters are often unset again, so that only the useful ones accumulate.
_DROP_PROBABILITY = 0.15
_STEP_SIZES = (1, 1, 1, 2, 2, 3, 4)


def mutated(space: Space, parent: Settings, rng: random.Random, probability: float) -> Settings:
    """Return a mutated copy. Each parameter changes with `probability` times its influence."""
    settings = dict(parent)
    if rng.random() < _BRANCH_PROBABILITY:
        settings = space.in_branch(settings, rng.choice(space.branches))
    if space.capacity and rng.random() < _RESIZE_PROBABILITY:
        settings = _resized(space, settings, rng)
    for each in space.parameters:
        if each.name in (space.selector, space.capacity):
            continue
        if each.name in settings and not each.required and rng.random() < _DROP_PROBABILITY:
            del settings[each.name]
        elif rng.random() < probability * each.influence and space.applies(each, settings):
            if each.is_ordered and each.name in settings and rng.random() < 0.5:
                settings[each.name] = _stepped(each, settings[each.name], rng)
            else:
                settings[each.name] = rng.choice(
                    space.allowed_values(each, settings) or each.values
                )
    return space.normalize(settings)


def _resized(space: Space, settings: dict[str, int], rng: random.Random) -> dict[str, int]:
    """Step the capacity, and scale its parts. Where the room is kept, a part may step alone."""
    sizes = [space.by_name[space.capacity]]
    parts = [each for each in space.parameters if each.is_part_of_capacity]
    if space.keeps_room:
        sizes += [each for each in parts if space.applies(each, settings)]
    chosen = rng.choice([each for each in sizes if len(each.values) > 1] or sizes)
    size = _stepped(chosen, settings.get(chosen.name, chosen.values[-1]), rng)
    if chosen.name != space.capacity:
        return settings | {chosen.name: size}
    scale = size / settings[chosen.name]
    scaled = {p.name: p.nearest(scale * settings[p.name]) for p in parts if p.name in settings}
    return space.normalize({**settings, **scaled, chosen.name: size})


def _stepped(parameter: Parameter, value: int, rng: random.Random) -> int:
    step = rng.choice(_STEP_SIZES) * (1 if rng.random() < 0.5 else -1)
    index = bisect.bisect_left(parameter.values, value) + step
    return parameter.values[max(0, min(len(parameter.values) - 1, index))]
