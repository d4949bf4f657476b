"""The process that a plug-in runs in: python -m groningen.processes.plugin_host FD SPEC METHOD."""

import contextlib
import os
import pkgutil
import sys
import threading
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

_MESSAGE_LENGTH = 300


def load(spec: str, method: str) -> Callable[..., Any]:
    where, _, name = spec.rpartition(":")
    if where.endswith(".py"):
        file = Path(where).resolve(strict=True)
        sys.path.insert(0, str(file.parent))
        where = file.stem
    found = pkgutil.resolve_name(f"{where}:{name}")
    function: Callable[..., Any] = getattr(found(), method) if isinstance(found, type) else found
    if not callable(function):
        raise TypeError(f"{name} is neither a function nor a class")
    return function


def describe(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"[:_MESSAGE_LENGTH]


def end_with_parent() -> None:
    """Exit when standard input closes, which happens however the parent process dies."""
    os.read(0, 1)
    os._exit(0)


def main() -> None:
    pipe = Connection(int(sys.argv[1]))
    threading.Thread(target=end_with_parent, daemon=True).start()
    try:
        function = load(*sys.argv[2:])
    except Exception as error:
        pipe.send((f"can't be loaded: {describe(error)}", None))
        return
    pipe.send(("", None))
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            calls = pipe.recv()
            try:
                pipe.send(("", [function(*args) for args in calls]))
            except Exception as error:
                place = traceback.extract_tb(error.__traceback__)[-1]
                where = f"{Path(place.filename).name}:{place.lineno}"
                pipe.send((f"raised {describe(error)} ({where})", None))


if __name__ == "__main__":
    main()
