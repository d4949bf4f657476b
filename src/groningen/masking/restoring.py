"""Puts the secrets back into a configuration that was read with masks, and is sent again."""

import collections
from collections.abc import Hashable, Iterator
from copy import deepcopy

from google.protobuf.message import Message

from groningen.errors import ConfigError, Violation
from groningen.masking import known
from groningen.masking.patterns import MASK
from groningen.masking.records import MessageT
from groningen.messages import Text, texts_of

_UNKNOWN_SECRET = (
    f"{MASK} stands for a secret that isn't known here; write the secret itself, or {{env:NAME}} "
    "for a variable of the executor's"
)


def with_secrets(given: MessageT, source: Message) -> MessageT:
    """Return a copy of `given` with each masked text replaced by its original from `source`.

    A masked text that has been edited matches no original. Raises ConfigError if a mask is left.
    """
    originals = collections.defaultdict(list)
    pairs = zip(texts_of(known.record(source)), texts_of(source), strict=True)
    for shown, original in pairs:
        for key in _place_of(shown) if MASK in shown.value else ():
            originals[key].append(original.value)
    result = deepcopy(given)
    masks = [(each, _place_of(each)) for each in _masks_in(result)]
    counts = collections.Counter(key for _, place in masks for key in place)
    taken: collections.Counter[Hashable] = collections.Counter()
    for text, place in masks:
        for key in place:
            found = originals[key]
            if len(set(found)) == 1 or len(found) == counts[key]:
                text.replace(found[taken[key] % len(found)])
                break
        taken.update(place)
    refuse_masks(result)
    return result


def refuse_masks(config: Message) -> None:
    """Raise ConfigError if a configuration has a mask where a secret should be."""
    if violations := [Violation(each.path, _UNKNOWN_SECRET) for each in _masks_in(config)]:
        raise ConfigError(violations)


def require_same_secrets(given: Message, stored: Message) -> None:
    """Raise ConfigError if `given` has a secret that `stored` doesn't have in the same field."""
    own = {(each.field, each.index, each.value) for each in texts_of(stored)}
    violations = [
        Violation(text.path, "its secret isn't the pipeline's")
        for text, shown in zip(texts_of(given), texts_of(known.record(given)), strict=True)
        if text.value != shown.value and (text.field, text.index, text.value) not in own
    ]
    if violations:
        raise ConfigError(violations)


def has_masks(config: Message) -> bool:
    return any(_masks_in(config))


def _masks_in(config: Message) -> Iterator[Text]:
    return (each for each in texts_of(config) if MASK in each.value)


def _place_of(text: Text) -> tuple[Hashable, Hashable]:
    """Return two keys for matching a masked text to its original, the more reliable one first."""
    name, index = text.field.full_name, text.index
    # An argument that is nothing but a mask is identified by the option in front of it.
    option = getattr(text.owner, text.field.name)[index - 1] if index and text.value == MASK else ""
    whole = text.owner.SerializeToString(deterministic=True)
    return (name, whole, index), (name, option, text.value)
