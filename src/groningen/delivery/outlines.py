"""Describes a container without its secrets, and finds the flags that a watch added to it."""

import re
from collections.abc import Collection, Mapping, Sequence
from copy import deepcopy
from typing import Any

from groningen.containers.resources import quantities
from groningen.delivery.pods import INHERITED, RENAMED, argument_place_in, shows_java_command
from groningen.hotspot.flags import is_tuning_flag
from groningen.hotspot.options import STRONGEST_OPTIONS
from groningen.v1.container_pb2 import ContainerEdit, ContainerOutline, Resources

WORD_FIELDS = ("command", "args")
_VARIABLE = f"({STRONGEST_OPTIONS}|{RENAMED}_*)"


def outline_of(
    container: Mapping[str, Any], index: int, resources: Resources, our_flags: Collection[str]
) -> ContainerOutline:
    """Describe a container of a pod template, blanking each word that may be a secret."""

    def shown(word: str) -> str:
        is_reference = re.fullmatch(rf"\$\({_VARIABLE}\)", word)
        return word if is_reference or is_tuning_flag(word) or word in our_flags else ""

    entries = container.get("env", [])
    outline = ContainerOutline(
        name=container["name"],
        index=index,
        image=container["image"],
        resources=resources,
        command=map(shown, container.get("command", [])),
        args=map(shown, container.get("args", [])),
        variable_names=[e["name"] if re.fullmatch(_VARIABLE, e["name"]) else "" for e in entries],
    )
    if shows_java_command(container):
        outline.argument_place.CopyFrom(argument_place_in(container))
    if (at := options_index(outline)) is not None:
        words = map(shown, entries[at].get("value", "").split())
        outline.options.extend([""] if "valueFrom" in entries[at] else words)
    return outline


def options_index(outline: ContainerOutline) -> int | None:
    """Return the index under `env` of the last entry for _JAVA_OPTIONS, or None."""
    names = list(enumerate(outline.variable_names))
    return next((at for at, name in reversed(names) if name == STRONGEST_OPTIONS), None)


def our_indexes(live: ContainerOutline, field: str, edits: Sequence[ContainerEdit]) -> list[int]:
    """Return the indexes of the flags that a watch's edits added to the container's `field`."""
    words = getattr(live, field)
    kept = list(range(len(words)))
    for edit in sorted(edits, key=lambda each: -len(each.flags)):
        starts = _starts(edit.flags, [words[at] for at in kept])
        # Skip flags that the owner's container already had before the edit.
        if len(starts) > len(_starts(edit.flags, getattr(edit.own, field))):
            del kept[starts[-1] : starts[-1] + len(edit.flags)]
    return [at for at in range(len(words)) if at not in kept]


def applied_flags(live: ContainerOutline, edits: Sequence[ContainerEdit]) -> list[str]:
    """List the flags that the edits added to the live container, lowest precedence first."""
    return [
        getattr(live, field)[at]
        for field in (*WORD_FIELDS, "options")
        for at in our_indexes(live, field, edits)
    ]


def without_edits(live: ContainerOutline, edits: Sequence[ContainerEdit]) -> ContainerOutline:
    """Return a copy of the container with a watch's edits undone, and no `argument_place`."""
    own = deepcopy(live)
    own.ClearField("argument_place")
    for field in (*WORD_FIELDS, "options"):
        for at in reversed(our_indexes(live, field, edits)):
            del getattr(own, field)[at]
    if own.options != live.options and (index := options_index(live)) is not None:
        previous = live.variable_names[index - 1] if index else ""
        had_entry = any(STRONGEST_OPTIONS in each.own.variable_names for each in edits[-1:])
        if previous.startswith(RENAMED) and own.options in ([], [f"$({previous})"]):
            del own.variable_names[index - 1]
            own.options[:] = [""]
        elif own.options in ([], [INHERITED]) and not had_entry:
            del own.variable_names[index]
            own.ClearField("options")
    for edit in edits:
        for name, amount in resource_changes(edit).items():
            current = Resources(**{name: getattr(live.resources, name)})
            if quantities(current) == quantities(Resources(**{name: amount})):
                setattr(own.resources, name, getattr(edit.own.resources, name))
    return own


def resource_changes(edit: ContainerEdit) -> dict[str, int]:
    """Return the requests and limits that an edit changes from the original ones, by field name."""
    return {
        field.name: amount
        for field, amount in edit.resources.ListFields()
        if amount != getattr(edit.own.resources, field.name)
    }


def _starts(run: Sequence[str], words: Sequence[str]) -> list[int]:
    return [at for at in range(len(words)) if run and list(words[at : at + len(run)]) == list(run)]
