"""Shortens a candidate by undoing the changes that add no gain, and rounds its values."""

import math
from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from groningen.arms import Settings, arm_id
from groningen.parameters.space import Parameter, Space
from groningen.services.hypothesizer.kernel import Floats
from groningen.services.hypothesizer.surrogate import Effect, Estimates, SurrogateModel
from groningen.v1.jvm_pb2 import GENE_KIND_SIZE

# A change must add this much fitness, and this share of the candidate's whole gain.
_MIN_GAIN = 0.01
_MIN_SHARE = 0.025
# Nor does it stay if each metric would rise by less than this many standard errors, and little.
_ERRORS = 1.0
_MAX_UNCERTAIN_RISE = 0.025
# Rounding saves no change, so it may cost only this part of what dropping one may.
_ROUNDING_ALLOWANCE = 0.2
_ROUNDING_REACH = 1.15
_MAX_FORMS = 20

Utility = Callable[[Estimates], Floats]


def simplified(
    model: SurrogateModel,
    settings: Settings,
    utility: Utility,
    is_allowed: Callable[[str], bool] = lambda name: True,
) -> Settings:
    """Return the candidate without the changes that add little gain, and with rounder values.

    The result may go to confirmation untried, so a change stays if the models expect much of it,
    however unsure they are. `is_allowed` must accept the arm id of every form on the way.
    """
    for forms_of, allowance in ((_with_one_change_fewer, 1.0), (_rounder, _ROUNDING_ALLOWANCE)):
        while forms := [
            form
            for form in forms_of(model.space, settings)
            if arm_id(form) not in model.invalid and model.space.changes(form)
            if is_allowed(arm_id(form))
        ]:
            # A form isn't worse for being untried, as the confirmation will try it.
            estimates = model.predict([settings, *forms]).with_equal_errors()
            own, *utilities = utility(estimates)
            gain = max(estimates.gain.mean[0], _MIN_GAIN)
            tolerated = allowance * max(_MIN_GAIN, _MIN_SHARE * gain)
            is_harmless = np.array(utilities) > own * (1 - tolerated / gain)
            # Near a guardrail, the utility would make much of a difference that is only noise.
            differences = model.predict(forms, reference=settings).metrics.values()
            is_harmless |= np.all([_is_negligible(each, allowance) for each in differences], axis=0)
            if not is_harmless.any():
                break
            settings = forms[int(np.where(is_harmless, utilities, -np.inf).argmax())]
    return settings


def _is_negligible(rise: Effect, allowance: float) -> NDArray[np.bool_]:
    return rise.mean < allowance * np.clip(_ERRORS * rise.error, _MIN_GAIN, _MAX_UNCERTAIN_RISE)


def simpler_forms(space: Space, settings: Settings) -> list[Settings]:
    """Return variants of the candidate in which one to three of its changes are undone."""
    forms: dict[str, Settings] = {}
    latest = [settings]
    for _ in range(3):
        found = {
            arm_id(form): form for each in latest for form in _with_one_change_fewer(space, each)
        }
        forms |= found
        latest = list(found.values())[:_MAX_FORMS]
    return list(forms.values())


def _with_one_change_fewer(space: Space, settings: Settings) -> Iterator[Settings]:
    changes = space.changes(settings)
    # The models can't be trusted to know what a container's price follows exactly.
    for parameter in (space.by_name[n] for n in sorted(changes) if not space.is_priced(n)):
        rest = {name: value for name, value in settings.items() if name != parameter.name}
        if parameter.required:
            own = parameter.baseline_value
            if own is None or own not in parameter.values or parameter.ruled:
                continue
            rest[parameter.name] = own
        form = space.normalize(rest)
        if len(space.changes(form)) < len(changes):
            yield form


def _rounder(space: Space, settings: Settings) -> Iterator[Settings]:
    for name in sorted(space.changes(settings)):
        parameter, value = space.by_name[name], settings[name]
        for other in parameter.values if parameter.is_ordered and not parameter.labels else ():
            is_near = value / _ROUNDING_REACH <= other <= value * _ROUNDING_REACH
            if is_near and _digit_count(parameter, other) < _digit_count(parameter, value):
                form = space.normalize({**settings, name: other})
                if form == {**settings, name: other}:
                    yield form


def _digit_count(parameter: Parameter, value: int) -> float:
    """Count a value's significant digits: 384m has two in binary, and 250 has two in decimal."""
    if parameter.kind == GENE_KIND_SIZE:
        return len(f"{value:b}".rstrip("0"))
    return len(str(value).rstrip("0")) if value else math.inf
