"""Orders the steps of servers that are alive at once and take turns under the load.

The servers start one by one, warm up, and then get the load in turns. No server begins a step
until all have finished the one before, and the order is reversed at each step (ABBA), so that a
steady drift of the host affects them alike.
"""

import asyncio
import sys
from dataclasses import dataclass

START = 0
WARMUP = 1
# Here all servers take their first readings at once.
BEFORE_SLICES = 2
FIRST_SLICE = 3
# Here all servers take their last readings and stop.
END = sys.maxsize
_SLICE_SECONDS = 2.5


def slice_count(window_seconds: float) -> int:
    """Return how many slices a window is cut into. It is even, so that no server leads."""
    return 2 * max(1, round(window_seconds / _SLICE_SECONDS / 2))


class LoadTurns:
    """Tracks the step that each server of a block has reached."""

    def __init__(self) -> None:
        # By trial number, in the block's order.
        self._steps: dict[int, int] = {}
        self._running: set[int] = set()
        self._has_changed = asyncio.Event()

    def join(self, number: int) -> "Turn":
        self._steps[number] = START
        return Turn(self, number)

    def leave(self, number: int) -> None:
        """Let the others go on without this server. This is safe to repeat."""
        self._steps.pop(number, None)
        self._running.discard(number)
        self._wake()

    async def wait_for(self, number: int, step: int, at_once: int) -> None:
        """End a server's present step, and wait until it may begin that one.

        A server that restarts goes back to START, and the others wait for it to catch up.
        """
        if self._steps[number] != step:
            self._steps[number] = step
            self._running.discard(number)
            self._wake()
        while not self._may_begin(number, step, at_once):
            await self._has_changed.wait()
        self._running.add(number)

    def _may_begin(self, number: int, step: int, at_once: int) -> bool:
        if number in self._running:
            return True
        if min(self._steps.values()) < step:
            return False
        here = [each for each, reached in self._steps.items() if reached == step]
        in_order = here[::-1] if step % 2 else here
        return number in sorted(in_order, key=lambda each: each not in self._running)[:at_once]

    def _wake(self) -> None:
        self._has_changed.set()
        self._has_changed = asyncio.Event()


@dataclass(frozen=True)
class Turn:
    """One server's place among those that take turns. A server that is alone never waits."""

    turns: LoadTurns
    number: int

    async def wait_for(self, step: int, at_once: int = 1) -> None:
        """Wait until this server may begin a step that `at_once` servers can take together."""
        await self.turns.wait_for(self.number, step, at_once)

    async def meet(self, step: int) -> None:
        """Wait until every server has reached that step."""
        await self.wait_for(step, sys.maxsize)

    def leave(self) -> None:
        self.turns.leave(self.number)
