"""Reads metrics from the JSON that the metrics command, or else the load command, prints."""

import asyncio

from groningen.config.checks.violations import Violations
from groningen.config.loads import has_load
from groningen.errors import MeasurementError
from groningen.scoring.metrics import APPLICATION_METRICS
from groningen.services.executor.server.metrics import json_values
from groningen.services.executor.server.metrics.sources import base
from groningen.v1.config_pb2 import MetricConfig, ServerConfig


def check(path: str, metric: MetricConfig, server: ServerConfig, found: Violations) -> None:
    if not (server.metrics_command or has_load(server)):
        needed = "a metrics command or a load command to print it"
        found.add(path, f"the JSON of {metric.name} needs {needed}")


class Reader(base.BaseReader):
    def reset(self) -> None:
        self._printed: json_values.Output | None = None

    async def poll(self, needed: set[str], seconds: float) -> dict[str, float]:
        configured = {each.name for each in self.server.metrics}
        offered = {each.name for each in self.metrics} | set(APPLICATION_METRICS) - configured
        if not (self.server.metrics_command and needed & offered):
            return {}
        try:
            printed = await self._command_output(seconds, base.POLL_TIMEOUT_SECONDS)
        except MeasurementError as error:
            self.problem = str(error)
            return {}
        values = self.readable(needed, lambda metric: self._number_in(printed, metric))
        return base.unconfigured_values(self.server, printed) | values

    async def finish(self, seconds: float) -> json_values.Output | None:
        if self.server.metrics_command:
            self._printed = await self._command_output(seconds, base.FINISH_TIMEOUT_SECONDS)
        return self._printed

    async def value(self, metric: MetricConfig, seconds: float, load: json_values.Output) -> float:
        return self._number_in(self._printed or load, metric)

    async def _command_output(self, seconds: float, timeout_seconds: float) -> json_values.Output:
        command = [base.with_seconds(word, seconds) for word in self.server.metrics_command]
        try:
            async with asyncio.timeout(timeout_seconds):
                output = await self.run(command)
        except TimeoutError:
            raise MeasurementError(f"metrics_command ran for over {timeout_seconds:g} s") from None
        return json_values.output_of(await asyncio.to_thread(json_values.last_object, output))

    def _number_in(self, printed: json_values.Output, metric: MetricConfig) -> float:
        if printed.document is None:
            source = "metrics_command" if self.server.metrics_command else "the load command"
            raise MeasurementError(f"{source} printed no JSON object to find {metric.json_path} in")
        return json_values.number_at(printed.document, metric.json_path)
