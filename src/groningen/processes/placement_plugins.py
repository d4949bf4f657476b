"""Runs a user's host-scoring plug-ins, so that their failures don't stop placement."""

import contextlib
import logging
import numbers
from collections.abc import Iterator, Sequence
from typing import Any

from groningen.errors import PluginError
from groningen.placement.policy import CALCULATORS, Policy
from groningen.processes.plugins import Plugin

_SECONDS = 1

log = logging.getLogger(__name__)


class PluginCalculator:
    """Scores hosts with a plug-in. While it fails, every host scores 1, so placement goes on."""

    def __init__(self, plugin: Plugin) -> None:
        self._plugin = plugin
        # The error of the latest call, or "" if that succeeded.
        self.error = ""

    def __call__(self, calls: Sequence[tuple[Any, ...]]) -> Sequence[float]:
        if not calls:
            return []
        try:
            scores = [self._checked(each) for each in self._plugin.call_each(calls)]
        except PluginError as error:
            if not self.error:
                log.warning("Blocks are placed without it, as %s", error)
            self.error = str(error)
            return [1.0] * len(calls)
        self.error = ""
        return scores

    def _checked(self, score: object) -> float:
        if not (isinstance(score, numbers.Real) and score <= 1 and not score < 0):
            who = f"the plug-in {self._plugin.spec}"
            raise PluginError(f"{who} gave {score!r:.60}, not a number from 0 to 1")
        return float(score)


@contextlib.contextmanager
def loaded_plugins(policy: Policy) -> Iterator[dict[str, PluginCalculator]]:
    """Start the policy's fitness plug-ins, and yield them by name. Raises InputError on failure."""
    with contextlib.ExitStack() as stack:
        yield {
            name: PluginCalculator(
                stack.enter_context(contextlib.closing(Plugin(name, "fitness", _SECONDS)))
            )
            for name, _ in policy.fitness
            if name not in CALCULATORS
        }
