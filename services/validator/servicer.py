import asyncio
import contextlib
from collections.abc import AsyncIterator

from groningen.config.parameters import with_parameters
from groningen.errors import ConflictError, GroningenError
from groningen.messages import enum_word
from groningen.reasons import make_reason
from groningen.rpc.service_context import ServiceContext
from groningen.scoring.reasons import BLAMELESS, why_invalid
from groningen.services.validator.judge import judge
from groningen.services.validator.validity import judge_trial
from groningen.store import Store
from groningen.telemetry import instruments, logs
from groningen.v1 import trial_pb2
from groningen.v1 import validator_pb2 as pb
from groningen.v1.reason_pb2 import Reason
from groningen.v1.trial_pb2 import InvalidReason, Trial, Validity
from groningen.v1.validator_pb2_grpc import ValidatorServiceServicer


class Validator(ValidatorServiceServicer):
    def __init__(self, store: Store) -> None:
        self._store = store

    async def ValidateTrial(self, request: pb.ValidateTrialRequest, context: object) -> Validity:
        trial = await self._store.trials.get(request.pipeline_id, request.trial_number)
        if not trial.execution.ending:
            raise GroningenError(f"trial {trial.number} hasn't ended")
        if trial.HasField("validity"):
            return trial.validity
        numbers = request.baseline_trial_numbers
        baselines = await self._store.trials.get_many(trial.pipeline_id, numbers) if numbers else []
        validity = judge_trial(trial, request.config, request.java_version, baselines)
        message = _announcement(trial, validity)
        try:
            await self._store.trials.save_validity(trial, validity, message)
        except ConflictError:
            return (await self._store.trials.get(trial.pipeline_id, trial.number)).validity
        if validity.valid:
            instruments.valid_trials.add(1)
        else:
            reason = enum_word(InvalidReason, validity.reason)
            instruments.invalid_trials.add(1, {"reason": reason})
        with logs.about(pipeline_id=trial.pipeline_id, trial_number=trial.number):
            logs.log_event(message or f"Trial {trial.number} is judged.")
        return validity

    async def Judge(self, request: pb.JudgeRequest, context: object) -> pb.JudgeResponse:
        return await asyncio.to_thread(judge, request)

    async def AnalyzeTraces(
        self, request: pb.AnalyzeTracesRequest, context: object
    ) -> pb.AnalyzeTracesResponse:
        trials = await self._store.trials.get_many(request.pipeline_id, request.trial_numbers)
        return await asyncio.to_thread(_analyze, request, trials)


def _analyze(request: pb.AnalyzeTracesRequest, trials: list[Trial]) -> pb.AnalyzeTracesResponse:
    # scikit-learn takes a second to import, which most pipelines needn't wait for.
    from groningen.services.validator.traces import analyze

    return analyze(request, trials)


def _announcement(trial: Trial, validity: Validity) -> Reason | None:
    """Return what the event log says about an invalid trial, or None for a valid one or a probe."""
    if validity.valid or trial.purpose == trial_pb2.PURPOSE_PROBE:
        return None
    if not trial.execution.HasField("start_time"):
        # It was still waiting behind another trial, so the owner has lost no run.
        return None
    if validity.reason in BLAMELESS:
        return make_reason("TRIAL_NOT_COUNTED", number=trial.number, detail=validity.coded_detail)
    cause, execution = why_invalid(validity), trial.execution
    flags = " ".join(with_parameters(execution.requested_flags, execution.requested_parameters))
    if trial.purpose > trial_pb2.PURPOSE_CONFIRMATION:
        return make_reason("TRIAL_FAILED", number=trial.number, cause=cause)
    return make_reason("TRIAL_SCORES_ZERO", number=trial.number, cause=cause, flags=flags)


@contextlib.asynccontextmanager
async def running(context: ServiceContext) -> AsyncIterator[Validator]:
    yield Validator(context.store)
