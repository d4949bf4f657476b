"""Matches two releases: finds their runs of the same input, and renamed or removed methods."""

import difflib
import glob
from collections import defaultdict
from collections.abc import Sequence
from fnmatch import fnmatchcase

import numpy as np

from groningen.masking.patterns import MASK
from groningen.masking.texts import masked_text
from groningen.tracing.table import Floats, Table
from groningen.v1.trace_pb2 import MethodChange

_MIN_CHANCE = 0.01
_COUNT_TOLERANCE = 0.1
_RIDGE = 1e-3


def missing_methods(old: Table, new: Table) -> list[str]:
    """Return the old methods that no new run calls, unless different inputs could explain that."""
    is_uncalled = ~new.with_methods(old.methods).calls.any(axis=0)
    shared = old.at(sorted({index for places in same_inputs(old, new) for index in places}))
    chance = (old.calls == 0).mean(axis=0) ** len(new)
    is_due = (chance < _MIN_CHANCE) | (shared.calls.all(axis=0) & bool(shared))
    return [old.methods[int(each)] for each in np.flatnonzero(is_uncalled & is_due)]


def find_changes(old: Table, new: Table) -> list[MethodChange]:
    """Return a change for each missing method, with its new name if it seems to be renamed.

    A renamed method keeps its class or its own name, and its number of calls.
    """
    missing, changes = missing_methods(old, new), []
    expected = with_estimated_calls(old, new, missing).with_methods(missing).calls
    newcomers = sorted(set(new.called().methods) - set(old.methods))
    for name, counts in zip(missing, expected.T, strict=True):
        owner, _, own_name = name.rpartition("::")
        related = [
            e for e in newcomers if e.startswith(f"{owner}::") or e.endswith(f"::{own_name}")
        ]
        errors = np.abs(new.with_methods(related).calls - counts[:, None]).sum(axis=0)
        alike = [related[e] for e in np.flatnonzero(errors <= _COUNT_TOLERANCE * counts.sum())]
        successor = next(iter(difflib.get_close_matches(name, alike, n=1, cutoff=0)), "")
        newcomers = [each for each in newcomers if each != successor]
        changes.append(MethodChange(method=name, renamed_to=successor))
    return changes


def in_old_terms(old: Table, new: Table, changes: Sequence[MethodChange]) -> Table:
    """Return the new runs with the old table's methods as columns, following renames.

    A removed method's work has often moved elsewhere, so its calls are estimated.
    """
    successors = {each.method: each.renamed_to for each in changes if each.renamed_to}
    renamed = new.with_methods([successors.get(name, name) for name in old.methods])
    table = Table(old.methods, new.runs, renamed.calls, renamed.times)
    return with_estimated_calls(old, table, [e.method for e in changes if not e.renamed_to])


def with_estimated_calls(old: Table, new: Table, methods: Sequence[str]) -> Table:
    """Return the new runs with the old table's columns, and estimated call counts for `methods`.

    An estimate comes from old runs of the same input, or else from the other methods' counts.
    """
    table, lacking = new.with_methods(old.methods), old.columns_of(methods)
    if not len(lacking):
        return table
    known = np.setdiff1d(np.flatnonzero(np.ptp(old.calls, axis=0)), lacking)
    estimates = _regressed(old.calls[:, known], old.calls[:, lacking], table.calls[:, known])
    for index, places in enumerate(same_inputs(old, new)):
        if places:
            estimates[index] = old.calls[places][:, lacking].mean(axis=0)
    table.calls[:, lacking] = np.maximum(estimates, 0)
    return table


def _regressed(features: Floats, targets: Floats, new_features: Floats) -> Floats:
    means, scales, usual = features.mean(axis=0), features.std(axis=0), targets.mean(axis=0)
    seen, unseen = (features - means) / scales, (new_features - means) / scales
    dual = np.linalg.solve(seen @ seen.T + _RIDGE * np.eye(len(seen)), targets - usual)
    return np.asarray(usual + unseen @ seen.T @ dual)


def same_inputs(old: Table, new: Table) -> list[list[int]]:
    """Return the indexes of the old runs with each new run's input, ignoring masked secrets."""
    texts = {*old.inputs, *new.inputs}
    has_masks = any(MASK in each for each in texts)
    forms = {each: masked_text(each) if has_masks else each for each in texts}
    places = defaultdict(list)
    for index, text in enumerate(old.inputs):
        if text:
            places[forms[text]].append(index)
    found = {"": list[int]()} | places
    for form in {forms[each] for each in new.inputs} - found.keys():
        # A secret that was masked by its value shows only where one side has the mask.
        alike = (e for e in places if has_masks and (_covers(e, form) or _covers(form, e)))
        found[form] = [index for each in alike for index in places[each]]
    return [found[forms[each]] for each in new.inputs]


def _covers(masked: str, text: str) -> bool:
    return MASK in masked and fnmatchcase(text, "*".join(map(glob.escape, masked.split(MASK))))
