"""Reads metrics and reply statistics from a known load tool's report, or from a script's JSON."""

import re

from groningen.services.executor.server.metrics import json_values
from groningen.services.executor.server.metrics.load_tools import built_in, hey, k6, wrk
from groningen.v1.replies_pb2 import Replies

LOAD_TOOLS = (built_in.TOOL, wrk.TOOL, hey.TOOL, k6.TOOL)
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")


def read_load_output(output: str) -> json_values.Output:
    """Return the figures of the last report in the output. They are empty if it has no report.

    Raises MeasurementError if the report says that its own figures can't be trusted.
    """
    text = _COLOUR.sub("", output).replace("\r\n", "\n")
    document = json_values.last_object(text)
    reports = filter(None, (tool.read(text, document) for tool in LOAD_TOOLS))
    values, replies = next(reports, (json_values.output_of(document).values, Replies()))
    if not replies.status_counts:
        replies = json_values.reported_replies(document) or replies
    return json_values.Output(values, replies, document)
