"""Gives a command the values of the program's own settings, in its variables and files."""

import contextlib
import os
import re
import shutil
import string
from collections.abc import Mapping
from pathlib import Path

from groningen.config.parameters import baseline_values, filled_text
from groningen.errors import InputError
from groningen.frameworks.presets import Preset, is_framework_setting
from groningen.hotspot.probing.environment import subject_environment
from groningen.v1.config_pb2 import CommandConfig, PipelineConfig

_MAX_TEMPLATE_BYTES = 256 * 1024
# The name of a trial's own copy of a file begins with this.
_COPY_PREFIX = "groningen-template-"
_PROPERTY = re.compile(r"^[ \t]*([^#!\s=:][^\s=:]*)[ \t]*[=: \t][ \t]*(.*?)[ \t]*$", re.M)


def check_parameters(config: PipelineConfig) -> None:
    """Raise InputError if a parameter reaches nothing, or a template's file can't be written."""
    command = config.command
    texts = [*command.args, *command.prepare_command, *_environment(command).values()]
    texts += written_files(config, {}, fills=False).values()
    for name in (each.name for each in config.search_space.parameters):
        is_used = any(filled_text(text, {name: ""}) != text for text in texts)
        if not (is_used or is_framework_setting(command.args, name)):
            raise InputError(f"{{{name}}} is not in the command, in a variable or in a template")
    for each in command.templates:
        _require_free(Path(command.working_directory, each.output_file))


def filled_variables(config: PipelineConfig, changes: Mapping[str, str]) -> dict[str, str]:
    """Return the environment variables that name a parameter, with its value filled in."""
    values = {**baseline_values(config), **changes}
    given = _environment(config.command) if values else {}
    return {n: new for n, text in given.items() if (new := filled_text(text, values)) != text}


def written_files(
    config: PipelineConfig, changes: Mapping[str, str], *, fills: bool = True
) -> dict[str, str]:
    """Return the text of each template's file, by path. Raises InputError."""
    values, texts = {**baseline_values(config), **changes} if fills else {}, {}
    for each in config.command.templates:
        path = Path(config.command.working_directory, each.template_file)
        if not (path.is_file() and os.access(path, os.R_OK)):
            raise InputError(f"the template {each.template_file} is no file that can be read")
        if path.stat().st_size > _MAX_TEMPLATE_BYTES:
            raise InputError(f"the template {each.template_file} is larger than 256 kB")
        text = path.read_bytes().decode(errors="surrogateescape")
        if "\0" in text:
            raise InputError(
                f"the template {each.template_file} is UTF-16 or binary; save it as UTF-8"
            )
        texts[each.output_file] = filled_text(text, values)
    return texts


def write_files(config: PipelineConfig, changes: Mapping[str, str], folder: Path) -> None:
    """Write the templates' files into a trial's folder, and link to them where they belong.

    So a file that a killed executor leaves behind is known to be ours, and soon leads nowhere.
    """
    for number, (name, text) in enumerate(written_files(config, changes).items()):
        copy, link = (
            folder / f"{_COPY_PREFIX}{number}",
            Path(config.command.working_directory, name),
        )
        copy.write_bytes(text.encode(errors="surrogateescape"))
        _require_free(link)
        link.unlink(missing_ok=True)
        link.symlink_to(copy)


def remove_files(command: CommandConfig, folder: Path) -> None:
    """Remove the links that `write_files` has made for the trial with this folder."""
    for each in command.templates:
        with contextlib.suppress(OSError):
            if (
                link := Path(command.working_directory, each.output_file)
            ).readlink().parent == folder:
                link.unlink()


def _require_free(path: Path) -> None:
    is_ours = path.is_symlink() and path.readlink().name.startswith(_COPY_PREFIX)
    if os.path.lexists(path) and not is_ours:
        raise InputError(f"{path} exists, and a template never overwrites a file; move it aside")
    if not os.access(path.parent, os.W_OK):
        raise InputError(f"{path} can't be written, as its folder is missing or read-only")


def present_settings(preset: Preset, command: CommandConfig) -> dict[str, str]:
    """Return a framework's settings from its defaults, its settings file and the command."""
    given, cwd = preset.settings_in(command.args), command.working_directory
    name = command.args[0]
    program = Path(cwd, name if "/" in name else shutil.which(name) or name)
    variables = {**_environment(command), "PROGRAM_HOME": str(program.resolve().parent.parent)}
    usual = (string.Template(each) for each in preset.settings_files)
    paths = (e.substitute(variables) for e in usual if {*e.get_identifiers()} <= variables.keys())
    file = Path(cwd, given.get(preset.settings_file_option) or next(paths, ""))
    text = file.read_text(errors="replace") if file.is_file() else ""
    # These are the lines of a Java properties file, in which a backslash continues or escapes.
    lines = _PROPERTY.findall(re.sub(r"\\\n[ \t]*", "", text))
    stored = {name: re.sub(r"\\(.)", r"\1", value) for name, value in lines}
    return {**preset.defaults, **stored, **given}


def _environment(command: CommandConfig) -> dict[str, str]:
    return subject_environment(command.working_directory)
