"""The four HTTP routes of the original Groningen, for programs that still use them.

The original could only tune, so these routes show no other kind of pipeline.
"""

import asyncio
import csv
import io
import re
from collections.abc import Iterator
from datetime import UTC
from typing import Any

from starlette.responses import JSONResponse, Response

from groningen.client import AsyncClient
from groningen.config.files.formats import encode
from groningen.errors import InputError, NotFoundError
from groningen.quantities import as_cell, clock
from groningen.scoring.fitness import classic_score, classic_terms
from groningen.scoring.metrics import metric_named
from groningen.services.console.web import summary
from groningen.services.console.web.access import Visit
from groningen.services.console.web.history import History, ScoredTrial, histories
from groningen.services.console.web.kinds import kind_of, tuning
from groningen.services.console.web.pages.downloads import attachment
from groningen.v1.pipeline_pb2 import EVENT_KIND_WARNING, Pipeline, SubjectGroup

_COLUMNS = (
    *("Timestamp", "TaskID", "Job", "User", "ExperimentIteration", "JVMParamString"),
    *("FitnessScore", "LatencyWeight", "LatencyScore", "ThroughputWeight", "ThroughputScore"),
    *("FootprintWeight", "FootprintScore"),
)
_MAX_ID_COUNT = 20
_BEST_COUNT = 5
# Flags with no bracket, bar, exclamation mark or quote can't make a spreadsheet run anything.
_PLAIN_FLAG = re.compile(r"-[A-Za-z][A-Za-z0-9_:+.,=/-]*")


async def listing(visit: Visit) -> Response:
    found = visit.client.pipelines(page_size=1000)
    return JSONResponse([_basic_fields(each) async for each in found if kind_of(each) is tuning])


async def details(visit: Visit) -> Response:
    names = visit.request.path_params["id"].split(",")
    if len(names) > _MAX_ID_COUNT:
        raise InputError(f"ask for at most {_MAX_ID_COUNT} pipelines at once")
    return JSONResponse([await _details(visit.client, name) for name in names])


async def history_csv(visit: Visit) -> Response:
    pipeline = await _tuning(visit.client, visit.request.path_params["id"])
    text = await asyncio.to_thread(_csv, await histories(visit.client, pipeline))
    return attachment(f"{pipeline.id}.csv", text, "text/csv")


async def configuration(visit: Visit) -> Response:
    pipeline = await _tuning(visit.client, visit.request.path_params["id"])
    return attachment(f"{pipeline.id}.config", encode(pipeline.config, "text"), "text/plain")


async def _tuning(client: AsyncClient, name: str) -> Pipeline:
    pipeline = await client.get_pipeline(name)
    if kind_of(pipeline) is not tuning:
        raise NotFoundError(f"pipeline {name} doesn't tune; see /pipelines/{name}")
    return pipeline


def _basic_fields(pipeline: Pipeline) -> dict[str, Any]:
    first = pipeline.groups[0]
    return {"pipelineId": pipeline.id, "jobName": _job(first), "user": first.config.user}


async def _details(client: AsyncClient, name: str) -> dict[str, Any]:
    pipeline = await _tuning(client, name)
    groups, first = await histories(client, pipeline), pipeline.groups[0]
    warnings = (
        [] if pipeline.pruned else (await client.recent_events(name, [EVENT_KIND_WARNING])).events
    )
    status = {
        "Experiment count": first.progress.generation_count,
        "Pipeline stage": summary.stage(first),
        "Time remaining": clock(first.progress.time_left.seconds),
        "Clusters": ", ".join(dict.fromkeys(group.cluster for group in pipeline.groups)),
    }
    leaders = (groups[0].arms.get(each.estimate.arm_id) for each in first.standings.leaders)
    best = [trials[0] for trials in leaders if trials][:_BEST_COUNT]
    # Trials after the search have no generation number, and the original counts from 1.
    last_generation = max(1, first.progress.generation_count)
    return _basic_fields(pipeline) | {
        "warnings": [each.message for each in reversed(warnings)],
        "status": [{"description": key, "value": str(value)} for key, value in status.items()],
        "bestExperimentScores": [
            {
                "experimentId": each.trial.generation_number or last_generation,
                "rank": rank,
                "commandLine": each.trial.flags,
                "timestamp": _timestamp(each),
            }
            for rank, each in enumerate(best, 1)
        ],
        "history": [
            {"gen": e.trial.generation_number, "score": _score(group, e), "settings": _settings(e)}
            for group, e in _searched(groups)
        ],
    }


def _csv(groups: list[History]) -> str:
    text = io.StringIO()
    text.write(",".join(_COLUMNS) + "\n")
    writer = csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    for history, each in _searched(groups):
        scoring, trial = history.group.config.scoring, each.trial
        weights = (scoring.latency_weight, scoring.throughput_weight, scoring.footprint_weight)
        terms = zip(weights, _terms(history, each), strict=True)
        writer.writerow(
            [
                *(_timestamp(each), trial.subject_index),
                *(as_cell(_job(history.group)), as_cell(history.group.config.user)),
                *(trial.generation_number, _flags_cell(_settings(each)), _score(history, each)),
                *(value for pair in terms for value in pair),
            ]
        )
    return text.getvalue()


def _searched(groups: list[History]) -> Iterator[tuple[History, ScoredTrial]]:
    for history in groups:
        for each in history.trials:
            has_score = each.fitness is not None or each.trial.validity.valid
            if each.trial.generation_number and has_score:
                yield history, each


def _score(history: History, each: ScoredTrial) -> float:
    scoring = history.group.config.scoring
    is_classic = scoring.classic and each.metrics
    return classic_score(scoring, each.metrics) if is_classic else each.fitness or 0.0


def _terms(history: History, each: ScoredTrial) -> tuple[float, ...]:
    """Return a trial's latency, throughput and footprint scores.

    Unless scoring is classic, each is the metric's improvement over the baseline, as a ratio.
    """
    if not each.metrics:
        return 0.0, 0.0, 0.0
    if history.group.config.scoring.classic:
        return classic_terms(each.metrics)
    return tuple(
        (1 + history.change([each], name)) ** -metric_named(name).sign for name in history.measures
    )


def _job(group: SubjectGroup) -> str:
    return group.name.removeprefix(f"{group.cluster}/")


def _settings(each: ScoredTrial) -> str:
    return each.trial.flags or "DEFAULT SETTINGS"


def _flags_cell(text: str) -> str:
    """Return the flags as a CSV cell, escaped only if needed, since programs read this column."""
    return text if all(map(_PLAIN_FLAG.fullmatch, text.split(" "))) else as_cell(text)


def _timestamp(each: ScoredTrial) -> str:
    return f"{each.trial.start_time.ToDatetime(UTC).astimezone():%-d %b %Y %I:%M %p %Z}"
