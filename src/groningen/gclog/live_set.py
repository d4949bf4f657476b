"""The one figure for the live set that advice on the heap's size may rest on."""

from groningen.v1.gc_pb2 import GcSummary


def peak_live_set(log: GcSummary) -> int:
    """The most data that stayed live, in bytes, erring high; 0 if nothing was collected.

    What a young collection leaves includes old garbage, so it can be most of the heap. It is used
    only if the log has no estimate: its old generation was collected for metadata or on request
    alone, which is often just at start-up, or never.
    """
    bound = log.estimated_live_set_bytes or log.heap_after_max_bytes
    return max(log.measured_live_set_bytes, bound)
