"""Proposes values for the program's own settings, of which nothing is predicted."""

import random

from groningen.arms import Settings
from groningen.parameters.space import Parameter
from groningen.services.hypothesizer.surrogate import SurrogateModel

_MIN_DESIGN_SIZE, _MAX_DESIGN_SIZE = 4, 8
# A setting keeps the owner's value in this share of the design, in case any other value fails.
_BASELINE_SHARE = 0.25
_LEADER_COUNT = 2
_VARIED_VALUE_COUNT = 16
_DRAWN_COUNT = 60


def design(model: SurrogateModel) -> list[Settings]:
    """Return the untried rows of a Latin hypercube over the settings, with which a search begins.

    A cautious search has none, and nor has one whose warm start has tried the settings.
    """
    history, own = model.history, _settings(model)
    is_known = {each.name for each in own} <= {each.name for each in history.earlier.space.genes}
    if is_known or history.config.search.cautious:
        return []
    size = (
        _MAX_DESIGN_SIZE if sum(len(e.values) for e in own) > _MIN_DESIGN_SIZE else _MIN_DESIGN_SIZE
    )
    rng = random.Random(f"{history.config.search.seed}:design")
    columns = {each.name: rng.sample(_column(each, size), size) for each in own}
    rows = [{name: column[n] for name, column in columns.items()} for n in range(size)]
    return [*rows[len(history.candidates) :]]


def _column(parameter: Parameter, size: int) -> list[int]:
    others = [each for each in parameter.values if each != parameter.baseline_value]
    count = size - max(round(_BASELINE_SHARE * size), size // len(parameter.values))
    spread = [others[int((n + 0.5) / count * len(others))] for n in range(count)]
    return spread + [parameter.baseline_value or 0] * (size - count)


def variations(
    model: SurrogateModel, rng: random.Random, parents: list[Settings], starts: list[Settings]
) -> list[Settings]:
    """Return the best parents and starts with each setting varied alone, and with all drawn."""
    if not (own := _settings(model)):
        return []
    leaders = parents[:_LEADER_COUNT]
    values = {each.name: leaders[0][each.name] for each in own} if leaders else {}
    leaders += model.predict([{**each, **values} for each in starts]).best_first()[:_LEADER_COUNT]
    changes = [
        {each.name: value}
        for each in own
        for value in rng.sample(each.values, min(len(each.values), _VARIED_VALUE_COUNT))
    ]
    changes += [{each.name: rng.choice(each.values) for each in own} for _ in range(_DRAWN_COUNT)]
    return [{**leader, **change} for leader in leaders for change in [{}, *changes]]


def _settings(model: SurrogateModel) -> list[Parameter]:
    return [each for each in model.space.parameters if each.is_programs and len(each.values) > 1]
