"""Writes patches that replace a watch's flags in a workload with others, or remove them.

A patch is written against the live container, as nobody reports which patches were applied.
"""

import json
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from groningen.containers.resources import quantities
from groningen.containers.workloads import WorkloadName
from groningen.delivery.outlines import (
    WORD_FIELDS,
    options_index,
    our_indexes,
    resource_changes,
    without_edits,
)
from groningen.delivery.pods import INHERITED, RENAMED, is_by_position, strategic_patch
from groningen.errors import InputError
from groningen.hotspot.options import STRONGEST_OPTIONS
from groningen.v1.container_pb2 import (
    PATCH_TYPE_JSON,
    PATCH_TYPE_STRATEGIC,
    ContainerEdit,
    ContainerOutline,
    PatchType,
    Resources,
)


class Patch(NamedTuple):
    text: str
    type: PatchType.ValueType


class _Step(NamedTuple):
    """One operation of a JSON patch, with a path that starts at the container."""

    op: str
    path: str
    value: Any = None


def empty_patch(edits: Sequence[ContainerEdit]) -> Patch:
    """Return a patch that changes nothing, of the same type as the latest edit's patch."""
    if edits and is_by_position(edits[-1].tested):
        return Patch("[]", PATCH_TYPE_JSON)
    return Patch("{}", PATCH_TYPE_STRATEGIC)


def patch_for(
    live: ContainerOutline, edits: Sequence[ContainerEdit], wanted: ContainerEdit | None
) -> Patch:
    """Return a patch that undoes the live edits and makes the wanted one. Raises InputError."""
    own = without_edits(live, edits)
    on_line = wanted if wanted and wanted.tested.HasField("argument_place") else None
    in_variable = None if on_line else wanted
    words, variable = list(_words(live, edits, on_line)), _variable(live, own, in_variable)
    amounts = _amounts(live, own, wanted)
    if not (words or variable or amounts):
        return empty_patch(edits)
    renames = any(step.path.endswith("/name") and step.op == "replace" for step in variable)
    if words or renames or is_by_position(edits[-1].tested):
        return _by_position(live, [*words, *variable, *_resource_steps(amounts)])
    fields: dict[str, Any] = {"name": live.name}
    for step in variable[-1:]:
        fields["env"] = [{"name": STRONGEST_OPTIONS, **_merged(step)}]
    for (side, resource), amount in amounts.items():
        fields.setdefault("resources", {}).setdefault(side, {})[resource] = amount
    patch = strategic_patch(WorkloadName.parse(edits[-1].tested.workload), fields)
    return Patch(json.dumps(patch, separators=(",", ":")), PATCH_TYPE_STRATEGIC)


def _words(
    live: ContainerOutline, edits: Sequence[ContainerEdit], wanted: ContainerEdit | None
) -> Iterator[_Step]:
    """Yield the steps that change the command line. New flags are added before old ones go."""
    place = live.argument_place
    if wanted and not live.HasField("argument_place"):
        raise InputError(f"the container {live.name} no longer shows its `java` command")
    for field in WORD_FIELDS:
        words, ours = getattr(live, field), our_indexes(live, field, edits)
        added = list(wanted.flags) if wanted and field == place.field else []
        is_in_place = ours == list(range(place.index - len(ours), place.index))
        if is_in_place and [words[at] for at in ours] == added:
            continue
        if added:
            yield _Step("test", f"{field}/{place.index}", place.word)
        for at, flag in enumerate(added, place.index):
            yield _Step("add", f"{field}/{at}", flag)
        for at in reversed(ours):
            path = f"{field}/{at + len(added) * (at >= place.index)}"
            yield from (_Step("test", path, words[at]), _Step("remove", path))


def _variable(
    live: ContainerOutline, own: ContainerOutline, wanted: ContainerEdit | None
) -> list[_Step]:
    """Return the steps that change _JAVA_OPTIONS. The last one sets or removes our entry."""
    at, has_ours = options_index(live), own.options != live.options
    if not (wanted or has_ours):
        return []
    flags, prefix = (list(wanted.flags), wanted.tested.options_prefix) if wanted else ([], "")
    if at is None:
        entry = _entry([INHERITED] * (INHERITED in prefix.split()) + flags)
        return [
            _Step("add", "env/0", entry) if live.variable_names else _Step("add", "env", [entry])
        ]
    test = _Step("test", f"env/{at}/name", STRONGEST_OPTIONS)
    if "" in live.options:
        if has_ours or wanted is None:
            raise InputError(f"{STRONGEST_OPTIONS} holds our flags beside words that may be secret")
        name = RENAMED
        while name in live.variable_names:
            name += "_"
        inherits = bool(prefix) or not wanted.tested.HasField("options_index")
        added = _Step("add", f"env/{at + 1}", _entry([f"$({name})"] * inherits + flags))
        return [test, _Step("replace", test.path, name), added]
    is_our_entry = len(own.variable_names) < len(live.variable_names)
    if wanted or not is_our_entry:
        references = [each for each in live.options if each.startswith("$(")]
        kept = references if is_our_entry else list(own.options)
        return [test, _Step("replace", f"env/{at}", _entry(kept + flags))]
    steps = [test]
    if own.options:
        path = f"env/{at - 1}/name"
        steps.append(_Step("test", path, live.variable_names[at - 1]))
        steps.append(_Step("replace", path, STRONGEST_OPTIONS))
    return [*steps, _Step("remove", f"env/{at}")]


def _entry(words: Sequence[str]) -> dict[str, str]:
    return {"name": STRONGEST_OPTIONS, "value": " ".join(words)}


def _merged(step: _Step) -> dict[str, str]:
    """Return the step's change to a variable as the fields of a strategic merge patch."""
    if step.op == "remove":
        return {"$patch": "delete"}
    return dict(step.value[0] if step.path == "env" else step.value)


def _amounts(
    live: ContainerOutline, own: ContainerOutline, wanted: ContainerEdit | None
) -> dict[tuple[str, str], str | None]:
    """Return the requests and limits that the patch sets, with None for those it removes."""
    amounts: dict[tuple[str, str], str | None] = {}
    for field, _ in live.resources.ListFields():
        if (amount := getattr(own.resources, field.name)) != getattr(live.resources, field.name):
            ((place, text),) = quantities(Resources(**{field.name: amount or 1})).items()
            # The owner's memory may be no whole number of mebibytes.
            is_rounded = place[1] == "memory" and amount % (1 << 20)
            amounts[place] = (str(amount) if is_rounded else text) if amount else None
    return {**amounts, **quantities(Resources(**resource_changes(wanted)))} if wanted else amounts


def _resource_steps(amounts: dict[tuple[str, str], str | None]) -> Iterator[_Step]:
    for (side, resource), amount in amounts.items():
        yield _Step("add" if amount else "remove", f"resources/{side}/{resource}", amount)


def _by_position(live: ContainerOutline, steps: Sequence[_Step]) -> Patch:
    root = f"/spec/template/spec/containers/{live.index}"
    operations = [
        {"op": op, "path": f"{root}/{path}"} | ({} if op == "remove" else {"value": value})
        for op, path, value in (_Step("test", "name", live.name), *steps)
    ]
    return Patch(json.dumps(operations, separators=(",", ":")), PATCH_TYPE_JSON)
