"""Answers questions about a server's load, which is a command or the built-in one."""

import re
import shlex

from groningen.v1.config_pb2 import LoadConfig, Readiness, ServerConfig

MAX_RATE = 5000
# In one warm-up or window. The sender keeps eight bytes for each.
MAX_REQUEST_COUNT = 10_000_000
MAX_BODY_BYTES = 64 << 10
MAX_HEADER_COUNT = 50
MAX_FILE_BYTES = 16 << 20
MAX_FILE_REQUEST_COUNT = 100_000
DEFAULT_TIMEOUT_SECONDS = 10
MAX_TIMEOUT_SECONDS = 60

_ORIGIN = re.compile(r"(?i)http(?P<secure>s?)://(?:[^/?#]*@)?(?P<address>[^/?#]*)")


def has_load(server: ServerConfig) -> bool:
    """Return whether Groningen sends the server its load, by a command or by itself."""
    return bool(server.load_command) or server.HasField("load")


def load_targets(server: ServerConfig) -> list[str]:
    """Return the texts that say where the load goes: its URL, or the words of its command."""
    return [server.load.url] if server.HasField("load") else list(server.load_command)


def load_files(server: ServerConfig) -> list[str]:
    return [each for each in (server.load.body_file, server.load.requests_file) if each]


def method_of(load: LoadConfig) -> str:
    return load.method.upper() or ("POST" if load.body or load.body_file else "GET")


def describe_load(server: ServerConfig) -> str:
    """Return the load in one line, without its headers and body, or "" if there is none."""
    if not server.HasField("load"):
        return shlex.join(server.load_command)
    load = server.load
    what = f"{load.requests_file} to" if load.requests_file else method_of(load)
    return f"{what} {load.url} at {load.rate:,g} requests a second"


def probe_for(load: LoadConfig) -> Readiness:
    """Return the default probe: the URL if a plain GET is all that is sent, or else its port."""
    origin = _ORIGIN.match(load.url)
    if origin is None or (method_of(load) == "GET" and not (load.headers or load.requests_file)):
        return Readiness(http_url=load.url)
    address = origin["address"]
    if not re.search(r":(?:\d+|\{port\}|\{env:\w+\})$", address):
        address += ":443" if origin["secure"] else ":80"
    return Readiness(tcp_address=address)
