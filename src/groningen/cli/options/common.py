from pathlib import Path
from typing import Annotated, Any, Literal

import typer

DEFAULT_STATE = Path(".groningen")
DEFAULT_PORT = 8080
TOKEN_VARIABLE = "GRONINGEN_TOKEN"


def option(name: str, metavar: str, help_text: str, variable: str | None = None) -> Any:
    return typer.Option(name, metavar=metavar, help=help_text, envvar=variable, show_default=False)


def http_ports(asked: int | None) -> tuple[int, ...]:
    """Return the HTTP ports to try in order: the one asked for, or the default and then any."""
    return (DEFAULT_PORT, 0) if asked is None else (asked,)


Texts = list[str] | None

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
PortOption = Annotated[
    int | None,
    typer.Option(
        min=0,
        max=65535,
        metavar="N",
        help=f"For the web console, /metrics and /healthz. A console's default: {DEFAULT_PORT}, "
        "or any if that is taken.",
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
InconclusiveOption = Annotated[
    bool,
    typer.Option(
        "--allow-inconclusive", help="Let INCONCLUSIVE pass, unless the pipeline was stopped."
    ),
]
LocatorArgument = Annotated[
    str,
    typer.Argument(metavar="LOCATOR", help="A path, or proto:txtfile:PATH or proto:binfile:PATH."),
]
IdArgument = Annotated[str, typer.Argument(metavar="PIPELINE", help="Its id.")]
GroupOption = Annotated[str, option("--group", "CLUSTER/GROUP", "The group, if there are several.")]
FormatOption = Annotated[
    Literal["text", "binary", "json", "yaml"] | None,
    option(
        "--format", "FORMAT", "text, binary, json or yaml. Default: by the file's name, or text."
    ),
]
RunTimeOption = Annotated[
    str | None, option("--run-time", "TIME", "How long one run of a command takes, for the plan.")
]
AuthorityOption = Annotated[
    Path | None,
    option("--tls-ca", "FILE", "The CA of the other side's certificate.", "GRONINGEN_TLS_CA"),
]
CertificateOption = Annotated[
    Path | None, option("--tls-cert", "FILE", "Our own certificate.", "GRONINGEN_TLS_CERT")
]
KeyOption = Annotated[Path | None, option("--tls-key", "FILE", "Its key.", "GRONINGEN_TLS_KEY")]
