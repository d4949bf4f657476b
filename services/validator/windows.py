"""Checks that a server did work while it was measured, and reported the metrics that are needed."""

from collections.abc import Iterator

from groningen.messages import seconds_of
from groningen.reasons import make_reason
from groningen.scoring import metrics as m
from groningen.scoring.fitness import needed_metrics
from groningen.scoring.measuring import window_metrics
from groningen.v1 import trial_pb2 as pb
from groningen.v1.config_pb2 import PipelineConfig
from groningen.v1.reason_pb2 import Reason
from groningen.v1.trial_pb2 import InvalidReason, Window

# A detail that is a string holds the words of the executor or of the JVM.
Fault = tuple[InvalidReason.ValueType, Reason | str]

# A share of one core. An idle JVM's housekeeping takes less.
_IDLE_CPU_SHARE = 0.01
# The application may count our health probe and our scrape of its metrics as requests.
_OWN_REQUESTS_PER_POLL = 2


def window_faults(window: Window, config: PipelineConfig) -> Iterator[Fault]:
    server, rate = config.server, window.metrics.get(m.REQUEST_RATE)
    has_load, seconds = bool(server.load_command), window.seconds
    share = max(0.0, window.cpu_seconds - window.compile_seconds) / window.seconds
    own_rate = _OWN_REQUESTS_PER_POLL / (seconds_of(server.poll_interval))
    is_idle = rate == 0 or (share < _IDLE_CPU_SHARE and (rate or 0) <= own_rate)
    answered, unanswered = window.replies.count, window.replies.unanswered_count
    if is_idle and unanswered > answered:
        detail = make_reason(
            "SERVER_UNRESPONSIVE",
            unanswered_count=unanswered,
            answered_count=answered,
            seconds=seconds,
        )
        yield pb.INVALID_REASON_UNHEALTHY, detail
    if rate == 0:
        detail = make_reason("SERVER_NO_REQUESTS", has_load=has_load, seconds=seconds)
        yield pb.INVALID_REASON_IDLE, detail
    if is_idle:
        yield pb.INVALID_REASON_IDLE, make_reason("SERVER_IDLE", has_load=has_load, cpu_share=share)
    found = {*window_metrics(window, []), m.MAX_HEAP}
    for name in sorted(needed_metrics(config.scoring) - found):
        source = m.REQUEST_RATE if name == m.REQUEST_COST else name
        detail = make_reason("SERVER_LACKS_METRIC", metric=source, reported=sorted(window.metrics))
        yield pb.INVALID_REASON_UNMEASURED, detail
