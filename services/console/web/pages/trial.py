import asyncio
import contextlib
import math
from dataclasses import dataclass

from groningen.arms import BASELINE
from groningen.client import AsyncClient
from groningen.config.comparisons import ARM_IDS, BEFORE
from groningen.errors import InputError, NotFoundError
from groningen.gclog.findings import find_problems
from groningen.hotspot.flags import merged_settings
from groningen.services.console.web.access import Visit
from groningen.services.console.web.charts.gc import Log, gc_figures
from groningen.services.console.web.forms import whole_number
from groningen.services.console.web.rendering import Page
from groningen.sizes import MIB, format_size, parse_size
from groningen.v1.gc_pb2 import GcSummary
from groningen.v1.trial_pb2 import Run, Trial

# Only these arm ids are shown. A candidate's id is a hash, which tells a reader nothing.
_NAMED_ARMS = (BASELINE, *ARM_IDS)


@dataclass(frozen=True)
class TrialView:
    trial: Trial
    run: Run
    log: Log

    @property
    def findings(self) -> list[str]:
        has_log = self.run.number in self.trial.gc_summaries
        return [each.message for each in find_problems(self.log.summary)] if has_log else []

    @property
    def flags(self) -> list[tuple[str, str, str]]:
        """Return each flag's name, requested value and effective value, requested flags first."""
        requested = merged_settings(self.trial.execution.requested_flags)
        effective = self.run.effective_flags
        return [
            (name, requested.get(name, ""), _short(effective.get(name, "")))
            for name in dict.fromkeys([*requested, *sorted(effective)])
        ]


async def show(visit: Visit) -> Page:
    pipeline_id, number = visit.request.path_params["id"], visit.request.path_params["number"]
    if not (number.isascii() and number.isdigit() and len(number) < 10):
        raise NotFoundError(f"there is no trial {number[:50]!r}")
    time_range = (_seconds(visit.param("from")), _seconds(visit.param("to")))
    run = whole_number(visit.param("run"), "a run")
    shown, error_message = [await load(visit.client, pipeline_id, int(number), run, time_range)], ""
    if other := visit.param("with"):
        other_id = visit.param("of") or pipeline_id
        label = "" if other_id == pipeline_id else f" of {other_id}"
        try:
            other_number = whole_number(other, "a trial")
            shown.append(await load(visit.client, other_id, other_number, 0, time_range, label))
        except InputError as error:
            error_message = str(error)
    data = {
        "shown": shown,
        # As in a verdict: the baseline on the left, and the change from left to right.
        "compared": sorted(shown, key=lambda each: each.trial.arm_id not in (BASELINE, BEFORE)),
        "metric_names": list(
            dict.fromkeys(n for e in shown for n in sorted(e.trial.validity.metrics))
        ),
        "charts": await asyncio.to_thread(gc_figures, [each.log for each in shown]),
        "named_arms": _NAMED_ARMS,
        "error_message": error_message,
    }
    is_open = not all(each.trial.HasField("validity") for each in shown)
    return Page("trial.html", data, 400 if error_message else 200, is_live=is_open)


async def load(
    client: AsyncClient,
    pipeline_id: str,
    number: int,
    run_number: int = 0,
    time_range: tuple[float | None, float | None] = (None, None),
    label_ending: str = "",
) -> TrialView:
    trial = await client.get_trial(pipeline_id, number)
    runs, window = trial.execution.runs, trial.execution.window
    run_number = run_number or window.run_number or min(trial.gc_summaries, default=len(runs))
    timeline = await client.get_gc_timeline(pipeline_id, number, run_number, *time_range)
    start = window.ready_seconds + window.warmup_seconds
    log = Log(
        f"trial {number}{label_ending}" + f" ({trial.arm_id})" * (trial.arm_id in _NAMED_ARMS),
        trial.gc_summaries.get(run_number) or GcSummary(),
        timeline,
        (start, start + window.seconds) if run_number and window.run_number == run_number else None,
    )
    return TrialView(trial, runs[run_number - 1] if run_number else Run(), log)


def _seconds(text: str) -> float | None:
    if not text:
        return None
    with contextlib.suppress(ValueError):
        if math.isfinite(seconds := float(text)):
            return seconds
    raise InputError(f"a time is a number of seconds, not {text[:50]!r}")


def _short(value: str) -> str:
    size = parse_size(value)
    return format_size(size) if size and size >= MIB else value
