"""Options that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

DEFAULT_STATE = Path(".groningen")

StateOption = Annotated[
    Path, typer.Option("--state", metavar="DIR", help="The folder for the store and trial files.")
]
RedisOption = Annotated[
    str | None,
    typer.Option(
        "--redis",
        metavar="URL",
        envvar="GRONINGEN_REDIS",
        help="Use this Redis server instead of starting one in the state folder.",
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
