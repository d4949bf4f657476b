import os
import shlex
from dataclasses import dataclass
from typing import Any

import typer

from groningen.cli.options.common import Texts, option
from groningen.config.metric_sources import METRIC_SOURCES
from groningen.errors import InputError, either

_PROBES = {"tcp": "tcp_address", "grpc": "grpc_address", "log": "log_line"}
_SOURCES = {form.partition(":")[0]: field for field, form in METRIC_SOURCES.items()}


@dataclass(frozen=True)
class ServerOptions:
    load: str | None = option(
        "--load",
        "'COMMAND'",
        "Measure a server under this, in which {port} and {seconds} are filled in.",
    )
    url: str | None = option(
        "--url", "URL", "Measure a server under requests to this, in which {port} is filled in."
    )
    rate: float | None = option("--rate", "N", "The requests per second to --url, up to 5,000.")
    http_method: str | None = option(
        "--http-method", "METHOD", "Their method. Default: GET; with a body POST."
    )
    header: Texts = option("--header", "'NAME: VALUE'", "A header of each request.")
    body: str | None = option("--body", "TEXT", "The body of each request.")
    body_file: str | None = option("--body-file", "FILE", "A file to send as that body.")
    requests: str | None = option(
        "--requests", "FILE", "An .http file of requests to send in turn to the host of --url."
    )
    request_timeout: str | None = option(
        "--request-timeout", "TIME", "When a request counts as unanswered. Default: 10s."
    )
    ready: str | None = option(
        "--ready",
        "PROBE",
        "An http URL, tcp:HOST:PORT, grpc:HOST:PORT, log:REGEX or command:COMMAND. "
        "Default: --url answers, or {port} is open.",
    )
    server_port: int | None = typer.Option(
        None, min=1, max=65535, metavar="N", help="The server's {port}. Default: any free one."
    )
    ready_timeout: str | None = option(
        "--ready-timeout", "TIME", "How long it may take to get ready. Default: 1m."
    )
    max_warmup: str | None = option(
        "--max-warmup",
        "TIME",
        "The longest wait for its JVM to settle. Default: 50s; in live traffic 10m.",
    )
    window: str | None = option(
        "--window",
        "TIME",
        "How long it is measured, unless the load ends sooner. "
        "Default: 20s; for pods 2m; in live traffic 30m.",
    )

    def section(self) -> dict[str, Any] | None:
        """Return the ServerConfig fields, or None if no server option was given."""
        fields = self._fields()
        return fields if any(value not in (None, []) for value in fields.values()) else None

    def _fields(self) -> dict[str, Any]:
        from groningen.cli.options.parsing import duration

        load = {
            "url": self.url,
            "rate": self.rate,
            "method": self.http_method,
            "headers": self.header or None,
            "body": self.body,
            "body_file": self.body_file and os.path.realpath(self.body_file),
            "requests_file": self.requests and os.path.realpath(self.requests),
            "timeout": duration("--request-timeout", self.request_timeout),
        }
        return {
            "load_command": arguments("--load", self.load),
            "load": {name: value for name, value in load.items() if value is not None} or None,
            "ready": _readiness(self.ready),
            "first_port": self.server_port,
            "ready_timeout": duration("--ready-timeout", self.ready_timeout),
            "max_warmup": duration("--max-warmup", self.max_warmup),
            "window": duration("--window", self.window),
        }


@dataclass(frozen=True)
class ServerOptionsWithMetrics(ServerOptions):
    metric: Texts = option(
        "--metric",
        "NAME=SOURCE",
        f"A metric of the server's own, from {either(METRIC_SOURCES.values())}.",
    )
    metrics_url: str | None = option("--metrics-url", "URL", "Its Prometheus page, for series.")
    prometheus_url: str | None = option(
        "--prometheus-url", "URL", "A Prometheus server, for queries."
    )
    metrics_command: str | None = option(
        "--metrics-command", "'COMMAND'", "Prints JSON about the last {seconds}."
    )

    def _fields(self) -> dict[str, Any]:
        return super()._fields() | {
            "metrics": [_metric(text) for text in self.metric or []],
            "metrics_url": self.metrics_url,
            "prometheus_url": self.prometheus_url,
            "metrics_command": arguments("--metrics-command", self.metrics_command),
        }


def arguments(name: str, text: str | None) -> list[str]:
    """Split an option's command line into words, as a shell would. Shell operators are refused."""
    try:
        words = shlex.split(text or "")
    except ValueError as error:
        raise InputError(f"{name} can't be split into words: {str(error).lower()}") from None
    if text is not None and not words:
        raise InputError(f"{name} needs a command")
    for word in {"|", "||", "&&", ";", ">", "2>&1"}.intersection(words):
        raise InputError(f"no shell reads {name}, so {word} means nothing there; use sh -c '...'")
    return words


def _readiness(text: str | None) -> dict[str, Any] | None:
    if text is None:
        return None
    kind, _, rest = text.partition(":")
    if kind in ("http", "https"):
        return {"http_url": text}
    if kind == "command":
        return {"command": arguments("--ready", rest)}
    if kind not in _PROBES or not rest:
        raise InputError(
            "--ready takes an http URL, tcp:HOST:PORT, grpc:HOST:PORT, log:REGEX or "
            f"command:COMMAND, not {text!r}"
        )
    return {_PROBES[kind]: rest if kind == "log" else rest.removeprefix("//")}


def _metric(text: str) -> dict[str, str]:
    name, _, source = text.partition("=")
    kind, _, rest = source.partition(":")
    if kind not in _SOURCES:
        forms = either(f"NAME={form}" for form in METRIC_SOURCES.values())
        raise InputError(f"--metric takes {forms}, not {text!r}")
    return {"name": name.strip(), _SOURCES[kind]: rest}
