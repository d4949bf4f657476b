"""Evaluates label selectors, and chooses labels for a canary pod that they don't match."""

from collections import Counter
from collections.abc import Mapping, Sequence

from groningen.errors import InputError
from groningen.services.executor.drivers.kubernetes.api import Json


def selects(selector: Json, labels: Mapping[str, str]) -> bool:
    def holds(rule: Json) -> bool:
        key, operator = rule["key"], rule["operator"]
        is_in = labels.get(key) in rule["values"] if rule.get("values") else key in labels
        return is_in == (operator in ("In", "Exists"))

    has_labels = selector.get("matchLabels", {}).items() <= labels.items()
    return has_labels and all(map(holds, selector.get("matchExpressions", [])))


def unselected(
    labels: Mapping[str, str],
    added: Mapping[str, str],
    services: Sequence[Mapping[str, str]],
    others: Sequence[Json],
) -> dict[str, str]:
    """Return `labels` and `added`, less the labels by which the given selectors would match.

    The label that most selectors need is dropped first, and added labels never are, so some of the
    `others` may still match. Raises InputError if a Service selects the added labels alone.
    """
    if any(each.items() <= added.items() for each in services):
        raise InputError("with the labels that were added, a Service would select the canaries")
    kept, selectors = {**labels, **added}, [*({"matchLabels": e} for e in services), *others]
    while counts := Counter(
        key
        for each in selectors
        if selects(each, kept)
        for key in sorted(_needed_keys(each) - added.keys())
    ):
        del kept[counts.most_common(1)[0][0]]
    return kept


def _needed_keys(selector: Json) -> set[str]:
    rules = selector.get("matchExpressions", [])
    keys = {each["key"] for each in rules if each["operator"] in ("In", "Exists")}
    return keys.union(selector.get("matchLabels", {}))
