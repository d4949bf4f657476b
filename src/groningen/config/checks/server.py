import functools
import re
from collections.abc import Sequence
from urllib.parse import urlsplit

from groningen.config.checks.violations import Violations
from groningen.config.drivers import DriverDefinition, driver_of
from groningen.config.groups import Resolved, server_fields
from groningen.config.metric_sources import METRIC_SOURCES, source_module
from groningen.config.syntax.placeholders import for_subject
from groningen.errors import either
from groningen.hotspot.options import end_of_options, is_java
from groningen.masking.references import REFERENCE
from groningen.scoring.fitness import THROUGHPUT
from groningen.scoring.metrics import APPLICATION_METRICS, METRICS
from groningen.v1.config_pb2 import MetricConfig, Readiness, ServerConfig

_MAX_METRIC_COUNT = 20
_LAST_PORT = 65535


def check_arguments(field: str, args: Sequence[str], found: Violations) -> None:
    if len(args) == 1 and " -" in args[0] and " - " not in args[0]:
        found.add(field, "the program and its arguments go one by one, not as a single text")
    if any("\0" in text for text in args):
        found.add(field, "the command has a NUL character in it")
    if args and _begins_with_variable(args):
        found.add(field, "a variable can't stand for the program, a JVM option or the main class")
    if args and not args[0]:
        found.add(field, "the command has no program")


def _begins_with_variable(args: Sequence[str]) -> bool:
    """Return whether {env:NAME} stands for the program, or where `java`'s options may end."""
    end = end_of_options(args)
    is_hidden = is_java(args) and end < len(args) and args[end - 1] != "-jar"
    return bool(REFERENCE.match(args[0]) or (is_hidden and REFERENCE.match(args[end])))


def check_server(group: Resolved, found: Violations) -> None:
    config, driver = group.config, driver_of(group.config)
    # Any port will do for checking the addresses.
    server = for_subject(config.server, 0, 1)
    at = functools.partial(group.path_of, "server")
    maximum = _LAST_PORT + 1 - max(1, config.subjects.count)
    found.between(at("first_port"), "the first port", config.server.first_port, 0, maximum)
    for field, command in server_fields(server, "_command").items():
        check_arguments(at(field), command, found)
    _check_readiness(at("ready"), server.ready, driver, found)
    for field, url in server_fields(server, "_url").items():
        found.parses(at(field), _parse_url, url)
    found.between(at("metrics"), "the number of metrics", len(server.metrics), 0, _MAX_METRIC_COUNT)
    found.once_each(at("metrics") + "[{}].name", "is named twice", (m.name for m in server.metrics))
    for index, metric in enumerate(server.metrics):
        _check_metric(f"{at('metrics')}[{index}]", metric, server, found)
    if problem := driver.probe_problem(config):
        found.add(at("ready"), problem)


def _check_readiness(
    path: str, ready: Readiness, driver: DriverDefinition, found: Violations
) -> None:
    probes = [field.name for field, _ in ready.ListFields() if field.name != "log_file"]
    if len(probes) != 1:
        found.add(path, f"it takes one probe, not {' and '.join(probes) or 'none'}")
    if ready.http_url:
        found.parses(f"{path}.http_url", _parse_url, ready.http_url)
    if ready.tcp_address:
        found.parses(f"{path}.tcp_address", parse_address, ready.tcp_address)
    if ready.grpc_address:
        found.parses(f"{path}.grpc_address", parse_address, ready.grpc_address)
    check_arguments(f"{path}.command", ready.command, found)
    try:
        re.compile(ready.log_line)
    except re.error as error:
        found.add(f"{path}.log_line", f"the log line is no regular expression: {error}")
    if ready.log_line and not driver.shows_output and not ready.log_file:
        problem = f"a {driver.name} subject's output is its supervisor's, so name the log_file"
        found.add(path, problem)


def _check_metric(path: str, metric: MetricConfig, server: ServerConfig, found: Violations) -> None:
    name, source = metric.name, metric.WhichOneof("source")
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,62}", name):
        found.add(f"{path}.name", f"a metric's name has a-z, digits and _, unlike {name[:70]!r}")
    elif name in (*METRICS, THROUGHPUT) and name not in APPLICATION_METRICS:
        found.add(f"{path}.name", f"Groningen measures {name} itself; choose another name")
    if source is None or not getattr(metric, source):
        found.add(path, f"the metric {name} needs {either(f'a {e}' for e in METRIC_SOURCES)}")
    else:
        source_module(source).check(path, metric, server, found)
    if metric.HasField("quantile"):
        found.between(f"{path}.quantile", "a quantile", metric.quantile, 0, 1)
    if metric.HasField("scale"):
        found.between(f"{path}.scale", "a scale", metric.scale, 1e-18, 1e18)


def parse_address(text: str) -> tuple[str, int, str]:
    """Split HOST:PORT/SERVICE into its three parts. The service is optional. Raises ValueError."""
    match = re.fullmatch(r"([\w.-]+|\[[0-9a-fA-F:]+\]):([0-9]{1,5})(?:/(.*))?", text)
    if match is None or not 0 < int(match[2]) <= _LAST_PORT:
        raise ValueError("an address is HOST:PORT")
    return match[1], int(match[2]), match[3] or ""


def _parse_url(text: str) -> None:
    try:
        url = urlsplit(text)
        port = url.port
    except ValueError:
        raise ValueError("its host or port can't be read; percent-encode any password") from None
    if url.scheme not in ("http", "https") or not url.hostname or port == 0:
        # Not the URL itself, which may hold a password.
        raise ValueError("a URL begins with http:// or https:// and a host")
