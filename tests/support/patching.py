"""Applies the two kinds of patch to a workload, as far as Groningen's patches use them."""

import json
from copy import deepcopy


def patched(workload, text):
    result, patch = deepcopy(workload), json.loads(text)
    if isinstance(patch, dict):
        _merge(result, patch)
    else:
        for step in patch:
            _perform(result, step["op"], step["path"].split("/")[1:], step.get("value"))
    return result


def _perform(holder, op, path, value):
    key = int(path[0]) if isinstance(holder, list) else path[0]
    if path[1:]:
        _perform(holder[key], op, path[1:], value)
    elif op == "test":
        assert holder[key] == value
    elif op == "remove":
        del holder[key]
    elif op == "add" and isinstance(holder, list):
        holder.insert(key, value)
    else:
        holder[key] = value


def _merge(target, patch):
    """Merge as Kubernetes does: lists by name, with new entries first."""
    for key, value in patch.items():
        if value is None:
            del target[key]
        elif isinstance(value, dict):
            _merge(target.setdefault(key, {}), value)
        elif isinstance(value, list):
            entries = target.setdefault(key, [])
            for entry in value:
                same = next((each for each in entries if each["name"] == entry["name"]), None)
                if "$patch" in entry:
                    entries.remove(same)
                elif same:
                    _merge(same, entry)
                else:
                    entries.insert(0, entry)
        else:
            target[key] = value
