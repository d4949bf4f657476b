"""Proposes the next generation. The same history and seed always give the same proposal."""

import math
import random

from groningen.arms import arm_id
from groningen.reasons import make_reason
from groningen.services.hypothesizer import guided, unguided, warm_start
from groningen.services.hypothesizer.explanation import importances
from groningen.services.hypothesizer.ranking import best_measured
from groningen.services.hypothesizer.surrogate import SurrogateModel
from groningen.v1 import config_pb2
from groningen.v1.hypothesizer_pb2 import ProposeGenerationResponse, SearchHistory
from groningen.v1.jvm_pb2 import Candidate
from groningen.v1.reason_pb2 import Reason

_ALGORITHMS = {
    config_pb2.ALGORITHM_GUIDED: guided.next_generation,
    config_pb2.ALGORITHM_PLAIN: unguided.plain_generation,
    config_pb2.ALGORITHM_RANDOM: unguided.random_generation,
}
# A leader that is ahead by less than this is no progress.
_NEGLIGIBLE_GAIN = 0.005


def propose(model: SurrogateModel) -> ProposeGenerationResponse:
    history, search = model.history, model.history.config.search
    response = ProposeGenerationResponse(notice=_notice(history))
    if model.measured.arms:
        response.leaders.extend(best_measured(model))
        response.importances.extend(importances(model))
    if _is_stagnant(model) and not model.untried_hand_picked:
        response.stop_reason.CopyFrom(make_reason("SEARCH_STAGNANT"))
        return response
    rng = random.Random(f"{search.seed}:generation:{len(history.generations)}")
    breed = _ALGORITHMS.get(search.algorithm, guided.next_generation)
    response.candidates.extend(Candidate(settings=each) for each in breed(model, rng))
    if not response.candidates:
        response.stop_reason.CopyFrom(make_reason("SEARCH_EXHAUSTED"))
    return response


def _is_stagnant(model: SurrogateModel) -> bool:
    """Return whether the last few generations have found nothing better than earlier ones had."""
    history, measured = model.history, model.measured
    patience = history.config.search.stagnant_generation_count
    if not patience or len(history.generations) <= patience:
        return False
    early = {name for each in history.generations[:-patience] for name in each.arm_ids}
    is_early = [arm_id(arm) in early for arm in measured.arms]
    best = measured.penalized_gain.max(initial=-math.inf)
    return bool(measured.penalized_gain[is_early].max(initial=-math.inf) >= best - _NEGLIGIBLE_GAIN)


def _notice(history: SearchHistory) -> Reason | None:
    if history.generations or not history.HasField("earlier"):
        return None
    if mismatch := warm_start.mismatch(history):
        return make_reason("WARM_START_REFUSED", cause=mismatch)
    return make_reason("WARM_START_USED", trial_count=len(history.earlier.observations))
