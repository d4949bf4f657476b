"""Pages of pipelines, trials, generations, GC events and candidates."""

import re
from collections.abc import Iterable
from typing import Any

from groningen.config.pipelines import group_index
from groningen.errors import InputError, NotFoundError
from groningen.gclog import Events
from groningen.gclog.event_messages import event_messages
from groningen.rpc.access import current_caller, require_scope
from groningen.rpc.peers import Peers
from groningen.rpc.services import HYPOTHESIZER
from groningen.services.console.conductor.state import TuningState
from groningen.services.console.control.permission import places_of
from groningen.store import Store
from groningen.store.pipelines import position
from groningen.v1 import control_pb2 as pb
from groningen.v1.hypothesizer_pb2 import EstimateCandidatesRequest
from groningen.v1.pipeline_pb2 import Pipeline

_MAX_PAGE_SIZE = 100
_MAX_GC_PAGE_SIZE = 2000
# Callers' channels take 4 MB unless told otherwise.
_MAX_PAGE_BYTES = 3 << 20
# A filter that matches little still answers quickly.
_MOST_SCANNED = 500
_VERDICT_DETAILS = ("metrics", "guardrails", "tested", "estimates")


async def pipelines(
    store: Store, scope: str, request: pb.ListPipelinesRequest
) -> pb.ListPipelinesResponse:
    caller, size, after = current_caller.get(), _size(request.page_size), request.page_token
    if not re.fullmatch(r"([0-9]{18}:[\w.-]{1,63})?", after):
        raise _bad_token(after)
    # A filter that is left out stands for whatever the token covers.
    user = request.user or min(caller.users, default="")
    require_scope(caller, [(user, request.cluster or min(caller.clusters, default=""))])
    page = pb.ListPipelinesResponse()
    is_filtered = (
        request.user or request.cluster or request.states or caller.users or caller.clusters
    )
    batch_size = _MAX_PAGE_SIZE if is_filtered else size + 1
    for _ in range(_MOST_SCANNED // _MAX_PAGE_SIZE):
        ids = await store.pipelines.ids(scope, batch_size, after)
        for pipeline in await store.pipelines.get_many(ids):
            if _matches(pipeline, request):
                if len(page.pipelines) == size or _is_full(page):
                    page.next_page_token = after
                    return page
                page.pipelines.append(_brief(pipeline))
            after = position(pipeline)
        if len(ids) < batch_size:
            return page
    page.next_page_token = after
    return page


def _is_full(page: pb.ListPipelinesResponse) -> bool:
    return len(page.pipelines) % 10 == 9 and page.ByteSize() > _MAX_PAGE_BYTES // 2


def _matches(pipeline: Pipeline, request: pb.ListPipelinesRequest) -> bool:
    places, caller = places_of(pipeline), current_caller.get()
    return (
        all(caller.covers(*place) for place in places)
        and request.user in ("", *(user for user, _ in places))
        and request.cluster in ("", *(cluster for _, cluster in places))
        and pipeline.state in (request.states or [pipeline.state])
    )


def _brief(pipeline: Pipeline) -> Pipeline:
    pipeline.ClearField("added_candidates")
    for config in (pipeline.config, *(group.config for group in pipeline.groups)):
        user = config.user
        config.Clear()
        config.user = user
    for group in pipeline.groups:
        group.ClearField("accepted_candidates")
        for name in _VERDICT_DETAILS if group.HasField("verdict") else ():
            group.verdict.ClearField(name)  # type: ignore[arg-type]
    return pipeline


async def trials(
    store: Store, pipeline: Pipeline, request: pb.ListTrialsRequest
) -> pb.ListTrialsResponse:
    first, size, page = (
        1 + _offset(request.page_token),
        _size(request.page_size),
        pb.ListTrialsResponse(),
    )
    found = await store.trials.get_many(pipeline.id, range(first, first + size + 1))
    page.next_page_token = _fill(page.trials, found, first - 1, size)
    return page


async def generations(
    store: Store, pipeline: Pipeline, request: pb.ListGenerationsRequest
) -> pb.ListGenerationsResponse:
    offset, size, page = (
        _offset(request.page_token),
        _size(request.page_size),
        pb.ListGenerationsResponse(),
    )
    records = await store.groups.load(pipeline, group_index(pipeline, request.group))
    page.next_page_token = _fill(page.generations, records.generations[offset:], offset, size)
    return page


async def candidates(
    store: Store, peers: Peers, pipeline: Pipeline, request: pb.ListCandidatesRequest
) -> pb.ListCandidatesResponse:
    offset, size, page = (
        _offset(request.page_token),
        _size(request.page_size),
        pb.ListCandidatesResponse(),
    )
    index = group_index(pipeline, request.group)
    state = TuningState(pipeline, (await store.groups.load_all(pipeline))[index])
    if not state.has_measured_a_candidate():
        return page
    asked = EstimateCandidatesRequest(history=state.history(), max_result_count=offset + size + 1)
    answer = await peers.call(HYPOTHESIZER, lambda stub: stub.EstimateCandidates, asked)
    found = (
        pb.MeasuredCandidate(flags=state.arms[each.arm_id].args.flags, estimate=each)
        for each in answer.estimates[offset:]
    )
    page.next_page_token = _fill(page.candidates, found, offset, size)
    return page


async def gc_events(
    store: Store, pipeline: Pipeline, request: pb.ListGcEventsRequest
) -> pb.ListGcEventsResponse:
    """A page lies within one stored chunk."""
    size, page = _size(request.page_size, _MAX_GC_PAGE_SIZE), pb.ListGcEventsResponse()
    chunk_token, _, row_token = request.page_token.partition(":")
    index, row = _offset(chunk_token), _offset(row_token)
    trial = await store.trials.get(pipeline.id, request.trial_number)
    if not 0 <= request.run_number <= len(trial.execution.runs):
        raise NotFoundError(f"trial {trial.number} has no run {request.run_number}")
    run = request.run_number or min(trial.gc_summaries, default=1)
    async for chunk in store.gc_events.chunks(trial, run, index):
        if page.events:
            page.next_page_token = f"{index + 1}:0"
            break
        events = Events.from_bytes(chunk)
        page.events.extend(event_messages(events, slice(row, row + size)))
        if row + size < len(events):
            page.next_page_token = f"{index}:{row + size}"
            break
    return page


def _fill(items: Any, found: Iterable[Any], offset: int, size: int) -> str:
    """Gives the next page's token."""
    byte_count = 0
    for item in found:
        byte_count += item.ByteSize()
        if len(items) == size or (items and byte_count > _MAX_PAGE_BYTES):
            return str(offset + len(items))
        items.append(item)
    return ""


def _offset(token: str) -> int:
    if not re.fullmatch(r"[0-9]{0,8}", token):
        raise _bad_token(token)
    return int(token or 0)


def _bad_token(token: str) -> InputError:
    return InputError(f"{token[:100]!r} is not a page token")


def _size(requested: int, most: int = _MAX_PAGE_SIZE) -> int:
    if requested < 0:
        raise InputError("the page size can't be negative")
    return min(requested or most, most)
