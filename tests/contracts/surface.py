"""Lists what programs may rely on beside the protos: commands, routes and Python."""

import importlib
import inspect
import re
import typing
from pathlib import Path

import typer.main

from groningen.cli.launch import argument_parser
from groningen.cli.main import app
from groningen.config import sources
from groningen.rpc.access import Tokens
from groningen.services.console.web.app import Web

FOLDER = Path(__file__).parents[2] / "contracts"
FILE = FOLDER / "surface.txt"
_MODULES = ("groningen.allocation", "groningen.client", "groningen.errors", "groningen.gclog")
_PLUG_IN_TYPES = (sources.Content, sources.Source)
# The user docs don't show these names, although they are in the modules above.
_INTERNAL = {
    *("suggestion", "exit_status", "server_credentials", "channel_credentials", "using"),
    *("peak_live_set", "columns", "concatenate", "from_bytes", "to_bytes", "either"),
}
# The routes that programs read, and the pages that messages link to. Other pages are for people.
_PROMISED_ROUTES = re.compile(r"/groningen/.*|/(pipelines|watches)/{id}(/recommendation.*)?")


def surface():
    """Return one line for each promise, so that adding a promise changes no other line."""
    return sorted({*_commands(typer.main.get_command(app), "groningen"), *_routes(), *_python()})


def _commands(command, name):
    yield f"command {name}"
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    for place, each in enumerate(arguments, 1):
        yield f"command {name} argument {place}{' required' * each.required}"
    for each in (each for each in command.params if each not in arguments):
        kind = "" if each.is_flag else f" VALUE{'...' * each.multiple}{' required' * each.required}"
        yield from (f"command {name} {word}{kind}" for word in (*each.opts, *each.secondary_opts))
        choices = _choices(each.type_descriptor.annotation)
        yield from (f"command {name} {each.opts[0]} {choice}" for choice in choices)
        if each.envvar:
            yield f"variable {each.envvar}"
    for word, subcommand in getattr(command, "commands", {}).items():
        yield from _commands(subcommand, f"{name} {word}")
    if name == "groningen launch":
        options = (word for each in argument_parser()._actions for word in each.option_strings)
        yield from (f"command {name} {word}" for word in options)


def _choices(annotation):
    if isinstance(annotation, str):
        return [annotation]
    return [choice for each in typing.get_args(annotation) for choice in _choices(each)]


def _routes():
    for route in Web(Tokens(), "unix:unused").routes():
        if "GET" in route.methods and _PROMISED_ROUTES.fullmatch(route.path):
            yield f"route GET {route.path}"


def _python():
    for each in _PLUG_IN_TYPES:
        yield from _members(f"{each.__module__}.{each.__name__}", each)
    for module in map(importlib.import_module, _MODULES):
        own = [
            n for n, e in vars(module).items() if getattr(e, "__module__", "") == module.__name__
        ]
        for name in getattr(module, "__all__", own):
            yield from _members(f"{module.__name__}.{name}", getattr(module, name))


def _members(name, value):
    if (short_name := name.rpartition(".")[2]).startswith("_") or short_name in _INTERNAL:
        return
    yield f"python {name}"
    if inspect.isclass(value):
        for member in {*vars(value), *inspect.get_annotations(value)}:
            yield from _members(f"{name}.{member}", vars(value).get(member))
        value = vars(value).get("__init__")
    if inspect.isfunction(value):
        for place, each in enumerate(inspect.signature(value).parameters.values()):
            position = "keyword" if each.kind == each.KEYWORD_ONLY else place
            need = " required" * (each.default is each.empty)
            yield f"python {name}({position}: {each.name}{need})"


if __name__ == "__main__":
    promised = set(FILE.read_text().splitlines()) if FILE.exists() else set()
    FILE.write_text("".join(f"{line}\n" for line in sorted({*promised, *surface()})))
