"""Decides whether the trials of a block may be alive at the same time."""

from groningen.services.console.conductor.state import GroupState


def may_overlap(state: GroupState) -> bool:
    """Return whether two copies of the group's program can run without harming each other."""
    return state.config.command.overlap
