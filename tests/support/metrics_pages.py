"""Helpers for the tests of a server's own metrics."""

import shutil
import socket


def released_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def installed(tool):
    if path := shutil.which(tool):
        return path
    from tests.conftest import unavailable

    return unavailable(tool)


def buckets(*counts, labels=""):
    bounds = zip(("0.1", "0.5", "+Inf"), counts, strict=True)
    return "".join(f'took_bucket{{{labels}le="{le}",}} {count}\n' for le, count in bounds)
