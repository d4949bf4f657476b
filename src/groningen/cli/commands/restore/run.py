"""Runs `groningen restore`. It works through the launchers' files, and calls no service."""

import asyncio
import contextlib
import os
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from groningen.cli.running.config_loader import ConfigLoader
from groningen.cli.views.terminal import print_json, printable
from groningen.config.defaults import with_defaults
from groningen.config.groups import resolve
from groningen.errors import GroningenError, InputError
from groningen.launcher import files as launcher_files
from groningen.masking.references import with_variables
from groningen.services.executor.drivers.managed.canary import Canary
from groningen.v1.config_pb2 import ManagedConfig, PipelineConfig
from groningen.v1.launch_pb2 import Restoration, Restorations

_POLL_SECONDS = 0.1


def run(directories: Sequence[Path], locator: str | None, seconds: float, as_json: bool) -> None:
    given = [
        PipelineConfig(managed=ManagedConfig(settings_directory=str(each.absolute())))
        for each in directories
    ]
    given += [with_variables(ConfigLoader(locator).loaded.config, os.environ)] if locator else []
    groups = (group.config for each in given for group in resolve(with_defaults(each)))
    canaries = [c for group in groups if group.HasField("managed") for c in _canaries_of(group)]
    if not canaries:
        raise InputError("name a settings directory, or a configuration with a managed group")
    problems = asyncio.run(_restore_all(canaries, seconds))
    if as_json:
        subjects = [
            Restoration(settings_file=str(canary.files.settings), restored=not why, detail=why)
            for canary, why in zip(canaries, problems, strict=True)
        ]
        print_json(Restorations(subjects=subjects))
    if failed_count := sum(map(bool, problems)):
        raise GroningenError(f"{failed_count} of {len(canaries)} subject(s) are NOT restored")
    if not as_json:
        print(f"None of the {len(canaries)} subject(s) is on a trial's flags.")


def _canaries_of(config: PipelineConfig) -> list[Canary]:
    """Return the JVMs that have files in the settings directory, those on trial flags first."""
    directory = Path(config.managed.settings_directory)
    try:
        indexes = launcher_files.subject_indexes(directory)
    except OSError as error:
        raise InputError(f"can't read {directory}: {error.strerror}") from None
    if not indexes:
        raise InputError(f"{directory} has no file of any subject's; is it a settings directory?")
    canaries = [Canary(_with_probe(config, directory / str(each)), each) for each in indexes]
    return sorted(canaries, key=lambda each: not each.has_unproven_flags)


def _with_probe(config: PipelineConfig, settings: Path) -> PipelineConfig:
    """Return the configuration, with the subject's stored health probe if it has none itself.

    A stored probe that is a command is used only if this user owns the settings file.
    """
    with contextlib.suppress(launcher_files.InvalidSettingsError, OSError):
        args = launcher_files.SubjectFiles(settings).read_settings()
        has_probe = config.server.ready.ListFields() or config.server.first_port
        if args and args.terms.restart_rules and not has_probe:
            rules = PipelineConfig.FromString(args.terms.restart_rules)
            rules.managed.settings_directory = config.managed.settings_directory
            if settings.stat().st_uid != os.geteuid():
                rules.server.ready.ClearField("command")
            return rules
    return config


async def _restore_all(canaries: Sequence[Canary], seconds: float) -> list[str]:
    problems: list[str] = []
    for canary in canaries:
        problem, was_touched = "", canary.is_touched or _is_silent_in_a_trial(canary)
        try:
            if was_touched:
                problem = await _await_others(canary, canaries, problems, seconds)
                problem = problem or await _restore(canary, seconds)
        except OSError as error:
            problem = f"its settings file can't be changed: {error.strerror}"
        finally:
            canary.permits.give_back()
        state = "is back on its own flags" if was_touched else "was on its own flags"
        if canary.files.running() is None:
            state = "isn't running, and will start on its own flags"
        outcome = f"is NOT RESTORED: {problem}" if problem else state
        print(printable(f"{canary.files.settings} {outcome}."), file=sys.stderr)
        problems.append(problem)
    return problems


async def _await_others(
    canary: Canary, canaries: Sequence[Canary], problems: Sequence[str], seconds: float
) -> str:
    """Return why a healthy canary must not be restarted now, or "" if it may be.

    A healthy canary on a trial's flags first takes a restart permit, and waits up to `seconds` for
    the other canaries' restarts to end. Any other canary may be restarted at once.
    """
    if canary.is_on_own_flags or await canary.health_problem():
        return ""
    for earlier, problem in zip(canaries, problems, strict=False):
        if problem and not earlier.is_touched:
            return (
                f"it still serves, and {earlier.files.settings} hasn't come back; "
                "repeat this command to restart it anyway"
            )
    canary.take_permit()
    deadline = time.monotonic() + seconds
    for other in canaries:
        while other is not canary and other.permits.of_others():
            if time.monotonic() > deadline:
                return f"it still serves, and {other.files.settings} is being restarted"
            await other.probe()
            await asyncio.sleep(_POLL_SECONDS)
    return ""


def _is_silent_in_a_trial(canary: Canary) -> bool:
    """Return whether the canary's launcher stopped reporting in a trial, as on a full disk."""
    last = canary.files.read_status()
    is_in_trial = last and not (
        last.HasField("exit_status") or launcher_files.is_on_own_flags(last)
    )
    return bool(is_in_trial) and canary.files.running() is None


async def _restore(canary: Canary, seconds: float) -> str:
    """Restart the canary without the trial's flags. Return why that failed, or "" on success."""
    deadline, was_running = time.monotonic() + seconds, canary.files.running() is not None
    # Without a probe, wait twice as long as the canary has needed to get ready before.
    canary.assumed_start_seconds = (
        min(seconds / 2, 2 * canary.args.terms.restart_seconds) if canary.args else 0
    )
    canary.args = None
    if _is_silent_in_a_trial(canary):
        canary.files.expire()
        status = canary.files.status
        return f"its launcher went silent on a trial's flags; if it is gone, delete {status}"
    while was_running and not canary.is_on_own_flags:
        if time.monotonic() > deadline:
            return "its launcher hasn't restarted it"
        # Expire the settings on each round, as an executor may just have rewritten them.
        canary.files.expire()
        await asyncio.sleep(_POLL_SECONDS)
    canary.files.settings.unlink(missing_ok=True)
    canary.remove_unused_folders()
    while was_running and (problem := await canary.health_problem()):
        if time.monotonic() > deadline:
            return f"it was restarted on its own flags, but {problem}"
        await asyncio.sleep(_POLL_SECONDS)
    return ""
