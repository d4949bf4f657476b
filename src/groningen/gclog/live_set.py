from groningen.v1.gc_pb2 import GcSummary


def peak_live_set(log: GcSummary) -> int:
    """Return the most data that stayed live, in bytes, erring high; 0 if nothing was collected.

    The heap after a young collection includes old garbage, so it can be far too high. It is used
    only if the log has no better estimate: the old generation was never collected, or only for
    metadata or on request, which is often just at start-up.
    """
    bound = log.estimated_live_set_bytes or log.heap_after_max_bytes
    return max(log.measured_live_set_bytes, bound)
