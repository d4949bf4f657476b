"""Reads the report of the built-in load."""

from groningen.errors import MeasurementError
from groningen.services.executor.server.fixed_rate.tally import SECTION
from groningen.services.executor.server.metrics import json_values
from groningen.services.executor.server.metrics.load_tools import tool


def _read(text: str, document: json_values.Document | None) -> tool.Report | None:
    """Return the report's figures. Raises MeasurementError if the sender itself was too slow."""
    own = (document or {}).get(SECTION)
    if not isinstance(own, dict) or "own_fault" not in own:
        return None
    if own["own_fault"]:
        raise MeasurementError(
            f"the built-in load couldn't send its requests on time: {own['own_fault']}. "
            "That is no fault of the server's; lower --rate, or free a core for the load"
        )
    values, replies, _ = json_values.output_of(document)
    replies.unanswered_count = round(own["unanswered_count"])
    if own["kept_rate"] is not None:
        replies.kept_rate = own["kept_rate"]
    return values, replies


TOOL = tool.LoadTool(_read)
