"""Finds the runs of two tables that had the same input, though its secrets may be masked."""

import glob
from collections import defaultdict
from fnmatch import fnmatchcase

from groningen.masking.names import MASK
from groningen.masking.texts import masked_text
from groningen.tracing.table import Table


def same_inputs(old: Table, new: Table) -> list[list[int]]:
    """Return, for each new run, the indexes of the old runs that had the same input."""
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
