"""Runs one pipeline on embedded services, and reports its verdict."""

import shlex
import sys
from pathlib import Path

import typer

from groningen.cli.common import DEFAULT_STATE
from groningen.cli.lifetime import Interrupted, run_until_signal
from groningen.cli.output import print_json
from groningen.cli.progress import follow
from groningen.cli.starts import Start
from groningen.cli.verdict import print_verdict
from groningen.client import AsyncClient
from groningen.errors import GroningenError, InputError
from groningen.host import embedded_services
from groningen.state_folder import StateFolder, lock_state_folder
from groningen.v1.pipeline_pb2 import Failure, Pipeline
from groningen.v1.trial_pb2 import PURPOSE_CALIBRATION


def run(
    start: Start, state: Path, redis_url: str | None, as_json: bool, *, is_kept: bool = True
) -> None:
    """`is_kept` says whether the state folder will still be there for another command."""
    again = shlex.join(
        ["groningen", "tune", *(["--state", str(state)] if state != DEFAULT_STATE else [])]
    )
    if redis_url:
        again += " --redis URL"
    resume_hint = f"\nTo go on from the last finished trial: {again} --resume" if is_kept else ""
    try:
        with lock_state_folder(state) as folder:
            pipeline = run_until_signal(_conduct(start, folder, redis_url), "groningen")
    except Interrupted as interruption:
        print(f"Interrupted.{resume_hint}", file=sys.stderr)
        raise typer.Exit(interruption.exit_status) from None

    if pipeline.HasField("failure"):
        has_progress = pipeline.progress.stage > PURPOSE_CALIBRATION
        raise _as_error(pipeline.failure, resume_hint if has_progress else "")
    verdict = pipeline.verdict
    if verdict.deciding_block_count and is_kept:
        verdict.deciding_command = (
            f"{again} --confirm {pipeline.id} --blocks {verdict.deciding_block_count}"
        )
    if as_json:
        print_json(verdict)
    else:
        print_verdict(verdict, again if is_kept else "")


async def _conduct(start: Start, folder: StateFolder, redis_url: str | None) -> Pipeline:
    async with embedded_services(folder, redis_url) as address, AsyncClient(address) as client:
        return await follow(client, await start(client))


def _as_error(failure: Failure, hint: str) -> GroningenError:
    message = failure.message
    if failure.output:
        message += "\nThe end of its output:\n" + "\n".join(
            f"  | {line}" for line in failure.output.splitlines()
        )
    return InputError(message) if failure.bad_input else GroningenError(message + hint)
