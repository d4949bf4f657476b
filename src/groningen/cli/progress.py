"""Shows a running pipeline on stderr: a live status on a terminal, plain lines elsewhere."""

import contextlib
import time

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.text import Text

from groningen.cli.terminal import clock, printable
from groningen.client import AsyncClient
from groningen.config.defaults import MAX_TRIAL_COUNT
from groningen.scoring.metrics import METRICS, PEAK_MEMORY, WALL_TIME
from groningen.v1 import pipeline_pb2, trial_pb2
from groningen.v1.pipeline_pb2 import Event, Pipeline

_LINE_SECONDS = 10
_STAGES = {
    trial_pb2.PURPOSE_PROBE: "Running the command once, to its end",
    trial_pb2.PURPOSE_CALIBRATION: "Measuring the baseline",
    trial_pb2.PURPOSE_FINALS: "Rerunning the finalists",
}


async def follow(client: AsyncClient, pipeline: Pipeline) -> Pipeline:
    """Until it has ended; gives it as it is then."""
    console = Console(stderr=True, highlight=False)
    status = _Status(pipeline)
    resumed_at = time.time() if pipeline.progress.trial_count else 0
    if resumed_at and pipeline.state == pipeline_pb2.PIPELINE_STATE_RUNNING:
        console.print(f"Resuming after trial {pipeline.progress.trial_count}.")
    live = Live(status, console=console, refresh_per_second=2, transient=True)
    with live if console.is_interactive else contextlib.nullcontext():
        async for event in client.events(pipeline.id):
            is_old = event.time.ToMilliseconds() / 1000 < resumed_at
            if event.kind == pipeline_pb2.EVENT_KIND_PROGRESS and not is_old:
                status.update(await client.get_pipeline(pipeline.id))
                if not console.is_interactive and status.is_due_for_a_line():
                    console.print(
                        Text(f"{status.headline()}. {status.best()}".strip()), soft_wrap=True
                    )
            elif line := _line_for(event, is_old):
                console.print(line, soft_wrap=True)
    return await client.get_pipeline(pipeline.id)


def _line_for(event: Event, is_old: bool) -> Text | None:
    message = printable(event.message)
    if event.kind == pipeline_pb2.EVENT_KIND_NOTICE:
        return Text(message)
    if is_old or not message:
        return None
    if event.kind == pipeline_pb2.EVENT_KIND_WARNING:
        return Text(f"Warning: {message}", style="yellow")
    return Text(f"  {message}", style="dim")


class _Status:
    def __init__(self, pipeline: Pipeline) -> None:
        self._last_line = (0, 0, 0.0)
        self.update(pipeline)

    def update(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._updated = time.monotonic()

    def is_due_for_a_line(self) -> bool:
        """At each new stage or generation, and every so often within one."""
        progress = self._pipeline.progress
        stage, generation, shown = self._last_line
        is_same = (stage, generation) == (progress.stage, progress.generation_count)
        if is_same and time.monotonic() - shown < _LINE_SECONDS:
            return False
        self._last_line = (progress.stage, progress.generation_count, time.monotonic())
        return True

    def headline(self) -> str:
        pipeline, progress = self._pipeline, self._pipeline.progress
        stage = _STAGES.get(progress.stage, f"Generation {progress.generation_count}")
        if progress.stage == trial_pb2.PURPOSE_CONFIRMATION:
            done, planned = progress.confirmation_block_count, pipeline.confirmation.block_count
            stage = f"Confirming, {done} of {planned} blocks"
        most = pipeline.config.budget.max_trial_count
        trials = f"{progress.trial_count}" + (f" of {most}" if most < MAX_TRIAL_COUNT else "")
        elapsed, left = self._times()
        ahead = "" if left is None else f", up to {clock(left)} left"
        return f"{stage}; {trials} trials, {clock(elapsed)}{ahead}"

    def best(self) -> str:
        progress = self._pipeline.progress
        if not progress.HasField("best"):
            return ""
        changes = ", ".join(
            f"{METRICS[name].label} {progress.best.changes[name]:+.0%}"
            for name in (WALL_TIME, PEAK_MEMORY)
        )
        flags = " ".join(progress.best_flags)
        return f"Best so far: fitness {progress.best.fitness:.2f} ({changes}) with {flags}"

    def __rich__(self) -> Group:
        elapsed, left = self._times()
        bar = ProgressBar(
            total=elapsed + (left or 0) or 1, completed=0 if left is None else elapsed, width=60
        )
        return Group(Text(), Text(self.headline(), style="bold"), Text(self.best()), bar)

    def _times(self) -> tuple[float, float | None]:
        progress, since = self._pipeline.progress, time.monotonic() - self._updated
        left = (
            max(0, progress.time_left.seconds - since) if progress.HasField("time_left") else None
        )
        return progress.elapsed.ToMilliseconds() / 1000 + since, left
