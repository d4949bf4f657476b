"""The actions that `procedure.next_action` can return, and that a group's loop performs."""

import enum
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Concatenate, ParamSpec

from groningen.rpc.peers import Peers
from groningen.services.console.conductor.change import Change
from groningen.services.console.conductor.state import GroupState
from groningen.v1.reason_pb2 import Reason
from groningen.v1.trial_pb2 import Trial

P = ParamSpec("P")


class Needs(enum.Enum):
    """Says whether an update needs a host, and what must have been checked or booked there."""

    NOTHING = enum.auto()
    # The update starts JVMs only for dry runs.
    HOST = enum.auto()
    # The update depends on the group's program, which must have been seen to run on the host.
    PROBED_HOST = enum.auto()
    # The update adds trials, so the scheduler must also have booked the host for this very block.
    OWN_TICKET = enum.auto()


class UpdateContext(Change):
    """The change that an update fills in, together with the services that it can call."""

    def __init__(self, state: GroupState, peers: Peers) -> None:
        super().__init__(state)
        self.peers = peers


@dataclass(frozen=True)
class Update:
    """Computes a change to the group's records, which the loop then stores atomically."""

    name: str
    needs: Needs
    fill_in: Callable[[UpdateContext], Awaitable[None]]

    async def perform(self, state: GroupState, peers: Peers) -> Change:
        await self.fill_in(context := UpdateContext(state, peers))
        return context


def update(
    needs: Needs = Needs.NOTHING,
) -> Callable[[Callable[Concatenate[UpdateContext, P], Awaitable[None]]], Callable[P, Update]]:
    """Return a decorator that makes a coroutine function return an `Update` instead of running.

    The `Update` supplies the first argument, the context, when it is performed later.
    """

    def decorate(
        function: Callable[Concatenate[UpdateContext, P], Awaitable[None]],
    ) -> Callable[P, Update]:
        return lambda *args, **kwargs: Update(
            function.__name__, needs, lambda context: function(context, *args, **kwargs)
        )

    return decorate


@dataclass(frozen=True)
class RunBlock:
    """Hands the block's unfinished trials to the executor, and waits until one of them changes."""

    trials: Sequence[Trial]


@dataclass(frozen=True)
class StopBlock:
    """Stops the block's unfinished trials, and marks those that have no result as lost."""

    trials: Sequence[Trial]


@dataclass(frozen=True)
class ValidateTrial:
    trial: Trial


@dataclass(frozen=True)
class Wait:
    """Waits for a change to the pipeline. Only a wait with `seconds` counts against the budget."""

    reason: Reason
    generation_number: int = 0
    seconds: float | None = None
    # Performed once, when the wait is announced.
    first: Update | None = None


@dataclass(frozen=True)
class Restore:
    """Has the executor put the group's JVMs back on the flags that they had before the pipeline."""

    within_allowed_hours: bool


@dataclass(frozen=True)
class Pause:
    """Pauses the whole pipeline, because going on could harm a live service."""

    reason: Reason


@dataclass(frozen=True)
class Done:
    """Says that the group has ended, and that none of its JVMs is left on a trial's flags."""


class HostAction(enum.Enum):
    """A step towards getting a host for the group's last block, or giving that host up."""

    FIND_EXECUTOR = enum.auto()
    QUEUE_BLOCK = enum.auto()
    AWAIT_HOST = enum.auto()
    TAKE_HOST = enum.auto()
    LEAVE_HOST = enum.auto()
    # The scheduler has taken the block off the executor that had its open trials.
    LOSE_TRIALS = enum.auto()


Action = Update | RunBlock | StopBlock | ValidateTrial | Wait | Restore | Pause | Done | HostAction
