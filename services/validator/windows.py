"""Whether a server's window shows work, and all the metrics that count."""

from collections.abc import Iterator

from groningen.messages import seconds_of
from groningen.quantities import count
from groningen.scoring import metrics as m
from groningen.scoring.fitness import needed_metrics
from groningen.scoring.measuring import of_window
from groningen.v1 import trial_pb2 as pb
from groningen.v1.config_pb2 import PipelineConfig
from groningen.v1.trial_pb2 import InvalidReason, Window

Fault = tuple[InvalidReason.ValueType, str]

# Of one core. A JVM's own housekeeping takes less.
_IDLE_CPU_SHARE = 0.01
# A probe and a scrape, which the application may count as requests.
_OWN_REQUESTS_PER_POLL = 2


def window_faults(window: Window, config: PipelineConfig) -> Iterator[Fault]:
    server, rate = config.server, window.metrics.get(m.REQUEST_RATE)
    cause = "the load command sent nothing" if server.load_command else "it got no traffic"
    share = max(0.0, window.cpu_seconds - window.compile_seconds) / window.seconds
    own_rate = _OWN_REQUESTS_PER_POLL / (seconds_of(server.poll_interval))
    is_idle = rate == 0 or (share < _IDLE_CPU_SHARE and (rate or 0) <= own_rate)
    if is_idle and (unanswered := window.replies.unanswered_count) > window.replies.count:
        yield (
            pb.INVALID_REASON_UNHEALTHY,
            f"it left {count(unanswered, 'request')} unanswered in {window.seconds:.0f} s, "
            f"and answered {window.replies.count or 'none'}",
        )
    if rate == 0:
        yield pb.INVALID_REASON_IDLE, f"{cause}: it served no request in {window.seconds:.0f} s"
    if is_idle:
        yield pb.INVALID_REASON_IDLE, f"{cause}: it used {share:.1%} of a core"
    found = {*of_window(window, []), m.MAX_HEAP}
    for name in sorted(needed_metrics(config.scoring) - found):
        source = m.REQUEST_RATE if name == m.REQUEST_COST else name
        reported = ", ".join(sorted(window.metrics)) or "no metric"
        yield (
            pb.INVALID_REASON_UNMEASURED,
            f"the metric {source} is needed, but the server and its load report {reported}",
        )
